// SPDX-License-Identifier: BSD-2-Clause
// The strip of a timeline profile: the load over time, the marks, and the choice of a range.
// Times are microseconds from the start of the profile.
import { find, findAs, make } from "./dom.js";
import { formatCount, formatValue, plural, printable } from "./format.js";
import { passesFilters } from "./labels.js";
import { formatRange } from "./range.js";
/** @import { Measure } from "./measure.js" */
/** @import { Mark, Profile, Timeline } from "./profile.js" */
/** @import { State } from "./state.js" */

/** In pixels. A drag that is shorter than MARK_REACH counts as a click. */
const [BAR_WIDTH, MARK_REACH, MARK_HEAD] = [4, 5, 8];
/** A bar spans at least this many sampling periods, or it would show noise and not load. */
const PERIODS_PER_BAR = 4;
const KEY_STEPS = 50;
const MOST_DESCRIBED_MARKS = 4;

/** @param {number} time */
function formatOffset(time) {
  return formatValue(Math.round(time), "us");
}

/** @param {Mark} mark */
function describeMark({ name, metadata, time, pid, rss }) {
  const facts = [formatOffset(time), pid && `pid ${pid}`, rss && `rss ${formatValue(rss, "kB")}`];
  const lines = [facts.filter(Boolean).join(" · "), printable(metadata)].filter(Boolean);
  return make("div", "", make("b", "", printable(name)), ...lines.map((t) => make("p", "", t)));
}

export class Strip {
  #plot = find("#strip-plot");
  #canvas = findAs("#strip canvas", HTMLCanvasElement);
  #note = find("#strip-note");
  /** @type {{measure: Measure, state: State} | null} */
  #shown = null;
  #bars = new Float64Array(0);
  #barTime = 1;
  /** Where the keyboard is, and where the range that is being made began. */
  #cursor = 0;
  /** @type {number | null} */
  #anchor = null;

  /** @param {Profile} profile @param {Timeline} timeline @param {(range: string) => void} change */
  constructor(profile, timeline, change) {
    this.profile = profile;
    this.timeline = timeline;
    this.change = change;
    find("#strip").hidden = false;
    find("#strip-axis").append(
      ...[0, 1, 2, 3, 4].map((nth) => make("span", "", formatOffset((timeline.span * nth) / 4))),
    );
    find("#strip-clear").addEventListener("click", () => change(""));
    this.#listen();
    new ResizeObserver(() => this.#paint()).observe(this.#plot);
  }

  focus() {
    this.#plot.focus();
    this.#point(this.#cursor);
  }

  /** @param {Measure} measure @param {State} state */
  show(measure, state) {
    // Once the range has been cleared, the next selection starts a new one.
    if (this.#shown?.measure.range && !measure.range) this.#anchor = null;
    this.#shown = { measure, state };
    this.#showRange(measure.range);
    this.#paint();
  }

  #listen() {
    const plot = this.#plot;
    plot.addEventListener("pointerdown", (event) => {
      if (event.button) return;
      plot.setPointerCapture(event.pointerId);
      this.#anchor = this.#timeAt(event);
    });
    plot.addEventListener("pointermove", (event) => {
      this.#point(this.#timeAt(event));
      if (plot.hasPointerCapture(event.pointerId)) this.#showRange(this.#draft);
    });
    plot.addEventListener("pointerup", (event) => {
      if (event.button || this.#anchor === null) return;
      this.#cursor = this.#timeAt(event);
      const [from, to] = this.#draft;
      this.#anchor = null;
      this.#showRange(to - from > this.#reach ? [from, to] : null);
      this.change(to - from > this.#reach ? formatRange(from, to) : "");
    });
    for (const type of ["pointerleave", "blur"])
      plot.addEventListener(type, () => (this.#note.hidden = find("#strip-cursor").hidden = true));
    plot.addEventListener("keydown", (event) => {
      if (!event.ctrlKey && !event.altKey && !event.metaKey && this.#press(event))
        event.preventDefault();
    });
  }

  /** Returns whether the key was used. @param {KeyboardEvent} event */
  #press({ key, shiftKey }) {
    const { span, marks } = this.timeline;
    if (key === "Escape" && this.#shown?.state.range) {
      this.change("");
      return true;
    }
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
    this.#anchor = shiftKey ? (this.#anchor ?? this.#cursor) : null;
    this.#point(this.#within(target));
    if (shiftKey) this.change(formatRange(...this.#draft));
    return true;
  }

  /** @returns {[number, number]} */
  get #draft() {
    const anchor = this.#anchor ?? this.#cursor;
    return [Math.min(anchor, this.#cursor), Math.max(anchor, this.#cursor)];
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

  /** Moves the cursor, and says what is there. @param {number} time */
  #point(time) {
    const marks = this.#marksNear(time);
    const more = marks.length - MOST_DESCRIBED_MARKS;
    const bar = Math.min(this.#bars.length - 1, Math.floor(time / this.#barTime));
    this.#cursor = time;
    this.#note.replaceChildren(
      make("p", "", `${formatOffset(time)} · ${this.#describeLoad(this.#bars[bar] ?? 0)}`),
      ...marks.slice(0, MOST_DESCRIBED_MARKS).map(describeMark),
      more > 0 ? make("p", "", `and ${plural(more, "more mark")}`) : "",
    );
    this.#note.hidden = find("#strip-cursor").hidden = false;
    this.#plot.style.setProperty("--at", this.#percent(time));
  }

  /** Time per second is shown as a number of CPUs or threads. @param {number} perSecond */
  #describeLoad(perSecond) {
    const { name, unit } = this.#shown?.measure.type ?? { name: "", unit: "" };
    if (unit !== "nanoseconds") return `${formatValue(perSecond, unit)} ${printable(name)}/s`;
    return `${formatCount(perSecond / 1e9)} ${name === "cpu" ? "CPUs" : "threads"}`;
  }

  /** @param {[number, number] | null} range */
  #showRange(range) {
    find("#strip-range").hidden = find("#strip-clear").hidden = !range;
    find("#strip-hint").hidden = Boolean(range);
    if (!range) return;
    this.#plot.style.setProperty("--from", this.#percent(range[0]));
    this.#plot.style.setProperty("--to", this.#percent(range[1]));
    find("#strip-clear span").textContent = range.map(formatOffset).join(" to ");
  }

  /** Sums the filtered samples into bars, ignoring the range. @param {number} width */
  #count(width) {
    if (!this.#shown) return;
    const { measure, state } = this.#shown;
    const { facts, labelSets, labelSetOf, times } = this.profile;
    const { span } = this.timeline;
    const period = facts.periodType.unit === "nanoseconds" ? Math.max(1, facts.period / 1e3) : 1;
    const periods = Math.max(PERIODS_PER_BAR, Math.ceil((span * BAR_WIDTH) / width / period));
    const passes = labelSets.map((set) => passesFilters(set, state.filters));
    const barTime = (this.#barTime = Math.min(span, periods * period));
    const bars = new Float64Array(Math.max(1, Math.round(span / barTime)));
    const last = bars.length - 1;

    for (let s = 0; s < times.length; s++)
      if (times[s] >= 0 && passes[labelSetOf[s]])
        bars[Math.min(last, Math.floor(times[s] / barTime))] += measure.weightOf(s);
    this.#bars = bars.map(
      (sum, bar) => (1e6 * sum) / (bar < last ? barTime : span - bar * barTime),
    );
  }

  #paint() {
    const { clientWidth: width, clientHeight: height } = this.#plot;
    const context = this.#canvas.getContext("2d");
    if (!context || !width || !this.#shown) return;
    this.#count(width);

    const peak = Math.max(...this.#bars);
    const style = getComputedStyle(this.#plot);
    const scale = width / this.timeline.span;
    const edge = (/** @type {number} */ bar) =>
      bar < this.#bars.length ? Math.round(bar * this.#barTime * scale) : width;
    find("#strip-title").textContent =
      `${printable(this.#shown.measure.type.name)} over time · peak ${this.#describeLoad(peak)}`;
    this.#canvas.width = width * devicePixelRatio;
    this.#canvas.height = height * devicePixelRatio;
    context.scale(devicePixelRatio, devicePixelRatio);
    context.fillStyle = style.getPropertyValue("--user");
    this.#bars.forEach((load, bar) => {
      const tall = load && Math.max(1, ((height - MARK_HEAD) * load) / peak);
      context.fillRect(edge(bar), height - tall, edge(bar + 1) - edge(bar), tall);
    });
    context.fillStyle = style.getPropertyValue("--match");
    const places = this.timeline.marks.map(({ time }) => Math.floor(time * scale));
    for (const x of new Set(places.map((place) => Math.min(width - 1, place))))
      context.fill(new Path2D(`M${x - 3} 0h7l-3 5V${height}h-1V5z`));
  }
}
