// Starts the page. The script only draws and filters: every figure and verdict comes ready-made.

import { report } from "report/data.js";
import { findAll } from "report/dom.js";
import { watchFilters } from "report/filter.js";
import { showPanels } from "report/panel.js";
import { openRun, runPanels } from "report/run.js";
import { layOutTables } from "report/tables.js";

const root = document.documentElement;

layOutTables(document);
const panels = showPanels(report.panels, openRun);

function redraw() {
  layOutTables(document);
  for (const panel of [...panels, ...runPanels]) panel.draw();
}

watchFilters(() => {
  layOutTables(document);
  for (const panel of panels) panel.show();
});

document.addEventListener("click", ({ target }) => {
  if (!(target instanceof HTMLElement) || target.dataset.run === undefined) return;
  openRun(Number(target.closest("tr")?.dataset.setting), Number(target.dataset.run));
});

for (const details of findAll("section details", HTMLDetailsElement)) {
  details.addEventListener("toggle", () => layOutTables(details));
}

// A phone's browser changes the height while it scrolls, which needs no new layout.
let width = root.clientWidth;
new ResizeObserver(() => {
  if (root.clientWidth === width) return;
  width = root.clientWidth;
  requestAnimationFrame(redraw);
}).observe(root);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);

addEventListener("beforeprint", () => {
  const folded = findAll("section details:not([open])", HTMLDetailsElement);
  const setPrinting = (/** @type {boolean} */ isPrinting) => {
    for (const details of folded) details.open = isPrinting;
    root.classList.toggle("printing", isPrinting);
    redraw();
  };
  setPrinting(true);
  addEventListener("afterprint", () => setPrinting(false), { once: true });
});

root.classList.add("ready");
