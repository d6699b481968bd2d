// SPDX-License-Identifier: BSD-2-Clause
// The colours of boxes, from the variables in theme.css.
/** @import { CallNode } from "./tree.js" */

/** Neighbours of one kind differ a little, and a name keeps its shade from profile to profile. */
const SHADES = 7;

/** The steps from no change to all new, or all gone. */
const CHANGE_LEVELS = 12;

/** @param {string} name */
function shadeOf(name) {
  let hash = 0;
  for (let i = Math.max(0, name.length - 32); i < name.length; i++)
    hash = (Math.imul(hash, 31) + name.charCodeAt(i)) >>> 0;
  return hash % SHADES;
}

export class Palette {
  /** @type {Map<string, string[]>} */
  #ramps = new Map();
  #style = getComputedStyle(document.documentElement);

  font = this.#variable("sans");
  text = this.#variable("box-text");

  fadedText = this.#variable("faded-text");
  crowd = this.#variable("crowd");
  match = this.#variable("match");
  matchText = this.#variable("match-text");

  /** @param {string} name */
  #variable(name) {
    return this.#style.getPropertyValue(`--${name}`).trim();
  }

  /** A colour between two of the theme's. @param {string} from @param {string} to @param {number} count */
  #ramp(from, to, count) {
    const [a, b] = [from, to].map((name) => parseInt(this.#variable(name).slice(1), 16));
    return Array.from({ length: count }, (_, step) => {
      const channels = [16, 8, 0].map((shift) => {
        const [start, end] = [(a >> shift) & 255, (b >> shift) & 255];
        return Math.round(start + ((end - start) * step) / (count - 1));
      });
      return `rgb(${channels.join(" ")})`;
    });
  }

  /** @param {CallNode} node */
  byKind({ func, inlined }) {
    const name = inlined ? "inlined" : func.kind;
    let ramp = this.#ramps.get(name);
    if (!ramp) this.#ramps.set(name, (ramp = this.#ramp(name, `${name}-2`, SHADES)));
    return ramp[func.kind === "label" ? 0 : shadeOf(func.name)];
  }

  /** The square root brings out small changes, which are the usual ones. @param {CallNode} node */
  byChange({ total }) {
    const name = total.value > 0 ? "grew" : "shrank";
    let ramp = this.#ramps.get(name);
    if (!ramp) this.#ramps.set(name, (ramp = this.#ramp("same", name, CHANGE_LEVELS + 1)));
    return ramp[Math.floor(CHANGE_LEVELS * Math.sqrt(Math.abs(total.value) / total.weight))];
  }
}
