// The part of Apache ECharts that the script calls. The page defines `echarts` before it starts.

declare namespace echarts {
  function init(element: HTMLElement, theme: null, options: { renderer: "svg" }): Chart;

  interface Chart {
    setOption(option: object, replace: boolean): void;
    resize(size: { width: number; height: number }): void;
    dispatchAction(action: object, options: { silent: boolean }): void;
    getOption(): { dataZoom: [{ startValue: number; endValue: number }] };
    on(event: "click", listener: (item: Item) => void): void;
    on(event: "legendselectchanged", listener: (event: { name: string }) => void): void;
    on(event: "datazoom", listener: () => void): void;
    renderToSVGString(): string;
    dispose(): void;
  }

  /** What a click or a tooltip is about. `data` is as the option gave it. */
  interface Item {
    seriesName: string;
    color: string;
    data: { row?: Row; point?: Point; setting?: number | null };
  }

  /** What a custom series draws with. */
  interface Painter {
    value(dimension: number): number;
    coord(values: [number, number]): [number, number];
  }
}
