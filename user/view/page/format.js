// SPDX-License-Identifier: BSD-2-Clause
// Numbers, units and names as people read them.

/** @typedef {{symbol: string, size: number, spelling: RegExp}} Unit */

/** Each family from small to large, with pprof's symbols and sizes. @type {Unit[][]} */
const UNIT_FAMILIES = [
  [
    { symbol: "ns", size: 1, spelling: /^(ns|nanoseconds?)$/i },
    { symbol: "µs", size: 1e3, spelling: /^([uµμ]s|microseconds?)$/i },
    { symbol: "ms", size: 1e6, spelling: /^(ms|milliseconds?)$/i },
    { symbol: "s", size: 1e9, spelling: /^(s|secs?|seconds?)$/i },
    { symbol: "h", size: 3600e9, spelling: /^(h|hrs?|hours?)$/i },
  ],
  [
    { symbol: "B", size: 1, spelling: /^(b|bytes?)$/i },
    { symbol: "kB", size: 2 ** 10, spelling: /^(kb|kbytes?|kilobytes?)$/i },
    { symbol: "MB", size: 2 ** 20, spelling: /^(mb|mbytes?|megabytes?)$/i },
    { symbol: "GB", size: 2 ** 30, spelling: /^(gb|gbytes?|gigabytes?)$/i },
    { symbol: "TB", size: 2 ** 40, spelling: /^(tb|tbytes?|terabytes?)$/i },
    { symbol: "PB", size: 2 ** 50, spelling: /^(pb|pbytes?|petabytes?)$/i },
  ],
];

/** Fractions of a count, and how many make 1. Folded text with decimals gives these units. */
export const COUNT_UNITS = new Map([
  ["millicount", 1e3],
  ["microcount", 1e6],
  ["nanocount", 1e9],
]);

/** The whole part is never rounded away. */
const DECIMAL = new Intl.NumberFormat("en-US", {
  maximumSignificantDigits: 3,
  maximumFractionDigits: 0,
  roundingPriority: "morePrecision",
});

/** Control characters, and those that turn the direction of the text around them. */
const INVISIBLE = /[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu;

/** @param {number} number */
export function formatCount(number) {
  return DECIMAL.format(number + 0).replace("-", "−");
}

/**
 * In the `wanted` unit if that is of the same family, and else in the largest that fits.
 * @param {number} value @param {string} unit @param {string} wanted
 */
export function formatValue(value, unit, wanted = "") {
  for (const family of UNIT_FAMILIES) {
    const given = family.find(({ spelling }) => spelling.test(unit));
    if (!given || !value) continue;
    const size = value * given.size;
    const shown =
      family.find(({ spelling }) => spelling.test(wanted)) ??
      family.findLast((candidate) => candidate.size <= Math.abs(size)) ??
      given;
    return `${formatCount(size / shown.size)} ${shown.symbol}`;
  }
  return formatCount(value / (COUNT_UNITS.get(unit) ?? 1));
}

/** @param {number} part @param {number} whole */
export function formatShare(part, whole) {
  const percent = whole ? (100 * Math.abs(part)) / whole : 0;
  const digits = percent && percent < 0.005 ? "<0.01" : percent.toFixed(percent < 0.995 ? 2 : 1);
  return `${part < 0 ? "−" : ""}${percent ? digits : 0}%`;
}

/** @param {number} nanoseconds since 1970 */
export function formatTime(nanoseconds) {
  return `${new Date(nanoseconds / 1e6).toISOString().slice(0, 19).replace("T", " ")} UTC`;
}

/** @param {number} count @param {string} noun */
export function plural(count, noun) {
  return `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** Spells out the characters that would not show. @param {string} text */
export function printable(text) {
  return text.replace(INVISIBLE, (character) => {
    const code = character.charCodeAt(0).toString(16);
    return code.length > 2 ? `\\u${code}` : `\\x${code.padStart(2, "0")}`;
  });
}

/** @param {string} path */
export function baseName(path) {
  return path.slice(path.lastIndexOf("/") + 1);
}

/** @param {string} a @param {string} b */
export function compareText(a, b) {
  return Number(a > b) - Number(a < b);
}
