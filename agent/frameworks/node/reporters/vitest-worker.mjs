// Vitest's own runner, which also tells of each test at once, so that a hang or a crash has a name.
import { createRequire } from "node:module";

const require = createRequire(import.meta.url);
const coverage = require("./coverage.cjs");
const { Channel, isWanted, relative } = require("./events.cjs");
const { fileBehind } = require("./failures.cjs");
const { idsIn, outcome, partOfVitest } = require("./vitest.cjs");
const { VitestTestRunner } = await import(partOfVitest("vitest/runners"));

export default class extends VitestTestRunner {
  #channel;
  #ids = new Map();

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

  async onBeforeRunTask(test) {
    await super.onBeforeRunTask(test);
    if (test.mode !== "run" || !this.#ids.has(test)) return;
    this.#channel.start(this.#ids.get(test));
    coverage.reset();
  }

  onAfterRunTask(test) {
    const id = this.#ids.get(test);
    if (id && ["pass", "fail"].includes(test.result?.state)) {
      coverage.record(id);
      this.#channel.result(id, ...outcome(test));
    }
    return super.onAfterRunTask(test);
  }

  onAfterRunFiles(...values) {
    this.#channel?.finish();
    this.#channel = undefined;
    return super.onAfterRunFiles(...values);
  }
}
