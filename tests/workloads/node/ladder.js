// SPDX-License-Identifier: BSD-2-Clause
// ladder.js [MODULE.wasm]: for ever, rung0 calls rung1, and so on. The rungs do so little that many
// samples fall in prologues, epilogues and builtins. Each is called in a different way.
"use strict";

const { instantiate } = require("./work.js");

const shapes = Array.from({ length: 8 }, (_, i) => ({ [`own${i}`]: i, size: i }));
const texts = shapes.map((_, i) => `text ${i}`);

function rung8(n) {
  return shapes[n & 7].size + (texts[n & 7] === `text ${n & 3}`);
}

function rung7(n, missing, absent) {
  return rung8(n) + (missing === absent);
}

function rung6() {
  return rung7(arguments[0]) + 1;
}

const holder = {
  number: 0,
  get rung5() {
    return rung6(this.number++ & 255, "more", "than", "it takes") + 1;
  },
};

class rung4 {
  constructor() {
    this.value = holder.rung5;
  }
}

function rung3(n) {
  return new rung4().value + n;
}

function rung2(list) {
  return list.map(rung3).length;
}

function rung1(...list) {
  return rung2.call(null, list) + 1;
}

function rung0(list) {
  return rung1(...list) + 1;
}

const path = process.argv[2];
const first = path ? instantiate(path, { env: { rung4: (n) => n + 1 } }).rung0 : rung0;

console.log("ready");
for (const list = [1, 2]; ; ) globalThis.sink = first(path ? 20 : list);
