// SPDX-License-Identifier: BSD-2-Clause
// The part of a flame graph that is on screen: its size, its scrolling, and the glide of a zoom.
import { find, findAs } from "./dom.js";
import { Layout } from "./layout.js";
import { Painter, ROW_HEIGHT } from "./painter.js";
/** @import { Look, Scene, Span } from "./painter.js" */
/** @import { CallNode, CallTree } from "./tree.js" */

const GLIDE_MILLISECONDS = 180;

/** Laid out past the last visible row, so that there is always more to scroll to. */
const ROWS_AHEAD = 16;

/** @param {CallNode} node @returns {Span} */
function spanOf({ x, total }) {
  return { x, weight: total.weight };
}

export class Viewport {
  /** @type {Layout | null} */
  layout = null;
  /** @type {{from: Layout, start: number} | null} */
  #glide = null;
  /** What is on the canvas. @type {Scene | null} */
  #scene = null;
  /** @type {{hovered: CallNode | null, selected: CallNode | null}} */
  #outlined = { hovered: null, selected: null };
  #frameRequested = false;
  #size = "";

  /** @param {HTMLElement} element @param {() => Look} look */
  constructor(element, look) {
    this.upward = element.classList.contains("upward");
    this.scroller = find(".scroller", element);
    this.spacer = find(".spacer", element);
    this.painter = new Painter(findAs("canvas", HTMLCanvasElement, element), this.upward);
    this.look = look;
    this.outlines = { hovered: find(".hovered", element), selected: find(".selected", element) };

    this.scroller.addEventListener("scroll", () => this.repaint());
    new ResizeObserver(() => this.#paint()).observe(element);
    // A move to a screen of another density changes no size in CSS pixels.
    addEventListener("resize", () => this.repaint());
  }

  get width() {
    return this.scroller.clientWidth;
  }

  /** How far the graph is scrolled away from the root, in CSS pixels. */
  get scroll() {
    return Math.max(0, this.upward ? -this.scroller.scrollTop : this.scroller.scrollTop);
  }

  set scroll(pixels) {
    this.#makeRoom(pixels);
    this.scroller.scrollTop = this.upward ? -pixels : pixels;
  }

  get rowCount() {
    return Math.floor(this.scroller.clientHeight / ROW_HEIGHT);
  }

  /** @param {CallTree} tree @param {CallNode} zoom */
  show(tree, zoom) {
    const from = this.layout;
    const related = from?.tree === tree && (from.zoom.contains(zoom) || zoom.contains(from.zoom));
    const moves = related && !matchMedia("(prefers-reduced-motion)").matches;
    this.#glide = moves ? { from, start: performance.now() } : null;
    this.layout = new Layout(tree, zoom, this.width);
    this.repaint();
  }

  /** @param {number} depth */
  scrollToRow(depth) {
    const least = (depth + 2) * ROW_HEIGHT - this.scroller.clientHeight;
    this.scroll = Math.max(0, Math.min(Math.max(this.scroll, least), (depth - 1) * ROW_HEIGHT));
  }

  /** How far across a point is, in weight. @param {{clientX: number}} point */
  weightAt({ clientX }) {
    const { x, weight } = this.layout ? spanOf(this.layout.zoom) : { x: 0, weight: 0 };
    return x + (weight * (clientX - this.scroller.getBoundingClientRect().left)) / this.width;
  }

  /** @param {{clientX: number, clientY: number}} point */
  boxAt({ clientX, clientY }) {
    const { left, top } = this.scroller.getBoundingClientRect();
    const y = this.upward ? top + this.scroller.clientHeight - clientY : clientY - top;
    if (!this.layout || clientX < left || clientX >= left + this.width || y < 0) return null;
    return this.layout.boxAt(
      Math.floor((y + this.scroll) / ROW_HEIGHT),
      this.weightAt({ clientX }),
    );
  }

  /** @param {CallNode | null} hovered @param {CallNode | null} selected */
  outline(hovered, selected) {
    this.#outlined = { hovered, selected };
    if (!this.#scene) return;
    this.painter.cover(this.#scene, this.outlines.hovered, hovered);
    this.painter.cover(this.#scene, this.outlines.selected, selected);
  }

  repaint() {
    if (this.#frameRequested) return;
    this.#frameRequested = true;
    requestAnimationFrame(() => {
      this.#frameRequested = false;
      this.#paint();
    });
  }

  /** @param {number} scroll */
  #makeRoom(scroll) {
    if (!this.layout) return;
    this.layout.row(Math.ceil(scroll / ROW_HEIGHT) + this.rowCount + ROWS_AHEAD);
    this.spacer.style.height = `${this.layout.rows.length * ROW_HEIGHT}px`;
  }

  #paint() {
    if (!this.layout || !this.width) return;
    const size = `${this.width} ${this.scroller.clientHeight} ${devicePixelRatio}`;
    if (size !== this.#size) {
      this.#size = size;
      this.painter.resize(this.width, this.scroller.clientHeight);
      this.layout = new Layout(this.layout.tree, this.layout.zoom, this.width);
    }
    this.#makeRoom(this.scroll);
    this.#scene = { ...this.#moment(this.layout), scroll: this.scroll, look: this.look() };
    this.painter.paint(this.#scene);
    this.outline(this.#outlined.hovered, this.#outlined.selected);
  }

  /** While a zoom is animated, the wider of its two layouts is stretched. @param {Layout} layout */
  #moment(layout) {
    const to = spanOf(layout.zoom);
    const elapsed = this.#glide ? (performance.now() - this.#glide.start) / GLIDE_MILLISECONDS : 1;
    if (!this.#glide || elapsed >= 1) {
      this.#glide = null;
      return { layout, span: to };
    }
    this.repaint();
    const from = spanOf(this.#glide.from.zoom);
    const rest = (1 - elapsed) ** 3;
    return {
      layout: from.weight > to.weight ? this.#glide.from : layout,
      span: {
        x: to.x + (from.x - to.x) * rest,
        weight: to.weight + (from.weight - to.weight) * rest,
      },
    };
  }
}
