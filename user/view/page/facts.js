// SPDX-License-Identifier: BSD-2-Clause
// What is said about the profile as a whole: the heading, its dialog, and the legend.
import { find, make, swatch } from "./dom.js";
import { formatCount, formatShare, formatTime, formatValue, printable } from "./format.js";
import { Measure } from "./measure.js";
import { KINDS } from "./profile.js";
import { sampledTime } from "./range.js";
/** @import { FunctionTotal } from "./measure.js" */
/** @import { Profile } from "./profile.js" */

/** A merge of many profiles has the comments of each. */
const MOST_COMMENTS = 500;

/** What is selected, and of how much. @param {Measure} measure */
function describeTotal(measure) {
  const { selected, everything } = measure;
  const noise = measure.isNoise(selected) ? ", within sampling error" : "";
  if (measure.hasBase)
    return `${measure.text(selected.before)} → ${measure.text(selected.after)} (${measure.relative(selected) || "0%"}${noise})`;
  const whole = selected.weight < everything.weight ? ` of ${measure.text(everything.value)}` : "";
  return measure.signedText(selected.value) + whole;
}

/** @param {Measure} measure */
function describeBase({ profile, base, hasBase }) {
  if (base) return base === "rest" ? "compared with the rest" : "compared with the blue range";
  if (profile.overview?.base) return "compared with the blue range";
  return hasBase && profile.options.base ? `compared with ${printable(profile.options.base)}` : "";
}

/** @param {Profile} profile */
function describeHosts({ facts }) {
  const hosts = [...new Set(facts.comments.filter((comment) => comment.startsWith("host: ")))];
  return hosts.length > 1
    ? `${hosts.length} hosts`
    : printable(hosts[0]?.slice("host: ".length) ?? "");
}

/** @param {Measure} measure */
export function showHeading(measure) {
  const { options, facts, timeline } = measure.profile;
  const title = printable(options.title) || "Profile";
  const [from] = measure.range ?? [0];
  const duration =
    measure.range && timeline ? 1e3 * sampledTime(timeline, measure.range) : facts.duration;
  const parts = [
    `${printable(measure.type.name)} ${describeTotal(measure)}`,
    // A comparison's duration is the sum of both sides, so it is not shown.
    duration && !measure.hasBase ? `over ${formatValue(duration, "ns")}` : "",
    describeBase(measure),
    printable(facts.comments.find((comment) => comment.startsWith("base: scaled ")) ?? ""),
    describeHosts(measure.profile),
    facts.time ? formatTime(facts.time + 1e3 * from) : "",
  ];
  document.title = `${title} · stacktap`;
  find("#title").textContent = title;
  find("#summary").replaceChildren(...parts.filter(Boolean).map((part) => make("span", "", part)));
}

/** @param {Profile} profile */
export function fillFacts(profile) {
  const { time, duration, period, periodType, types, comments } = profile.facts;
  const rows = [
    ["Started", time ? formatTime(time) : ""],
    ["Duration", duration ? formatValue(duration, "ns") : ""],
    ["Period", period ? formatValue(period, periodType.unit) : ""],
    ...types.map(({ name }, type) => [
      `Total ${name}`,
      describeTotal(new Measure(profile, type, [])),
    ]),
    ["Stacks", formatCount(profile.sampleCount)],
    ["Functions", formatCount(profile.functions.length)],
  ].filter(([, value]) => value);
  const terms = rows.flatMap(([title, value]) => [
    make("dt", "", printable(title)),
    make("dd", "", value),
  ]);
  find("#facts").replaceChildren(...terms);

  const shown = comments.slice(0, MOST_COMMENTS).map(printable);
  if (comments.length > shown.length)
    shown.push(`and ${formatCount(comments.length - shown.length)} more`);
  find("#comments").textContent = shown.join("\n");
}

/** @param {string} kind @param {string} share */
function legendEntry(kind, share = "") {
  const entry = make("span", "entry", swatch(kind), kind, make("span", "share", share));
  if (share) entry.title = `${share} of the profile is in ${kind} code itself`;
  return entry;
}

/** Lists the kinds that pass the filters. @param {Measure} measure @param {FunctionTotal[]} totals @param {boolean} grouped */
export function showLegend(measure, totals, grouped) {
  if (measure.signed) {
    const scale = make("span", "entry", "less", make("span", "scale"), "more");
    const noise =
      measure.hasBase && measure.weights[0]
        ? [make("span", "entry", "~ is within sampling error")]
        : [];
    find("#legend").replaceChildren(
      ...noise,
      scale,
      make("span", "entry", "width is before + after"),
    );
    return;
  }
  const entries = KINDS.flatMap((kind) => {
    const present = totals.filter(({ func, total }) => func.kind === kind && total.weight);
    if (kind === "label" || kind === "marker")
      return present.length || (grouped && kind === "label") ? [legendEntry(kind)] : [];
    const self = present.reduce((sum, row) => sum + row.self.value, 0);
    return present.length ? [legendEntry(kind, self ? formatShare(self, measure.whole) : "")] : [];
  });
  if (measure.profile.frames.some(({ inlined }) => inlined))
    entries.splice(1, 0, legendEntry("inlined"));
  find("#legend").replaceChildren(...entries);
}
