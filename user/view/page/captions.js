// SPDX-License-Identifier: BSD-2-Clause
// The text on a box: as much of a name as fits, and the telling part of it first.
import { abbreviations } from "./names.js";
/** @import { Func } from "./profile.js" */

/** More than the widest screen shows, and far less than the longest C++ names have. */
const LONGEST_CAPTION = 600;

export class Captions {
  /** @type {Map<Func, {text: string, width: number}[]>} */
  #measured = new Map();

  /** @param {CanvasRenderingContext2D} context whose font stays the same */
  constructor(context) {
    this.context = context;
  }

  /** @param {Func} func @param {number} room in pixels */
  fit(func, room) {
    let choices = this.#measured.get(func);
    if (!choices) {
      choices = [...new Set(abbreviations(func))].map((whole) => {
        const text = whole.slice(0, LONGEST_CAPTION);
        return { text, width: this.context.measureText(text).width };
      });
      this.#measured.set(func, choices);
    }
    const fitting = choices.find(({ width }) => width <= room);
    if (fitting) return fitting.text;

    const { text, width } = choices[choices.length - 1];
    const length = Math.floor((text.length * room) / width - 1.5);
    return length < 2 ? "" : `${text.slice(0, length).replace(/[\ud800-\udbff]$/, "")}…`;
  }
}
