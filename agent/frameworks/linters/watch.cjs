// Loaded into every Node process of a run. tsc and ESLint print nothing when all is well, so only the
// process itself can say that it ran to its end.
"use strict";
const fs = require("fs");
const path = require("path");

const { env, argv } = process;
const program = /(?:^|\/)(?:vue-)?(tsc|eslint)(?:\.js)?$/.exec(argv[1] || "");
const inTest =
  env.PYTEST_CURRENT_TEST || env.JEST_WORKER_ID || env.VITEST_WORKER_ID || env.NODE_TEST_CONTEXT || env.DEBUGLOOP_IN_TEST;
const checksNothing = argv.some((word) => /^(?:-v|-h|--(?:version|help|init|clean|showConfig|print-config))$/.test(word));

if (program && env.DEBUGLOOP_CAPTURES && !inTest && !checksNothing) {
  const file = path.join(env.DEBUGLOOP_CAPTURES, `${program[1]}-${Date.now()}-${process.pid}.json`);
  const write = process.stdout.write;
  let output = "";
  process.stdout.write = function (chunk, ...rest) {
    output += chunk;
    return write.call(this, chunk, ...rest);
  };
  process.on("exit", (status) => {
    fs.writeFileSync(file, JSON.stringify({ folder: process.cwd(), arguments: argv.slice(2), status, output }));
  });
}
