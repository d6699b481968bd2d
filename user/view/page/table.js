// SPDX-License-Identifier: BSD-2-Clause
// The table of functions. Only the visible rows exist in the DOM.
import { find, make, swatch, withBar } from "./dom.js";
import { baseName, compareText, plural } from "./format.js";
import { nameElement } from "./names.js";
import { KINDS_BY_FILE } from "./profile.js";
/** @import { FunctionTotal, Measure } from "./measure.js" */
/** @import { Func } from "./profile.js" */

/** Keep this equal to the height of a row in table.css. */
const TABLE_ROW_HEIGHT = 26;

/**
 * @typedef {{key: string, title: string, hint: string, of?: (row: FunctionTotal) => number}} Column
 *
 * @typedef {object} TableListener
 * @property {(sort: string) => void} sort a column's key, after "-" for the reverse order
 * @property {(func: Func) => void} open
 * @property {(func: Func | null) => void} highlight
 * @property {(func: Func | undefined) => void} turnTo when the keyboard's cursor moves
 */

/** @type {Column[]} */
const COLUMNS = [
  { key: "name", title: "Function", hint: "By name" },
  { key: "self", title: "Self", hint: "In the function itself", of: (row) => row.self.value },
  { key: "total", title: "Total", hint: "With all that it calls", of: (row) => row.total.value },
  {
    key: "relative",
    title: "Of itself",
    hint: "The total's change, as a share of that total in the base",
    of: ({ total }) => total.value / (total.before || Number.MIN_VALUE ** 0.5),
  },
  { key: "before", title: "Before", hint: "The total in the base", of: (row) => row.total.before },
  { key: "after", title: "After", hint: "The total now", of: (row) => row.total.after },
];

/** @param {Measure} measure */
function columnsFor(measure) {
  return measure.hasBase ? COLUMNS : COLUMNS.slice(0, 3);
}

/** Numbers sort by magnitude, so that a loss ranks with a gain. @param {Column} column */
function rowOrder({ of }) {
  return (/** @type {FunctionTotal} */ a, /** @type {FunctionTotal} */ b) =>
    (of &&
      (Math.abs(of(b)) - Math.abs(of(a)) || Math.abs(b.total.value) - Math.abs(a.total.value))) ||
    compareText(a.func.name, b.func.name);
}

/** @param {Measure} measure @param {FunctionTotal} row */
function nameCell(measure, { func, total }) {
  const cell = make("div", "function", swatch(func.kind), nameElement(func));
  if (measure.hasBase && !total.before) cell.append(make("span", "badge grew", "new"));
  if (measure.hasBase && !total.after) cell.append(make("span", "badge shrank", "gone"));
  if (KINDS_BY_FILE.has(func.kind)) cell.append(make("span", "file", baseName(func.file)));
  cell.title = [func.name, func.file, func.module].filter(Boolean).join("\n");
  return cell;
}

/** @param {Measure} measure @param {Column} column @param {FunctionTotal} row */
function tableCell(measure, { key, of }, row) {
  if (!of) return nameCell(measure, row);
  const value = of(row);
  if (key === "before" || key === "after") return make("div", "plain", measure.text(value));
  if (key === "relative") return make("div", "plain", measure.relative(row.total));
  const isNoise = measure.isNoise(key === "self" ? row.self : row.total);
  const parts = [
    make("span", "value", (isNoise ? "~" : "") + measure.signedText(value)),
    make("span", "share", measure.share(value)),
  ];
  const cell = make("div", `amount ${value && !isNoise ? measure.trend(value) : "zero"}`, ...parts);
  return withBar(cell, value / measure.whole);
}

export class Table {
  #element = find("#table");
  #body = find("#table .scroller");
  /** @type {FunctionTotal[]} */
  rows = [];
  /** @type {Measure | null} */
  #measure = null;
  #sort = "";
  #cursor = 0;
  /** @type {Func | null} */
  #opened = null;

  /** @param {TableListener} listener */
  constructor(listener) {
    this.listener = listener;
    const body = this.#body;
    body.addEventListener("scroll", () => this.#fill());
    new ResizeObserver(() => this.#fill()).observe(body);
    body.addEventListener("mousemove", (event) => this.#highlight(this.#indexAt(event)));
    body.addEventListener("mouseleave", () => listener.highlight(null));
    body.addEventListener("blur", () => listener.highlight(null));
    body.addEventListener("click", (event) => this.#open(this.#indexAt(event)));
  }

  get hasFocus() {
    return document.activeElement === this.#body;
  }

  /** The function under the keyboard's cursor, if the table has the focus. */
  get current() {
    return this.hasFocus ? this.rows[this.#cursor]?.func : undefined;
  }

  /** @param {Measure} measure @param {FunctionTotal[]} rows @param {string} sort */
  show(measure, rows, sort) {
    const columns = columnsFor(measure);
    const chosen = columns.find(({ key }) => key === sort.replace(/^-/, ""));
    const column = chosen ?? columns[1];
    this.#sort = chosen ? sort : column.key;
    this.rows = [...rows].sort(rowOrder(column));
    if (this.#sort.startsWith("-")) this.rows.reverse();
    this.#measure = measure;
    this.#cursor = 0;

    this.#element.classList.toggle("comparison", measure.hasBase);
    this.#showHeadings(measure, column);
    find(".spacer", this.#body).style.height = `${rows.length * TABLE_ROW_HEIGHT}px`;
    find("#table-count").textContent = plural(rows.length, "function");
    this.#body.ariaRowCount = String(rows.length);
    this.#body.scrollTop = 0;
    this.#fill();
  }

  /** Marks the function whose callers and callees are shown. @param {Func | null} func */
  markOpened(func) {
    if (func === this.#opened) return;
    this.#opened = func;
    this.#fill();
  }

  focus() {
    this.#body.focus();
    this.#moveCursor(0);
  }

  sortByNextColumn() {
    const keys = this.#measure ? columnsFor(this.#measure).map(({ key }) => key) : [];
    this.listener.sort(keys[(keys.indexOf(this.#sort.replace("-", "")) + 1) % keys.length]);
  }

  /** Returns whether the table has the focus, and has used the key. @param {string} key */
  press(key) {
    const page = Math.floor(this.#body.clientHeight / TABLE_ROW_HEIGHT);
    /** @type {Record<string, number>} */
    const moves = {
      ArrowDown: 1,
      ArrowUp: -1,
      PageDown: page,
      PageUp: -page,
      Home: -Infinity,
      End: Infinity,
    };
    if (!this.current) return false;
    if (key === "Enter") this.#open(this.#cursor);
    else if (key in moves) this.#moveCursor(moves[key]);
    else return false;
    return true;
  }

  /** @param {Measure} measure @param {Column} sorted */
  #showHeadings(measure, sorted) {
    const headings = find(".headings", this.#element);
    const reversed = this.#sort.startsWith("-");
    while (headings.children.length > columnsFor(measure).length) headings.lastChild?.remove();
    columnsFor(measure).forEach((column, index) => {
      const { key, title, hint, of } = column;
      // The buttons are kept, so that one that was pressed keeps the focus.
      const button =
        headings.querySelectorAll("button")[index] ?? headings.appendChild(make("button", key));
      const isChange = measure.signed && (key === "self" || key === "total");
      button.textContent = isChange ? `${title} change` : title;
      button.dataset.basis = isChange && measure.hasBase ? "and % of the base" : "";
      button.title = hint;
      button.dataset.order = column !== sorted ? "" : Boolean(of) === reversed ? "up" : "down";
      button.onclick = () => this.listener.sort(column === sorted && !reversed ? `-${key}` : key);
    });
  }

  /** @param {MouseEvent} event */
  #indexAt({ clientY }) {
    const y = clientY - this.#body.getBoundingClientRect().top + this.#body.scrollTop;
    return Math.floor(y / TABLE_ROW_HEIGHT);
  }

  /** @param {number} index */
  #highlight(index) {
    this.listener.highlight(this.rows[index]?.func ?? null);
  }

  /** @param {number} index */
  #open(index) {
    if (!this.rows[index]) return;
    this.#cursor = index;
    this.listener.highlight(null);
    this.listener.open(this.rows[index].func);
  }

  /** @param {number} step */
  #moveCursor(step) {
    const body = this.#body;
    this.#cursor = Math.max(0, Math.min(this.#cursor + step, this.rows.length - 1));
    const top = this.#cursor * TABLE_ROW_HEIGHT;
    body.scrollTop = Math.min(
      top,
      Math.max(body.scrollTop, top + TABLE_ROW_HEIGHT - body.clientHeight),
    );
    this.#highlight(this.#cursor);
    this.listener.turnTo(this.current);
    this.#fill();
  }

  #fill() {
    const [measure, body] = [this.#measure, this.#body];
    if (!measure) return;
    const first = Math.floor(body.scrollTop / TABLE_ROW_HEIGHT);
    const count = Math.ceil(body.clientHeight / TABLE_ROW_HEIGHT) + 1;
    const elements = this.rows.slice(first, first + count).map((row, offset) => {
      const cells = columnsFor(measure).map((column) => tableCell(measure, column, row));
      for (const cell of cells) cell.role = "gridcell";
      const element = make("div", row.func === this.#opened ? "row opened" : "row", ...cells);
      element.role = "row";
      element.ariaRowIndex = String(first + offset + 1);
      if (first + offset === this.#cursor) element.id = "table-cursor";
      return element;
    });
    const rows = find(".rows", body);
    rows.style.translate = `0 ${first * TABLE_ROW_HEIGHT}px`;
    rows.replaceChildren(...elements);
  }
}
