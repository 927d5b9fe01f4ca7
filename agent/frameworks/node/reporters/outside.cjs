// Runs this process's program as a child, and keeps what it says for frameworks/shims.py. It rests on nothing
// but the tool's command line, so it also holds for a native binary, and for a runner that our hook does not fit.
"use strict";

const { spawnSync } = require("node:child_process");
const fs = require("node:fs");
const { constants } = require("node:os");
const path = require("node:path");
const { isOn, plan } = require("./events.cjs");

/** How to ask for a tool's own report: the user's options that go, those that go with their value, and ours. */
const TOOLS = {
  jest: {
    flags: /^(?:-u|-b|--(?:no-)?(?:update-?[sS]napshot|watch|watch-?[aA]ll|ci|json))$/,
    valued: /^--(?:bail|output-?[fF]ile|cache-?[dD]irectory)$/,
    ours: (report) => [
      ...["--ci", "--bail=0", "--watch=false", "--watchAll=false", `--cacheDirectory=${plan.cache}/jest`],
      ...["--json", `--outputFile=${report}`],
    ],
  },
  vitest: {
    flags: /^(?:-u|-w|--(?:no-)?(?:update|watch|ui))$/,
    valued: /^--(?:bail|outputFile(?:\.json)?)$/,
    ours: (report) => [
      ...["--watch=false", "--bail=0"],
      ...["--reporter=default", "--reporter=json", `--outputFile.json=${report}`],
    ],
    variables: { CI: "true" }, // Or it would write the snapshots that are missing.
  },
  mocha: {
    flags: /^(?:-b|-w|--(?:no-)?(?:bail|watch))$/,
    valued: /^(?:-R|-O|--reporter(?:-options?)?)$/,
    ours: (report) => ["--no-bail", "--no-watch", "--reporter=json", `--reporter-option=output=${report}`],
  },
  "node:test": {
    flags: /^--(?:watch(?:-path|-preserve-output)?|test-update-snapshots)$/,
    valued: /^--test-reporter(?:-destination)?$/,
    ours: (report) => [
      ...["--test-reporter=spec", "--test-reporter-destination=stdout"],
      ...["--test-reporter=junit", `--test-reporter-destination=${report}`],
    ],
  },
  eslint: { flags: /^$/, valued: /^(?:-f|-o|--format|--output-file)$/, ours: () => ["--format=json"] },
};

/** tsc and ESLint print nothing when all is well, so only their status says that they ran to the end. */
function lint(tool) {
  if (process.channel || process.argv.some((word) => /^(?:-v|-w|--watch|--lsp|--api)$/.test(word))) return;
  const folder = folderFor(tool);
  const output = fs.openSync(path.join(folder, "output"), "w");
  const status = run(folder, isOn(tool) ? [...process.execArgv, ...process.argv.slice(1)] : wordsFor(tool), output);
  // The process ends before Node would have drained its own stream into a pipe.
  spawnSync("cat", [path.join(folder, "output")], { stdio: "inherit" });
  process.exit(status);
}

function test(tool) {
  const folder = folderFor(tool);
  const report = path.join(folder, "output");
  const status = run(folder, wordsFor(tool, report), "inherit", TOOLS[tool].variables);
  // The XML that the project's own reporters wrote says the same again, under other ids.
  const newer = ["-name", "*.xml", "-newer", path.join(folder, "started"), "-print0"];
  const written = spawnSync("find", [plan.top, "-name", "node_modules", "-prune", "-o", ...newer]);
  fs.writeFileSync(path.join(folder, "repeats"), written.stdout ?? "");
  // The failures are in the report, so whatever comes after the tests can run too.
  const isExcused = status && fs.existsSync(report) && fs.statSync(report).size;
  if (isExcused) fs.writeFileSync(path.join(folder, "excused"), "");
  process.exit(isExcused ? 0 : status);
}

function wordsFor(tool, report) {
  const [options, words] = [[...process.execArgv], process.argv.slice(2)];
  const own = tool === "node:test" ? options : words;
  const theirs = own.splice(0, own.includes("--") ? own.indexOf("--") : own.length);
  const { flags, valued, ours } = TOOLS[tool];
  // Jest's --bail may come without a value.
  const isValue = (word, before) => valued.test(before) && (before !== "--bail" || /^\d+$/.test(word));
  const isUnwanted = (word) => [flags, valued].some((each) => each.test(word.split("=")[0]));
  const kept = theirs.filter((word, index) => !isUnwanted(word) && !isValue(word, theirs[index - 1]));
  own.unshift(...kept, ...ours(report));
  return [...options, ...process.argv.slice(1, 2), ...words];
}

function folderFor(tool) {
  const folder = fs.mkdtempSync(path.join(plan.folder, `${tool}-`));
  fs.writeFileSync(path.join(folder, "started"), [process.cwd(), ...process.argv.slice(2)].join("\0"));
  return folder;
}

function run(folder, words, output, variables) {
  const env = { ...process.env, ...variables, DEBUGLOOP_NODE_INSIDE: "1", DEBUGLOOP_PLAN: undefined };
  const ended = spawnSync(process.execPath, words, { stdio: ["inherit", output, "inherit"], env });
  const status = ended.status ?? 128 + (constants.signals[ended.signal] ?? 0);
  fs.writeFileSync(path.join(folder, "status"), String(status));
  return status;
}

module.exports = { lint, test };
