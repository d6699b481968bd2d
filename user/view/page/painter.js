// SPDX-License-Identifier: BSD-2-Clause
// Draws the visible rows of a layout on a canvas.
import { Captions } from "./captions.js";
import { plural } from "./format.js";
import { litIn } from "./layout.js";
/** @import { Crowd, Layout, Shadow } from "./layout.js" */
/** @import { Palette } from "./palette.js" */
/** @import { Func } from "./profile.js" */
/** @import { Search } from "./search.js" */
/** @import { CallNode } from "./tree.js" */

export const ROW_HEIGHT = 20;
const CAPTION_SIZE = 11.5;
const CAPTION_MARGIN = 5;
const CORNER_RADIUS = 3;

/** In CSS pixels. */
export const LIT_WIDTH = 3;
const NARROWEST_CAPTIONED = 28;
const NARROWEST_CAPTIONED_CROWD = 140;

/** For the boxes above the zoom, and those that a search or a highlight leaves out. */
const FADED_OPACITY = 0.3;
const SHADOW_OPACITY = 0.5;

/**
 * @typedef {{x: number, weight: number}} Span
 * @typedef {{left: number, top: number, width: number, height: number}} Rect
 *
 * @typedef {object} Look
 * @property {Palette} palette
 * @property {Search | null} search
 * @property {Func | null} highlight
 * @property {() => Search | null} lit the highlight as a search, or else the search
 *
 * @typedef {object} Scene
 * @property {Layout} layout
 * @property {Span} span what fills the width
 * @property {number} scroll CSS pixels, away from the root
 * @property {Look} look
 */

/** Works in the device's pixels, so that edges are sharp at any scale. */
export class Painter {
  /** @param {HTMLCanvasElement} canvas @param {boolean} upward with the root at the bottom */
  constructor(canvas, upward) {
    const context = canvas.getContext("2d");
    if (!context) throw new Error("this browser gives no canvas");
    this.canvas = canvas;
    this.context = context;
    this.upward = upward;
    this.scale = 1;
    this.captions = new Captions(context);
  }

  /** @param {number} width @param {number} height in CSS pixels */
  resize(width, height) {
    if (this.scale !== devicePixelRatio) this.captions = new Captions(this.context);
    this.scale = devicePixelRatio;
    this.canvas.width = Math.round(width * this.scale);
    this.canvas.height = Math.round(height * this.scale);
    this.canvas.style.width = `${this.canvas.width / this.scale}px`;
    this.canvas.style.height = `${this.canvas.height / this.scale}px`;
  }

  /** @param {Scene} scene */
  paint(scene) {
    const { canvas, context, scale } = this;
    context.clearRect(0, 0, canvas.width, canvas.height);
    context.font = `${CAPTION_SIZE * scale}px ${scene.look.palette.font}`;
    context.textBaseline = "middle";

    const end = (scene.scroll + canvas.height / scale) / ROW_HEIGHT;
    for (let depth = Math.floor(scene.scroll / ROW_HEIGHT); depth < end; depth++) {
      const row = scene.layout.row(depth);
      for (const shadow of row?.shadows ?? []) this.#paintShadow(scene, shadow, depth);
      for (const crowd of row?.crowds ?? []) this.#paintCrowd(scene, crowd);
      for (const node of row?.nodes ?? []) this.#paintNode(scene, node);
    }
  }

  /**
   * Lays an element over a node's box, or hides it. Outlines are elements, so that moving one
   * paints nothing again.
   * @param {Scene} scene @param {HTMLElement} element @param {CallNode | null} node
   */
  cover(scene, element, node) {
    const rect = node && this.#place(scene, node, node.total.weight);
    element.hidden = !rect;
    for (const [side, pixels] of Object.entries(rect ?? {}))
      element.style.setProperty(side, `${pixels / this.scale}px`);
  }

  /**
   * Where a box goes, cut to the canvas. Null if it is outside.
   * @param {Scene} scene @param {{x: number, depth: number}} corner @param {number} weight @returns {Rect | null}
   */
  #place({ span, scroll }, { x, depth }, weight) {
    const { canvas, scale } = this;
    const pixels = canvas.width / span.weight;
    const left = Math.max(0, Math.round((x - span.x) * pixels));
    const right = Math.min(canvas.width, Math.round((x + weight - span.x) * pixels));
    if (right < left || left >= canvas.width || (!right && x < span.x)) return null;

    const gap = Math.max(1, Math.floor(scale));
    const near = Math.round((depth * ROW_HEIGHT - scroll) * scale);
    const height = Math.round(((depth + 1) * ROW_HEIGHT - scroll) * scale) - near - gap;
    const width = right - left > 2 * gap ? right - left - gap : Math.max(1, right - left);
    return { left, top: this.upward ? canvas.height - near - height : near, width, height };
  }

  /** @param {Rect} rect @param {string} colour */
  #fill({ left, top, width, height }, colour) {
    const { context, scale } = this;
    context.fillStyle = colour;
    if (width < 2 * CORNER_RADIUS * scale) {
      context.fillRect(left, top, width, height);
      return;
    }
    context.beginPath();
    context.roundRect(left, top, width, height, CORNER_RADIUS * scale);
    context.fill();
  }

  /** @param {Scene} scene @param {Crowd} crowd */
  #paintCrowd(scene, crowd) {
    const { palette, lit } = scene.look;
    const rect = this.#place(scene, crowd.first, crowd.weight);
    if (!rect) return;
    this.context.globalAlpha = 1;
    this.#fill(rect, palette.crowd);

    const matches = litIn(scene.layout.tree, crowd, lit());
    for (const node of matches) {
      const place = this.#place(scene, node, node.total.weight);
      if (place)
        this.#fill(
          { ...place, width: Math.max(place.width, LIT_WIDTH * this.scale) },
          palette.match,
        );
    }
    if (!matches.length && rect.width >= NARROWEST_CAPTIONED_CROWD * this.scale) {
      this.#write(rect, palette.fadedText, () => plural(crowd.count, "narrow frame"));
    }
  }

  /** @param {Scene} scene @param {Shadow} shadow @param {number} depth */
  #paintShadow(scene, { crowd, weight }, depth) {
    const rect = this.#place(scene, { x: crowd.first.x, depth }, weight);
    this.context.globalAlpha = SHADOW_OPACITY;
    if (rect) this.#fill(rect, scene.look.palette.crowd);
  }

  /** @param {Scene} scene @param {CallNode} node */
  #paintNode(scene, node) {
    const { context, scale } = this;
    const { palette, search, highlight } = scene.look;
    const rect = this.#place(scene, node, node.total.weight);
    if (!rect) return;

    const { signed } = scene.layout.tree.measure;
    const marked = highlight ? highlight === node.func : search?.matches(node.func);
    const faded = highlight || search ? !marked : node.depth < scene.layout.zoom.depth;
    // In a comparison the colour shows the change, so a match stands out only by not fading.
    const recoloured = marked && !signed;
    const colour = signed ? palette.byChange(node) : palette.byKind(node);
    context.globalAlpha = faded ? FADED_OPACITY : 1;
    this.#fill(rect, recoloured ? palette.match : colour);
    if (marked && signed) this.#stroke(rect, palette.match);
    if (rect.width < NARROWEST_CAPTIONED * scale) return;

    const plainText = faded ? palette.fadedText : palette.text;
    this.#write(rect, recoloured ? palette.matchText : plainText, (room) =>
      this.captions.fit(node.func, room),
    );
  }

  /** @param {Rect} rect @param {string} colour @param {(room: number) => string} caption */
  #write({ left, top, width, height }, colour, caption) {
    const { context, scale } = this;
    const room = width - 2 * CAPTION_MARGIN * scale;
    const middle = top + Math.round((height + scale) / 2);
    context.globalAlpha = 1;
    context.fillStyle = colour;
    context.fillText(caption(room), left + CAPTION_MARGIN * scale, middle, room);
  }

  /** @param {Rect} rect @param {string} colour */
  #stroke({ left, top, width, height }, colour) {
    const { context, scale } = this;
    const line = Math.min(width, Math.round(2 * scale));
    context.strokeStyle = colour;
    context.lineWidth = line;
    context.beginPath();
    context.roundRect(left + line / 2, top + line / 2, width - line, height - line, 2 * scale);
    context.stroke();
  }
}
