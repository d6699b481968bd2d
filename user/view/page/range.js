// SPDX-License-Identifier: BSD-2-Clause
// A range of time as the state and the address hold it: "1.5-2.25", in seconds from the start.

/** Thirty years, in microseconds. A much later time could not be shown as a date. */
const LONGEST_RANGE = 1e15;

/** Takes microseconds. An empty range gives "". @param {number} from @param {number} to */
export function formatRange(from, to) {
  return from < to ? `${from / 1e6}-${to / 1e6}` : "";
}

/** Gives [from, to) in microseconds. @param {string} text @returns {[number, number] | null} */
export function parseRange(text) {
  const [from, to] = text.split("-").map((end) => Math.round(1e6 * Number(end)));
  return from < to && to <= LONGEST_RANGE ? [from, to] : null;
}

/**
 * How much of a range was sampled. There can be gaps between windows.
 * @param {import("./profile.js").Timeline} timeline @param {[number, number]} range
 */
export function sampledTime({ span, history }, [from, to]) {
  if (!history) return Math.max(0, Math.min(to, span) - Math.min(from, span));
  return history.windows.reduce(
    (sum, [start, , time]) => sum + (start >= from && start < to ? time : 0),
    0,
  );
}
