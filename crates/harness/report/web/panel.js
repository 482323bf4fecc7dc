// A place on the page with menus, which shows the plots of the chosen view.

import { Chart } from "report/chart.js";
import { find, make } from "report/dom.js";
import { filtered } from "report/filter.js";

export class Panel {
  /**
   * @param {PanelData} data
   * @param {(setting: number) => void} open shows a setting's runs
   */
  constructor(data, open) {
    this.data = data;
    this.open = open;
    this.element = find(`[data-panel="${data.id}"]`, HTMLElement);
    /** @type {string[]} */
    this.chosen = [];
    /** @type {Chart[]} */
    this.charts = [];
    /** @type {PanelState} */
    this.state = { hidden: new Set(), zoom: null };
  }

  /** Builds the menus and the plots anew, from what the filters leave. */
  show() {
    let views = this.data.views
      .map((view) => ({ ...view, plots: view.plots.flatMap((plot) => filtered(plot) ?? []) }))
      .filter((view) => view.plots.length > 0);
    const menus = make("div", "menus");
    this.data.menus.forEach((name, index) => {
      // Each menu offers only what goes with the choices before it.
      const entries = [...new Set(views.map((view) => view.choices[index]))];
      const choice = entries.includes(this.chosen[index]) ? this.chosen[index] : entries[0];
      views = views.filter((view) => view.choices[index] === choice);
      if (entries.length > 1) menus.append(this.menu(index, name, entries, choice));
    });

    this.dispose();
    this.charts = (views[0]?.plots ?? []).map((plot) => this.chart(plot));
    const plots = make("div", "plots", ...this.charts.map((chart) => chart.element));
    const nothing = make("p", "note", "The filters leave nothing to plot here.");
    this.element.replaceChildren(menus, views.length > 0 ? plots : nothing);
    this.draw();
  }

  draw() {
    for (const chart of this.charts) chart.draw();
  }

  dispose() {
    for (const chart of this.charts) chart.dispose();
  }

  /**
   * @param {number} index
   * @param {string} name
   * @param {string[]} entries
   * @param {string} choice
   */
  menu(index, name, entries, choice) {
    const options = entries.map((entry) => new Option(entry || "defaults"));
    const select = make("select", "", ...options);
    select.name = name;
    select.selectedIndex = entries.indexOf(choice);
    select.addEventListener("change", () => {
      this.chosen[index] = entries[select.selectedIndex];
      this.state.zoom = null;
      this.show();
      find(`select[name="${name}"]`, HTMLElement, this.element).focus({ preventScroll: true });
    });
    return make("label", "", name, select);
  }

  /**
   * The plots of one view share their legend's switches and their zoom.
   * @param {Plot} plot
   */
  chart(plot) {
    return new Chart(plot, this.state, {
      open: this.open,
      toggle: (name) => {
        if (!this.state.hidden.delete(name)) this.state.hidden.add(name);
        // ECharts is still handling the click.
        setTimeout(() => this.draw());
      },
      zoom: (zoom, source) => {
        this.state.zoom = zoom;
        for (const chart of this.charts) if (chart !== source) chart.follow();
      },
    });
  }
}

/**
 * Shows each of `panels` that has a place on the page.
 * @param {PanelData[]} panels
 * @param {(setting: number) => void} open
 */
export function showPanels(panels, open) {
  const placed = panels.filter(({ id }) => document.querySelector(`[data-panel="${id}"]`));
  const shown = placed.map((data) => new Panel(data, open));
  for (const panel of shown) panel.show();
  return shown;
}
