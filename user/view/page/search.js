// SPDX-License-Identifier: BSD-2-Clause
// Which functions a search matches, which samples have one, and the way from match to match.
import { TO_LEAF } from "./tree.js";
/** @import { Grouping } from "./labels.js" */
/** @import { Measure } from "./measure.js" */
/** @import { Func } from "./profile.js" */
/** @import { CallNode, CallTree } from "./tree.js" */

/** @param {string} text @param {string} flags */
function tryPattern(text, flags) {
  try {
    return new RegExp(text, flags);
  } catch {
    return null;
  }
}

/** The most matches that are counted and visited. */
export const MOST_MATCHES = 1000;

/**
 * Names are full of brackets and stars, so a text that occurs in one is literal. So is one that
 * occurs in a source file's name. Any other is tried as a regular expression. Case counts only if
 * the text has a capital.
 * @param {Measure} measure @param {Grouping | null} grouping @param {string} text
 */
export function searchFor(measure, grouping, text) {
  const functions = measure.profile.functions.concat(grouping?.functions ?? []);
  const flags = text === text.toLowerCase() ? "i" : "";
  const literal = new RegExp(text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), flags);
  const pattern = tryPattern(text, flags) ?? literal;
  /** @type {((func: Func) => boolean)[]} */
  const tests = [
    ({ name }) => literal.test(name),
    ({ file, kind }) => kind !== "label" && literal.test(file),
    ({ name }) => pattern.test(name),
  ];
  return new Search(
    measure,
    grouping,
    functions.map(tests.find((test) => functions.some(test)) ?? tests[0]),
  );
}

export class Search {
  /** @type {WeakMap<CallTree, CallNode[]>} */
  #found = new WeakMap();

  /** @param {Measure} measure @param {Grouping | null | undefined} grouping @param {boolean[]} byFunction */
  constructor(measure, grouping, byFunction) {
    const { functions, frames, stacks, starts, sampleCount, labelSetOf } = measure.profile;
    this.byFunction = byFunction;
    this.isInGroup = (/** @type {number} */ sample) =>
      byFunction[grouping?.ofLabelSet[labelSetOf[sample]] ?? -1] ?? false;

    /** For each sample, the places in Profile.stacks of its outermost and innermost match, or -1. */
    this.outermost = new Int32Array(sampleCount).fill(-1);
    this.innermost = new Int32Array(sampleCount).fill(-1);

    const byFrame = Uint8Array.from(frames, ({ func }) => Number(this.matches(func)));
    for (const sample of measure.samples) {
      let [first, last] = [starts[sample], starts[sample + 1] - 1];
      while (first <= last && !byFrame[stacks[first]]) first++;
      if (first > last) continue;
      while (!byFrame[stacks[last]]) last--;
      this.outermost[sample] = first;
      this.innermost[sample] = last;
    }
    this.matched = measure.sum(
      measure.samples.filter((s) => this.outermost[s] >= 0 || this.isInGroup(s)),
    );
    this.findsOnlyGroups = this.matched.weight > 0 && !functions.some((func) => this.matches(func));
  }

  /** The table has no groups, so a search that finds only those leaves it whole. @param {Func} func */
  keepsRow(func) {
    return this.findsOnlyGroups || this.matches(func);
  }

  /** @param {Func} func */
  matches(func) {
    return this.byFunction[func.id] ?? false;
  }

  /**
   * The weight of the range's samples that have a match at the range's depth, or deeper.
   * @param {CallTree} tree @param {{from: number, to: number, steps: number}} range
   */
  weightWithin(tree, range) {
    const furthest = tree.direction === TO_LEAF ? this.innermost : this.outermost;
    let weight = 0;
    for (const sample of tree.samplesOf(range)) {
      const steps = (furthest[sample] - tree.origins[sample]) * tree.direction;
      if (
        (furthest[sample] >= 0 && steps >= range.steps) ||
        (range.steps < 0 && this.isInGroup(sample))
      )
        weight += tree.measure.weightOf(sample);
    }
    return weight;
  }

  /** The boxes that match, depth first. @param {CallTree} tree */
  matchesIn(tree) {
    let found = this.#found.get(tree);
    if (found) return found;
    this.#found.set(tree, (found = []));
    for (let waiting = [tree.root], node; found.length < MOST_MATCHES && (node = waiting.pop()); ) {
      if (this.matches(node.func)) found.push(node);
      const children = tree.childrenOf(node);
      for (let i = children.length; i--; )
        if (this.weightWithin(tree, children[i]) > 0) waiting.push(children[i]);
    }
    return found;
  }

  /**
   * The match after or before a node, wrapping around.
   * @param {CallTree} tree @param {CallNode} start @param {boolean} backward
   */
  nextMatch(tree, start, backward) {
    const all = this.matchesIn(tree);
    const order = (/** @type {CallNode} */ node) =>
      node.from - start.from || node.depth - start.depth;
    return backward
      ? (all.findLast((node) => order(node) < 0) ?? all.at(-1))
      : (all.find((node) => order(node) > 0) ?? all.at(0));
  }
}
