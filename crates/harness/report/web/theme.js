// The colours of plots, which follow the page's style sheet.

import { report } from "report/data.js";

/** @param {"ink" | "faint" | "rule" | "paper" | "accent"} name */
export function colour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}

export function isPrinting() {
  return document.documentElement.classList.contains("printing");
}

/**
 * The style of a series, with the colour that suits the page.
 * @param {number} series
 * @returns {Style}
 */
export function styleOf(series) {
  const style = report.styles[series % report.styles.length];
  const isDark = getComputedStyle(document.documentElement).colorScheme === "dark";
  return isDark ? { ...style, colour: style.darkColour } : style;
}
