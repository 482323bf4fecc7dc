// Lays out a plot of bars. It is a column of slots, each with a bar or a line of text.

import { label, legend, reach, tooltip, whisker } from "report/parts.js";
import { FONT, number, widest, wrap } from "report/text.js";
import { colour, styleOf } from "report/theme.js";

const AXIS_HEIGHT = 42;

/** @typedef {{ row?: Row, text?: string, isHeading?: boolean }} Slot */

/**
 * @param {BarsPlot} plot
 * @param {PanelState} state
 * @param {number} room the width in pixels
 * @returns {Drawing}
 */
export function drawBars(plot, state, room) {
  const labelWidth = widest(plot.rows.map((row) => row.label));
  const textWidth = widest(plot.rows.map((row) => row.text));
  // Where text would leave the bars too little room, it goes above them.
  const isBeside = labelWidth + textWidth < 0.55 * room - 30;
  const slots = slotsOf(plot.rows, isBeside, room);
  const slotHeight = isBeside ? 25 : 18;
  const key = legend(plot.parts, state.hidden, room);
  const top = key.height + 2;
  const left = isBeside ? labelWidth + 12 : 6;

  const graphic = slots.flatMap(({ row, text, isHeading }, index) => {
    const y = top + (index + 0.5) * slotHeight;
    const heading = { fontWeight: "bold", backgroundColor: colour("paper") };
    if (text) return [label(text, isBeside ? 1 : left, y, isHeading ? heading : {})];
    return row && isBeside ? [label(row.label, left - 8, y, { align: "right" })] : [];
  });
  const parts = plot.parts.length > 0 ? plot.parts : [plot.unit];
  const series = parts.map((name, part) => ({
    name,
    type: "bar",
    stack: "all",
    emphasis: { disabled: true },
    barWidth: isBeside ? 16 : 12,
    itemStyle: fill(part),
    data: slots.map(({ row }) => ({
      value: row?.values[part] ?? null,
      row,
      setting: row?.setting,
      itemStyle: row && plot.parts.length === 0 ? fill(row.style) : undefined,
    })),
  }));
  const option = {
    legend: key.option,
    grid: { top, left, right: isBeside ? textWidth + 24 : 28, bottom: AXIS_HEIGHT },
    xAxis: {
      name: plot.unit,
      nameLocation: "middle",
      nameGap: 26,
      nameTextStyle: { ...FONT, color: colour("faint") },
      splitNumber: Math.max(2, Math.floor(room / 200)),
      axisLabel: { ...FONT, color: colour("faint"), formatter: number, hideOverlap: true },
      axisLine: { show: !isBeside, lineStyle: { color: colour("rule") } },
      splitLine: { show: isBeside, lineStyle: { color: colour("rule") } },
    },
    yAxis: { type: "category", data: slots.map((_, index) => index), inverse: true, show: false },
    tooltip: tooltip("item", ([{ data }]) => (data.row ? describe(plot, data.row) : [])),
    series: [...series, ends(plot, slots, state.hidden, isBeside)],
    graphic,
  };
  return { option, height: top + slots.length * slotHeight + AXIS_HEIGHT };
}

/**
 * @param {Row[]} rows
 * @param {boolean} isBeside
 * @param {number} room
 * @returns {Slot[]}
 */
function slotsOf(rows, isBeside, room) {
  return rows.flatMap((row, index) => {
    const isNew = row.heading !== rows[index - 1]?.heading;
    const heading = isNew ? wrap(row.heading, room - 12, "bold") : [];
    const both = row.label === "" ? row.text : `${row.label}: ${row.text}`;
    const above = isBeside ? [] : wrap(both, room - 12);
    return [
      ...heading.map((text) => ({ text, isHeading: true })),
      ...above.map((text) => ({ text })),
      { row },
    ];
  });
}

/** @param {number} series */
function fill(series) {
  const { colour: color, hatch } = styleOf(series);
  if (hatch === null) return { color };
  const stripes = { dashArrayX: [1, 0], dashArrayY: [2, 5], color: "rgba(255, 255, 255, 0.45)" };
  return { color, decal: { ...stripes, rotation: (hatch * Math.PI) / 180 } };
}

/**
 * The series that draws each bar's interval, and the text at its end.
 * @param {BarsPlot} plot
 * @param {Slot[]} slots
 * @param {Set<string>} hidden
 * @param {boolean} hasText
 */
function ends(plot, slots, hidden, hasText) {
  const length = (/** @type {Row} */ row) =>
    row.values.reduce((sum, value, part) => sum + (hidden.has(plot.parts[part]) ? 0 : value), 0);
  const longest = Math.max(...plot.rows.map(length));
  const isWhole = !plot.parts.some((part) => hidden.has(part));
  const renderItem = (/** @type {unknown} */ _, /** @type {echarts.Painter} */ painter) => {
    const slot = painter.value(1);
    const row = /** @type {Row} */ (slots[slot].row);
    const low = painter.coord([Math.max(0, length(row) - row.margin), slot]);
    const high = painter.coord([painter.value(0), slot]);
    const text = isWhole ? row.text : `${number(length(row))} shown`;
    // An interval that runs off the plot has no caps.
    const isCut = row.margin > length(row) || painter.value(0) < length(row) + 0.999 * row.margin;
    const children = [
      ...(row.margin > 0 ? whisker(low, high, colour("ink")).slice(0, isCut ? 1 : 3) : []),
      ...(hasText ? [label(text, high[0] + 8, high[1], { backgroundColor: colour("paper") })] : []),
    ];
    return { type: "group", children };
  };
  const data = slots.flatMap(({ row }, slot) =>
    row ? [[reach(length(row) + row.margin, longest), slot]] : [],
  );
  return { type: "custom", silent: true, z: 4, encode: { x: 0, y: 1 }, renderItem, data };
}

/**
 * @param {BarsPlot} plot
 * @param {Row} row
 */
function describe(plot, row) {
  const whole = row.values.reduce((sum, value) => sum + value, 0);
  const parts = plot.parts.map((name, part) => {
    const value = row.values[part] ?? 0;
    return `${name}: ${number(value)} ${plot.unit} (${Math.round((100 * value) / (whole || 1))}%)`;
  });
  return [`${row.heading} ${row.label}`, `${plot.unit}: ${row.text}`, ...parts];
}
