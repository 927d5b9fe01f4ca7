// Loaded into every Node process of a test run, so it must parse on any version. Old ones are left alone.
"use strict";

if (process.env.DEBUGLOOP_NODE_PLAN && parseInt(process.versions.node, 10) >= 18) {
  try {
    if (require("worker_threads").isMainThread) require("./runners.cjs");
  } catch (error) {
    console.error("debugloop cannot watch this process: " + error);
  }
}
