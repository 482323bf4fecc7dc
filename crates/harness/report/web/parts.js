// The parts of ECharts' options that every kind of plot has.

import { make } from "report/dom.js";
import { FONT, LINE_HEIGHT, width, wrap } from "report/text.js";
import { colour } from "report/theme.js";

const SAMPLE_WIDTH = 28;
const LEGEND_GAP = 12;

/**
 * A legend whose entries switch their series. ECharts does not say how tall it comes out, so this
 * breaks the rows itself.
 * @param {string[]} names
 * @param {Set<string>} hidden
 * @param {number} room the plot's width
 */
export function legend(names, hidden, room) {
  const linesOf = (/** @type {string} */ name) => wrap(name, room - SAMPLE_WIDTH - 24);
  const data = [];
  let used = 0;
  let height = 0;
  for (const name of names) {
    const length = SAMPLE_WIDTH + 8 + width(name) + LEGEND_GAP;
    if (used === 0 || used + length > room) {
      // An empty name starts a new row.
      if (used > 0) data.push("");
      height += LINE_HEIGHT * linesOf(name).length + LEGEND_GAP;
      used = 0;
    }
    data.push(name);
    used += length;
  }
  const option = {
    data,
    selected: Object.fromEntries(names.map((name) => [name, !hidden.has(name)])),
    formatter: (/** @type {string} */ name) => linesOf(name).join("\n"),
    left: 0,
    top: 2,
    padding: [0, 2],
    itemWidth: SAMPLE_WIDTH,
    itemHeight: 12,
    itemGap: LEGEND_GAP - 2,
    inactiveColor: "#9aa0a8",
    textStyle: { ...FONT, lineHeight: LINE_HEIGHT, color: colour("ink") },
  };
  return { option, height };
}

/**
 * @param {"item" | "axis"} trigger
 * @param {(items: echarts.Item[]) => string[]} describe a heading, and further lines
 */
export function tooltip(trigger, describe) {
  return {
    trigger,
    confine: true,
    transitionDuration: 0,
    backgroundColor: colour("paper"),
    borderColor: colour("rule"),
    // ECharts would take a string for HTML.
    formatter: (/** @type {echarts.Item | echarts.Item[]} */ items) =>
      make("div", "tooltip", ...describe([items].flat()).map((line) => make("div", "", line))),
  };
}

/**
 * A line of text whose middle is at `y`.
 * @param {string} text
 * @param {number} x
 * @param {number} y
 * @param {object} style
 */
export function label(text, x, y, style = {}) {
  const plain = { ...FONT, text, fill: colour("ink"), verticalAlign: "middle" };
  return { type: "text", x, y, z: 5, silent: true, style: { ...plain, ...style } };
}

/**
 * The line of an interval between two pixels, with a cap at each end.
 * @param {[number, number]} from
 * @param {[number, number]} to
 * @param {string} stroke
 */
export function whisker([x1, y1], [x2, y2], stroke) {
  const [across, down] = x1 === x2 ? [4, 0] : [0, 4];
  const cap = (/** @type {number} */ x, /** @type {number} */ y) => ({
    x1: x - across,
    y1: y - down,
    x2: x + across,
    y2: y + down,
  });
  const shapes = [{ x1, y1, x2, y2 }, cap(x1, y1), cap(x2, y2)];
  return shapes.map((shape) => ({ type: "line", shape, style: { stroke, lineWidth: 1.2 } }));
}

/**
 * How far an axis makes room for an interval. One wide interval must not flatten everything else.
 * @param {number} end of the interval
 * @param {number} most the greatest value in the plot
 */
export function reach(end, most) {
  return Math.min(end, 1.5 * most);
}
