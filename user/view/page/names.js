// SPDX-License-Identifier: BSD-2-Clause
// Shorter forms of long names. What tells functions apart is mostly at the end of a name.
import { make } from "./dom.js";
import { baseName } from "./format.js";
/** @import { Func } from "./profile.js" */

/** The characters at the end of a name that are never cut. */
const KEPT_END = 8;

/** The brackets in these operators and arrows open and close nothing. */
const NAME_TOKENS = /operator(?:<=>|<<=?|>>=?|[<>]=?|->\*?) ?|->|\w+|[^]/g;

/** Puts `mark` in place of each list of template arguments. @param {string} name @param {string} mark */
function elideTemplates(name, mark) {
  let [depth, kept, previous] = [0, "", ""];
  for (const token of name.match(NAME_TOKENS) ?? []) {
    if (token === "<" && (depth || /^\w/.test(previous))) kept += depth++ ? "" : mark;
    else if (token === ">" && depth) depth--;
    else if (!depth) kept += token;
    previous = token;
  }
  return depth ? name : kept;
}

/** @param {Func} func */
export function briefName({ name, kind }) {
  return kind === "label" ? name : elideTemplates(name, "<…>");
}

/** From the whole name to the shortest that still names the function. @param {Func} func */
export function abbreviations({ name, kind }) {
  if (kind === "label") return [name, baseName(name) || name];
  const plain = elideTemplates(name, "").replace(/^[\w.~/-]*\/(?!\d+$)/, "");
  const scopes = plain.split("::");
  return [name, plain, scopes.slice(-2).join("::"), scopes[scopes.length - 1]].filter(Boolean);
}

/**
 * The brief name. If it does not fit, its namespace is cut first, and then its
 * middle. A slash ends a namespace too,
 * unless only an arity follows, as in Erlang's cart:total/1.
 * @param {Func} func
 */
export function nameElement(func) {
  const name = briefName(func);
  const scope = /^.*(::|\/(?!\d+$))(?=.)/.exec(name)?.[0] ?? "";
  const own = [...name.slice(scope.length)];
  const end = make(
    "span",
    "end",
    own.splice(own.length > 2 * KEPT_END ? -KEPT_END : own.length).join(""),
  );
  const parts = [
    make("span", "scope", scope),
    make("span", "own", make("span", "", own.join("")), end),
  ];
  return make("span", "name parted", ...parts);
}
