// SPDX-License-Identifier: BSD-2-Clause
// The dialog that picks label values, and the chips that show what was picked.
import { find, findAs, make, withBar } from "./dom.js";
import { compareText, plural } from "./format.js";
import { labelValues } from "./labels.js";
import { Amount, Measure } from "./measure.js";
/** @import { Label, Profile } from "./profile.js" */
/** @import { State } from "./state.js" */

/** The user reaches further values by typing a part of them. */
const MOST_LISTED_VALUES = 200;

/** A key's values, heaviest first. @param {Measure} measure @param {string} key */
function weighValues(measure, key) {
  const { labelSets, labelSetOf } = measure.profile;
  const valuesOfSet = labelSets.map((set) => new Set(labelValues(set, key)));
  /** @type {Map<string, Amount>} */
  const amounts = new Map();
  for (const sample of measure.samples) {
    for (const value of valuesOfSet[labelSetOf[sample]]) {
      const amount = amounts.get(value) ?? new Amount();
      amount.add(measure, sample);
      amounts.set(value, amount);
    }
  }
  return [...amounts].sort((a, b) => b[1].weight - a[1].weight || compareText(a[0], b[0]));
}

export class Filters {
  #dialog = findAs("#filter-dialog", HTMLDialogElement);
  #key = findAs("#filter-key", HTMLSelectElement);
  #text = findAs("#filter-text", HTMLInputElement);
  #list = find("#filter-values");
  /** @type {Label[]} */
  #filters = [];
  /** @type {Pick<State, "type" | "range" | "base">} */
  #state = { type: 0, range: "", base: "" };

  /** @param {Profile} profile @param {string[]} keys @param {(filters: Label[]) => void} change */
  constructor(profile, keys, change) {
    this.profile = profile;
    this.change = change;
    for (const key of keys)
      this.#key.add(new Option(key, key, false, key === profile.options.group));
    this.#key.addEventListener("change", () => {
      this.#text.value = "";
      this.#listValues();
    });
    this.#text.addEventListener("input", () => this.#listValues());
    this.#dialog.addEventListener("keydown", (event) => this.#press(event));
    find("#filter").addEventListener("click", () => this.open());
    find("#filter").hidden = !keys.length;
  }

  open() {
    if (!this.#key.length) return;
    this.#text.value = "";
    this.#listValues();
    this.#dialog.showModal();
    this.#text.focus();
  }

  /** @param {State} state */
  show(state) {
    const { filters } = (this.#state = state);
    this.#filters = filters;
    for (const box of this.#list.querySelectorAll("input"))
      box.checked = this.#isSet({ key: this.#key.value, value: box.value });
    const chips = filters.map((filter) => {
      const value = make("span", "value", filter.value || "(none)");
      const chip = make("button", "chip", make("span", "key", filter.key), value);
      chip.title = "Remove this filter";
      chip.addEventListener("click", () => this.#toggle(filter));
      return chip;
    });
    find("#chips").replaceChildren(...chips);
  }

  /** @param {Label} label */
  #without({ key, value }) {
    return this.#filters.filter((filter) => filter.key !== key || filter.value !== value);
  }

  /** @param {Label} label */
  #isSet(label) {
    return this.#without(label).length < this.#filters.length;
  }

  /** @param {Label} label */
  #toggle(label) {
    this.change(this.#isSet(label) ? this.#without(label) : [...this.#filters, label]);
  }

  /** Each value is weighed under the other keys' filters, so it shows what picking it gives. */
  #listValues() {
    const [key, text] = [this.#key.value, this.#text.value.toLowerCase()];
    const others = this.#filters.filter((filter) => filter.key !== key);
    const { type, range, base } = this.#state;
    const measure = new Measure(this.profile, type, others, range, base);
    const values = weighValues(measure, key).filter(([value]) =>
      value.toLowerCase().includes(text),
    );

    const listed = values.slice(0, MOST_LISTED_VALUES);
    this.#list.replaceChildren(
      ...listed.map(([value, amount]) => this.#choice(measure, { key, value }, amount)),
    );
    const more = values.length - listed.length;
    if (more) this.#list.append(make("p", "more", `Type to find ${plural(more, "more value")}.`));
    if (!values.length) this.#list.append(make("p", "more", "No such value."));
  }

  /** @param {Measure} measure @param {Label} label @param {Amount} amount */
  #choice(measure, label, amount) {
    const box = Object.assign(make("input", ""), {
      type: "checkbox",
      value: label.value,
      checked: this.#isSet(label),
    });
    box.addEventListener("change", () => this.#toggle(label));
    const name = make("span", "name", label.value || "(none)");
    const share = make("span", "share", measure.share(amount.value));
    return withBar(
      make("label", "choice", box, name, share),
      amount.weight / measure.unfiltered.weight,
    );
  }

  /** Arrows walk the list. Enter picks a value, or in the text the first. @param {KeyboardEvent} event */
  #press(event) {
    const stops = [this.#text, ...this.#list.querySelectorAll("input")];
    const at = stops.findIndex((stop) => stop === event.target);
    if (at < 0) return;
    if (event.key === "ArrowDown") stops[at + 1]?.focus();
    else if (event.key === "ArrowUp") stops[at - 1]?.focus();
    else if (event.key === "Enter") {
      if (stops[at || 1]?.checked === false) stops[at || 1].click();
      this.#dialog.close();
    } else return;
    event.preventDefault();
  }
}
