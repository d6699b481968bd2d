// SPDX-License-Identifier: BSD-2-Clause
// For --require: before the process exits, it writes a byte to its input, and waits for an answer.
"use strict";

const fs = require("fs");

if (require("worker_threads").isMainThread) {
  process.on("exit", () => {
    fs.writeSync(0, "\n");
    fs.readSync(0, Buffer.alloc(1));
  });
}
