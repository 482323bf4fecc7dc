// Lays out a plot of lines and dots.

import { valueText, xAxis, yAxis } from "report/axes.js";
import { report } from "report/data.js";
import { label, legend, reach, tooltip, whisker } from "report/parts.js";
import { LINE_HEIGHT, number, widest, wrap } from "report/text.js";
import { colour, isPrinting, styleOf } from "report/theme.js";

const SLIDER_HEIGHT = 30;
const MARKERS_ON_A_CURVE = 7;
const RIGHT_MARGIN = 34;

/**
 * @param {LinesPlot} plot
 * @param {PanelState} state
 * @param {number} room the width in pixels
 * @returns {Drawing}
 */
export function drawLines(plot, state, room) {
  const shown = plot.lines.filter((line) => !state.hidden.has(line.name));
  const points = shown.flatMap((line) => line.points);
  const highest = (/** @type {"x" | "y"} */ side) =>
    points.reduce((most, point) => Math.max(most, point[side]), 0);
  const most = { x: highest("x"), y: highest("y") };

  const names = plot.lines.map((line) => line.name);
  const key = legend(names, state.hidden, room);
  const nameRoom = 0.35 * room;
  const yNames = plot.y.names.map((name) => wrap(name, nameRoom));
  const left = 14 + widest([...yNames.flat(), number(10 * most.y), "0.005"]);
  const x = xAxis(plot.x, room - left - RIGHT_MARGIN);
  const hasSlider = plot.isTimeline && !isPrinting();
  const top = key.height + (plot.y.title ? 30 : 6);
  const bottom = x.height + (hasSlider ? SLIDER_HEIGHT : 0);
  const rowHeight = 14 + LINE_HEIGHT * Math.max(0, ...yNames.map((lines) => lines.length));
  const innerHeight = Math.max(room > 700 ? 280 : 200, rowHeight * yNames.length);

  const isCurves = plot.lines.every((line) => line.stroke === "curve");
  const option = {
    legend: key.option,
    grid: { top, bottom, left, right: RIGHT_MARGIN },
    xAxis: plot.isTimeline ? timeAxis(x.option) : x.option,
    yAxis: yAxis(plot.y, nameRoom),
    graphic: [label(plot.y.title, 1, key.height + 10, { fill: colour("faint") })],
    dataZoom: plot.isTimeline ? [slider(state, hasSlider)] : [],
    tooltip: isCurves
      ? tooltip("axis", (items) => describeSamples(plot, items))
      : tooltip("item", ([item]) => describePoint(plot, item)),
    series: [
      ...plot.lines.map(series),
      ...shown.map((line) => intervals(line, most)),
      marks(points),
      bands(plot),
    ],
  };
  return { option, height: top + innerHeight + bottom };
}

/**
 * It ends with the data, so a label at either end would be an odd number.
 * @param {{ axisLabel: object }} axis
 */
function timeAxis(axis) {
  return { ...axis, max: "dataMax", axisLabel: { ...axis.axisLabel, showMaxLabel: false } };
}

/**
 * @param {PanelState} state
 * @param {boolean} show
 */
function slider(state, show) {
  return {
    type: "slider",
    show,
    startValue: state.zoom?.[0],
    endValue: state.zoom?.[1],
    height: 20,
    bottom: 6,
    showDetail: false,
    showDataShadow: false,
    brushSelect: false,
    borderColor: colour("rule"),
    fillerColor: "rgba(128, 128, 128, 0.18)",
    handleSize: "110%",
    handleStyle: { color: colour("paper"), borderColor: colour("accent"), borderWidth: 2 },
  };
}

/** @param {Line} line */
function series(line) {
  const style = styleOf(line.style);
  const step = line.stroke === "curve" ? Math.ceil(line.points.length / MARKERS_ON_A_CURVE) : 1;
  const datum = (/** @type {Point} */ point, /** @type {number} */ index) => ({
    value: [point.x, point.y],
    point,
    setting: point.setting ?? line.setting,
    // Curves that lie on each other have their markers in different places.
    ...(index % step === line.style % step ? {} : { symbol: "none" }),
  });
  return {
    name: line.name,
    type: line.stroke === "dots" ? "scatter" : "line",
    symbol: `path://${style.marker}`,
    symbolSize: line.stroke === "joined" ? 10 : 8,
    color: style.colour,
    lineStyle: { width: 1.8, type: style.dashes.length > 0 ? style.dashes : "solid" },
    data: line.points.map(datum),
  };
}

/**
 * The series that draws the 95% intervals of `line`.
 * @param {Line} line
 * @param {{ x: number, y: number }} most
 */
function intervals(line, most) {
  const points = line.points.filter((point) => point.xMargin || point.yMargin);
  const stroke = styleOf(line.style).colour;
  // A logarithmic axis has no zero.
  const lowEnd = (/** @type {number} */ value, /** @type {number} */ margin) =>
    Math.max(value - margin, value / 1e6);
  const renderItem = (
    /** @type {{ dataIndex: number }} */ { dataIndex },
    /** @type {echarts.Painter} */ painter,
  ) => {
    const { x, y, xMargin, yMargin } = points[dataIndex];
    const at = (/** @type {number} */ x, /** @type {number} */ y) => painter.coord([x, y]);
    const children = [
      ...(xMargin ? whisker(at(lowEnd(x, xMargin), y), at(x + xMargin, y), stroke) : []),
      ...(yMargin ? whisker(at(x, lowEnd(y, yMargin)), at(x, y + yMargin), stroke) : []),
    ];
    return { type: "group", children };
  };
  const data = points.map(({ x, y, xMargin = 0, yMargin = 0 }) => [
    reach(x + xMargin, most.x),
    reach(y + yMargin, most.y),
  ]);
  return { type: "custom", silent: true, clip: true, renderItem, data };
}

/**
 * The series that writes `≥` and `*` beside points. Points that lie together share one.
 * @param {Point[]} points
 */
function marks(points) {
  const marked = points.filter((point) => point.mark);
  const renderItem = (
    /** @type {{ dataIndex: number }} */ { dataIndex },
    /** @type {echarts.Painter} */ painter,
  ) => {
    const places = marked.slice(0, dataIndex + 1).map(({ x, y }) => painter.coord([x, y]));
    const [x, y] = places[dataIndex];
    const nearest = places.findIndex((it) => Math.abs(it[0] - x) < 18 && Math.abs(it[1] - y) < 15);
    return label(nearest === dataIndex ? (marked[dataIndex].mark ?? "") : "", x + 6, y - 7);
  };
  return { type: "custom", silent: true, renderItem, data: marked.map(({ x, y }) => [x, y]) };
}

/** @param {LinesPlot} plot */
function bands(plot) {
  const data = plot.bands.map(({ start, end, isFault }) => [
    { xAxis: start, itemStyle: { color: isFault ? "#e5484d" : "#808080", opacity: 0.15 } },
    { xAxis: end },
  ]);
  return { type: "line", data: [], markArea: { silent: true, data } };
}

/**
 * @param {LinesPlot} plot
 * @param {echarts.Item[]} items the samples at one `x`
 */
function describeSamples(plot, items) {
  const x = valueText(plot.x, items[0].data.point?.x ?? 0);
  const values = items.map((item) => `${item.seriesName}: ${number(item.data.point?.y ?? 0)}`);
  return [`${plot.x.title}: ${x}`, plot.y.title, ...values];
}

/**
 * @param {LinesPlot} plot
 * @param {echarts.Item} item
 */
function describePoint(plot, { seriesName, data: { point } }) {
  if (!point) return [];
  /** @type {(axis: Axis, value: number, margin?: number) => string} */
  const reading = (axis, value, margin) =>
    `${axis.title}: ${valueText(axis, value)}${margin ? ` ± ${number(margin)}` : ""}`;
  return [
    point.setting === undefined ? seriesName : report.settings[point.setting].label,
    reading(plot.x, point.x, point.xMargin),
    ...(plot.y.title ? [`${reading(plot.y, point.y, point.yMargin)} ${point.mark ?? ""}`] : []),
  ];
}
