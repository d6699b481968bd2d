// SPDX-License-Identifier: BSD-2-Clause
// Draws the strip: its bars, its marks, its axis and its legend.
import { find, findAs, make, swatch } from "./dom.js";
import { formatTime, formatValue, printable } from "./format.js";
import { describeLoad } from "./load.js";
/** @import { Load } from "./load.js" */
/** @import { Timeline } from "./profile.js" */

/** In pixels. A mark's name is left out if it has less room. */
const [MARK_HEAD, LEAST_NAME_WIDTH] = [14, 24];

/** The colours of the services, as kinds in theme.css. */
const SERVICE_COLOURS = ["user", "kernel", "python", "wasm", "ruby", "javascript"];

/** Windows go by the clock, and a timeline by offsets. @param {Timeline} timeline @param {number} time */
export function formatMoment({ history, start, span }, time) {
  if (!history) return formatValue(Math.round(time), "us");
  return formatTime(1e3 * (start + time)).slice(
    span > 12 * 3600e6 ? "2026-".length : "2026-12-25 ".length,
    -" UTC".length,
  );
}

/** @param {Timeline} timeline */
export function drawAxis(timeline) {
  const times = [0, 1, 2, 3, 4].map((nth) => formatMoment(timeline, (timeline.span * nth) / 4));
  if (timeline.history) times[4] += " UTC";
  find("#strip-axis").append(...times.map((time) => make("span", "", time)));
}

/** @param {Timeline} timeline @param {number} width */
function nameMarks({ marks, span }, width) {
  const names = marks.flatMap(({ name, time }, nth) => {
    const room = (((marks[nth + 1]?.time ?? span) - time) * width) / span;
    if (room < LEAST_NAME_WIDTH) return [];
    const element = make("span", "name", printable(name));
    Object.assign(element.style, { left: `${(time * width) / span}px`, maxWidth: `${room - 4}px` });
    return [element];
  });
  find("#strip-marks").replaceChildren(...names);
}

/** Where windows share a pixel, the busiest is drawn last. @param {Timeline} timeline @param {Load} load */
export function drawChart(timeline, { type, bars, services }) {
  const [plot, canvas] = [find("#strip-plot"), findAs("#strip canvas", HTMLCanvasElement)];
  const { clientWidth: width, clientHeight: height } = plot;
  const [context, style, scale] = [
    canvas.getContext("2d"),
    getComputedStyle(plot),
    width / timeline.span,
  ];
  const rising = bars.toSorted((a, b) => a.load - b.load);
  const peak = rising.at(-1)?.load ?? 0;
  if (!context) return;

  find("#strip-title").textContent =
    `${printable(type.name)} over time · peak ${describeLoad(type, peak)}`;
  find("#strip-services").replaceChildren(
    ...services.map((name, nth) => make("span", "entry", swatch(SERVICE_COLOURS[nth]), name)),
  );
  nameMarks(timeline, width);

  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  context.scale(devicePixelRatio, devicePixelRatio);
  const colours = [services.length ? "label" : "user", ...SERVICE_COLOURS].map((kind) =>
    style.getPropertyValue(`--${kind}`),
  );
  for (const { from, to, load, parts } of rising) {
    const left = Math.min(Math.round(from * scale), width - 1);
    const tall = load > 0 ? Math.max(1, ((height - MARK_HEAD) * load) / peak) : 0;
    let below = 0;
    [load, ...parts].forEach((part, nth) => {
      const size = load > 0 ? (tall * part) / load : 0;
      context.fillStyle = colours[nth];
      context.fillRect(
        left,
        height - below - size,
        Math.max(1, Math.round(to * scale) - left),
        size,
      );
      below += nth ? size : 0;
    });
  }
  context.fillStyle = style.getPropertyValue("--match");
  const places = timeline.marks.map(({ time }) => Math.floor(time * scale));
  for (const x of new Set(places.map((place) => Math.min(width - 1, place))))
    context.fill(new Path2D(`M${x - 3} 0h7l-3 5V${height}h-1V5z`));
}
