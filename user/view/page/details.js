// SPDX-License-Identifier: BSD-2-Clause
// What is said about a box: the tooltip under the pointer, and the status line for the keyboard.
import { find, make, swatch } from "./dom.js";
import { baseName, formatShare, plural } from "./format.js";
import { briefName, nameElement } from "./names.js";
import { CallNode, TO_LEAF } from "./tree.js";
/** @import { Crowd, Layout } from "./layout.js" */
/** @import { Amount, FunctionTotal, Measure } from "./measure.js" */
/** @import { CallTree } from "./tree.js" */

const MOST_SOURCE_LINES = 4;
const LONGEST_SHOWN_NAME = 700;
const POINTER_CLEARANCE = 14;

/** The node's places in the source, heaviest first. @param {CallTree} tree @param {CallNode} node */
function sourceLines(tree, node) {
  /** @type {Map<string, number>} */
  const weights = new Map();
  for (const [{ file, line }, weight] of node.func.kind === "label" ? [] : tree.framesOf(node)) {
    const place = line ? `${file}:${line}` : file;
    if (file) weights.set(place, (weights.get(place) ?? 0) + weight);
  }
  return [...weights].sort((a, b) => b[1] - a[1]);
}

/** @param {string} name */
function clipped(name) {
  return name.length > LONGEST_SHOWN_NAME ? `${name.slice(0, LONGEST_SHOWN_NAME)}…` : name;
}

/** @param {CallNode} node */
function describeKind({ func, inlinedWeight, total }) {
  if (func.kind === "label") return func.file ? `label · ${func.file}` : "";
  const inlined = inlinedWeight < total.weight ? "partly inlined" : "inlined";
  const module = func.module.startsWith("[kernel") ? "" : func.module;
  return [func.kind, inlinedWeight ? inlined : "", module].filter(Boolean).join(" · ");
}

/** @param {CallNode} node */
function nodeSwatch({ inlined, func }) {
  return swatch(inlined ? "inlined" : func.kind);
}

/** @param {string} title @param {string} value @param {string} share @param {string} trend */
function figure(title, value, share, trend = "") {
  const cells = [make("span", "value", value), make("span", "share", share)];
  return make("div", `figure ${trend}`, make("span", "title", title), ...cells);
}

/** @param {Measure} measure @param {string} title @param {Amount} amount */
function amountFigure(measure, title, amount) {
  const { value } = amount;
  const isNoise = measure.isNoise(amount);
  const text = (isNoise ? "~" : "") + measure.signedText(value);
  const element = figure(title, text, measure.share(value), isNoise ? "" : measure.trend(value));
  if (!measure.hasBase) return element;
  const relative = amount.before
    ? `${measure.relative(amount)} of itself`
    : measure.relative(amount);
  element.append(make("span", "basis", `of the base${relative && ", "}${relative}`));
  return element;
}

/** @param {CallTree} tree @param {CallNode} node */
function nodeFigures(tree, node) {
  const { measure } = tree;
  const { before, after } = node.total;
  const change = measure.signed ? " change" : "";
  const figures = measure.hasBase
    ? [figure("Before", measure.text(before), ""), figure("After", measure.text(after), "")]
    : [];
  figures.push(amountFigure(measure, `Total${change}`, node.total));
  // Toward the root, a walk ends at the outermost frame, so "self" would be meaningless.
  if (tree.direction === TO_LEAF)
    figures.push(amountFigure(measure, `Self${change}`, tree.selfOf(node)));
  return figures;
}

/** @param {Layout} layout @param {CallNode} node @param {FunctionTotal[]} totals */
function nodeTooltip({ tree, zoom }, node, totals) {
  const { name, id } = node.func;
  const figures = nodeFigures(tree, node);
  const everywhere = totals[id]?.total;
  if (everywhere && everywhere.weight > node.total.weight)
    figures.push(amountFigure(tree.measure, "All calls", everywhere));
  if (zoom.parent && node.depth > zoom.depth && !tree.measure.signed)
    figures.push(figure("Of the zoom", "", formatShare(node.total.weight, zoom.total.weight)));

  const lines = sourceLines(tree, node);
  const shown = lines.slice(0, MOST_SOURCE_LINES).map(([place, weight]) => {
    const share = make("span", "share", formatShare(weight, node.total.weight));
    return make("div", "source", make("span", "place", place), share);
  });
  const more = lines.length - shown.length;
  if (more) shown.push(make("div", "more", `and ${plural(more, "more line")}`));

  const [brief, kind] = [briefName(node.func), describeKind(node)];
  return [
    make("div", "name", clipped(brief)),
    make("div", "whole", ...(brief === name ? [] : [clipped(name)])),
    make("div", "kind", ...(kind ? [nodeSwatch(node), kind] : [])),
    make("div", "figures", ...figures),
    make("div", "sources", ...shown),
  ];
}

/** @param {CallTree} tree @param {Crowd} crowd */
function crowdTooltip(tree, crowd) {
  const total = tree.measure.sum(tree.samplesOf(crowd));
  return [
    make("div", "name", plural(crowd.count, "narrow frame")),
    make("div", "kind", "Each is under a pixel wide. Click to zoom in."),
    make("div", "figures", amountFigure(tree.measure, "Total", total)),
  ];
}

export class Tooltip {
  #element = find("#tooltip");
  /** @type {CallNode | Crowd | null} */
  #box = null;

  hide() {
    this.#element.hidden = true;
    this.#box = null;
  }

  /**
   * @param {Layout} layout @param {CallNode | Crowd} box @param {FunctionTotal[]} totals
   * @param {MouseEvent} event
   */
  show(layout, box, totals, { clientX, clientY }) {
    const element = this.#element;
    if (box !== this.#box) {
      const isNode = box instanceof CallNode;
      element.replaceChildren(
        ...(isNode ? nodeTooltip(layout, box, totals) : crowdTooltip(layout.tree, box)),
      );
    }
    this.#box = box;
    element.hidden = false;

    const { width, height } = element.getBoundingClientRect();
    const left = Math.min(clientX + POINTER_CLEARANCE, innerWidth - width - POINTER_CLEARANCE);
    const below = clientY + POINTER_CLEARANCE;
    const top = below + height < innerHeight ? below : clientY - POINTER_CLEARANCE - height;
    element.style.translate = `${Math.max(0, Math.round(left))}px ${Math.max(0, Math.round(top))}px`;
  }
}

/** @param {CallTree} tree @param {CallNode} node */
export function showStatus(tree, node) {
  const place = sourceLines(tree, node)[0]?.[0] ?? "";
  const parts = [nodeSwatch(node), nameElement(node.func), ...nodeFigures(tree, node)];
  find("#status").replaceChildren(
    ...(node.total.weight ? parts : []),
    make("span", "place", baseName(place)),
  );
}
