// Mocha, joined through the methods of the class that its package exports.
"use strict";

const coverage = require("./coverage.cjs");
const { Channel, enterTests, guarded, isWanted, isWantedFile, lead, namer, plan, relative } = require("./events.cjs");
const { failureOf, fileBehind } = require("./failures.cjs");

let addTest;

function join(program) {
  const unwanted = plan.only ? /^(?:-w|-p|--watch|--parallel)(?:=.*)?$/ : /^(?:-w|--watch)(?:=.*)?$/;
  const words = process.argv.slice(2).filter((word) => !unwanted.test(word));
  const ours = ["--no-watch", ...(plan.only ? ["--no-parallel"] : [])];
  words.splice(words.includes("--") ? words.indexOf("--") : words.length, 0, ...ours);
  process.argv.splice(2, Infinity, ...words);
  onEachMocha(program, (mocha, options) => {
    if (process.env.DEBUGLOOP_NODE_INSIDE) return;
    enterTests();
    const channel = lead("mocha");
    channel.testCode([options.config, options.file, (options.require ?? []).map(resolved)]);
    options.bail = false;
    if (options.parallel) {
      process.env.DEBUGLOOP_NODE_MOCHA = process.pid;
      const { run } = mocha;
      mocha.run = (done) => run.call(mocha, (failures) => (channel.finish(), done(failures)));
    } else {
      watch(mocha, channel, (failures, unloaded) => failures + unloaded);
    }
  });
}

/** A worker of parallel mode, which makes a Mocha for each file. */
function joinWorker(program) {
  onEachMocha(program, (mocha, options) => options.isWorker && watch(mocha, new Channel("mocha"), (result) => result));
}

/** Each is given its interface as it is made, and so before it loads any test. */
function onEachMocha(program, call) {
  coverage.watch();
  process.setSourceMapsEnabled?.(true);
  const exported = require(program.replace(/(.*\/mocha)\/(?:bin|lib)\/.*/, "$1"));
  const { prototype } = exported.default ?? exported;
  const { ui } = prototype;
  const known = new WeakSet();
  prototype.ui = function (...values) {
    if (!known.has(this)) {
      known.add(this);
      guarded("mocha", call)(this, this.options);
    }
    return ui.apply(this, values);
  };
}

/** `outcome` gives what Mocha's caller is told, from what it would be and the count of files that did not load. */
function watch(mocha, channel, outcome) {
  mocha.suite.bail(false);
  const suites = mocha.suite.constructor.prototype;
  suites.bail = function () {
    return arguments.length ? this : false;
  };
  addTest ??= suites.addTest;
  suites.addTest = function (test) {
    channel.testCode([fileBehind(new Error())]);
    return addTest.call(this, test);
  };
  const unloaded = loadOneByOne(mocha, mocha.options.ui, channel);
  const { run } = mocha;
  mocha.run = (done) => {
    const ids = choose(mocha.suite, [], namer(), new Map());
    channel.collected([...ids.values()]);
    return listen(run.call(mocha, (result) => done(outcome(result, unloaded.size))), ids, channel);
  };
}

function resolved(name) {
  try {
    return require.resolve(require("node:path").resolve(name));
  } catch {
    return "";
  }
}

/** Left to itself, Mocha runs no test at all if one file does not load. */
function loadOneByOne(mocha, ui, channel) {
  const unloaded = new Set();
  const load = mocha.loadFilesAsync;
  mocha.loadFilesAsync = async (...options) => {
    const { files, suite } = mocha;
    channel.testCode(files);
    for (const file of files) {
      mocha.files = [file];
      channel.start(relative(file));
      try {
        await load.apply(mocha, options);
        channel.send("end");
      } catch (error) {
        console.error(error);
        unloaded.add(file);
        if (isWantedFile(relative(file))) channel.result(relative(file), "failed", failureOf(error, "collection"));
        suite.suites = suite.suites.filter((each) => each.file !== file);
        suite.tests = suite.tests.filter((each) => each.file !== file);
        mocha.ui(ui); // Or the next file's tests would land in the `describe` that threw.
      }
    }
    channel.send("end");
    mocha.files = files;
  };
  return unloaded;
}

/** Names the tests, and drops those not wanted. Every file is loaded even so, as any may hold root hooks. */
function choose(suite, titles, name, ids) {
  for (const test of suite.tests) ids.set(test, name(relative(test.file ?? suite.file), [...titles, test.title]));
  if (plan.only) suite.tests = suite.tests.filter((test) => isWanted(ids.get(test)));
  for (const inner of suite.suites) choose(inner, [...titles, inner.title], name, ids);
  return ids;
}

function listen(runner, ids, channel) {
  const left = new Set(ids.values());
  const on = (event, listener) => runner.on(event, guarded("mocha", listener));
  const retried = new Map();
  const idOf = (test) => ids.get(test?.retriedTest?.() ?? test);
  function report(test, status, failure) {
    const id = idOf(test);
    if (!id) return;
    if (left.delete(id) && status !== "skipped") coverage.record(id);
    channel.result(id, status, failure);
  }

  on("test", (test) => {
    if (idOf(test)) channel.start(idOf(test));
    coverage.reset();
  });
  on("retry", (test, error) => retried.set(idOf(test), failureOf(error)));
  on("pass", (test) => report(test, retried.has(idOf(test)) ? "flaky" : "passed", retried.get(idOf(test))));
  on("pending", (test) => report(test, "skipped"));
  on("fail", (runnable, error) => {
    const failure = failureOf(error);
    if (runnable.type !== "hook" && !idOf(runnable)) return channel.strayError(failure, "mocha");
    if (runnable.type !== "hook") return report(runnable, "failed", failure);
    // A hook fails the test that it ran for, and those of its suite that Mocha now gives up.
    report(runnable.ctx?.currentTest, "failed", failure);
    const failsAll = runnable.title.startsWith('"after all"');
    runnable.parent.eachTest((test) => {
      if (!test.isPending() && (failsAll || left.has(idOf(test)))) report(test, "failed", failure);
    });
  });
  on("end", () => {
    if (runner._abort) return;
    for (const id of left) channel.result(id, "skipped"); // Hidden by `.only` or --grep.
    channel.finish();
  });
  return runner;
}

module.exports = { join, joinWorker };
