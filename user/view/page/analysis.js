// SPDX-License-Identifier: BSD-2-Clause
// All that is computed from the profile and the state. Each part is redone only if its inputs
// have changed, so that a zoom or a keystroke does not count the profile again.
import { groupByLabel } from "./labels.js";
import { Measure, functionTotals } from "./measure.js";
import { withoutRuntimeFrames } from "./runtime_frames.js";
import { searchFor } from "./search.js";
import { CallTree, TO_LEAF, TO_ROOT } from "./tree.js";
/** @import { FunctionTotal } from "./measure.js" */
/** @import { Profile } from "./profile.js" */
/** @import { State } from "./state.js" */

/** Remembers the last result under each name. */
export class Memo {
  /** @type {Map<string, {inputs: unknown[], result: unknown}>} */
  #last = new Map();

  /** @template T @param {string} name @param {unknown[]} inputs @param {() => T} compute */
  get(name, inputs, compute) {
    let last = this.#last.get(name);
    if (!last?.inputs.every((input, index) => input === inputs[index])) {
      last = { inputs, result: compute() };
      this.#last.set(name, last);
    }
    return /** @type {T} */ (last.result);
  }
}

/** A [gap] is not a function, so it gets no row. @param {FunctionTotal} row */
function deservesRow({ func, self, total }) {
  return func.name === "[gap]" ? self.weight > 0 : total.weight > 0;
}

/** @param {FunctionTotal[]} totals */
export function hottest(totals) {
  const heat = (/** @type {FunctionTotal} */ row) => Math.abs(row.self.value);
  return totals.length ? totals.reduce((a, b) => (heat(b) > heat(a) ? b : a)).func : undefined;
}

/** @param {Profile} whole @param {State} state @param {Memo} memo */
export function analyse(whole, state, memo) {
  const { view, type, group, filters, range, base } = state;
  const profile =
    state.runtime === "hidden" ? memo.get("bare", [], () => withoutRuntimeFrames(whole)) : whole;
  const measure = memo.get(
    "measure",
    [profile, type, range, base, JSON.stringify(filters)],
    () => new Measure(profile, type, filters, range, base),
  );
  const totals = memo.get("totals", [measure], () => functionTotals(measure));
  const around = view === "calls" ? (profile.functions[state.func] ?? hottest(totals)) : undefined;
  const grouping =
    group && !around ? memo.get("groups", [group], () => groupByLabel(profile, group)) : null;
  const text = state.search.trim();
  const search = memo.get("search", [measure, grouping, text], () =>
    text ? searchFor(measure, grouping, text) : null,
  );
  const rows = memo.get("rows", [totals, search], () =>
    totals.filter((row) => deservesRow(row) && (!search || search.keepsRow(row.func))),
  );
  const treeToward = (/** @type {number} */ direction) =>
    memo.get(
      `${view} ${direction}`,
      [measure, grouping, around],
      () => new CallTree(measure, direction, { grouping, around }),
    );
  const tree = treeToward(view === "inverted" ? TO_ROOT : TO_LEAF);
  return { measure, totals, search, rows, around, tree, callers: around && treeToward(TO_ROOT) };
}
