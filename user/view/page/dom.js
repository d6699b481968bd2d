// SPDX-License-Identifier: BSD-2-Clause
// Finding and making elements. Text only ever becomes a text node, so it cannot be markup.

/**
 * @template {HTMLElement} T
 * @param {string} selector
 * @param {new () => T} type
 * @param {ParentNode} within
 * @returns {T}
 */
export function findAs(selector, type, within = document) {
  const found = within.querySelector(selector);
  if (!(found instanceof type)) throw new Error(`${selector} is missing`);
  return found;
}

/** @param {string} selector @param {ParentNode} [within] */
export function find(selector, within) {
  return findAs(selector, HTMLElement, within);
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {(Node | string)[]} children
 */
export function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

/** @param {string} kind */
export function swatch(kind) {
  return make("span", `swatch ${kind}`);
}

/**
 * Draws a bar behind an element's text.
 * @template {HTMLElement} T
 * @param {T} element
 * @param {number} fraction
 */
export function withBar(element, fraction) {
  element.classList.add("bar");
  element.style.setProperty("--bar", `${Math.min(100, 100 * Math.abs(fraction) || 0)}%`);
  return element;
}
