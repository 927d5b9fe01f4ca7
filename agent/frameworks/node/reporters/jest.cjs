// Jest's main process: its settings, as they are after the project has had its say, gain our parts.
"use strict";

const { chosenFirstToLast, enterTests, lead, plan, relative } = require("./events.cjs");
const { failureOf } = require("./failures.cjs");

let channel;

function join(jestConfig) {
  async function readConfigs(argv, ...rest) {
    if (process.env.DEBUGLOOP_NODE_INSIDE) return jestConfig.readConfigs(argv, ...rest);
    Object.assign(argv, { watch: false, watchAll: false });
    const read = await jestConfig.readConfigs(argv, ...rest);
    if (argv.showConfig || argv.listTests || argv.clearCache) return read;
    enterTests();
    const globalConfig = { ...read.globalConfig, ...overrides() };
    const configs = read.configs.map((config) => ({ ...config, cacheDirectory: `${plan.cache}/jest` }));
    if (configs.every(({ testRunner }) => testRunner.includes("jest-circus"))) {
      report(globalConfig, configs, argv.config);
    }
    return { ...read, globalConfig: Object.freeze(globalConfig), configs: configs.map(Object.freeze) };
  }
  return { ...jestConfig, readConfigs };
}

function overrides() {
  const always = { bail: 0, ci: true, updateSnapshot: "none", watch: false, watchAll: false, watchman: false };
  const everyTest = { onlyChanged: false, onlyFailures: false };
  const chosen = plan.only && { collectCoverage: false, passWithNoTests: true };
  return { ...always, ...everyTest, ...chosen, ...(plan.shuffle && { randomize: true, seed: plan.shuffle }) };
}

function report(globalConfig, configs, configFile) {
  channel = lead("jest");
  channel.testCode([configFile, globalConfig.globalSetup, globalConfig.globalTeardown]);
  globalConfig.reporters = [...(globalConfig.reporters ?? [["default", {}]]), [__filename, {}]];
  for (const config of configs) {
    const { setupFiles, setupFilesAfterEnv, snapshotSerializers, testEnvironment } = config;
    channel.testCode([setupFiles, setupFilesAfterEnv, snapshotSerializers, testEnvironment]);
    channel.testCode([config.globalSetup, config.globalTeardown, config.snapshotResolver, config.resolver]);
    channel.testCode(config.transform.map(([, transformer]) => transformer));
    config.projectsTestRunner = config.testRunner;
    config.testRunner = require.resolve("./jest-worker.cjs");
  }
  if (plan.only) globalConfig.testSequencer = __filename;
}

/** Both a reporter and, when tests are chosen, the sequencer that leaves out the other files. */
module.exports = class {
  static join = join;

  onTestResult({ path }, { testExecError: error, testResults }) {
    // The test that killed a worker is blamed by its own events.
    const isCrash = /child process exceptions|jest worker process/i.test(error?.message);
    if (error && !testResults.length && !isCrash) {
      channel.testCode([path]);
      channel.result(relative(path), "failed", failureOf(error, "collection"));
    }
  }

  onRunComplete() {
    channel.finish();
  }

  sort(tests) {
    return chosenFirstToLast(tests, ({ path }) => path);
  }

  shard(tests) {
    return tests;
  }

  cacheResults() {}
};
