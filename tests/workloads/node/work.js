// SPDX-License-Identifier: BSD-2-Clause
// What the workloads share.
"use strict";

function cpuSeconds() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1e6;
}

// Does the work for that much of the process's CPU time.
function repeat(work, seconds) {
  const end = cpuSeconds() + Number(seconds);
  while (cpuSeconds() < end) work();
}

function spin(rounds = 200000) {
  let value = 1;
  while (rounds--) value = (Math.imul(value, 1103515245) + 1) | 0;
  globalThis.sink = value;
}

function instantiate(path, imports) {
  const module = new WebAssembly.Module(require("fs").readFileSync(path));
  return new WebAssembly.Instance(module, imports).exports;
}

module.exports = { cpuSeconds, instantiate, repeat, spin };
