// What was thrown, as a failure: a type, a message with the values compared, and the project's frames.
"use strict";

const { existsSync } = require("node:fs");
const path = require("node:path");
const { inspect, stripVTControlCharacters: plain } = require("node:util");
const { noteIfOurs, plan, relative } = require("./events.cjs");

const FRAME = /^\s+at (?:async )?(?:(.*?) \()?((?:file:\/\/)?[^\n]*?)(?:\?[^:\n]*)?:(\d+):\d+\)?$/gm;
// Where V8, TypeScript, esbuild and Babel say that a file does not compile.
const PLACE = /((?:file:\/\/)?[^\s:'"(]{1,400}\.[cm]?[jt]sx?)(?::(\d+)|\((\d+),\d+\)|: .*\((\d+):\d+\))/;
const JEST_ADVICE = /^[^]*?Jest encountered an unexpected token[^]*?\nDetails:\s*/;
const LONGEST = 20000;
const LONGEST_SIDE = 300000;

function failureOf(thrown, kind = "error") {
  const error = typeof thrown?.message === "string" ? thrown : { message: shown(thrown) };
  const stack = stackOf(error);
  noteIfOurs(error);
  let message = plain(error.message.slice(0, LONGEST)) || stack.split(/\n\s+at /)[0];
  message = message.replace(JEST_ADVICE, "").replace(/\nRequire stack:[^]*/, "");
  const frames = framesOf(stack);
  const place = kind === "collection" && placeOf(error, `${message}\n${stack.split(/\n\s+at /)[0]}`);
  if (place) frames.push(place);
  const causes = [];
  for (let cause = error.cause; cause && causes.length < 3; cause = cause.cause) {
    causes.push(`[cause] ${cause.message ?? shown(cause)}`.slice(0, LONGEST));
    frames.push(...framesOf(stackOf(cause)));
  }
  return {
    kind,
    type: error.matcherResult ? "AssertionError" : String(error.name || "Error"),
    message: withValues(message, error).replace(/\n\s*\n/g, "\n").trim(),
    frames: frames.length > 40 ? [...frames.slice(0, 20), ...frames.slice(-20)] : frames,
    text: plain(causes.join("\n")),
    compared: compared(error.matcherResult ?? error),
  };
}

const stackOf = (error) => (typeof error.stack === "string" ? plain(error.stack) : "");
const shown = (value) => (typeof value === "string" ? value : inspect(value, { depth: 4, breakLength: 100 }));

/** Two texts, whole: a message may hold only their starts, which can be alike. */
function compared({ expected, actual }) {
  const areTexts = [expected, actual].every((side) => typeof side === "string" && side.length <= LONGEST_SIDE);
  return areTexts ? [["Expected", expected], ["Received", actual]] : [];
}

function withValues(message, error) {
  if (error.generatedMessage || !("actual" in error && "expected" in error)) return message;
  if (error.actual === error.expected) return message;
  const [expected, actual] = [shown(error.expected), shown(error.actual)];
  if (message.includes(expected) && message.includes(actual)) return message;
  if (typeof error.diff === "string" && error.diff.includes("\n+")) return `${message}\n${plain(error.diff)}`;
  return `${message}\nExpected: ${expected.slice(0, LONGEST)}\nReceived: ${actual.slice(0, LONGEST)}`;
}

function framesOf(stack) {
  const frames = [...stack.matchAll(FRAME)].map(([, name = "", file, line]) => {
    const called = name.replace(/ \[as .*|^(?:new |Object\.|Module\.|(?:Test)?Context\.)/g, "");
    return frame(file, line, called.includes("<anonymous>") ? "" : called);
  });
  return frames.filter(Boolean).reverse();
}

function placeOf(error, text) {
  const found = PLACE.exec(text) ?? [];
  const [file, line] = error.loc?.file ? [error.loc.file, error.loc.line] : found.slice(1).filter(Boolean);
  // Vite may name a file by its address, which counts from the project's folder.
  return file && (frame(file, line, "") ?? frame(`./${file}`, line, ""));
}

function frame(printed, line, name) {
  const file = relative(printed);
  const whole = path.resolve(plan.root, file);
  const isOurs = whole.startsWith(`${plan.top}/`) && !`/${file}`.includes("/node_modules/");
  return isOurs && existsSync(whole) ? [file, Number(line) || 1, name] : null;
}

/** The innermost of the project's files in which this error was made. */
function fileBehind(error) {
  for (const [, , printed] of stackOf(error).matchAll(FRAME)) {
    const found = !printed.includes("/node_modules/") && frame(printed, 1, "");
    if (found) return path.resolve(plan.root, found[0]);
  }
}

module.exports = { failureOf, fileBehind };
