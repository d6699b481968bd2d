// SPDX-License-Identifier: BSD-2-Clause
// The controls above the graph. They ask for changes of state, and show the state that results.
import { find, findAs, make } from "./dom.js";
import { formatCount, plural, printable } from "./format.js";
import { hasRuntimeFrames } from "./runtime_frames.js";
import { MOST_MATCHES } from "./search.js";
import { VIEWS } from "./state.js";
/** @import { App } from "./app.js" */

export class Toolbar {
  search = findAs("#search", HTMLInputElement);
  #type = findAs("#type", HTMLSelectElement);
  #group = findAs("#group", HTMLSelectElement);

  /** @param {App} app */
  constructor(app) {
    this.app = app;
    const { types } = app.profile.facts;
    for (const { name } of types) this.#type.add(new Option(printable(name)));
    for (const key of app.keys) this.#group.add(new Option(key, key));
    find("#type-field").hidden = types.length < 2;
    find("#group-field").hidden = !app.keys.length;

    this.#type.addEventListener("change", () => app.step({ type: this.#type.selectedIndex }));
    this.#group.addEventListener("change", () => app.groupBy(this.#group.value));
    this.search.addEventListener("input", () => app.searchFor(this.search.value));
    this.search.addEventListener("change", () => app.endRun());
    find("#previous-match").onclick = () => app.goToMatch(true);
    find("#next-match").onclick = () => app.goToMatch(false);
    find("#toggle-runtime").hidden = !hasRuntimeFrames(app.profile);
    find("#toggle-runtime").onclick = () => app.toggleRuntime();

    for (const view of VIEWS) find(`#view-${view}`).onclick = () => app.showView(view);
    find("#reset").onclick = () => app.resetZoom();
    find("#toggle-table").onclick = () => app.toggleTable();
    find("#toggle-theme").onclick = () => app.toggleTheme();
    find("#open-facts").onclick = () => app.openFacts();
    // The first click of two can hide a button, and so bring the summary under the pointer.
    find("#summary").onclick = (event) => event.detail < 2 && app.openFacts();
    find("#open-help").onclick = () => app.openHelp();
  }

  show() {
    const { state, analysis } = this.app;
    for (const view of VIEWS) find(`#view-${view}`).ariaPressed = String(view === state.view);
    find("#toggle-table").ariaPressed = String(state.table === "shown");
    find("#toggle-runtime").ariaPressed = String(state.runtime === "hidden");
    find("#reset").hidden = !this.app.isZoomed;
    this.#type.selectedIndex = state.type;
    this.#group.value = state.group;
    this.#group.disabled = Boolean(analysis.around);
    if (this.search.value !== state.search) this.search.value = state.search;
    this.showMatches();
  }

  showMatches() {
    const { search, measure, rows } = this.app.analysis;
    const { layout, selected } = this.app.graph;
    const element = find("#matched");
    element.replaceChildren();
    find("#match-steps").hidden = !search?.matched.weight;
    if (!search) return;
    const { value, weight } = search.matched;
    element.title = `${measure.signedText(value)} in ${plural(rows.length, "function")}`;
    element.append(weight ? make("strong", "", measure.share(value)) : "no match");

    // Finding all boxes takes a walk of the tree, so it waits until the reader goes to one.
    const all = selected && search.matches(selected.func) ? search.matchesIn(layout.tree) : [];
    const place = all.findIndex((node) => node === selected) + 1;
    const count = `${formatCount(all.length)}${all.length === MOST_MATCHES ? "+" : ""}`;
    find("#match-place").textContent = place ? `${place} of ${count}` : "";
  }
}
