// SPDX-License-Identifier: BSD-2-Clause
// All that the reader has chosen. It lives in the address after "#", so that a link shows the same
// view and Back undoes a step. Anything there that does not fit this profile is ignored.
import { printable } from "./format.js";
import { parseRange } from "./range.js";
/** @import { Label, Profile } from "./profile.js" */

export const VIEWS = ["flame", "inverted", "calls"];

/**
 * @typedef {object} State
 * @property {string} view one of VIEWS
 * @property {number} type the sample type
 * @property {string} group a label key, or ""
 * @property {Label[]} filters
 * @property {string} range of time, as in range.js, or ""
 * @property {string} base a range to compare that with, or "rest", or ""
 * @property {string} runtime whether its C frames are "shown" or "hidden"
 * @property {string} search
 * @property {number} func the id of the function in the calls view, or -1
 * @property {number[]} zoom function ids, from the root
 * @property {number[]} callersZoom
 * @property {string} sort
 * @property {string} table "shown" or "hidden"
 * @property {string} theme "system", "light" or "dark"
 */

/** @param {number[]} path */
function formatPath(path) {
  return path.map((id) => id.toString(36)).join(".");
}

/** @param {string | null} text */
function parsePath(text) {
  return text ? text.split(".").map((id) => parseInt(id, 36)) : [];
}

/** What the page marks its own entries in the history with. */
export const OWN_ENTRY = "stacktap";

/**
 * A function goes by its name, so that it stays when the agent serves another range.
 * @param {Profile} profile @param {State} state
 */
function stateFields({ functions }, { filters, zoom, callersZoom, func, ...plain }) {
  const shown = functions[func] ?? { name: "", file: "" };
  return [
    ["func", shown.name],
    ["file", functions.filter(({ name }) => name === shown.name).length > 1 ? shown.file : ""],
    ...Object.entries(plain).map(([name, value]) => [name, String(value)]),
    ...filters.flatMap(({ key, value }) => [
      ["key", key],
      ["value", value],
    ]),
    ["zoom", formatPath(zoom)],
    ["callersZoom", formatPath(callersZoom)],
  ];
}

export class Address {
  /** @param {Profile} profile @param {string[]} keys of its labels */
  constructor(profile, keys) {
    this.profile = profile;
    this.keys = keys;
  }

  /** @param {string} fragment @returns {State} */
  read(fragment = location.hash.slice(1)) {
    const { options, facts, functions } = this.profile;
    const fields = new URLSearchParams(fragment);
    /** @param {string} name @param {string[]} choices the default first */
    const choice = (name, choices) => choices.find((c) => c === fields.get(name)) ?? choices[0];
    /** @param {string} name @param {unknown[]} list @param {number} fallback */
    const index = (name, list, fallback) => {
      const number = parseInt(fields.get(name) ?? "", 10);
      return number in list ? number : fallback;
    };
    const group = this.keys.find((key) => key === printable(options.group)) ?? "";
    const values = fields.getAll("value");
    const filters = fields.getAll("key").map((key, nth) => ({ key, value: values[nth] ?? "" }));
    const range = fields.get("range") ?? "";
    const base = fields.get("base") ?? "";
    const named = functions.filter((func) => func.name === fields.get("func"));
    return {
      view: choice("view", VIEWS),
      type: index("type", facts.types, options.type),
      group: choice("group", [group, "", ...this.keys]),
      filters: filters.filter(({ key }) => this.keys.includes(key)),
      range: this.profile.hasTimes && parseRange(range) ? range : "",
      base: this.profile.hasTimes && (base === "rest" || parseRange(base)) ? base : "",
      runtime: choice("runtime", ["shown", "hidden"]),
      search: fields.get("search") ?? "",
      func: (named.find(({ file }) => file === fields.get("file")) ?? named[0])?.id ?? -1,
      zoom: parsePath(fields.get("zoom")),
      callersZoom: parsePath(fields.get("callersZoom")),
      sort: fields.get("sort") ?? "self",
      table: choice("table", ["shown", "hidden"]),
      theme: choice("theme", ["system", "light", "dark"]),
    };
  }

  /** @param {State} state @param {boolean} isStep whether Back should return to the last one */
  write(state, isStep) {
    const defaults = new Map(
      stateFields(this.profile, this.read("")).map(([name, value]) => [name, value]),
    );
    const changed = stateFields(this.profile, state).filter(
      ([name, value]) => defaults.get(name) !== value,
    );
    const fragment = new URLSearchParams(changed).toString();
    const isNew = fragment !== location.hash.slice(1);
    try {
      history[isStep && isNew ? "pushState" : "replaceState"](
        OWN_ENTRY,
        "",
        isNew ? `#${fragment}` : null,
      );
    } catch {
      // A sandboxed frame has no history, and the page works without one.
    }
  }
}
