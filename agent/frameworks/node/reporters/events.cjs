// The plan of a run, the ids of its tests, and the events file that frameworks/events.py reads.
"use strict";

const fs = require("node:fs");
const path = require("node:path");
const { threadId } = require("node:worker_threads");

// Taken now, since tests may mock the file system and the clock.
const { closeSync, existsSync, openSync, readFileSync, realpathSync, writeSync } = fs;
const now = process.hrtime.bigint;
const stringify = JSON.stringify;

const plan = JSON.parse(readFileSync(process.env.DEBUGLOOP_NODE_PLAN, "utf8"));
const only = plan.only && new Set(plan.only);
const opened = new Map();
let hooked;
let leader = process.env.DEBUGLOOP_NODE_LEADER;

function append(file, record) {
  try {
    if (!opened.has(file)) opened.set(file, openSync(file, "a"));
    writeSync(opened.get(file), `${stringify(record, wellFormed)}\n`);
  } catch {
    closeSync(openSync(path.join(plan.folder, "unwritable"), "w"));
  }
}

// A title may hold half of a surrogate pair, which is no valid JSON to the reader.
function wellFormed(_, value) {
  return typeof value === "string" ? value.replace(/\p{Surrogate}/gu, "\ufffd") : value;
}

function relative(file) {
  const named = path.resolve(file.startsWith("file:") ? require("node:url").fileURLToPath(file) : file);
  try {
    return path.relative(plan.root, realpathSync(named));
  } catch {
    return path.relative(plan.root, named);
  }
}

/** Whether a test started this process, so that any tests in it are that test's own business. */
function isNested() {
  // Our Python plugins hide their plan while their tests run.
  const isInPython = !process.env.DEBUGLOOP_PLAN && fs.existsSync(path.join(plan.folder, "plan.json"));
  const { DEBUGLOOP_NODE_INSIDE, DEBUGLOOP_IN_TEST, PYTEST_CURRENT_TEST } = process.env;
  return isInPython || Boolean(DEBUGLOOP_NODE_INSIDE || DEBUGLOOP_IN_TEST || PYTEST_CURRENT_TEST);
}

/** Whether this run is to try our usual way with the tool, and not to ask for its own report. */
const isOn = (tool) => !existsSync(path.join(plan.folder, `${tool}.unhooked`));

/** The run is then ended, and made again without our hook. */
function noteThrow(error, runner) {
  if (runner) append(path.join(plan.folder, `${runner}.threw`), String(error?.stack));
}

/** For a part of a hook that calls none of the project's code, so that whatever it throws is our fault. */
function guarded(runner, part) {
  return (...values) => {
    try {
      return part(...values);
    } catch (error) {
      noteThrow(error, runner);
    }
  };
}

/** Errors of the project pass through our frames too, so only the place where one was made counts. */
function noteIfOurs(error) {
  const [head, innermost = ""] = String(error?.stack).split(/\n\s+at /);
  const importer = /(?:imported from|Require stack:\n-) (.*)/.exec(head)?.[1] ?? "";
  const isOurs = [innermost, importer].some((place) => place.includes("/node_modules/debugloop/"));
  if (isOurs && !head.includes("Maximum call stack")) noteThrow(error, hooked);
}

function enterTests() {
  process.env.DEBUGLOOP_NODE_INSIDE = "1";
  delete process.env.DEBUGLOOP_PLAN;
}

const isWanted = (id) => !only || only.has(id) || only.has(id.split("::")[0]);
const holdsWanted = (start) => !only || plan.only.some((id) => id.startsWith(start));
const isWantedFile = (file) => isWanted(file) || holdsWanted(`${file}::`);

/** Those whose files hold chosen tests, in the order of these. */
function chosenFirstToLast(items, fileOf) {
  const files = plan.only.map((id) => id.split("::")[0]);
  const placed = items.map((item) => [files.indexOf(relative(fileOf(item))), item]).filter(([place]) => place >= 0);
  return placed.sort(([a], [b]) => a - b).map(([, item]) => item);
}

/** Gives a function from a file and titles to an id, which numbers those that it has seen before. */
function namer() {
  const seen = new Map();
  return (file, titles) => {
    const id = `${file}::${titles.map((title) => String(title).replace(/\s*[\r\n]\s*/g, " ")).join(" > ")}`;
    seen.set(id, (seen.get(id) ?? 0) + 1);
    return seen.get(id) > 1 ? `${id} [${seen.get(id)}]` : id;
  };
}

function noteFailure() {
  if (leader) append(path.join(plan.folder, `${leader}.failed`), 1);
}

/** With its failures recorded, the runner exits with 0, so that whatever comes after it runs too. */
function excuse(channel) {
  process.on("uncaughtExceptionMonitor", (error) => {
    const isFatal = channel.isFinished && !process.listenerCount("uncaughtException");
    if (isFatal) channel.strayError(require("./failures.cjs").failureOf(error), "the runner");
  });
  const { emit } = process;
  process.emit = function (event, ...values) {
    const heard = emit.call(this, event, ...values);
    const isRecorded = event === "exit" && channel.isFinished && existsSync(path.join(plan.folder, `${leader}.failed`));
    if (isRecorded && process.exitCode) {
      channel.send("excused");
      process.exitCode = 0;
    }
    return heard;
  };
}

/** The events of one runner, or of one file in one of its workers. */
class Channel {
  #started = new Map();
  #testCode = new Set();

  constructor(framework) {
    hooked = framework;
    this.name = `node-${process.pid}-${threadId}-${now()}`;
    this.send("begin", { framework });
    // Of several processes, only one with such a file is blamed for a hang.
    append(path.join(plan.folder, `${this.name}.stack`), framework);
  }

  send(event, fields = {}) {
    append(path.join(plan.folder, "events"), { event, process: this.name, ...fields });
  }

  collected(ids) {
    this.send("collected", { ids: ids.filter(isWanted) });
  }

  start(id) {
    this.#started.set(id, now());
    this.send("start", { id });
  }

  result(id, status, failure = null) {
    if (id.includes("::") && !isWanted(id)) return this.send("end");
    const seconds = this.#started.has(id) ? Number(now() - this.#started.get(id)) / 1e9 : 0;
    if (status === "failed") noteFailure();
    this.send("result", { id, status, failure, seconds });
  }

  /** An error that belongs to no test, such as a rejection that nothing handles. */
  strayError(failure, file) {
    noteFailure();
    const [place, , name] = failure.frames.at(-1) ?? [file];
    this.send("stray_error", { id: [place, name].filter(Boolean).join(":"), failure });
  }

  testCode(files) {
    for (const file of files.flat()) {
      if (typeof file !== "string" || !file || this.#testCode.has(file)) continue;
      this.#testCode.add(file);
      this.send("test_code", { code: { [relative(file)]: ["*"] } });
    }
  }

  /** Files in which the runner may have rewritten snapshots, as the plan asks. */
  snapshots(files) {
    this.send("snapshots", { ids: files.filter(Boolean).map(relative) });
  }

  finish() {
    this.isFinished = true;
    this.send("end");
    this.send("finish");
  }
}

/** Makes this process the runner: what it starts is nested, and the XML that it writes repeats our results. */
function lead(framework) {
  const channel = new Channel(framework);
  leader = process.env.DEBUGLOOP_NODE_LEADER = channel.name;
  excuse(channel);
  const own = (file) => channel.send("own_report", { id: path.resolve(plan.root, relative(file)) });
  const writers = [
    [fs, ["open", "openSync", "writeFile", "writeFileSync", "createWriteStream"]],
    [fs.promises, ["open", "writeFile"]],
  ];
  for (const [owner, names] of writers) {
    for (const name of names) {
      owner[name] = new Proxy(owner[name], {
        apply(write, self, values) {
          if (typeof values[0] === "string" && values[0].endsWith(".xml")) own(values[0]);
          return Reflect.apply(write, self, values);
        },
      });
    }
  }
  require("node:module").syncBuiltinESMExports();
  own("/dev/stdout");
  return channel;
}

module.exports = {
  Channel, append, chosenFirstToLast, enterTests, guarded, holdsWanted, isNested, isOn, isWanted, isWantedFile, lead,
  namer, noteIfOurs, plan, relative,
};
