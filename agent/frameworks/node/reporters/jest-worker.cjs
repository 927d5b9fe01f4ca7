// Runs one test file through jest-circus, and listens to it from outside the tests' sandbox.
"use strict";

const coverage = require("./coverage.cjs");
const { Channel, guarded, isWanted, namer, relative } = require("./events.cjs");
const { failureOf, fileBehind } = require("./failures.cjs");
const { Snapshots } = require("./snapshots.cjs");

module.exports = async function (globalConfig, config, environment, runtime, testPath, ...rest) {
  const channel = new Channel("jest");
  const file = relative(testPath);
  const listen = listener(channel, file, environment.global);
  const projects = environment.handleTestEvent?.bind(environment);
  environment.handleTestEvent = (event, state) => {
    const handled = projects?.(event, state);
    if (listen[event.name]) guarded("jest", listen[event.name])(event, state);
    return handled;
  };
  const circus = require(config.projectsTestRunner);
  channel.testCode([testPath]);
  channel.start(file);
  coverage.watch();
  try {
    return await (circus.default ?? circus)(globalConfig, config, environment, runtime, testPath, ...rest);
  } catch (error) {
    channel.result(file, "failed", jestFailure(error, "collection"));
    throw error;
  } finally {
    channel.finish();
  }
};

function listener(channel, file, sandbox) {
  const ids = new Map();
  const errors = new Map();
  const failures = new Map();
  const passed = [];
  const name = namer();
  let snapshots;

  function collect(block, titles) {
    for (const child of block.children) {
      if (child.children) collect(child, [...titles, child.name]);
      else ids.set(child, name(file, [...titles, child.name]));
    }
  }
  const skipped = ({ test }) => ids.has(test) && channel.result(ids.get(test), "skipped");

  return {
    run_start(_, state) {
      collect(state.rootDescribeBlock, []);
      for (const [test, id] of ids) if (!isWanted(id)) test.mode = "skip";
      channel.testCode([...ids.keys()].map((test) => fileBehind(test.asyncError)));
      channel.send("end");
      channel.collected([...ids.values()]);
      const snapshotState = sandbox[Symbol.for("$$jest-matchers-object")]?.state.snapshotState;
      channel.testCode([snapshotState?._snapshotPath]);
      // Only Jest 30 tells which of several concurrent tests compares.
      const testOf = ({ testIdentity }) => ids.get(testIdentity) ?? ids.get(state.currentlyRunningTest);
      snapshots = new Snapshots(snapshotState, channel, testOf);
    },
    test_start({ test }) {
      if (!ids.has(test) || test.mode === "skip") return;
      // Jest replaces this list with one of ready-made texts before we hear that the test is done.
      errors.set(test, test.errors);
      channel.start(ids.get(test));
      coverage.reset();
    },
    test_skip: skipped,
    test_todo: skipped,
    test_done({ test }) {
      const id = ids.get(test);
      if (!id) return;
      coverage.record(id);
      if (test.errors.length) {
        const failure = jestFailure(errors.get(test)?.[0] ?? test.errors[0]);
        failures.set(id, snapshots.described(id, failure, test.errors.length));
        if (test.invocations <= (Number(sandbox[Symbol.for("RETRY_TIMES")]) || 0)) return channel.send("end");
        channel.result(id, "failed", failures.get(id));
      } else {
        channel.result(id, test.failing ? "skipped" : failures.has(id) ? "flaky" : "passed", failures.get(id));
        passed.push(id);
      }
      failures.delete(id);
    },
    run_finish(_, { unhandledErrors }) {
      for (const [id, failure] of failures) channel.result(id, "failed", failure);
      // Such as one in afterAll, which Jest holds against the whole file.
      if (unhandledErrors.length) {
        for (const id of passed) channel.result(id, "failed", jestFailure(unhandledErrors[0]));
      }
    },
  };
}

function jestFailure(entry, kind) {
  const [thrown, whereDefined] = Array.isArray(entry) ? entry : [entry];
  const failure = failureOf(thrown, kind);
  const frames = failure.frames.length || !whereDefined ? failure.frames : failureOf(whereDefined).frames;
  // Jest's source maps name what a line calls, not the function that holds it.
  return { ...failure, frames: frames.map(([file, line]) => [file, line, ""]) };
}
