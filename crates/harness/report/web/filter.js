// Which settings the reader has chosen to see.

import { report } from "report/data.js";
import { find, findAll } from "report/dom.js";

let shown = report.settings.map(() => true);

/** @param {number | null | undefined} setting nothing for what belongs to no one setting */
export function isShown(setting) {
  return typeof setting !== "number" || shown[setting];
}

/**
 * `plot` with only the settings that are shown, or nothing if it has none of them.
 * @param {Plot} plot
 * @returns {Plot | null}
 */
export function filtered(plot) {
  if (plot.kind === "bars") {
    const rows = plot.rows.filter((row) => isShown(row.setting));
    return rows.length > 0 ? { ...plot, rows } : null;
  }
  const lines = plot.lines
    .filter((line) => isShown(line.setting))
    .map((line) => ({ ...line, points: line.points.filter((point) => isShown(point.setting)) }))
    .filter((line) => line.points.length > 0);
  return lines.length > 0 ? { ...plot, lines } : null;
}

/**
 * Calls `update` after each change of the filters. One with nothing ticked lets everything through.
 * @param {() => void} update
 */
export function watchFilters(update) {
  const [form] = findAll("#filters", HTMLFormElement);
  if (!form) return;
  const filters = findAll("details", HTMLDetailsElement, form);
  const apply = () => {
    const ticks = filters.map((filter) =>
      findAll("input", HTMLInputElement, filter).map((box) => box.checked),
    );
    const isActive = ticks.map((ticked) => ticked.includes(true));
    shown = report.settings.map(({ values }) =>
      values.every((value, index) => !isActive[index] || ticks[index][value]),
    );
    filters.forEach((filter, index) => {
      filter.classList.toggle("active", isActive[index]);
    });
    const isFiltered = isActive.includes(true);
    const count = `${shown.filter(Boolean).length} of ${shown.length} settings`;
    find("output", HTMLElement, form).textContent = isFiltered
      ? `${count}; verdicts are of all`
      : "";
    find("[type=reset]", HTMLElement, form).hidden = !isFiltered;
    update();
  };
  form.addEventListener("change", apply);
  // The boxes are cleared only after this event.
  form.addEventListener("reset", () => setTimeout(apply));
  document.addEventListener("click", (event) => {
    for (const filter of filters) filter.open &&= event.composedPath().includes(filter);
  });
}
