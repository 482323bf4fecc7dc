//! The frame of every page: its style, and the script and data that draw its plots.

use base64::{Engine, prelude::BASE64_STANDARD};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use serde::Serialize;
use serde_json::{Map, json};

use crate::plot::{Panel, styles};

const ECHARTS: &str = include_str!(concat!(env!("OUT_DIR"), "/echarts.js"));
const STYLE: &str = include_str!("../../web/report.css");
/// The page can fetch nothing, whatever the results hold.
const POLICY: &str = "default-src 'none'; script-src 'unsafe-inline' data:; style-src 'unsafe-inline'; img-src data:";
const COMPRESSION_LEVEL: u8 = 6;

macro_rules! modules {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../web/", $name)))),*] };
}

/// Each module of the script with its source. They import each other as `report/NAME`.
const MODULES: [(&str, &str); 15] = modules![
    "axes.js",
    "bars.js",
    "chart.js",
    "data.js",
    "dom.js",
    "filter.js",
    "lines.js",
    "main.js",
    "panel.js",
    "parts.js",
    "run.js",
    "save.js",
    "tables.js",
    "text.js",
    "theme.js"
];

/// What the script knows of a cell.
#[derive(Serialize)]
pub(super) struct Setting {
    pub label: String,
    /// For each filter, the index of this cell's value.
    pub values: Vec<usize>,
}

/// A page without plots.
pub(crate) fn page(title: &str, body: Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                title { (title) " · quorumbench" }
                style { (PreEscaped(STYLE)) }
            }
            body { (body) }
        }
    };
    page.into_string()
}

/// A page of plots that belong to no study.
pub(crate) fn page_with_plots(title: &str, content: Markup, panels: &[Panel]) -> String {
    page(
        title,
        html! { main { h1 { (title) } (content) } (script(panels, &[])) },
    )
}

/// The place where the script draws the panel `id`, if that has anything to show.
pub(crate) fn place(panels: &[Panel], id: &str) -> Markup {
    html! { @if has(panels, id) { div.panel data-panel=(id) {} } }
}

pub(super) fn has(panels: &[Panel], id: &str) -> bool {
    panels.iter().any(|it| it.id == id && !it.views.is_empty())
}

/// Ends a page that has `panels`.
pub(super) fn script(panels: &[Panel], settings: &[Setting]) -> Markup {
    #[derive(Serialize)]
    struct Report<'a, S> {
        styles: S,
        settings: &'a [Setting],
        panels: &'a [Panel],
    }
    let report = Report {
        styles: styles(),
        settings,
        panels,
    };
    let address = |(name, source): (&str, &str)| {
        let source = BASE64_STANDARD.encode(source);
        let address = format!("data:text/javascript;charset=utf-8;base64,{source}");
        (format!("report/{name}"), address.into())
    };
    let imports = json!({"imports": Map::from_iter(MODULES.map(address))});
    html! {
        footer.note {
            noscript { "The plots and the single runs need JavaScript. " }
            "Made by quorumbench. Plots are drawn by Apache ECharts, © The Apache Software Foundation, "
            "under the Apache License 2.0. It includes parts of d3 and ZRender, under the BSD 3-Clause License."
        }
        (data("report-data", &report))
        script { (PreEscaped(ECHARTS)) }
        script type="importmap" { (PreEscaped(imports.to_string())) }
        script type="module" { (PreEscaped(r#"import "report/main.js";"#)) }
    }
}

/// `value` as compressed JSON in Base64, in which no text of a user can end the element.
pub(super) fn data(id: &str, value: &impl Serialize) -> Markup {
    // Our types have only strings as keys, so they always serialise.
    let json = serde_json::to_vec(value).unwrap_or_default();
    let packed = miniz_oxide::deflate::compress_to_vec_zlib(&json, COMPRESSION_LEVEL);
    html! { script type="application/octet-stream" id=(id) { (BASE64_STANDARD.encode(packed)) } }
}
