// Hooks into a test runner, if this process turns out to be one.
"use strict";

const fs = require("node:fs");
const path = require("node:path");
const { guarded, isNested, isOn, noteIfOurs, plan } = require("./events.cjs");
const outside = require("./outside.cjs");

const PROGRAMS = {
  jest: /\/(?:jest(?:-cli)?\/bin\/jest|react-scripts\/scripts\/test)\.[cm]?js$/,
  vitest: /\/vitest\/(?:vitest\.mjs|dist\/cli\.m?js)$/,
  mocha: /\/node_modules\/mocha\/(?:bin|lib)\//,
  tsc: /\/(?:vue-)?(?:tsc|tsgo)(?:\.[cm]?js)?$/,
  eslint: /\/eslint(?:\.[cm]?js)?$/,
};
const ONLY_TELLS = /^(?:-h|--(?:version|help|init|clean|clearCache|showConfig|listTests|print-config))$/;

// Some programs, such as babel-node, run Mocha inside themselves.
const hosted = process.argv.slice(2).filter((word) => /node_modules\/.*mocha(?:\.js)?$/.test(word));
const program = hosted.map(realPath).find((file) => PROGRAMS.mocha.test(file)) ?? realPath(process.argv[1]);
const named = Object.keys(PROGRAMS).find((name) => PROGRAMS[name].test(program));
const tool = process.execArgv.includes("--test") ? "node:test" : named;

keepToTheCopy(plan);
process.on("uncaughtExceptionMonitor", noteIfOurs);
if (tool === "mocha" && process.env.DEBUGLOOP_NODE_MOCHA === String(process.ppid)) {
  guarded(tool, () => require("./mocha.cjs").joinWorker(program))();
} else if (!isNested() && !(tool && process.argv.some((word) => ONLY_TELLS.test(word)))) {
  if (tool === "tsc" || tool === "eslint") outside.lint(tool);
  else if (tool && !isOn(tool)) outside.test(tool);
  else join();
}

function join() {
  if (tool) fs.writeFileSync(path.join(plan.folder, `${tool}.started`), "");
  const hook = (runner, file) => guarded(runner, () => require(`./${file}.cjs`).join(program))();
  if (tool === "vitest" || tool === "mocha") return hook(tool, tool);
  if (isOn("jest")) guarded("jest", watchForJest)();
  if (isOn("node:test")) hook("node:test", "nodetest");
}

function realPath(file) {
  try {
    return fs.realpathSync(file);
  } catch {
    return file || "";
  }
}

// The scripts that pnpm puts in node_modules/.bin name the user's folders by their absolute paths.
function keepToTheCopy({ original, top }) {
  if (!process.env.NODE_PATH?.includes(`${original}/`)) return;
  const moved = (folder) =>
    folder.startsWith(`${original}/`) && !folder.startsWith(`${top}/`) ? top + folder.slice(original.length) : folder;
  process.env.NODE_PATH = process.env.NODE_PATH.split(":").map(moved).join(":");
  require("node:module")._initPaths?.();
}

// Jest is known by what it loads, since other programs, such as Nx, start it from code.
function watchForJest() {
  const Module = require("node:module");
  const load = Module._load;
  Module._load = function (request, parent) {
    const loaded = load.apply(this, arguments);
    const isJest = request === "jest-config" && /\/@jest\/core\//.test(parent?.filename);
    return (isJest && guarded("jest", () => require("./jest.cjs").join(loaded))()) || loaded;
  };
}
