// SPDX-License-Identifier: BSD-2-Clause
// timed.js: for each empty line of input, does the same work 30 calls deep, and prints its time.
// The lines "start" and "stop" are for V8's own profiler, which then samples at 99 Hz.
"use strict";

const words = Array.from({ length: 5000 }, (_, i) => `word ${(i * 7919) % 5003}`);

function count() {
  const counts = new Map();
  for (const word of words.slice().sort()) counts.set(word, (counts.get(word) ?? 0) + 1);
  return JSON.stringify([...counts]).length;
}

function descend(depth) {
  return depth ? descend(depth - 1) + 1 : count();
}

function work() {
  const start = performance.now();
  for (let i = 0; i < 15; i++) globalThis.sink = descend(30);
  console.log(performance.now() - start);
}

let session;

function tellProfiler(command) {
  if (!session) {
    session = new (require("inspector").Session)();
    session.connect();
    session.post("Profiler.enable");
    session.post("Profiler.setSamplingInterval", { interval: 10101 });
  }
  session.post(`Profiler.${command}`);
}

require("readline")
  .createInterface({ input: process.stdin })
  .on("line", (line) => (line ? tellProfiler(line) : work()));
