// The dialog that shows one run.

import { report, unpack } from "report/data.js";
import { find } from "report/dom.js";
import { showPanels } from "report/panel.js";
import { layOutTables } from "report/tables.js";

/** @type {Promise<RunPage[][]> | undefined} */
let pages;

/** @type {import("report/panel.js").Panel[]} */
export let runPanels = [];

/**
 * @param {number} setting
 * @param {number} position among the setting's runs
 */
export async function openRun(setting, position = 0) {
  pages ??= /** @type {Promise<RunPage[][]>} */ (unpack("run-data"));
  const runs = (await pages)[setting];
  const dialog = find("#run", HTMLDialogElement);
  find("#run-title", HTMLElement).textContent = report.settings[setting].label;
  const menu = find("header select", HTMLSelectElement, dialog);
  menu.replaceChildren(...runs.map((run) => new Option(run.name)));
  menu.selectedIndex = position;
  menu.onchange = () => openRun(setting, menu.selectedIndex);

  const close = () => {
    for (const panel of runPanels) panel.dispose();
    runPanels = [];
    find("#run-page", HTMLElement).replaceChildren();
  };
  close();
  dialog.onclose = () => dialog.open || close();
  // The same code that escaped the rest of the page has escaped this.
  find("#run-page", HTMLElement).innerHTML = runs[position].html;
  if (!dialog.open) dialog.showModal();
  dialog.scrollTop = 0;
  layOutTables(dialog);
  runPanels = showPanels(runs[position].panels, () => {});
}
