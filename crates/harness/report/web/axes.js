// The axes of a plot of lines.

import { FONT, LINE_HEIGHT, number, wrap } from "report/text.js";
import { colour } from "report/theme.js";

/** A name gets at least this many pixels, and others are left out for it. */
const LEAST_ROOM_FOR_A_NAME = 56;

/**
 * @param {Axis} axis
 * @param {number} value
 */
export function valueText(axis, value) {
  switch (axis.scale) {
    case "named":
      return axis.names[Math.round(value)] ?? "";
    case "nines":
      return `${Number((100 - 10 ** (2 - value)).toFixed(Math.max(1, Math.ceil(value) - 1)))}%`;
    default:
      return number(value);
  }
}

/**
 * @param {Axis} axis
 * @param {(value: number) => string} formatter
 */
function common(axis, formatter) {
  const isNamed = axis.scale === "named";
  const text = { ...FONT, lineHeight: LINE_HEIGHT, color: colour("faint") };
  return {
    type: axis.scale === "log" ? "log" : "value",
    // Ticks start at `min`, so every other one has a name.
    ...(isNamed ? { min: -0.5, max: axis.names.length - 0.5, interval: 0.5 } : {}),
    ...(axis.scale === "nines" ? { minInterval: 1 } : {}),
    nameTextStyle: text,
    axisLabel: { ...text, formatter, hideOverlap: !isNamed },
    axisTick: { show: false },
    axisLine: { show: false },
    splitLine: { show: false },
  };
}

/**
 * The horizontal axis, and the height of its labels and title.
 * @param {Axis} axis
 * @param {number} length in pixels
 */
export function xAxis(axis, length) {
  const step = Math.ceil((axis.names.length * LEAST_ROOM_FOR_A_NAME) / length);
  const names = axis.names.map((name, index) =>
    index % step === 0 ? wrap(name, (step * length) / axis.names.length - 8) : [],
  );
  const labelHeight = LINE_HEIGHT * Math.max(1, ...names.map((lines) => lines.length));
  const formatter = (/** @type {number} */ value) =>
    axis.scale === "named" ? (names[value]?.join("\n") ?? "") : valueText(axis, value);
  const option = {
    ...common(axis, formatter),
    name: axis.title,
    nameLocation: "middle",
    nameGap: labelHeight + 10,
    splitNumber: Math.max(3, Math.floor(length / 110)),
    axisLine: { show: true, onZero: false, lineStyle: { color: colour("faint") } },
  };
  return { option, height: labelHeight + 30 };
}

/**
 * @param {Axis} axis
 * @param {number} room for a name, in pixels
 */
export function yAxis(axis, room) {
  const isNamed = axis.scale === "named";
  const formatter = (/** @type {number} */ value) =>
    isNamed ? wrap(axis.names[value] ?? "", room).join("\n") : number(value);
  // Names have a rule between them, and numbers one through each.
  const color = isNamed ? [colour("rule"), "transparent"] : colour("rule");
  return { ...common(axis, formatter), inverse: isNamed, splitLine: { lineStyle: { color } } };
}
