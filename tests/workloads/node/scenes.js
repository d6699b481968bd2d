// SPDX-License-Identifier: BSD-2-Clause
// scenes.js NAME SECONDS [PATH]: works at the end of the chain of calls that NAME sets up.
"use strict";

const vm = require("vm");
const { Worker, isMainThread, workerData } = require("worker_threads");
const { cpuSeconds, repeat, spin } = require("./work.js");

const [scene, seconds, path] = isMainThread ? process.argv.slice(2) : workerData;

// Prints V8's own backtrace, outermost first: each frame's file, line and function's first line.
function report() {
  Error.stackTraceLimit = Infinity;
  Error.prepareStackTrace = (_, sites) => sites;

  const sites = new Error().stack.slice(1).reverse();
  const place = (site) => [site.getScriptNameOrSourceURL() ?? "<anonymous>", site.getLineNumber()];

  console.log(JSON.stringify(sites.filter((site) => site.getLineNumber()).map(place)));
}

class Cart {
  constructor(next) {
    this.#secret(next);
  }

  #secret(next) {
    Cart.make(next);
  }

  static make(next) {
    Cart.prototype.total.call({ next });
  }

  total() {
    Object.getOwnPropertyDescriptor(Cart.prototype, "price").get.call(this);
  }

  get price() {
    return [this.next].map((next) => shop.till.open(next));
  }
}

const shop = { till: {} };
shop.till.open = function (next) {
  steps(next).next();
};

function* steps(next) {
  yield 𝒜größe(next);
}

function 𝒜größe(next) {
  crowded(next);
}

// With this many locals in its closures, a function's scope has a hash table of their names.
const locals = Array.from({ length: 80 }, (_, i) => `a${i}`);
const crowded = vm.runInThisContext(
  `\r\n\r\u2028(function crowded(next) {\r\n let ${locals}; sink = () => [${locals}];\n next(); })`,
  { filename: "crowded é.js", lineOffset: 100 },
);
const unfiled = new Function("next", "\n\nnext();");
const sourced = new Function("next", "next();\n//# sourceURL=sourced.js");

function throughAll(last) {
  new Cart(() => unfiled(() => sourced(last)));
}

function match(text) {
  return /^(?:[a-z]+ )+\d$/.test(text);
}

function allocate(kept) {
  for (let i = 0; i < 1000; i++) kept[(Math.random() * 200000) | 0] = { list: [i] };
}

function calledFromC() {
  spin();
}

function nap() {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, seconds * 1000);
}

function ready(work) {
  console.log("ready");
  work();
}

// Each loop is in a function of its own, which V8 inlines.
function half(value) {
  for (let i = 0; i < 500; i++) value = (Math.imul(value, value) + 1) | 0;
  return value;
}

function three_tenths(value) {
  for (let i = 0; i < 300; i++) value = (Math.imul(value, value) + 3) | 0;
  return value;
}

function one_fifth(value) {
  for (let i = 0; i < 200; i++) value = (Math.imul(value, value) + 5) | 0;
  return value;
}

function allThree(value) {
  return one_fifth(three_tenths(half(value)));
}

function manyTimes(work) {
  for (let i = 0; i < 500; i++) globalThis.sink = work(globalThis.sink | 0);
}

const scenes = {
  names() {
    for (let end = cpuSeconds() + Number(seconds), last; last !== report; ) {
      last = cpuSeconds() < end ? spin : report;
      throughAll(last);
    }
  },
  inlined: () => repeat(() => [allThree, Math.abs, Number].forEach(manyTimes), seconds),
  regexp: (text = "some words ".repeat(1000)) => repeat(() => match(text), seconds),
  garbage: (kept = new Array(200000)) => repeat(() => allocate(kept), seconds),
  addon: () => repeat(() => require(path).callC(calledFromC), seconds),
  workers() {
    for (const name of ["left", "right"]) new Worker(__filename, { workerData: [name, seconds] });
  },
  left: () => repeat(spin, seconds),
  right: () => repeat(spin, seconds),
  announced: () => ready(() => repeat(spin, seconds)),
  blocked: () => ready(() => throughAll(() => [report, nap].forEach((step) => step()))),
  idle: () => ready(() => setTimeout(() => {}, seconds * 1000)),
};

scenes[scene]();
