// SPDX-License-Identifier: BSD-2-Clause
// On the agent's page, the samples of another range have to come from the agent.
/** @import { Span, Timeline } from "./profile.js" */

/** In microseconds. It takes the place of "the rest", which could be weeks. */
const NEIGHBOURHOOD = 3600e6;

/** The hour before a range or, if it has no windows, the one after. @param {number[][]} windows @param {Span} range @returns {Span} */
export function spanNear(windows, [from, to]) {
  return windows[0][0] < from
    ? [Math.min(from - NEIGHBOURHOOD, windows.findLast(([start]) => start < from)?.[0] ?? 0), from]
    : [to, to + NEIGHBOURHOOD];
}

/**
 * The agent takes each window that overlaps a range, so a range is sent as its windows' middles.
 * @param {Timeline} timeline @param {Span | null} range @param {Span | null} base
 */
export function askAgent({ start, history }, range, base) {
  const query = new URLSearchParams();
  for (const [prefix, [from, to] = [0, 0]] of /** @type {const} */ ([
    ["", range ?? undefined],
    ["base-", base ?? undefined],
  ])) {
    const windows = history?.windows.filter(([time]) => time >= from && time < to) ?? [];
    const middles = windows.map(([time, end]) =>
      new Date((start + (time + end) / 2) / 1e3).toISOString(),
    );
    if (!middles.length) continue;
    query.set(`${prefix}from`, middles[0]);
    query.set(`${prefix}to`, middles[middles.length - 1]);
  }
  // A zoom is a path of numbers, which mean nothing in another profile.
  const view = new URLSearchParams(location.hash.slice(1));
  view.delete("zoom");
  view.delete("callersZoom");
  location.assign(`${location.pathname}?${query}#${view}`);
}
