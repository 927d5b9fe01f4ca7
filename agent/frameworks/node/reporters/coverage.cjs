// The source lines that each test ran, from V8's own counters. It does nothing unless a trace was asked for.
"use strict";

const { readFileSync } = require("node:fs");
const { SourceMap } = require("node:module");
const path = require("node:path");
const { append, plan, relative } = require("./events.cjs");

const COMMENT = /^\s*(?:\/\/|\/?\*)/;
const places = new Map();
let session;

// A session in the same thread answers before `post` returns.
function ask(method, parameters) {
  let answer;
  session.post(method, parameters, (_, result) => (answer = result));
  return answer;
}

/** Call it before the project's code is loaded: V8 counts branches only in what it compiles after this. */
function watch() {
  if (!plan.probe || session) return;
  session = new (require("node:inspector").Session)();
  session.connect();
  ask("Debugger.enable");
  ask("Debugger.setSkipAllPauses", { skip: true });
  ask("Profiler.enable");
  ask("Profiler.startPreciseCoverage", { callCount: true, detailed: true });
}

function reset() {
  if (session) ask("Profiler.takePreciseCoverage");
}

function record(test) {
  if (!session) return;
  const scripts = ask("Profiler.takePreciseCoverage")?.result ?? [];
  const ours = scripts.filter(({ url }) => /^(?:file:)?\//.test(url) && !url.includes("/node_modules/"));
  append(plan.probe, { test, marks: ours.flatMap(marksOf) });
}

/** A file, a line, and the nearest line above it that ran in the same function. */
function marksOf(script) {
  if (!places.has(script.scriptId)) places.set(script.scriptId, wordsOf(script));
  const { length, words } = places.get(script.scriptId);
  // For each character, the function that ran it. Inner ranges come later, and so overrule outer ones.
  const ranIn = new Uint32Array(length);
  script.functions.forEach(({ ranges }, index) => {
    for (const range of ranges) ranIn.fill(range.count ? index + 1 : 0, range.startOffset, range.endOffset);
  });
  const marks = [];
  const last = new Map();
  for (const [offset, file, line] of words) {
    const owner = ranIn[offset];
    if (!owner || last.get(owner) === line) continue;
    marks.push([file, line, last.get(owner) ?? 0]);
    last.set(owner, line);
  }
  return marks;
}

/** Where each word of the script, as V8 has it, stands in the source. */
function wordsOf({ scriptId, url }) {
  const text = ask("Debugger.getScriptSource", { scriptId })?.scriptSource ?? "";
  const own = relative(url);
  const locate = locator(text, own);
  const words = [];
  let offset = 0;
  text.split("\n").forEach((line, row) => {
    for (const { index } of COMMENT.test(line) ? [] : line.matchAll(/[\w$]+/g)) {
      const place = locate(row, index);
      if (place) words.push([offset + index, ...place]);
    }
    offset += line.length + 1;
  });
  return { length: text.length, words };
}

function locator(text, own) {
  const link = [...text.matchAll(/^\/\/# sourceMappingURL=(\S+)/gm)].pop()?.[1];
  if (!link) return (row) => [own, row + 1];
  try {
    const isInline = link.startsWith("data:");
    const file = path.resolve(plan.root, own, isInline ? "" : `../${link}`);
    const payload = JSON.parse(isInline ? Buffer.from(link.split(",")[1], "base64") : readFileSync(file));
    const map = new SourceMap(payload);
    const whole = (source) =>
      source.startsWith("file:") ? source : path.resolve(file, "..", payload.sourceRoot ?? "", source);
    // What is compiled as it loads keeps its name, whatever folder its map counts from.
    const isOwn = (source) => path.basename(source) === path.basename(own);
    const files = new Map(payload.sources.map((each) => [each, isOwn(each) ? own : relative(whole(each))]));
    return (row, column) => {
      const entry = map.findEntry(row, column);
      const source = entry.generatedLine === row && files.get(entry.originalSource);
      return source && [source, entry.originalLine + 1];
    };
  } catch {
    return () => null; // No lines are better than wrong ones.
  }
}

module.exports = { record, reset, watch };
