// SPDX-License-Identifier: BSD-2-Clause
// shares.js SECONDS [MODULE.wasm]: spends 50, 30 and 20% in three functions, its own or the
// module's, and prints what each really took.
"use strict";

const { cpuSeconds, instantiate } = require("./work.js");

function half(rounds) {
  let value = 1;
  while (rounds--) value = (Math.imul(value, 1103515245) + 1) | 0;
  return value;
}

function three_tenths(rounds) {
  let value = 2;
  while (rounds--) value = (Math.imul(value, 1103515245) + 1) | 0;
  return value;
}

function one_fifth(rounds) {
  let value = 3;
  while (rounds--) value = (Math.imul(value, 1103515245) + 1) | 0;
  return value;
}

// One call site for all three keeps them from being inlined.
function burn(work, seconds) {
  const start = cpuSeconds();
  while (cpuSeconds() < start + seconds) globalThis.result = work(200000);
  return cpuSeconds() - start;
}

const [seconds, path] = process.argv.slice(2);
const functions = path ? instantiate(path) : { half, three_tenths, one_fifth };
const shares = { half: 0.5, three_tenths: 0.3, one_fifth: 0.2 };
const spent = { half: 0, three_tenths: 0, one_fifth: 0 };

for (const name in shares) spent[name] += burn(functions[name], 0.002);
for (let round = 0; round < 10; round++)
  for (const name in shares) spent[name] += burn(functions[name], (seconds * shares[name]) / 10);
require("fs").writeSync(1, JSON.stringify(spent) + "\n");
