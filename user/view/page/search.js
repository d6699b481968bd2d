// SPDX-License-Identifier: BSD-2-Clause
// Which functions a search matches, which samples have one, and the way from match to match.
import { TO_LEAF } from "./tree.js";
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

/**
 * Names are full of brackets and stars, so a text that occurs in one is literal. Any other is
 * tried as a regular expression. Case counts only if the text has a capital.
 * @param {Func[]} functions @param {string} text
 */
function searchPattern(functions, text) {
  const flags = text === text.toLowerCase() ? "i" : "";
  const literal = new RegExp(text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), flags);
  if (functions.some(({ name }) => literal.test(name))) return literal;
  return tryPattern(text, flags) ?? literal;
}

export class Search {
  /** @param {Measure} measure @param {string} text */
  constructor(measure, text) {
    const { functions, frames, stacks, starts, sampleCount } = measure.profile;
    const pattern = searchPattern(functions, text);
    this.byFunction = functions.map(({ name }) => pattern.test(name));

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
    this.matched = measure.sum(measure.samples.filter((sample) => this.outermost[sample] >= 0));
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
      if (furthest[sample] >= 0 && steps >= range.steps) weight += tree.measure.weightOf(sample);
    }
    return weight;
  }

  /**
   * The match after or before a node, depth first and wrapping around. Null if there is none.
   * @param {CallTree} tree @param {CallNode} start @param {boolean} backward
   */
  nextMatch(tree, start, backward) {
    const leadsToMatch = (/** @type {CallNode} */ node) => this.weightWithin(tree, node) > 0;
    if (!leadsToMatch(tree.root)) return null;
    let node = start;
    do node = (backward ? nodeBefore : nodeAfter)(tree, node, leadsToMatch);
    while (!this.matches(node.func));
    return node;
  }
}

/** @param {CallTree} tree @param {CallNode} start @param {(node: CallNode) => boolean} wanted */
function nodeAfter(tree, start, wanted) {
  let next = tree.childrenOf(start).find(wanted);
  for (let node = start; !next && node.parent; node = node.parent)
    next = tree
      .childrenOf(node.parent)
      .slice(node.index + 1)
      .find(wanted);
  return next ?? tree.root;
}

/** @param {CallTree} tree @param {CallNode} start @param {(node: CallNode) => boolean} wanted */
function nodeBefore(tree, start, wanted) {
  let node = start.parent ?? start;
  let candidates = tree.childrenOf(node).slice(0, start.parent ? start.index : Infinity);
  for (let last; (last = candidates.findLast(wanted)); candidates = tree.childrenOf(node))
    node = last;
  return node;
}
