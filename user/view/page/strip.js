// SPDX-License-Identifier: BSD-2-Clause
// The strip of a timeline or of a history of windows, and the choice of a range and a base in it.
// Times are microseconds from the start of the timeline.
import { drawAxis, drawChart, formatMoment } from "./chart.js";
import { find, findAs, make } from "./dom.js";
import { formatValue, plural, printable } from "./format.js";
import { describeLoad, loadOfTimeline, loadOfWindows } from "./load.js";
import { formatRange, parseRange } from "./range.js";
import { askAgent, spanNear } from "./served.js";
/** @import { Load } from "./load.js" */
/** @import { Mark, Profile, Span, Timeline } from "./profile.js" */
/** @import { State } from "./state.js" */

/** In pixels. A drag that is shorter counts as a click. */
const MARK_REACH = 5;
const KEY_STEPS = 50;
const MOST_DESCRIBED_MARKS = 4;

/** @param {Mark} mark */
function describeMark({ name, metadata, time, pid, rss }) {
  const facts = [
    formatValue(time, "us"),
    pid && `pid ${pid}`,
    rss && `rss ${formatValue(rss, "kB")}`,
  ];
  const lines = [facts.filter(Boolean).join(" · "), printable(metadata)].filter(Boolean);
  return make("div", "", make("b", "", printable(name)), ...lines.map((t) => make("p", "", t)));
}

export class Strip {
  #plot = find("#strip-plot");
  #note = find("#strip-note");
  #compare = findAs("#strip-compare select", HTMLSelectElement);
  /** @type {State | null} */
  #state = null;
  /** @type {Load | null} */
  #load = null;
  /** @type {Span | null} */
  #range = null;
  /** Where the keyboard is, and where the range that is being made began. */
  #cursor = 0;
  /** @type {number | null} */
  #anchor = null;
  /** Whether that range is to be the base. */
  #choosesBase = false;

  /** @param {Profile} profile @param {Timeline} timeline @param {(change: Partial<State>, run?: string) => void} change */
  constructor(profile, timeline, change) {
    this.profile = profile;
    this.timeline = timeline;
    this.change = change;
    find("#strip").hidden = false;
    find("#strip").classList.toggle("history", Boolean(timeline.history));
    if (profile.overview) this.#compare.options[1].text = "the hour before";
    drawAxis(timeline);
    find("#strip-clear").addEventListener("click", () => this.clear());
    this.#compare.addEventListener("change", () => this.#compareWith(this.#compare.value));
    this.#listen();
    new ResizeObserver(() => this.#paint()).observe(this.#plot);
  }

  focus() {
    this.#plot.focus();
    this.#point(this.#cursor);
  }

  clear() {
    this.#choosesBase = false;
    if (this.profile.overview) askAgent(this.timeline, null, null);
    else this.change({ range: "", base: "" });
  }

  /** @param {State} state */
  show(state) {
    const { overview } = this.profile;
    const base = overview?.base ?? parseRange(state.base);
    // Once the range has been cleared, the next selection starts a new one.
    if (this.#range && !state.range && !overview) this.#anchor = null;
    this.#state = state;
    this.#range = overview?.range ?? parseRange(state.range);
    this.#compare.value = base || this.#choosesBase ? "range" : state.base;
    this.#showRange(this.#range);
    this.#showBase(this.#range && base);
    this.#paint();
  }

  /** @param {string} choice */
  #compareWith(choice) {
    const windows = this.timeline.history?.windows ?? [];
    this.#choosesBase = choice === "range";
    this.#anchor = null;
    if (this.#choosesBase) {
      this.#showRange(this.#range);
      this.focus();
    } else if (!this.profile.overview) this.change({ base: choice });
    else
      askAgent(
        this.timeline,
        this.#range,
        choice && this.#range ? spanNear(windows, this.#range) : null,
      );
  }

  /** Takes a new range, or a new base. @param {Span} span @param {string} [run] */
  #choose(span, run) {
    const { overview } = this.profile;
    if (!overview)
      this.change({ [this.#choosesBase ? "base" : "range"]: formatRange(...span) }, run);
    else if (this.#choosesBase) askAgent(this.timeline, this.#range, span);
    else askAgent(this.timeline, span, null);
  }

  #listen() {
    const plot = this.#plot;
    plot.addEventListener("pointerdown", (event) => {
      if (event.button) return;
      plot.setPointerCapture(event.pointerId);
      this.#anchor = this.#timeAt(event);
      this.#choosesBase ||= event.shiftKey && Boolean(this.#range);
    });
    plot.addEventListener("pointermove", (event) => {
      this.#point(this.#timeAt(event));
      if (plot.hasPointerCapture(event.pointerId)) this.#showDraft();
    });
    plot.addEventListener("pointerup", (event) => {
      if (!event.button && this.#anchor !== null) this.#release(this.#anchor, this.#timeAt(event));
    });
    for (const type of ["pointerleave", "blur"])
      plot.addEventListener(type, () => (this.#note.hidden = find("#strip-cursor").hidden = true));
    plot.addEventListener("keydown", (event) => {
      if (!event.ctrlKey && !event.altKey && !event.metaKey && this.#press(event))
        event.preventDefault();
    });
  }

  /** A click takes the busiest window there, or clears a timeline's range. @param {number} from @param {number} to */
  #release(from, to) {
    const isClick = Math.abs(to - from) <= this.#reach;
    const bar = isClick && this.timeline.history && this.#barAt(to);
    this.#cursor = to;
    if (bar) this.#choose([bar.from, bar.from + 1]);
    else if (!isClick && this.#draft[0] < this.#draft[1]) this.#choose(this.#draft);
    else if (this.#range && !this.timeline.history) this.clear();
    else if (this.#state) this.show(this.#state);

    // The arrows go on from the end of a drag.
    [this.#anchor, this.#cursor] =
      isClick || this.#choosesBase ? [null, to] : [Math.min(from, to), Math.max(from, to)];
    this.#choosesBase = false;
    this.#showHint();
  }

  /** Returns whether the key was used. @param {KeyboardEvent} event */
  #press({ key, shiftKey }) {
    const { span, marks } = this.timeline;
    if (key === "Escape" && this.#state?.range) this.clear();
    else if (key === "Enter" && this.#anchor !== null) this.#release(this.#anchor, this.#cursor);
    else if (key === "Enter" && this.timeline.history) this.#release(this.#cursor, this.#cursor);
    else {
      /** @type {Record<string, number | undefined>} */
      const targets = {
        ArrowLeft: this.#cursor - span / KEY_STEPS,
        ArrowRight: this.#cursor + span / KEY_STEPS,
        ArrowUp: marks.findLast(({ time }) => time < this.#cursor)?.time ?? 0,
        ArrowDown: marks.find(({ time }) => time > this.#cursor)?.time ?? span,
        Home: 0,
        End: span,
      };
      const target = targets[key];
      if (target === undefined) return false;
      this.#moveTo(target, shiftKey);
    }
    return true;
  }

  /** The agent is asked only at Enter. @param {number} time @param {boolean} selects */
  #moveTo(time, selects) {
    this.#anchor = selects ? (this.#anchor ?? this.#cursor) : null;
    this.#point(this.#within(time));
    if (selects && this.profile.overview) this.#showDraft();
    else if (selects) this.#choose(this.#draft, "arrows");
  }

  /** In a history, it has the starts of all windows that it touches. @returns {Span} */
  get #draft() {
    const anchor = this.#anchor ?? this.#cursor;
    const [from, to] = [Math.min(anchor, this.#cursor), Math.max(anchor, this.#cursor)];
    const touched = this.timeline.history?.windows.filter(
      ([start, end]) => end > from && start < to,
    );
    if (!touched) return [from, to];
    return touched.length ? [touched[0][0], touched[touched.length - 1][0] + 1] : [0, 0];
  }

  get #reach() {
    return (MARK_REACH * this.timeline.span) / this.#plot.clientWidth;
  }

  /** @param {number} time */
  #within(time) {
    return Math.round(Math.max(0, Math.min(this.timeline.span, time)));
  }

  /** @param {number} time */
  #percent(time) {
    return `${(100 * this.#within(time)) / this.timeline.span}%`;
  }

  /** The marks close to a time, nearest first. @param {number} time */
  #marksNear(time) {
    const reach = this.#reach;
    const distance = (/** @type {Mark} */ mark) => Math.abs(mark.time - time);
    const near = this.timeline.marks.filter((mark) => distance(mark) <= reach);
    return near.sort((a, b) => distance(a) - distance(b));
  }

  /** The time under the pointer, or that of a mark close to it. @param {PointerEvent} event */
  #timeAt({ clientX }) {
    const { left, width } = this.#plot.getBoundingClientRect();
    const time = this.#within(((clientX - left) / width) * this.timeline.span);
    return this.#marksNear(time)[0]?.time ?? time;
  }

  /** Of windows that are too narrow to point at, it is the busiest one near by. @param {number} time */
  #barAt(time) {
    const bars = this.#load?.bars ?? [];
    const reach =
      this.timeline.history && bars.length * MARK_REACH > this.#plot.clientWidth ? this.#reach : 0;
    const near = bars.filter(({ from, to }) => from - reach <= time && time <= to + reach);
    return reach ? near.sort((a, b) => b.load - a.load).at(0) : near.at(-1);
  }

  /** Moves the cursor, and says what is there. @param {number} time */
  #point(time) {
    const [marks, bar] = [this.#marksNear(time), this.#barAt(time)];
    const more = marks.length - MOST_DESCRIBED_MARKS;
    const { type, services } = this.#load ?? { type: { name: "", unit: "" }, services: [] };
    const parts = services
      .map((name, nth) => ({ name, load: bar?.parts[nth] ?? 0 }))
      .filter(({ load }) => load);
    this.#cursor = time;
    this.#note.replaceChildren(
      make("p", "", `${formatMoment(this.timeline, time)} · ${describeLoad(type, bar?.load ?? 0)}`),
      ...parts
        .sort((a, b) => b.load - a.load)
        .map(({ name, load }) =>
          make("p", "", make("b", "", name), ` ${describeLoad(type, load)}`),
        ),
      ...marks.slice(0, MOST_DESCRIBED_MARKS).map(describeMark),
      more > 0 ? make("p", "", `and ${plural(more, "more mark")}`) : "",
    );
    this.#note.hidden = find("#strip-cursor").hidden = false;
    this.#plot.style.setProperty("--at", this.#percent(time));
  }

  #showDraft() {
    if (this.#choosesBase) this.#showBase(this.#draft);
    else this.#showRange(this.#draft);
  }

  /** Sets two variables to a range's ends, which are those of its windows. @param {string} name @param {Span} range */
  #place(name, [from, to]) {
    const end = this.timeline.history?.windows.findLast(([start]) => start < to)?.[1] ?? to;
    this.#plot.style.setProperty(`--${name}from`, this.#percent(from));
    this.#plot.style.setProperty(`--${name}to`, this.#percent(end));
    return [from, end].map((time) => formatMoment(this.timeline, time)).join(" to ");
  }

  /** @param {Span | null} range */
  #showRange(range) {
    for (const id of ["range", "clear", "compare"]) find(`#strip-${id}`).hidden = !range;
    if (range) find("#strip-clear span").textContent = this.#place("", range);
    this.#showHint();
  }

  /** @param {Span | null} base */
  #showBase(base) {
    find("#strip-base").hidden = !base;
    if (base) this.#place("base-", base);
  }

  #showHint() {
    const hint = find("#strip-hint");
    hint.hidden = !find("#strip-range").hidden && !this.#choosesBase;
    hint.textContent = this.#choosesBase
      ? "Drag over the range to compare with"
      : "Drag to select a range, or press r and Shift + arrows";
  }

  #paint() {
    const [{ profile, timeline }, width] = [this, this.#plot.clientWidth];
    if (!width || !this.#state) return;
    const { type, filters } = this.#state;
    this.#load = timeline.history
      ? loadOfWindows(profile, timeline.history.windows, type, filters)
      : loadOfTimeline(profile, timeline, type, filters, width);
    drawChart(timeline, this.#load);
  }
}
