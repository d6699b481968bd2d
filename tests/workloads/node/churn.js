// SPDX-License-Identifier: BSD-2-Clause
// churn.js SECONDS: keeps making scripts, running them and dropping them. All have the same sizes,
// so that each is likely to get the addresses of an earlier one. Script N is called through
// first(N % 7) and second(N % 11), and its code is on line N % 5 + 1. Half of them are kept for a
// moment, so that those are still there to be named.
"use strict";

const vm = require("vm");
const { repeat } = require("./work.js");

function callers(name, count) {
  return Array.from({ length: count }, (_, i) =>
    vm.runInThisContext(`(function ${name}${i}(next, last) { return next(last) + 1; })`),
  );
}

const first = callers("first", 7);
const second = callers("second", 11);
const garbage = new Array(500);
const kept = new Array(1000);
let number = 1000000;

function makeAndRun() {
  const n = number++;
  const rounds = n % 16 ? 3000 : 300000;
  const source = `function inner${n}(x) { return (Math.imul(x, x) + 1) | 0; }
    return function made${n}() { let x = 1;
    for (let i = 0; i < ${rounds}; i++) x = inner${n}(x); return x; };`.replaceAll("\n", "");
  const text = "\n".repeat(n % 5) + source + "\n".repeat(5 - (n % 5));
  const made = vm.compileFunction(text, [], { filename: `script${n}.js` })();

  garbage[n % garbage.length] = new Array(1000).fill(n);
  if (n % 2) kept[n % kept.length] = made;
  first[n % 7](second[n % 11], made);
}

repeat(makeAndRun, process.argv[2]);
console.log(number - 1000000);
