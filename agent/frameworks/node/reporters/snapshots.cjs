// The snapshots of one test file. Jest and Vitest keep them in much the same object.
"use strict";

const { plan } = require("./events.cjs");

const updated = new Set(plan.update_snapshots);

/** Notes which snapshots differ, and lets the runner rewrite those of the tests that the plan names. */
class Snapshots {
  #mismatches = new Map();

  /** `testOf` gives the id of the test behind a comparison. */
  constructor(state, channel, testOf) {
    if (!state?.match) return;
    const { match } = state;
    state._prettierPath = null; // Jest would format the whole test file, and Jest 29 refuses Prettier 3.
    // Vitest 4 fails a whole file for snapshots that were not compared, even those behind a failed assertion.
    state._uncheckedKeys?.clear();
    state.match = (comparison) => {
      const id = testOf(comparison);
      // Only for this moment: at the file's end, the same setting would remove obsolete snapshots.
      if (updated.has(id)) state._updateSnapshot = "all";
      try {
        const result = match.call(state, comparison);
        if (!result.pass) this.#mismatches.set(id, [...(this.#mismatches.get(id) ?? []), result]);
        channel.testCode([comparison.rawSnapshot?.file]);
        if (updated.has(id)) channel.snapshots(filesOf(state, comparison));
        return result;
      } finally {
        state._updateSnapshot = "none";
      }
    };
  }

  /** The failure of a test that had so many errors, with what its snapshots add to it. */
  described(id, failure, errors) {
    const mismatches = this.#mismatches.get(id) ?? [];
    this.#mismatches.delete(id);
    if (!failure || errors > mismatches.length) return failure;
    const side = (name) => mismatches.map((each) => `# ${each.key}\n${each[name] ?? ""}`).join("\n");
    return { ...failure, is_snapshot: true, compared: [["Snapshot", side("expected")], ["Received", side("actual")]] };
  }
}

function filesOf(state, { isInline, rawSnapshot }) {
  if (isInline) return state._inlineSnapshots.map((each) => each.file ?? each.frame.file);
  return [rawSnapshot?.file ?? state.snapshotPath ?? state._snapshotPath];
}

module.exports = { Snapshots };
