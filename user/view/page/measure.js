// SPDX-License-Identifier: BSD-2-Clause
// What is being counted: one sample type, over the samples that pass the filters.
import { COUNT_UNITS, formatShare, formatValue } from "./format.js";
import { passesFilters } from "./labels.js";
import { parseRange, sampledTime } from "./range.js";
/** @import { Label, Profile, Timeline } from "./profile.js" */

/** A sum of samples. In a comparison, those of the base are negative. */
export class Amount {
  /** The plain sum, which in a comparison is the change. */
  value = 0;
  /** The sum of magnitudes. It is never less than a child's, so it serves as a box's width. */
  weight = 0;
  /** What the base had. */
  before = 0;

  get after() {
    return this.before + this.value;
  }

  /** @param {Measure} measure @param {number} sample */
  add(measure, sample) {
    const value = measure.values[sample];
    this.value += value;
    this.weight += Math.abs(value);
    if (measure.isBase[sample]) this.before -= value;
    // A base that was scaled does not cancel out exactly.
    if (Math.abs(this.value) < 1e-13 * this.weight) this.value = 0;
  }
}

export class Measure {
  /**
   * A `base` is a second range, or "rest" for all that is outside the first.
   * @param {Profile} profile @param {number} type @param {Label[]} filters
   */
  constructor(profile, type, filters, range = "", base = "") {
    this.profile = profile;
    this.type = profile.facts.types[type] ?? { name: "samples", unit: "count" };
    this.values = profile.values[type] ?? new Float64Array(profile.sampleCount);
    this.isBase = profile.isBase;
    this.hasBase = profile.hasBase;
    /** By how much the base's samples, and the others, have been multiplied. */
    this.scales = profile.options.scales;

    const passes = profile.labelSets.map((set) => passesFilters(set, filters));
    let all = new Uint32Array(profile.sampleCount).map((_, sample) => sample);
    this.everything = this.sum(all);
    /** What one sample of the base, and one of the others, stands for. */
    this.weights = [1, 0].map((side) => this.#sampleWeight(all, profile.hasBase ? side : 0));

    /** Unlike a filter, a range of time also changes the total that percentages are of. */
    this.range = parseRange(range);
    this.base = this.range ? base : "";
    if (this.range && profile.timeline) {
      const [from, to] = this.range;
      const isWithin = (/** @type {number} */ s) =>
        profile.times[s] >= from && profile.times[s] < to;
      if (this.base) this.#takeBase(profile.timeline, this.range, isWithin);
      all = all.filter((s) => isWithin(s) || (this.base && this.isBase[s]));
    }
    this.samples = all.filter((s) => this.values[s] && passes[profile.labelSetOf[s]]);
    this.selected = this.sum(this.samples);
    this.unfiltered = this.sum(all);

    /** Whether values are changes. pprof's -base leaves negative values and no label. */
    this.signed = this.hasBase || this.values.some((value) => value < 0);

    /** What counts as 100%, as in pprof: the base's total if there is one, before any filters. */
    this.whole = this.sum(all.filter((s) => this.isBase[s])).weight || this.unfiltered.weight;
  }

  /**
   * Negates the base's samples, and scales them to the time of the range.
   * @param {Timeline} timeline @param {[number, number]} range @param {(s: number) => boolean} isWithin
   */
  #takeBase(timeline, range, isWithin) {
    const [from, to] = parseRange(this.base) ?? [0, Infinity];
    const shared = sampledTime(timeline, [Math.max(from, range[0]), Math.min(to, range[1])]);
    const scale = sampledTime(timeline, range) / (sampledTime(timeline, [from, to]) - shared || 1);
    this.isBase = Uint8Array.from(this.profile.times, (time, s) =>
      Number(time >= from && time < to && !isWithin(s)),
    );
    this.values = this.values.map((value, s) => (this.isBase[s] ? -scale * value : value));
    this.scales = [scale, 1];
    this.hasBase = true;
  }

  /** As sample_weight() in user/profile/view.c. @param {Uint32Array} all @param {number} isBase */
  #sampleWeight(all, isBase) {
    const { facts, values } = this.profile;
    const first = facts.types[0];
    if (first?.name !== "samples" && first?.name !== "switches")
      return facts.periodType.unit === this.type.unit ? facts.period : 0;
    const side = all.filter((s) => this.isBase[s] === isBase);
    const count = side.reduce((sum, s) => sum + Math.abs(values[0][s]), 0);
    return count && (this.sum(side).weight / count) * (COUNT_UNITS.get(first.unit) ?? 1);
  }

  /** Whether a change is within sampling error, as view_is_noise() has it. @param {Amount} amount */
  isNoise({ value, before, after }) {
    const variance =
      this.weights[0] * this.scales[0] * before + this.weights[1] * this.scales[1] * after;
    return this.hasBase && value !== 0 && value ** 2 <= 4 * variance;
  }

  /** A change as a share of what that same thing had in the base. @param {Amount} amount */
  relative({ value, before }) {
    if (!before) return value ? "new" : "";
    return (value > 0 ? "+" : "") + formatShare(value, before);
  }

  /** @param {number} sample */
  weightOf(sample) {
    return Math.abs(this.values[sample]);
  }

  /** @param {Uint32Array} samples */
  sum(samples) {
    const amount = new Amount();
    for (const sample of samples) amount.add(this, sample);
    return amount;
  }

  /** @param {number} value */
  text(value) {
    return formatValue(value, this.type.unit, this.profile.options.unit);
  }

  /** Like text(), but a gain has its sign. @param {number} value */
  signedText(value) {
    return (this.signed && value > 0 ? "+" : "") + this.text(value);
  }

  /** @param {number} value */
  share(value) {
    return (this.signed && value > 0 ? "+" : "") + formatShare(value, this.whole);
  }

  /** The class that colours a change. @param {number} value */
  trend(value) {
    if (!this.signed || !value) return "";
    return value > 0 ? "grew" : "shrank";
  }
}

/** @typedef {{func: import("./profile.js").Func, self: Amount, total: Amount}} FunctionTotal */

/**
 * By function id. A sample counts once in a function's total, however often that recurs.
 * @param {Measure} measure @returns {FunctionTotal[]}
 */
export function functionTotals(measure) {
  const { functions, functionOfFrame, stacks, starts } = measure.profile;
  const totals = functions.map((func) => ({ func, self: new Amount(), total: new Amount() }));
  const lastSample = new Int32Array(functions.length).fill(-1);

  for (const sample of measure.samples) {
    const end = starts[sample + 1];
    for (let at = starts[sample]; at < end; at++) {
      const id = functionOfFrame[stacks[at]];
      if (at === end - 1) totals[id].self.add(measure, sample);
      if (lastSample[id] !== sample) totals[id].total.add(measure, sample);
      lastSample[id] = sample;
    }
  }
  return totals;
}
