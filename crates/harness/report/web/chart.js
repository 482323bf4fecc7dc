// One plot on the page, with its caption and its buttons.

import { drawBars } from "report/bars.js";
import { button, make } from "report/dom.js";
import { drawLines } from "report/lines.js";
import { saveSvg } from "report/save.js";
import { isPrinting } from "report/theme.js";

/** Further bars wait behind a button. */
const FIRST_BARS = 16;

/**
 * @typedef {object} Listeners
 * @property {(name: string) => void} toggle an entry of the legend was selected
 * @property {(zoom: [number, number], source: Chart) => void} zoom
 * @property {(setting: number) => void} open a bar or a point was selected
 */

export class Chart {
  /**
   * @param {Plot} plot
   * @param {PanelState} state
   * @param {Listeners} listeners
   */
  constructor(plot, state, listeners) {
    this.plot = plot;
    this.state = state;
    this.isExpanded = false;
    this.canvas = make("div", "canvas");
    this.canvas.role = "img";
    this.canvas.ariaLabel = plot.title;
    this.chart = echarts.init(this.canvas, null, { renderer: "svg" });
    this.chart.on("legendselectchanged", ({ name }) => listeners.toggle(name));
    this.chart.on("datazoom", () => {
      const [{ startValue, endValue }] = this.chart.getOption().dataZoom;
      listeners.zoom([startValue, endValue], this);
    });
    this.chart.on("click", ({ data }) => {
      if (typeof data?.setting === "number") listeners.open(data.setting);
    });

    const bars = plot.kind === "bars" ? plot.rows.length : 0;
    this.cutNote = make("p", "note", `These are the first ${FIRST_BARS} of ${bars}. `);
    this.cutNote.append(
      button("Show all", "more", () => {
        this.isExpanded = true;
        this.draw();
      }),
    );
    const save = button("Save SVG", "save", () => saveSvg(plot, this.chart.renderToSVGString()));
    const caption = make("figcaption", "", make("span", "", plot.title), save);
    const notes = make("p", "note", plot.notes.join(" · "));
    this.element = make("figure", plot.kind, caption, this.canvas, this.cutNote, notes);
  }

  /** Lays the plot out for the width that it has now. */
  draw() {
    const { plot, state } = this;
    const width = this.element.clientWidth;
    const isCut = plot.kind === "bars" && plot.rows.length > FIRST_BARS && !this.isExpanded;
    this.cutNote.hidden = !isCut;
    const { option, height } =
      plot.kind === "bars"
        ? drawBars(isCut ? { ...plot, rows: plot.rows.slice(0, FIRST_BARS) } : plot, state, width)
        : drawLines(plot, state, width);
    this.canvas.style.height = `${height}px`;
    this.chart.setOption({}, true);
    this.chart.resize({ width, height });
    this.chart.setOption({ ...option, animation: false }, true);
    // A picture that is scaled still fits paper that is narrower than expected.
    const svg = this.canvas.querySelector("svg");
    if (isPrinting()) svg?.setAttribute("viewBox", `0 0 ${width} ${height}`);
    else svg?.removeAttribute("viewBox");
  }

  /** Takes on the zoom of another timeline. */
  follow() {
    if (this.plot.kind !== "lines" || !this.plot.isTimeline || !this.state.zoom) return;
    const [startValue, endValue] = this.state.zoom;
    this.chart.dispatchAction({ type: "dataZoom", startValue, endValue }, { silent: true });
  }

  dispose() {
    this.chart.dispose();
  }
}
