// SPDX-License-Identifier: BSD-2-Clause
// The rows of boxes under one zoom, worked out only as far down as they have been scrolled to.
/** @import { CallNode, CallTree } from "./tree.js" */

/** In CSS pixels. It bounds the boxes in a row by the width of the window. */
export const NARROWEST_BOX = 1;

/**
 * Siblings that are too narrow to tell apart, drawn as one box.
 * @typedef {object} Crowd
 * @property {CallNode} first
 * @property {number} count
 * @property {number} weight
 * @property {number} from
 * @property {number} to
 * @property {number} steps
 *
 * The outline of what lies under a crowd: in each row, the weight of its stacks that get so far.
 * @typedef {{crowd: Crowd, weight: number, reach: number[]}} Shadow
 *
 * @typedef {{nodes: CallNode[], crowds: Crowd[], shadows: Shadow[]}} Row
 */

/** @param {CallNode} first @param {CallNode[]} siblings @returns {Crowd} */
function crowdFrom(first, siblings) {
  const last = siblings[siblings.length - 1];
  const weight = last.x + last.total.weight - first.x;
  const { from, steps } = first;
  return { first, count: siblings.length - first.index, weight, from, to: last.to, steps };
}

/** @param {Crowd} crowd */
export function membersOf({ first }) {
  return first.parent?.children?.slice(first.index) ?? [];
}

/**
 * The members that have a match, or lead to one.
 * @param {CallTree} tree @param {Crowd} crowd @param {import("./search.js").Search | null} search
 */
export function litIn(tree, crowd, search) {
  return search?.weightWithin(tree, crowd)
    ? membersOf(crowd).filter((node) => search.weightWithin(tree, node))
    : [];
}

export class Layout {
  /** @param {CallTree} tree @param {CallNode} zoom @param {number} width in CSS pixels */
  constructor(tree, zoom, width) {
    this.tree = tree;
    this.zoom = zoom;
    this.leastWeight = (zoom.total.weight * NARROWEST_BOX) / Math.max(width, 1);
    /** @type {Row[]} */
    this.rows = zoom.total.weight
      ? zoom.lineage().map((n) => ({ nodes: [n], crowds: [], shadows: [] }))
      : [];
    this.complete = !this.rows.length;
  }

  /** @param {number} depth @returns {Row | undefined} */
  row(depth) {
    while (!this.complete && this.rows.length <= depth) this.#addRow();
    return this.rows[depth];
  }

  #addRow() {
    /** @type {Row} */
    const row = { nodes: [], crowds: [], shadows: this.#nextShadows() };
    for (const parent of this.rows[this.rows.length - 1].nodes) {
      const children = this.tree.childrenOf(parent);
      for (const child of children) {
        if (child.total.weight < this.leastWeight) {
          row.crowds.push(crowdFrom(child, children));
          break;
        }
        row.nodes.push(child);
      }
    }
    this.complete = !row.nodes.length && !row.crowds.length && !row.shadows.length;
    if (!this.complete) this.rows.push(row);
  }

  /** @returns {Shadow[]} */
  #nextShadows() {
    const depth = this.rows.length;
    const { crowds, shadows } = this.rows[depth - 1];
    const started = crowds
      .filter(({ weight }) => weight >= this.leastWeight)
      .map((crowd) => ({ crowd, reach: this.tree.reachOf(crowd) }));
    return [...shadows, ...started]
      .map(({ crowd, reach }) => ({ crowd, reach, weight: reach[depth - crowd.first.depth] ?? 0 }))
      .filter(({ weight }) => weight >= this.leastWeight);
  }

  /** @param {number} depth @param {number} x in weight @returns {CallNode | Crowd | null} */
  boxAt(depth, x) {
    const row = this.row(depth);
    const covers = (/** @type {number} */ left, /** @type {number} */ weight) =>
      left <= x && x < left + weight;
    return (
      row?.nodes.find((node) => covers(node.x, node.total.weight)) ??
      row?.crowds.find((crowd) => covers(crowd.first.x, crowd.weight)) ??
      row?.shadows.find(({ crowd, weight }) => covers(crowd.first.x, weight))?.crowd ??
      null
    );
  }
}
