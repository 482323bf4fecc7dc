// Saves a plot as the reader sees it, with its title and notes.

import { make } from "report/dom.js";
import { FONT, LINE_HEIGHT, wrap } from "report/text.js";
import { colour } from "report/theme.js";

const MARGIN = 10;

/**
 * @param {Plot} plot
 * @param {string} drawn the chart as SVG
 */
export function saveSvg(plot, drawn) {
  const chart = new DOMParser().parseFromString(drawn, "image/svg+xml").documentElement;
  const width = Number(chart.getAttribute("width"));
  const file = element("svg", { "font-family": FONT.fontFamily, "font-size": FONT.fontSize });
  file.append(element("rect", { width: "100%", height: "100%", fill: colour("paper") }));
  let y = MARGIN;
  const write = (/** @type {string} */ text, /** @type {"normal" | "bold"} */ weight) => {
    for (const line of wrap(text, width, weight)) {
      y += LINE_HEIGHT;
      const style = { "font-weight": weight, fill: colour("ink") };
      file.appendChild(element("text", { x: MARGIN, y: y - 4, ...style })).append(line);
    }
  };
  write(plot.title, "bold");
  file.appendChild(element("g", { transform: `translate(${MARGIN} ${y + 6})` })).append(chart);
  y += 6 + Number(chart.getAttribute("height"));
  write(plot.notes.join(" · "), "normal");
  file.setAttribute("width", String(width + 2 * MARGIN));
  file.setAttribute("height", String(y + MARGIN));

  const link = make("a", "");
  const text = new XMLSerializer().serializeToString(file);
  link.href = URL.createObjectURL(new Blob([text], { type: "image/svg+xml" }));
  link.download = `${plot.title.replace(/\W+/g, "-").replace(/-$/, "").slice(0, 120)}.svg`;
  link.click();
}

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 */
function element(tag, attributes) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  return made;
}
