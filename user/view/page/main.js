// SPDX-License-Identifier: BSD-2-Clause
// Starts the page.
import { App } from "./app.js";
import { find } from "./dom.js";
import { listenToKeys } from "./keys.js";
import { Profile } from "./profile.js";

for (const dialog of document.querySelectorAll("dialog")) {
  // Its content fills it, so only a click on the backdrop has the dialog itself as its target.
  dialog.addEventListener("click", (event) => event.target === dialog && dialog.close());
  find(".close", dialog).addEventListener("click", () => dialog.close());
}

try {
  listenToKeys(new App(new Profile()));
} catch (error) {
  find("#empty").hidden = false;
  find("#empty h2").textContent = "This profile cannot be shown";
  const remedy =
    error instanceof RangeError
      ? "It is too large for this browser; write less of it, with --focus or --tag."
      : "The file may be cut short; write it again.";
  find("#empty-cause").textContent = `${remedy} (${error})`;
}
