// SPDX-License-Identifier: BSD-2-Clause
// A range of time as the state and the address hold it: "1.5-2.25", in seconds from the start.

/** Thirty years, in microseconds. Much more would be no date. */
const LONGEST_RANGE = 1e15;

/** Of microseconds. An empty range is none. @param {number} from @param {number} to */
export function formatRange(from, to) {
  return from < to ? `${from / 1e6}-${to / 1e6}` : "";
}

/** In microseconds, without its end. @param {string} text @returns {[number, number] | null} */
export function parseRange(text) {
  const [from, to] = text.split("-").map((end) => Math.round(1e6 * Number(end)));
  return from < to && to <= LONGEST_RANGE ? [from, to] : null;
}
