// Vitest's own runner, which also tells of each test at once, so that a hang or a crash has a name.
import { createRequire } from "node:module";

const require = createRequire(import.meta.url);
const coverage = require("./coverage.cjs");
const { Channel, isWanted, relative } = require("./events.cjs");
const { fileBehind } = require("./failures.cjs");
const { Snapshots } = require("./snapshots.cjs");
const { idsIn, outcome, partOfVitest } = require("./vitest.cjs");
const { VitestTestRunner, TestRunner } = await import(partOfVitest("./runners", "."));

export default class extends (VitestTestRunner ?? TestRunner) {
  #channel;
  #ids = new Map();
  #snapshots;
  #running;

  importFile(file, source) {
    coverage.watch();
    this.#channel ??= new Channel("vitest");
    if (source === "collect") this.#channel.start(relative(file));
    return super.importFile(file, source);
  }

  // Called as each test is defined.
  extendTaskContext(context) {
    this.#channel?.testCode([fileBehind(new Error())]);
    return super.extendTaskContext(context);
  }

  onCollected(files) {
    this.#ids = new Map(files.flatMap((file) => [...idsIn(file)]));
    for (const [test, id] of this.#ids) if (!isWanted(id)) test.mode = "skip";
    this.#channel?.send("end");
    this.#channel?.collected([...this.#ids.values()]);
    return super.onCollected?.(files);
  }

  async onBeforeRunSuite(suite) {
    await super.onBeforeRunSuite(suite);
    if (suite.mode === "skip" || !("filepath" in suite)) return;
    const byTask = new Map([...this.#ids].map(([test, id]) => [test.id, id]));
    const testOf = ({ testId }) => byTask.get(testId) ?? this.#running;
    this.#snapshots = new Snapshots(this.snapshotClient?.getSnapshotState?.(suite.filepath), this.#channel, testOf);
  }

  async onBeforeRunTask(test) {
    await super.onBeforeRunTask(test);
    if (test.mode !== "run" || !this.#ids.has(test)) return;
    this.#running = this.#ids.get(test);
    this.#channel.start(this.#running);
    coverage.reset();
  }

  onAfterRunTask(test) {
    const id = this.#ids.get(test);
    if (id && ["pass", "fail"].includes(test.result?.state)) {
      coverage.record(id);
      const [status, failure] = outcome(test);
      this.#channel.result(id, status, this.#snapshots.described(id, failure, test.result.errors?.length));
    }
    return super.onAfterRunTask(test);
  }

  onAfterRunFiles(...values) {
    this.#channel?.finish();
    this.#channel = undefined;
    return super.onAfterRunFiles(...values);
  }
}
