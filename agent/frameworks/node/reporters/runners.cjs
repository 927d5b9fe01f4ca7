// Hooks into a test runner, if this process turns out to be one.
"use strict";

const { plan, isNested } = require("./events.cjs");

keepToTheCopy(plan);
const program = realPath(process.argv[1]);
if (process.env.DEBUGLOOP_NODE_MOCHA === String(process.ppid) && /\/lib\/nodejs\/worker\.c?js$/.test(program)) {
  require("./mocha.cjs").joinWorker(program);
} else if (!isNested()) {
  watchImports();
  if (/\/vitest\/(?:vitest\.mjs|dist\/cli\.m?js)$/.test(program)) require("./vitest.cjs").join(program);
  else require("./nodetest.cjs").join(program);
}

function realPath(file) {
  try {
    return require("node:fs").realpathSync(file);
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
  require("node:module")._initPaths();
}

// Jest and Mocha are known by what they load, since other programs, such as react-scripts, start them too.
function watchImports() {
  const Module = require("node:module");
  const load = Module._load;
  Module._load = function (request, parent) {
    const loaded = load.apply(this, arguments);
    if (request === "jest-config" && /\/@jest\/core\//.test(parent?.filename)) {
      return require("./jest.cjs").join(loaded);
    }
    if (/^\.\/run-helpers(?:\.c?js)?$/.test(request) && typeof loaded.runMocha === "function") {
      return require("./mocha.cjs").join(loaded);
    }
    return loaded;
  };
}
