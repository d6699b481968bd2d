// SPDX-License-Identifier: BSD-2-Clause
// Holds the state and the parts of the page. Every change goes through here, and then to all parts.
import { Memo, analyse, hottest } from "./analysis.js";
import { Tooltip, showStatus } from "./details.js";
import { find, findAs } from "./dom.js";
import { fillFacts, showHeading, showLegend } from "./facts.js";
import { Filters } from "./filters.js";
import { Graph } from "./graph.js";
import { labelKeys } from "./labels.js";
import { Palette } from "./palette.js";
import { Search } from "./search.js";
import { Address, OWN_ENTRY } from "./state.js";
import { Strip } from "./strip.js";
import { Table } from "./table.js";
import { Toolbar } from "./toolbar.js";
/** @import { Func, Profile } from "./profile.js" */
/** @import { State } from "./state.js" */

const UNZOOMED = { zoom: [], callersZoom: [] };

export class App {
  #memo = new Memo();
  #tooltip = new Tooltip();
  #systemIsDark = matchMedia("(prefers-color-scheme: dark)");
  /** @type {Func | null} */
  #highlight = null;
  /** The function that the reader last turned to. @type {Func | undefined} */
  #subject;
  /** The name of the run that the last step was in, or "". */
  #run = "";

  /** @param {Profile} profile */
  constructor(profile) {
    this.profile = profile;
    this.keys = labelKeys(profile);
    this.address = new Address(profile, this.keys);
    this.state = this.address.read();
    this.analysis = analyse(profile, this.state, this.#memo);

    this.toolbar = new Toolbar(this);
    this.filters = new Filters(profile, this.keys, (filters) => this.step({ filters }));
    this.strip =
      profile.timeline &&
      new Strip(profile, profile.timeline, (change, run) => this.step(change, run));
    this.main = this.#makeGraph("#graph", "zoom");
    this.callers = this.#makeGraph("#callers", "callersZoom");
    /** The graph that was used last. */
    this.graph = this.main;
    this.table = new Table({
      sort: (sort) => this.adjust({ sort }),
      open: (func) => this.#showCalls(func),
      highlight: (func) => this.#setHighlight(func),
      turnTo: (func) => (this.#subject = func),
    });

    addEventListener("popstate", (event) => this.#travel(event.state === OWN_ENTRY));
    this.#systemIsDark.addEventListener("change", () => this.#show(this.state));
    this.adjust({});
    this.graph.focus();
  }

  /**
   * Makes a change that Back undoes. Steps that follow each other in one `run` count as one, as the
   * letters of a search do.
   * @param {Partial<State>} change
   */
  step(change, run = "") {
    this.#show({ ...this.state, ...change });
    this.address.write(this.state, !run || run !== this.#run);
    this.#run = run;
  }

  endRun() {
    this.#run = "";
  }

  /** Back and Forward keep the reader's preferences. A link brings its own. @param {boolean} isOwn */
  #travel(isOwn) {
    const { theme, table, sort } = this.state;
    this.endRun();
    this.#subject = undefined;
    this.adjust({ ...this.address.read(), ...(isOwn ? { theme, table, sort } : {}) });
  }

  /** @param {string} search */
  searchFor(search) {
    this.step({ search }, "search");
    this.#subject = this.analysis.search ? this.table.rows[0]?.func : undefined;
  }

  toggleRuntime() {
    this.step({ runtime: this.state.runtime === "shown" ? "hidden" : "shown", ...UNZOOMED });
  }

  /** Makes a minor change, with no entry in the history. @param {Partial<State>} change */
  adjust(change) {
    this.#show({ ...this.state, ...change });
    this.address.write(this.state, false);
  }

  get isZoomed() {
    return Boolean(
      this.main.layout.zoom.parent ?? (this.analysis.callers && this.callers.layout.zoom.parent),
    );
  }

  resetZoom() {
    this.main.deselect();
    this.callers.deselect();
    this.step(UNZOOMED);
  }

  /** @param {string} view */
  showView(view) {
    const { totals, rows } = this.analysis;
    const inView = [this.#subject, this.graph.current.func, hottest(rows), hottest(totals)];
    const func = inView.find((each) => each && totals[each.id]?.total.weight);
    if (view === "calls" && func) this.#showCalls(func);
    else this.step({ view, ...UNZOOMED });
  }

  /** @param {string} group */
  groupBy(group) {
    if (!this.analysis.around) this.step({ group, ...UNZOOMED });
  }

  /** @param {boolean} backward */
  goToMatch(backward) {
    const { graph } = this;
    graph.select(this.analysis.search?.nextMatch(graph.layout.tree, graph.current, backward));
  }

  /** Moves the focus from the graph to the table, then to the callers if they show, and back. */
  switchFocus() {
    if (this.table.hasFocus) (this.analysis.callers ? this.callers : this.main).focus();
    else if (this.graph === this.callers) this.main.focus();
    else {
      this.adjust({ table: "shown" });
      this.table.focus();
    }
  }

  toggleTable() {
    this.adjust({ table: this.state.table === "shown" ? "hidden" : "shown" });
  }

  /** Choosing the system's own theme makes the page follow the system again. */
  toggleTheme() {
    const wantsDark = !this.#isDark;
    const chosen = wantsDark ? "dark" : "light";
    this.adjust({ theme: wantsDark === this.#systemIsDark.matches ? "system" : chosen });
  }

  copyName() {
    // A page that came over plain HTTP has no navigator.clipboard.
    const { name } = this.#currentFunction;
    const copy = (/** @type {ClipboardEvent} */ event) => {
      event.clipboardData?.setData("text/plain", name);
      event.preventDefault();
    };
    document.addEventListener("copy", copy);
    document.execCommand("copy");
    document.removeEventListener("copy", copy);
  }

  openFacts() {
    this.#memo.get("facts", [], () => fillFacts(this.profile));
    findAs("#facts-dialog", HTMLDialogElement).showModal();
  }

  openHelp() {
    findAs("#help-dialog", HTMLDialogElement).showModal();
  }

  get #currentFunction() {
    return this.table.current ?? this.graph.current.func;
  }

  get #isDark() {
    const { theme } = this.state;
    return theme === "system" ? this.#systemIsDark.matches : theme === "dark";
  }

  /** @param {string} selector @param {"zoom" | "callersZoom"} zoomField */
  #makeGraph(selector, zoomField) {
    const look = () => ({
      palette: this.#memo.get("palette", [this.#isDark], () => new Palette()),
      search: this.analysis.search,
      highlight: this.#highlight,
      lit: () => this.#lit(),
    });
    const activate = () => {
      this.graph = graph;
      this.#tooltip.hide();
      showStatus(graph.layout.tree, graph.current);
    };
    /** @type {Graph} */
    const graph = new Graph(find(selector), look, {
      zoom: (path) => this.step({ [zoomField]: path }),
      select: () => {
        activate();
        this.#subject = graph.current.func;
        this.toolbar.showMatches();
      },
      hover: (box, event) => {
        if (box) this.#tooltip.show(graph.layout, box, this.analysis.totals, event);
        else this.#tooltip.hide();
      },
    });
    find(selector).addEventListener("focusin", activate);
    return graph;
  }

  /** What lights up inside boxes that stand for many. */
  #lit() {
    const [func, { measure, search }] = [this.#highlight, this.analysis];
    if (!func) return search;
    return this.#memo.get(
      "lit",
      [func, measure],
      () =>
        new Search(
          measure,
          null,
          measure.profile.functions.map((each) => each === func),
        ),
    );
  }

  /** @param {Func} func */
  #showCalls(func) {
    this.#subject = func;
    this.step({ view: "calls", func: func.id, ...UNZOOMED });
  }

  /** @param {Func | null} func */
  #setHighlight(func) {
    if (func === this.#highlight) return;
    this.#highlight = func;
    this.#repaint();
  }

  #repaint() {
    this.main.viewport.repaint();
    this.callers.viewport.repaint();
  }

  /** @param {State} state */
  #show(state) {
    this.state = state;
    this.analysis = analyse(this.profile, state, this.#memo);
    const { measure, totals, rows, around, tree } = this.analysis;
    if (around) state.func = around.id;

    document.documentElement.dataset.theme = this.#isDark ? "dark" : "light";
    find("#table").hidden = state.table === "hidden" || !this.profile.functions.length;
    this.filters.show(state);
    this.#memo.get("strip", [measure, this.#isDark], () => this.strip?.show(state));
    this.#memo.get("heading", [measure], () => showHeading(measure));
    this.#memo.get("legend", [totals, tree], () =>
      showLegend(measure, totals, Boolean(tree.grouping)),
    );
    this.#memo.get("table", [rows, state.sort], () => this.table.show(measure, rows, state.sort));
    this.table.markOpened(around ?? null);
    this.#showGraphs();
    this.toolbar.show();
  }

  #showGraphs() {
    const { measure, tree, callers } = this.analysis;
    find("#callers").hidden = !callers;
    find("#graphs").classList.toggle("calls", Boolean(callers));
    this.main.show(tree, this.state.zoom);
    if (callers) this.callers.show(callers, this.state.callersZoom);
    else this.graph = this.main;

    find("#empty").hidden = Boolean(tree.root.total.weight);
    find("#empty-cause").textContent = measure.unfiltered.weight
      ? "None has the chosen labels and function."
      : `This profile counts no ${measure.type.name}${measure.range ? " in that range" : ""}.`;
    showStatus(this.graph.layout.tree, this.graph.current);
    this.#tooltip.hide();
    this.#repaint();
  }
}
