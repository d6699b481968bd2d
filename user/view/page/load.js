// SPDX-License-Identifier: BSD-2-Clause
// The load over time, as the bars of the strip. Times are microseconds from the timeline's start.
import { formatCount, formatValue, printable } from "./format.js";
import { labelValues, passesFilters } from "./labels.js";
/** @import { Label, Profile, Timeline, ValueType } from "./profile.js" */

/** In pixels. */
const BAR_WIDTH = 4;
/** A bar spans at least this many sampling periods, or it would show noise and not load. */
const PERIODS_PER_BAR = 4;
/** Each has a colour. The others are drawn together. */
const MOST_SERVICES = 6;

/**
 * @typedef {{from: number, to: number, load: number, parts: number[]}} Bar with a part for each service
 * @typedef {{type: ValueType, bars: Bar[], services: string[]}} Load
 * @typedef {[number, Map<string, number>]} WindowLoad its total, and its services'
 */

/** Time per second is shown as a number of CPUs or threads. @param {ValueType} type @param {number} load */
export function describeLoad({ name, unit }, load) {
  if (name.startsWith("inuse_")) return formatValue(load, unit);
  if (unit !== "nanoseconds") return `${formatValue(load, unit)} ${printable(name)}/s`;
  return `${formatCount(load / 1e9)} ${name === "cpu" ? "CPUs" : "threads"}`;
}

/** As service_of() in user/profile/service.c. @param {Label[]} set */
function serviceOf(set) {
  const [named, pod, unit, process] = ["service_name", "pod", "systemd_unit", "process"].map(
    (key) => labelValues(set, key)[0],
  );
  return named || pod || (unit.endsWith(".service") ? unit : process);
}

/** Calls `visit` for each sample that has a time and passes the filters. @param {Profile} profile @param {Label[]} filters @param {(s: number) => void} visit */
function eachTimed({ labelSets, labelSetOf, times }, filters, visit) {
  const passes = labelSets.map((set) => passesFilters(set, filters));
  for (let s = 0; s < times.length; s++) if (times[s] >= 0 && passes[labelSetOf[s]]) visit(s);
}

/** @param {Profile} profile @param {number[][]} windows @param {number} type @param {Label[]} filters */
function loadsOfSamples(profile, windows, type, filters) {
  const services = profile.labelSets.map(serviceOf);
  /** @type {WindowLoad[]} */
  const loads = windows.map(() => [0, new Map()]);
  const byStart = new Map(windows.map(([start], nth) => [start, loads[nth]]));
  eachTimed(profile, filters, (s) => {
    const [load, service, value] = [
      byStart.get(profile.times[s]),
      services[profile.labelSetOf[s]],
      profile.values[type][s],
    ];
    if (!load) return;
    load[0] += value;
    if (service) load[1].set(service, (load[1].get(service) ?? 0) + value);
  });
  return loads;
}

/** Those with the highest peaks, since a spike matters more than a sum. @param {WindowLoad[]} loads */
function busiestServices(loads) {
  /** @type {Map<string, number>} */
  const peaks = new Map();
  for (const [, services] of loads)
    for (const [name, value] of services) peaks.set(name, Math.max(value, peaks.get(name) ?? 0));
  return [...peaks]
    .sort((a, b) => b[1] - a[1])
    .slice(0, MOST_SERVICES)
    .map(([name]) => name);
}

/** A bar for each window. @param {Profile} profile @param {number[][]} windows @param {number} type @param {Label[]} filters @returns {Load} */
export function loadOfWindows(profile, windows, type, filters) {
  const { overview } = profile;
  /** @type {WindowLoad[]} */
  const loads =
    overview?.loads.map(([total, services]) => [
      total,
      new Map(Object.entries(services).map(([name, value]) => [printable(name), Number(value)])),
    ]) ?? loadsOfSamples(profile, windows, type, filters);
  const [services, valueType] = [
    busiestServices(loads),
    overview?.type ?? profile.facts.types[type],
  ];
  // A window that was cut short has too few samples to be scaled up by much.
  const least = windows.map(([, , time]) => time).sort((a, b) => a - b)[windows.length >> 1] / 4;
  const bars = windows.map(([from, to, time], nth) => {
    const rate = valueType.name.startsWith("inuse_") ? 1 : 1e6 / Math.max(time, least, 1);
    const parts = services.map((name) => rate * (loads[nth][1].get(name) ?? 0));
    return { from, to, load: rate * loads[nth][0], parts };
  });
  return { type: valueType, bars, services };
}

/**
 * Bars of equal length, for a strip of that width.
 * @param {Profile} profile @param {Timeline} timeline @param {number} type @param {Label[]} filters @param {number} width @returns {Load}
 */
export function loadOfTimeline(profile, { span }, type, filters, width) {
  const { facts, times, values } = profile;
  const period = facts.periodType.unit === "nanoseconds" ? Math.max(1, facts.period / 1e3) : 1;
  const periods = Math.max(PERIODS_PER_BAR, Math.ceil((span * BAR_WIDTH) / width / period));
  const length = Math.min(span, periods * period);
  const sums = new Float64Array(Math.max(1, Math.round(span / length)));
  const last = sums.length - 1;

  eachTimed(
    profile,
    filters,
    (s) => (sums[Math.min(last, Math.floor(times[s] / length))] += Math.abs(values[type][s])),
  );
  const bars = Array.from(sums, (sum, nth) => {
    const [from, to] = [nth * length, nth < last ? (nth + 1) * length : span];
    return { from, to, load: (1e6 * sum) / (to - from), parts: [] };
  });
  return { type: facts.types[type], bars, services: [] };
}
