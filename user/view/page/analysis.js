// SPDX-License-Identifier: BSD-2-Clause
// All that is computed from the profile and the state. Each part is redone only if its inputs
// have changed, so that a zoom or a keystroke does not count the profile again.
import { groupByLabel } from "./labels.js";
import { Measure, functionTotals } from "./measure.js";
import { Search } from "./search.js";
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
function hottest(totals) {
  const heat = (/** @type {FunctionTotal} */ row) => Math.abs(row.self.value);
  return totals.length ? totals.reduce((a, b) => (heat(b) > heat(a) ? b : a)).func : undefined;
}

/** @param {Profile} profile @param {State} state @param {Memo} memo */
export function analyse(profile, state, memo) {
  const { view, type, group, filters, range } = state;
  const measure = memo.get(
    "measure",
    [type, range, JSON.stringify(filters)],
    () => new Measure(profile, type, filters, range),
  );
  const totals = memo.get("totals", [measure], () => functionTotals(measure));
  const search = memo.get("search", [measure, state.search], () =>
    state.search ? new Search(measure, state.search) : null,
  );
  const rows = memo.get("rows", [totals, search], () =>
    totals.filter((row) => deservesRow(row) && (!search || search.matches(row.func))),
  );

  const around = view === "calls" ? (profile.functions[state.func] ?? hottest(totals)) : undefined;
  const grouping =
    group && !around ? memo.get("groups", [group], () => groupByLabel(profile, group)) : null;
  const treeToward = (/** @type {number} */ direction) =>
    memo.get(
      `${view} ${direction}`,
      [measure, grouping, around],
      () => new CallTree(measure, direction, { grouping, around }),
    );
  const tree = treeToward(view === "inverted" ? TO_ROOT : TO_LEAF);
  return { measure, totals, search, rows, around, tree, callers: around && treeToward(TO_ROOT) };
}
