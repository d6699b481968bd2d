// SPDX-License-Identifier: BSD-2-Clause
// The keyboard. The help in page.html lists the same keys.
import { VIEWS } from "./state.js";
/** @import { App } from "./app.js" */

/** @param {App} app @returns {Record<string, (() => void) | undefined>} */
function shortcuts(app) {
  const { state, keys, profile } = app;
  return {
    1: () => app.showView(VIEWS[0]),
    2: () => app.showView(VIEWS[1]),
    3: () => app.showView(VIEWS[2]),
    c: () => app.showView("calls"),
    0: () => app.resetZoom(),
    "/": () => app.toolbar.search.select(),
    n: () => app.goToMatch(false),
    N: () => app.goToMatch(true),
    f: () => app.filters.open(),
    F: () => app.step({ filters: [] }),
    g: () => app.groupBy(keys[keys.indexOf(state.group) + 1] ?? ""),
    s: () => app.step({ type: (state.type + 1) % Math.max(1, profile.facts.types.length) }),
    r: () => app.strip?.focus(),
    R: () => app.strip?.clear(),
    h: () => app.toggleRuntime(),
    t: () => app.switchFocus(),
    T: () => app.toggleTable(),
    o: () => app.table.sortByNextColumn(),
    y: () => app.copyName(),
    d: () => app.toggleTheme(),
    i: () => app.openFacts(),
    "?": () => app.openHelp(),
    Escape: () => (state.search ? app.step({ search: "" }) : app.resetZoom()),
  };
}

/** @param {App} app @param {KeyboardEvent} event */
function pressInSearch(app, { key, shiftKey }) {
  if (key === "Enter") app.goToMatch(shiftKey);
  else if (key === "Escape") app.step({ search: "" });
  else if (key !== "ArrowDown") return false;
  if (key !== "Enter") app.graph.focus();
  return true;
}

/** Returns whether the key was used. @param {App} app @param {KeyboardEvent} event */
function dispatchKey(app, event) {
  const { key, target } = event;
  if (target === app.toolbar.search) return pressInSearch(app, event);
  // These mean something to the control that has the focus.
  if (target instanceof HTMLSelectElement && key.length > 1 && key !== "Escape") return false;
  if (target instanceof HTMLButtonElement && key === "Enter") return false;

  const shortcut = shortcuts(app)[key];
  shortcut?.();
  if (shortcut || app.table.press(key)) return true;
  if (!app.graph.press(key)) return false;
  app.graph.focus();
  return true;
}

/** @param {App} app */
export function listenToKeys(app) {
  document.addEventListener("keydown", (event) => {
    const isBrowsers =
      event.metaKey || ((event.ctrlKey || event.altKey) && !event.getModifierState("AltGraph"));
    // The strip may have used this key, or a dialog have closed on it.
    const isTaken = event.defaultPrevented || document.querySelector("dialog[open]");
    if (!isBrowsers && !isTaken && !event.isComposing && dispatchKey(app, event))
      event.preventDefault();
  });
}
