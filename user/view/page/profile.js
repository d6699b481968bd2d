// SPDX-License-Identifier: BSD-2-Clause
// The profile, read from the two data blocks that ../html.c writes and describes.
import { find } from "./dom.js";
import { formatValue, printable } from "./format.js";

/** In the order of enum code_kind. */
export const KINDS = /** @type {const} */ ([
  "user",
  "kernel",
  "java",
  "javascript",
  "wasm",
  "python",
  "php",
  "ruby",
  "perl",
  "dotnet",
  "erlang",
  "interpreter",
  "marker",
  "label",
]);

/** The kinds that some runtime runs. */
export const LANGUAGES = new Set(KINDS.slice(2, -2));

/** The kinds whose functions can share a name, and are told apart by their files. */
export const KINDS_BY_FILE = new Set([...KINDS.slice(3, -5), "interpreter", "label"]);

export const BASE_LABEL = "pprof::base";

/**
 * @typedef {typeof KINDS[number]} Kind
 * @typedef {{id: number, name: string, kind: Kind, file: string, module: string}} Func
 * @typedef {{func: Func, file: string, module: string, line: number, inlined: boolean}} Frame
 * @typedef {{name: string, unit: string}} ValueType
 * @typedef {{key: string, value: string}} Label
 * @typedef {{name: string, metadata: string, time: number, pid: number, rss: number}} Mark
 * @typedef {[number, number]} Span
 *
 * @typedef {object} Overview of all the agent's windows, of which the samples are only some
 * @property {ValueType} type
 * @property {[number, Record<string, number>][]} loads by window: its total, and its services'
 * @property {Span | null} range
 * @property {Span | null} base
 *
 * @typedef {object} Timeline in microseconds from its start
 * @property {number} start since 1970
 * @property {number} span
 * @property {Mark[]} marks
 * @property {{windows: number[][], overview: Overview | null} | null} history with each window's
 *   start, end and sampled time
 *
 * @typedef {object} Description
 * @property {{title: string, base: string, type: number, group: string, unit: string,
 *   comparison: boolean, scales: number[]}} options
 * @property {{types: ValueType[], comments: string[], time: number, duration: number,
 *   period: number, periodType: ValueType}} facts
 * @property {number} sampleCount
 * @property {number} totalDepth
 * @property {number[][]} frames name, file, module, line, kind, inlined
 * @property {[number, number, string?][][]} labelSets key and text, or key, unit and number
 * @property {string[]} strings
 * @property {Timeline | null} timeline
 */

const DIGIT_BASE = 32;
const FINAL_ZERO = "?".charCodeAt(0);

/** Returns a function that gives the next number at each call. @param {string} text */
function numberReader(text) {
  let at = 0;
  return () => {
    for (let number = 0, scale = 1; at < text.length; scale *= DIGIT_BASE) {
      const digit = text.charCodeAt(at++) - FINAL_ZERO;
      number += (digit % DIGIT_BASE) * scale;
      if (digit < DIGIT_BASE) return number;
    }
    throw new Error("the samples end too soon");
  };
}

/** @param {Description["labelSets"][number][number]} label @param {string[]} strings */
function readLabel([key, text, number], strings) {
  if (number === undefined) return { key: strings[key], value: strings[text] };
  const scaled = formatValue(Number(number), strings[text]);
  return { key: strings[key], value: scaled.includes(" ") ? scaled : number };
}

export class Profile {
  constructor() {
    /** @type {Description} */
    const description = JSON.parse(find("#profile").textContent);
    const { sampleCount, totalDepth, facts, frames, labelSets } = description;
    const strings = description.strings.map(printable);

    this.options = description.options;
    this.facts = facts;
    this.sampleCount = sampleCount;
    this.timeline = description.timeline;
    this.overview = this.timeline?.history?.overview ?? null;
    this.hasTimes = Boolean(this.timeline && !this.overview);
    /** By sample, if they have times. -1 is none. */
    this.times = new Float64Array(this.hasTimes ? sampleCount : 0);

    /** @type {Func[]} */
    this.functions = [];
    this.frames = this.#readFrames(frames, strings);
    this.functionOfFrame = Uint32Array.from(this.frames, (frame) => frame.func.id);

    /** @type {Label[][]} */
    this.labelSets = labelSets.map((set) => set.map((label) => readLabel(label, strings)));
    this.labelSetOf = new Uint32Array(sampleCount);

    /** By sample type, then by sample. */
    this.values = facts.types.map(() => new Float64Array(sampleCount));

    /** Sample s has the frames from stacks[starts[s]], its root, up to stacks[starts[s + 1]]. */
    this.stacks = new Uint32Array(totalDepth);
    this.starts = new Uint32Array(sampleCount + 1);
    this.#readSamples(numberReader(find("#samples").textContent));

    const baseSets = this.labelSets.map((set) =>
      set.some(({ key, value }) => key === BASE_LABEL && value === "true"),
    );
    this.isBase = Uint8Array.from(this.labelSetOf, (set) => Number(baseSets[set]));
    this.hasBase = this.options.comparison || this.isBase.includes(1);
  }

  /**
   * Frames of one name and kind are one function, wherever they were inlined. Interpreters repeat
   * names such as __init__ from file to file, and a label's file is its key, so for those
   * kinds the file must match too.
   * @param {number[][]} frames @param {string[]} strings @returns {Frame[]}
   */
  #readFrames(frames, strings) {
    /** @type {Map<string, Func>} */
    const known = new Map();
    return frames.map(([name, fileIndex, moduleIndex, line, kindIndex, inlined]) => {
      const [kind, file, module] = [KINDS[kindIndex], strings[fileIndex], strings[moduleIndex]];
      const key = `${name} ${kind} ${KINDS_BY_FILE.has(kind) ? fileIndex : ""}`;
      let func = known.get(key);
      if (!func) {
        func = { id: known.size, name: strings[name] || "(none)", kind, file, module };
        known.set(key, func);
        this.functions.push(func);
      }
      // A function that is in several files or modules shows none of them.
      if (func.module !== module) func.module = "";
      if (func.file !== file) func.file = "";
      return { func, file, module, line, inlined: Boolean(inlined) };
    });
  }

  /** Returns whether it repeats the previous sample. @param {number} sample @param {number} code */
  #readTime(sample, code) {
    const change = Math.floor(code / 4) * (code % 4 < 2 ? 1 : -1);
    this.times[sample] = (sample ? this.times[sample - 1] : 0) + change;
    return code % 2 === 1;
  }

  /** Copies the previous sample, and returns where the copy's stack ends. @param {number} sample */
  #repeatSample(sample) {
    const { stacks, starts } = this;
    this.labelSetOf[sample] = this.labelSetOf[sample - 1];
    for (const values of this.values) values[sample] = values[sample - 1];
    stacks.copyWithin(starts[sample], starts[sample - 1], starts[sample]);
    return (starts[sample + 1] = 2 * starts[sample] - starts[sample - 1]);
  }

  /** @param {() => number} next */
  #readSamples(next) {
    const { stacks, starts } = this;
    for (let sample = 0, at = 0; sample < this.sampleCount; sample++) {
      if (this.hasTimes && this.#readTime(sample, next())) {
        at = this.#repeatSample(sample);
        continue;
      }
      this.labelSetOf[sample] = next();
      for (const values of this.values) values[sample] = next() ? -next() : next();

      const shared = next();
      if (shared) stacks.copyWithin(at, starts[sample - 1], starts[sample - 1] + shared);
      at += shared;
      for (let more = next(); more; more--) stacks[at++] = next();
      starts[sample + 1] = at;
    }
  }
}
