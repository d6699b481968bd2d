// SPDX-License-Identifier: BSD-2-Clause
// What is being counted: one sample type, over the samples that pass the filters.
import { formatShare, formatValue } from "./format.js";
import { passesFilters } from "./labels.js";
import { parseRange } from "./range.js";
/** @import { Label, Profile } from "./profile.js" */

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
    if (measure.profile.isBase[sample]) this.before -= value;
  }
}

export class Measure {
  /** @param {Profile} profile @param {number} type @param {Label[]} filters */
  constructor(profile, type, filters, range = "") {
    this.profile = profile;
    this.type = profile.facts.types[type] ?? { name: "samples", unit: "count" };
    this.values = profile.values[type] ?? new Float64Array(profile.sampleCount);

    /** Whether values are changes. pprof's -base leaves negative values and no label. */
    this.signed = profile.hasBase || this.values.some((value) => value < 0);

    const passes = profile.labelSets.map((set) => passesFilters(set, filters));
    let all = new Uint32Array(profile.sampleCount).map((_, sample) => sample);

    /** Unlike a filter, a range of time also changes the total that percentages are of. */
    this.range = parseRange(range);
    if (this.range) {
      const [from, to] = this.range;
      all = all.filter((s) => profile.times[s] >= from && profile.times[s] < to);
    }
    this.samples = all.filter((s) => this.values[s] && passes[profile.labelSetOf[s]]);

    this.unfiltered = this.sum(all);

    /** What counts as 100%, as in pprof: the base's total if there is one, before any filters. */
    this.whole = this.sum(all.filter((s) => profile.isBase[s])).weight || this.unfiltered.weight;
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
