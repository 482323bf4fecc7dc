// Filters the rows of tables and lists, and keeps every table within the page's width.

import { button, findAll } from "report/dom.js";
import { isShown } from "report/filter.js";
import { isPrinting } from "report/theme.js";

/** Further rows wait behind a button. */
const FIRST_ROWS = 24;
/** On a phone, where a row is a card. */
const FIRST_CARDS = 6;
/** A cell with more characters than this holds a sentence. */
const SENTENCE_LENGTH = 60;

/** @param {ParentNode} root */
export function layOutTables(root) {
  for (const list of findAll(".paged", HTMLElement, root)) filterRows(list);
  for (const frame of findAll(".table", HTMLElement, root)) fit(frame);
}

/** @param {HTMLElement} list */
function filterRows(list) {
  const first = matchMedia("(width < 600px)").matches ? FIRST_CARDS : FIRST_ROWS;
  const most = isPrinting() || list.dataset.expanded ? Infinity : first;
  let count = 0;
  for (const row of findAll(":scope > *", HTMLElement, list)) {
    const passes = row.dataset.setting?.split(" ").map(Number).some(isShown) ?? true;
    if (passes) count++;
    row.hidden = !passes || count > most;
  }
  const block = list.closest(".table") ?? list;
  if (block.nextElementSibling?.matches("button.more")) block.nextElementSibling.remove();
  if (count > most) {
    const expand = () => {
      list.dataset.expanded = "yes";
      layOutTables(block.parentNode ?? document);
    };
    block.after(button(`Show all ${count}`, "more", expand));
  }
}

/**
 * Sets a table that is too wide in smaller type. If that is not enough, each row becomes a card in
 * which every cell has its column's name.
 * @param {HTMLElement} frame
 */
function fit(frame) {
  if (frame.closest("details:not([open])")) return;
  // A sentence must not make room by wrapping after every word.
  for (const cell of findAll("tr:not([hidden]) td", HTMLTableCellElement, frame)) {
    cell.classList.toggle("sentence", (cell.textContent ?? "").length > SENTENCE_LENGTH);
  }
  for (const form of ["table", "table tight"]) {
    frame.className = form;
    if (frame.scrollWidth <= frame.clientWidth) return;
  }
  frame.className = "table cards";
  const names = findAll("th", HTMLElement, frame).map((head) => head.textContent ?? "");
  for (const cell of findAll("tr:not([hidden]) td", HTMLTableCellElement, frame)) {
    cell.dataset.name = names[cell.cellIndex];
    cell.classList.toggle("long", (cell.textContent ?? "").length > 24);
  }
}
