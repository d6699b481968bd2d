// SPDX-License-Identifier: BSD-2-Clause
// The controls above the graph. They ask for changes of state, and show the state that results.
import { find, findAs, make } from "./dom.js";
import { plural, printable } from "./format.js";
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
    this.search.addEventListener("input", () => app.adjust({ search: this.search.value }));

    for (const view of VIEWS) find(`#view-${view}`).onclick = () => app.showView(view);
    find("#reset").onclick = () => app.resetZoom();
    find("#toggle-table").onclick = () => app.toggleTable();
    find("#toggle-theme").onclick = () => app.toggleTheme();
    find("#open-facts").onclick = find("#summary").onclick = () => app.openFacts();
    find("#open-help").onclick = () => app.openHelp();
  }

  show() {
    const { state, analysis } = this.app;
    for (const view of VIEWS) find(`#view-${view}`).ariaPressed = String(view === state.view);
    find("#toggle-table").ariaPressed = String(state.table === "shown");
    find("#reset").hidden = !this.app.isZoomed;
    this.#type.selectedIndex = state.type;
    this.#group.value = state.group;
    this.#group.disabled = Boolean(analysis.around);
    if (this.search.value !== state.search) this.search.value = state.search;
    this.#showMatches();
  }

  #showMatches() {
    const { search, measure, rows } = this.app.analysis;
    const element = find("#matched");
    element.replaceChildren();
    if (!search) return;
    const { value } = search.matched;
    element.title = `${measure.signedText(value)} in ${plural(rows.length, "function")}`;
    element.append(rows.length ? make("strong", "", measure.share(value)) : "no match");
  }
}
