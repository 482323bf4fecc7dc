// What the page's data holds. src/plot/mod.rs and src/html define it, and describe each field.

interface ReportData {
  styles: Style[];
  settings: Setting[];
  panels: PanelData[];
}

interface Style {
  colour: string;
  darkColour: string;
  marker: string;
  dashes: number[];
  hatch: number | null;
}

interface Setting {
  label: string;
  values: number[];
}

interface RunPage {
  name: string;
  html: string;
  panels: PanelData[];
}

interface PanelData {
  id: string;
  menus: string[];
  views: View[];
}

interface View {
  choices: string[];
  plots: Plot[];
}

type Plot = BarsPlot | LinesPlot;

interface BarsPlot {
  kind: "bars";
  title: string;
  notes: string[];
  unit: string;
  parts: string[];
  rows: Row[];
}

interface Row {
  heading: string;
  label: string;
  setting: number | null;
  style: number;
  values: number[];
  margin: number;
  text: string;
}

interface LinesPlot {
  kind: "lines";
  title: string;
  notes: string[];
  x: Axis;
  y: Axis;
  lines: Line[];
  bands: { start: number; end: number; isFault: boolean }[];
  isTimeline: boolean;
}

interface Axis {
  title: string;
  scale: "linear" | "log" | "named" | "nines";
  names: string[];
}

interface Line {
  name: string;
  style: number;
  stroke: "dots" | "joined" | "curve";
  setting: number | null;
  points: Point[];
}

interface Point {
  x: number;
  y: number;
  xMargin?: number;
  yMargin?: number;
  mark?: string;
  setting?: number;
}

/** What the reader has done to the plots of one panel. */
interface PanelState {
  /** The names of the series that are switched off. */
  hidden: Set<string>;
  /** The first and the last second of the timelines. */
  zoom: [number, number] | null;
}

/** A plot, laid out for one width. */
interface Drawing {
  height: number;
  option: object;
}
