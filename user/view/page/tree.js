// SPDX-License-Identifier: BSD-2-Clause
// A call tree whose nodes are expanded on demand, so that only the visible ones cost time.
//
// Each node owns a range of one array of samples. Expanding it sorts that range by the next frame,
// which gives each child its own part. The four trees differ only in where on each stack they
// start, and which way they walk.
import { compareText } from "./format.js";
import { Amount } from "./measure.js";
/** @import { Grouping } from "./labels.js" */
/** @import { Measure } from "./measure.js" */
/** @import { Frame, Func } from "./profile.js" */

export const TO_LEAF = 1;
export const TO_ROOT = -1;

/** @type {Func} */
const EVERYTHING = { id: -1, name: "all", kind: "label", file: "", module: "" };

export class CallNode {
  total = new Amount();
  /** The part of the weight in which this call was inlined. */
  inlinedWeight = 0;
  /** Its samples are CallTree.order[from] up to [to]. */
  from = 0;
  to = 0;
  /** The left edge, in weight. */
  x = 0;
  /** Its place among its siblings. */
  index = 0;
  /** Heaviest first. @type {CallNode[] | null} */
  children = null;

  /** @param {Func} func @param {CallNode | null} parent @param {number} steps from the origin */
  constructor(func, parent, steps) {
    this.func = func;
    this.parent = parent;
    this.steps = steps;
    /** @type {number} */
    this.depth = parent ? parent.depth + 1 : 0;
  }

  get inlined() {
    return this.inlinedWeight > this.total.weight / 2;
  }

  /** @param {CallNode} other */
  contains(other) {
    return this.depth <= other.depth && this.from <= other.from && other.to <= this.to;
  }

  /** From the root down to this node. */
  lineage() {
    /** @type {CallNode[]} */
    const nodes = [this];
    for (let node = this.parent; node; node = node.parent) nodes.push(node);
    return nodes.reverse();
  }
}

export class CallTree {
  /**
   * Walks whole stacks or, given `around`, from that function on.
   * @param {Measure} measure
   * @param {number} direction TO_LEAF or TO_ROOT
   * @param {{grouping?: Grouping | null, around?: Func}} shape
   */
  constructor(measure, direction, { grouping, around }) {
    this.measure = measure;
    this.profile = measure.profile;
    this.direction = direction;
    this.grouping = grouping;
    this.functions = this.profile.functions.concat(grouping?.functions ?? []);

    /** For each sample, the place in Profile.stacks at which its walk starts. */
    this.origins = new Int32Array(this.profile.sampleCount);
    for (const sample of measure.samples) this.origins[sample] = this.#origin(sample, around);
    this.order = measure.samples.filter((sample) => !around || this.origins[sample] >= 0);

    this.root = new CallNode(around ?? EVERYTHING, null, around ? 0 : -1);
    this.root.to = this.order.length;
    for (const sample of this.order) this.#count(this.root, sample);
  }

  /**
   * Where a sample's walk starts: at the end of its stack, or at the first frame of `func`. A
   * recursive function is therefore both its own caller and its own callee.
   * @param {number} sample @param {Func} [func]
   */
  #origin(sample, func) {
    const { starts, stacks, functionOfFrame } = this.profile;
    const [first, last] = [starts[sample], starts[sample + 1] - 1];
    let at = this.direction === TO_LEAF ? first : last;
    if (!func) return at;
    for (; at >= first && at <= last; at += this.direction)
      if (functionOfFrame[stacks[at]] === func.id) return at;
    return -1;
  }

  /** The frame's id, or -1 off either end. @param {number} sample @param {number} steps */
  #frameAt(sample, steps) {
    const { starts, stacks } = this.profile;
    const at = this.origins[sample] + steps * this.direction;
    return steps >= 0 && at >= starts[sample] && at < starts[sample + 1] ? stacks[at] : -1;
  }

  /** @param {CallNode} node @param {number} sample */
  #count(node, sample) {
    const frame = this.#frameAt(sample, node.steps);
    node.total.add(this.measure, sample);
    if (frame >= 0 && this.profile.frames[frame].inlined)
      node.inlinedWeight += this.measure.weightOf(sample);
  }

  /** Which child a sample goes to, or -1 if it ends. @param {CallNode} node @param {number} sample */
  #nextFunction(node, sample) {
    if (this.grouping && !node.parent)
      return this.grouping.ofLabelSet[this.profile.labelSetOf[sample]];
    const frame = this.#frameAt(sample, node.steps + 1);
    return frame < 0 ? -1 : this.profile.functionOfFrame[frame];
  }

  /** @param {CallNode} node */
  #expand(node) {
    const samples = this.order.slice(node.from, node.to);
    const steps = this.grouping && !node.parent ? -1 : node.steps + 1;
    /** @type {Map<number, CallNode>} */
    const byFunction = new Map();

    const ids = new Int32Array(samples.length);
    for (let i = 0; i < samples.length; i++) {
      ids[i] = this.#nextFunction(node, samples[i]);
      if (ids[i] < 0) continue;
      let child = byFunction.get(ids[i]);
      if (!child)
        byFunction.set(ids[i], (child = new CallNode(this.functions[ids[i]], node, steps)));
      this.#count(child, samples[i]);
      child.to++;
    }

    const children = [...byFunction.values()];
    let ending = arrangeChildren(node, children);
    for (let i = 0; i < samples.length; i++) {
      const child = byFunction.get(ids[i]);
      this.order[child ? child.to++ : ending++] = samples[i];
    }
    return children;
  }

  /** @param {CallNode} node */
  childrenOf(node) {
    return (node.children ??= this.#expand(node));
  }

  /** @param {{from: number, to: number}} range */
  samplesOf({ from, to }) {
    return this.order.subarray(from, to);
  }

  /**
   * For each n, the weight of the samples in a range that go on for n more frames or further.
   * @param {{from: number, to: number, steps: number}} range
   */
  reachOf(range) {
    const { starts } = this.profile;
    /** @type {number[]} */
    const reach = [];
    for (const sample of this.samplesOf(range)) {
      const end = this.direction === TO_LEAF ? starts[sample + 1] - 1 : starts[sample];
      const further = (end - this.origins[sample]) * this.direction - range.steps;
      while (reach.length <= further) reach.push(0);
      reach[further] += this.measure.weightOf(sample);
    }
    for (let n = reach.length - 1; n > 0; n--) reach[n - 1] += reach[n];
    return reach;
  }

  /** The samples that end at a node. @param {CallNode} node */
  selfOf(node) {
    const from = this.childrenOf(node).at(-1)?.to ?? node.from;
    return this.measure.sum(this.samplesOf({ from, to: node.to }));
  }

  /** The weight of each of a node's frames. @param {CallNode} node */
  framesOf(node) {
    /** @type {Map<Frame, number>} */
    const weights = new Map();
    for (const sample of node.steps < 0 ? [] : this.samplesOf(node)) {
      const frame = this.profile.frames[this.#frameAt(sample, node.steps)];
      weights.set(frame, (weights.get(frame) ?? 0) + this.measure.weightOf(sample));
    }
    return weights;
  }

  /** Follows function ids from the root, as far as they lead. @param {number[]} path */
  follow(path) {
    let node = this.root;
    for (const id of path) {
      const child = this.childrenOf(node).find(({ func }) => func.id === id);
      if (!child) break;
      node = child;
    }
    return node;
  }
}

/**
 * On entry, each child's `to` is its number of samples. Sorts the children, and gives each its
 * position and an empty range with room for those samples. Returns the end of the last range.
 * @param {CallNode} parent @param {CallNode[]} children
 */
function arrangeChildren(parent, children) {
  let { from, x } = parent;
  children.sort((a, b) => b.total.weight - a.total.weight || compareText(a.func.name, b.func.name));
  children.forEach((child, index) => {
    const count = child.to;
    child.index = index;
    child.x = x;
    child.from = child.to = from;
    x += child.total.weight;
    from += count;
  });
  return from;
}
