// SPDX-License-Identifier: BSD-2-Clause
// One flame graph, and what the pointer and the keys do in it.
import { NARROWEST_BOX, litIn, membersOf } from "./layout.js";
import { LIT_WIDTH } from "./painter.js";
import { CallNode } from "./tree.js";
import { Viewport } from "./viewport.js";
/** @import { Crowd } from "./layout.js" */
/** @import { Look } from "./painter.js" */
/** @import { CallTree } from "./tree.js" */

/**
 * The zoom is kept in the address, so the graph requests one here and gets it through show().
 * @typedef {object} GraphListener
 * @property {(path: number[]) => void} zoom
 * @property {(box: CallNode | Crowd | null, event: MouseEvent) => void} hover
 * @property {() => void} select
 */

export class Graph {
  /** @type {CallNode | null} */
  #hovered = null;
  /** @type {CallNode | null} */
  selected = null;

  /** @param {HTMLElement} element @param {() => Look} look @param {GraphListener} listener */
  constructor(element, look, listener) {
    this.listener = listener;
    this.viewport = new Viewport(element, look);

    const { scroller } = this.viewport;
    scroller.addEventListener("mousemove", (event) =>
      this.#hover(this.viewport.boxAt(event), event),
    );
    scroller.addEventListener("mouseleave", (event) => this.#hover(null, event));
    scroller.addEventListener("wheel", (event) => this.#hover(null, event), { passive: true });
    scroller.addEventListener("click", (event) => this.#click(event));
  }

  get layout() {
    if (!this.viewport.layout) throw new Error("the graph shows nothing yet");
    return this.viewport.layout;
  }

  /** What the status line describes, and what keys act on. */
  get current() {
    return this.selected ?? this.layout.zoom;
  }

  /** @param {CallTree} tree @param {number[]} path to the zoom */
  show(tree, path) {
    const [old, zoom] = [this.viewport.layout, tree.follow(path)];
    if (old?.tree === tree && old.zoom === zoom) return;
    this.#hovered = null;
    this.viewport.show(tree, zoom);
    if (old?.tree !== tree) this.viewport.scroll = 0;
    if (old?.tree !== tree || (this.selected && !this.#isDrawn(this.selected)))
      this.selected = null;
    this.viewport.scrollToRow(this.current.depth);
    this.#outline();
  }

  deselect() {
    this.selected = null;
    this.#outline();
  }

  focus() {
    this.viewport.scroller.focus();
  }

  /** @param {CallNode} node */
  zoomTo(node) {
    this.listener.zoom(
      node
        .lineage()
        .slice(1)
        .map(({ func }) => func.id),
    );
  }

  /** Zooms out to the nearest box that is wider, since the ones between look the same. */
  zoomOut() {
    const { zoom, tree } = this.layout;
    const wider = zoom.lineage().findLast(({ total }) => total.weight > zoom.total.weight);
    this.zoomTo(wider ?? tree.root);
  }

  /** Moves the zoom as little as it takes to show the node. @param {CallNode | null} [node] */
  select(node) {
    if (!node) return;
    this.selected = node;
    if (!this.#isDrawn(node)) {
      const most = (node.total.weight * this.viewport.width) / (4 * NARROWEST_BOX);
      this.zoomTo(node.lineage().find(({ total }) => total.weight <= most) ?? node);
    }
    this.viewport.scrollToRow(node.depth);
    this.#outline();
    this.listener.select();
  }

  /** Returns whether the key is one that moves or zooms. @param {string} key */
  press(key) {
    const down = this.viewport.upward ? -1 : 1;
    /** @type {Record<string, (() => void) | undefined>} */
    const actions = {
      ArrowDown: () => this.#moveRows(down),
      ArrowUp: () => this.#moveRows(-down),
      PageDown: () => this.#moveRows(down * this.viewport.rowCount),
      PageUp: () => this.#moveRows(-down * this.viewport.rowCount),
      Home: () => this.#moveRows(-Infinity),
      End: () => this.#moveRows(Infinity),
      ArrowLeft: () => this.#moveAcross(-1),
      ArrowRight: () => this.#moveAcross(1),
      Enter: () => this.zoomTo(this.current),
      Backspace: () => this.zoomOut(),
    };
    actions[key]?.();
    return key in actions;
  }

  #outline() {
    this.viewport.outline(this.#hovered, this.selected);
  }

  /** @param {CallNode} node */
  #isDrawn(node) {
    const { zoom, leastWeight } = this.layout;
    return node.contains(zoom) || (zoom.contains(node) && node.total.weight >= leastWeight);
  }

  /** Moving away from the root selects the widest child that is drawn. @param {number} count */
  #moveRows(count) {
    let node = this.current;
    for (let moved = 0; moved < Math.abs(count); moved++) {
      const children = count > 0 ? this.layout.tree.childrenOf(node) : [];
      const drawn = children.find((child) => this.#isDrawn(child));
      const next = count < 0 ? node.parent : (drawn ?? (moved ? null : children[0]));
      if (!next) break;
      node = next;
    }
    this.select(node);
  }

  /** Past the row's end, this selects siblings that are not drawn. @param {number} step */
  #moveAcross(step) {
    const node = this.current;
    const row = this.layout.row(node.depth)?.nodes ?? [];
    this.select(
      row[row.indexOf(node) + step] ?? node.parent?.children?.[node.index + step] ?? node,
    );
  }

  /** @param {CallNode | Crowd | null} box @param {MouseEvent} event */
  #hover(box, event) {
    this.#hovered = box instanceof CallNode ? box : null;
    this.#outline();
    this.viewport.scroller.classList.toggle("pointing", Boolean(box));
    this.listener.hover(box, event);
  }

  /** @param {MouseEvent} event */
  #click(event) {
    const box = this.viewport.boxAt(event);
    if (!box) return;
    const node = box instanceof CallNode ? box : this.#wayInto(box, this.viewport.weightAt(event));
    this.selected = node;
    this.zoomTo(node);
    this.select(node);
    this.#hover(null, event);
  }

  /**
   * Where a click zooms to: a member that is lit there, or else the parent, or else the member.
   * @param {Crowd} crowd @param {number} x in weight
   */
  #wayInto(crowd, x) {
    const { tree, zoom } = this.layout;
    const reach = (2 * LIT_WIDTH * zoom.total.weight) / this.viewport.width;
    const lit = litIn(tree, crowd, this.viewport.look().lit()).findLast(
      (node) => node.x <= x + reach / 2 && x < node.x + reach,
    );
    const { parent } = crowd.first;
    if (!lit && parent && parent.total.weight < zoom.total.weight) return parent;
    return lit ?? membersOf(crowd).findLast((node) => node.x <= x) ?? crowd.first;
  }
}
