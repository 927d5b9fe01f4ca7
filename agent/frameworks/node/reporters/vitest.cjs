// Vitest's main process: our reporter joins through the command line, and then brings the project's back.
"use strict";

const { createRequire } = require("node:module");
const path = require("node:path");
const { pathToFileURL } = require("node:url");
const { chosenFirstToLast, enterTests, lead, namer, noteIfOurs, plan, relative } = require("./events.cjs");
const { failureOf } = require("./failures.cjs");

const REPORTER = path.join(__dirname, "vitest-reporter.mjs");
const UNWANTED = /^(?:-u|-w|--ui|--(?:update|watch)(?:=.*)?)$/;
const COVERAGE = /^--(?:no-)?coverage(?:\.enabled)?(?:=.*)?$/;

function join(program) {
  const words = process.argv.slice(2).filter((word) => !UNWANTED.test(word) && !(plan.only && COVERAGE.test(word)));
  if (["bench", "init", "list"].includes(words[0]) || words.includes("-v")) return;
  if (["watch", "dev"].includes(words[0])) words[0] = "run";
  const ours = ["--watch=false", `--reporter=${REPORTER}`];
  if (plan.only) {
    const files = new Set(plan.only.map((id) => path.resolve(plan.root, id.split("::")[0])));
    ours.push(...files, "--coverage.enabled=false", ...(words.includes("--passWithNoTests") ? [] : ["--passWithNoTests"]));
  }
  words.splice(words.includes("--") ? words.indexOf("--") : words.length, 0, ...ours);
  process.argv.splice(2, Infinity, ...words);
  process.env.DEBUGLOOP_NODE_VITEST = program;
  enterTests();
}

/** A module of the Vitest that is running, which need not be within reach of this folder. Vitest 5 has `moved` some. */
function partOfVitest(name, moved) {
  const manifest = createRequire(process.env.DEBUGLOOP_NODE_VITEST).resolve("vitest/package.json");
  const { exports } = require(manifest);
  let entry = exports[name] ?? exports[moved];
  while (typeof entry !== "string") entry = entry.import ?? entry.default;
  return pathToFileURL(path.join(manifest, "..", entry)).href;
}

/** The id of each test in a file. */
function idsIn(file) {
  const ids = new Map();
  const name = namer();
  const own = relative(file.filepath);
  (function collect(suite, titles) {
    for (const task of suite.tasks) {
      if (task.tasks) collect(task, [...titles, task.name]);
      else ids.set(task, name(own, [...titles, task.name]));
    }
  })(file, []);
  return ids;
}

/** The status and failure of a test that has run. */
function outcome({ result, fails }) {
  const failure = result.errors?.length ? failureOf(result.errors[0]) : null;
  if (result.state === "fail") return ["failed", failure ?? failureOf("The test failed.")];
  if (fails) return ["skipped"];
  return result.retryCount ? ["flaky", failure] : ["passed"];
}

/** The files that the script itself names are added to ours, and are left out here. */
class Sequencer {
  sort(specifications) {
    return chosenFirstToLast(specifications, (each) => each.moduleId ?? each[1]);
  }

  shard(specifications) {
    return specifications;
  }
}

class Reporter {
  async onInit(vitest) {
    this.channel = lead("vitest");
    this.ignoresStrayErrors = vitest.config.dangerouslyIgnoreUnhandledErrors;
    const server = vitest.vite ?? vitest.server;
    this.channel.testCode([server.config.configFile]);
    for (const config of new Set([vitest.config, ...vitest.projects.map((project) => project.config)])) {
      config.bail = 0;
      if (plan.shuffle) Object.assign(config.sequence, { shuffle: true, seed: plan.shuffle });
      config.snapshotOptions.updateSnapshot = "none";
      if (!config.browser?.enabled) config.runner ??= path.join(__dirname, "vitest-worker.mjs");
      this.channel.testCode([config.setupFiles, config.globalSetup, config.snapshotSerializers]);
    }
    if (plan.only) vitest.config.sequence.sequencer = Sequencer;
    if (vitest.reporters.length > 1) return; // The command line names some, which overrule the settings.
    const configured = await reportersOf(server.config);
    for (const entry of configured.length ? configured : ["default"]) {
      const reporter = await instance(vitest, ...(Array.isArray(entry) ? entry : [entry]));
      vitest.reporters.push(reporter);
      await reporter.onInit?.(vitest);
    }
  }

  onTestRunEnd(modules, errors) {
    this.onFinished(modules.map((each) => each.task), errors);
  }

  // Workers have sent what ran. Only now is it known what did not, and what failed around the tests.
  onFinished(files = [], errors = []) {
    if (this.isDone) return;
    this.isDone = true;
    for (const file of files) {
      this.channel.testCode([file.filepath]);
      this.report(file);
    }
    errors.forEach(noteIfOurs);
    for (const error of this.ignoresStrayErrors ? [] : errors) {
      // A worker that died or was ended is blamed by its own events.
      if (error?.VITEST_TEST_PATH) this.channel.strayError(failureOf(error), relative(error.VITEST_TEST_PATH));
    }
    this.channel.finish();
  }

  report(file) {
    const ids = idsIn(file);
    if (!ids.size && file.result?.errors?.length) {
      this.channel.result(relative(file.filepath), "failed", failureOf(file.result.errors[0], "collection"));
    }
    for (const [test, id] of ids) {
      let around = file.result?.errors?.[0];
      for (let suite = test.suite; suite; suite = suite.suite) around = suite.result?.errors?.[0] ?? around;
      const state = test.result?.state;
      const isMarked = test.mode === "todo" || (test.mode === "skip" && state !== "skip");
      if (around && !isMarked && state !== "fail") this.channel.result(id, "failed", failureOf(around));
      else if (state === "pass" || state === "fail") this.channel.result(id, ...outcome(test));
      else if (isMarked || state === "skip") this.channel.result(id, "skipped");
    }
  }
}

/** Those in the project's settings. Vitest 5 has by now put ours in their place, so it is asked for them again. */
async function reportersOf({ test, configFile, root, mode }) {
  const named = [test?.reporters ?? []].flat();
  if (!named.flat().includes(REPORTER)) return named;
  const { resolveConfig } = await import(partOfVitest("./node"));
  return (await resolveConfig({ config: configFile ?? false, root, mode, watch: false })).test.reporters;
}

async function instance(vitest, name, options = {}) {
  if (typeof name !== "string") return name;
  const { ReportersMap } = await import(partOfVitest("./reporters", "./node"));
  if (name in ReportersMap) return new ReportersMap[name](options);
  const id = name === "html" ? "@vitest/ui/reporter" : name.startsWith(".") ? path.resolve(vitest.config.root, name) : name;
  const loaded = await (vitest.import ? vitest.import(id) : vitest.runner.executeId(id));
  return new loaded.default(options);
}

module.exports = { Reporter, idsIn, join, outcome, partOfVitest };
