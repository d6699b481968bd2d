// SPDX-License-Identifier: BSD-2-Clause
// Filtering and grouping by label. The empty value stands for a sample that lacks the label.
import { BASE_LABEL } from "./profile.js";
/** @import { Func, Label, Profile } from "./profile.js" */

/**
 * The frames that samples are gathered under. Their ids follow those of the profile's functions.
 * @typedef {{functions: Func[], ofLabelSet: number[]}} Grouping
 */

/** @param {Profile} profile */
export function labelKeys(profile) {
  /** @type {Set<string>} */
  const keys = new Set();
  for (const set of profile.labelSets) for (const { key } of set) keys.add(key);
  keys.delete(BASE_LABEL);
  return [...keys].sort();
}

/** @param {Label[]} set @param {string} key */
export function labelValues(set, key) {
  const values = set.filter((label) => label.key === key).map((label) => label.value);
  return values.length ? values : [""];
}

/**
 * Values of one key are alternatives, and different keys must all hold.
 * @param {Label[]} set @param {Label[]} filters
 */
export function passesFilters(set, filters) {
  const holds = (/** @type {Label} */ { key, value }) => labelValues(set, key).includes(value);
  return filters.every(({ key }) => filters.some((other) => other.key === key && holds(other)));
}

/** @param {Profile} profile @param {string} key @returns {Grouping} */
export function groupByLabel(profile, key) {
  /** @type {Map<string, Func>} */
  const groups = new Map();
  const ofLabelSet = profile.labelSets.map((set) => {
    const name = labelValues(set, key).join(",") || `(no ${key})`;
    const id = profile.functions.length + groups.size;
    const func = groups.get(name) ?? { id, name, kind: "label", file: key, module: "" };
    groups.set(name, func);
    return func.id;
  });
  return { functions: [...groups.values()], ofLabelSet };
}
