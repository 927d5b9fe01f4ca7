// node:test, heard inside the process that runs a file. A reporter of ours would displace the project's,
// and would hear nothing of a test that never gives way.
"use strict";

const { Channel, enterTests, guarded, holdsWanted, isWanted, isWantedFile, lead, namer, plan, relative } =
  require("./events.cjs");

const NAME = "node:test";
const UNWANTED = /^--(?:watch(?:-path=.*|-preserve-output)?|test-update-snapshots)$/;

function join(program) {
  const isChild = process.env.NODE_TEST_CONTEXT && process.env.NODE_TEST_CONTEXT !== plan.outer_node_test;
  if (isChild) return runFile(program);
  if (process.execArgv.includes("--test")) return supervise();
  if (program.startsWith(`${plan.top}/`) && !program.includes("/node_modules/")) listenForTests();
}

function supervise() {
  if (process.execArgv.some((option) => UNWANTED.test(option))) {
    const words = [...process.execArgv.filter((option) => !UNWANTED.test(option)), ...process.argv.slice(1)];
    process.exit(require("node:child_process").spawnSync(process.execPath, words, { stdio: "inherit" }).status ?? 1);
  }
  if (process.execArgv.some((option) => /test-isolation=none$/.test(option))) return listenForTests();
  const channel = lead(NAME);
  process.on("exit", () => channel.finish());
}

/** For a script that may or may not turn out to define tests. */
function listenForTests() {
  prepare();
  onFirstTest((root) => {
    enterTests();
    const channel = lead(NAME);
    channel.testCode(preloads());
    listen(root, channel, (test) => relative(test.loc?.file ?? process.argv[1]), {});
  });
}

function runFile(program) {
  const file = relative(program);
  if (!isWantedFile(file)) process.exit(0);
  enterTests();
  prepare();
  const { failureOf, fileBehind } = require("./failures.cjs");
  const channel = new Channel(NAME);
  const seen = { errors: new Set(), blamed: new Set() };
  channel.testCode([program, `${program}.snapshot`, preloads()]);
  channel.start(file);
  onFirstTest((root) => {
    seen.hasTests = true;
    process.on("unhandledRejection", (error) => seen.errors.add(error));
    listen(root, channel, () => file, seen);
  });
  process.on("uncaughtExceptionMonitor", (error) => {
    if (!seen.hasTests && process.listenerCount("uncaughtException")) return; // The script expects it.
    seen.errors.add(error);
    if (!seen.last) channel.result(file, "failed", failureOf(error, "collection"));
  });
  process.on("beforeExit", () => (seen.hasEnded = true));
  process.on("exit", (status) => {
    if (seen.hasTests) {
      // What a test left running went wrong after the test had ended.
      for (const error of status ? seen.errors : []) {
        if (!seen.blamed.has(error) && seen.last) channel.strayError(failureOf(error), file);
      }
    } else if (seen.errors.size) {
      channel.finish();
    } else if (!status && (seen.hasEnded || fileBehind(new Error()) === program)) {
      // A file without tests is itself one, unless something that it loaded ended the process.
      channel.result(file, "passed");
      channel.finish();
    }
  });
}

function prepare() {
  process.setSourceMapsEnabled?.(true);
  Error.stackTraceLimit = Math.max(Error.stackTraceLimit, 40);
  require("./coverage.cjs").watch();
}

function preloads() {
  const words = process.execArgv.flatMap((word) => word.split(/=(.*)/, 2));
  return words.filter((_, index) => ["-r", "--require", "--import"].includes(words[index - 1]));
}

// node:test exports no class, but each of its tests is an async resource, and the first is the root.
function onFirstTest(call) {
  const hook = require("node:async_hooks").createHook({
    init(_, type, __, resource) {
      if (type !== "Test" || typeof resource.postRun !== "function") return;
      hook.disable();
      guarded(NAME, call)(resource);
    },
  });
  hook.enable();
}

function listen(root, channel, fileOf, seen) {
  const coverage = require("./coverage.cjs");
  const { failureOf } = require("./failures.cjs");
  const Test = Object.getPrototypeOf(root);
  const { run, postRun } = Test;
  const ids = new Map();
  const name = namer();

  const isPlain = (test) => test !== root && Object.getPrototypeOf(test) === Test;
  const isSuite = (test) => test.constructor.name === "Suite";
  const lineage = (test) => (test.parent ? [...lineage(test.parent), test] : []);
  const ownError = (test) => (/^(?:subtestsFailed|cancelledByParent)$/.test(test.error?.failureType) ? null : test.error);
  const thrown = (error) => (error.code === "ERR_TEST_FAILURE" ? (error.cause ?? error) : error);

  function idOf(test) {
    if (!ids.has(test)) {
      channel.testCode([test.loc?.file]);
      ids.set(test, name(fileOf(test), lineage(test).map((each) => each.name)));
    }
    return ids.get(test);
  }

  function fail(test, error) {
    const failure = failureOf(thrown(error));
    if (!failure.frames.length && test.loc) failure.frames = [[relative(test.loc.file), test.loc.line, ""]];
    channel.result(idOf(test), "failed", failure);
    seen.blamed?.add(thrown(error));
  }

  function report(test) {
    if (test.filtered || test.isTodo || (test.skipped && !test.error) || (test.expectFailure && test.passed)) {
      return channel.result(idOf(test), "skipped");
    }
    coverage.record(idOf(test));
    // Failed subtests have not yet been held against it: they answer for themselves.
    if (test.passed) {
      return channel.result(idOf(test), test.attempt > 0 ? "flaky" : "passed");
    }
    fail(test, [root, ...lineage(test)].map(ownError).findLast(Boolean) ?? test.error ?? "The test failed.");
  }

  function reportSuite(suite) {
    const error = ownError(suite);
    if (error?.failureType === "hookFailed") {
      const inside = [...ids.keys()].filter((test) => suite === root || lineage(test).includes(suite));
      for (const test of inside) if (isPlain(test) && !test.skipped && !test.isTodo) fail(test, error);
    } else if (error && suite !== root && error.failureType === "testCodeFailure") {
      channel.result(fileOf(suite), "failed", failureOf(thrown(error), "collection"));
    } else if (suite.skipped && !suite.subtests.length) {
      channel.result(idOf(suite), "skipped");
    }
  }

  function begin(test) {
    const id = idOf(test);
    // Subtests are steps of their test, and may need each other.
    if (isPlain(test.parent) || isWanted(id) || holdsWanted(`${id} > `)) {
      channel.start((seen.last = id));
      coverage.reset();
    } else {
      test.fn = () => {};
      test.skip();
    }
  }

  Test.run = function (...values) {
    if (isPlain(this)) guarded(NAME, begin)(this);
    return run.apply(this, values);
  };

  Test.postRun = function (...values) {
    if (isPlain(this)) guarded(NAME, report)(this); // First, since postRun starts the next test.
    const returned = postRun.apply(this, values);
    if (this === root || isSuite(this)) guarded(NAME, reportSuite)(this);
    if (this === root) channel.finish();
    return returned;
  };
}

module.exports = { join };
