//! The report in a real browser, and its export.

use std::fs;

use serde_json::json;

use crate::{
    browser::Browser,
    schemes::made_up_costs,
    workspace::{Workspace, checkout, machine, until},
};

const SUMMARY_ROWS: &str = "all('#summary tbody tr:not([hidden])').length";
const FIRST_BAR: &str = "one('[data-panel=answer] path[fill=\"#0072b2\"]')";

#[test]
fn every_control_works_and_nothing_overlaps_on_a_screen_a_phone_or_paper() {
    let _machine = machine();
    let workspace = &Workspace::new(
        "{signatures: {scheme: ed25519}}, {signatures: {scheme: bls-multi, verify: each}}, {signatures: {scheme: bls-multi}}",
    );
    fs::write(workspace.path("costs.json"), made_up_costs().to_string()).unwrap();
    workspace.run(
        "run m.yaml --backend sim --out out --set simulation.costs=costs.json --set matrix.validators=[4,5] --set network.rtt=20ms",
        0,
    );
    let browser = Browser::start();
    browser.open(&workspace.path("out/report.html"));
    let verdict = browser.value("one('#verdict').innerText");
    assert!(
        verdict
            .as_str()
            .unwrap()
            .starts_with("By median latency over 2 settings (simulated): ")
    );
    let plot_end = browser.value("one('[data-panel=answer]').getBoundingClientRect().bottom");
    assert!(plot_end.as_f64().unwrap() < 900.0, "{plot_end}");
    browser.assert_flawless();

    hover_and_save(&browser, workspace);
    filter(&browser);
    choose_a_figure(&browser);
    hide_a_series_and_zoom(&browser);
    open_a_run(&browser, workspace);
    go_dark_and_print(&browser);

    browser.resize(360);
    browser.until("all('.canvas svg').every((it) => it.clientWidth < 360)");
    browser.assert_flawless();
    browser.click("one('#summary button')");
    browser.until("one('dialog[open] .canvas svg')");
    browser.assert_flawless();

    browser.resize(1280);
    show_hostile_text(&browser, workspace);
}

fn hover_and_save(browser: &Browser, workspace: &Workspace) {
    browser.hover(FIRST_BAR);
    browser.until("one('.tooltip')?.innerText.match(/validators=4 ed25519.*\\nms: .*\\d/)");

    let downloads = json!({"behavior": "allow", "downloadPath": workspace.path("")});
    browser.devtools("Browser.setDownloadBehavior", downloads);
    browser.click("one('[data-panel=answer] .save')");
    let saved = workspace.path("Median-latency-less-is-better.svg");
    until("the plot is saved", || {
        let svg = fs::read_to_string(&saved).unwrap_or_default();
        svg.contains("bls-multi each") && svg.contains("network emulator")
    });
}

fn filter(browser: &Browser) {
    let shows_four = "one('[data-panel=answer]').textContent.includes('validators=4')";
    assert_eq!(
        browser.value(&format!("[{SUMMARY_ROWS}, {shows_four}]")),
        json!([6, true])
    );
    browser.click("withText('#filters summary', 'validators')");
    browser.click("withText('#filters label', '5')");
    browser.until(&format!("{SUMMARY_ROWS} === 3 && !{shows_four}"));
    browser.click("withText('#filters summary', 'contender')");
    browser.click("withText('#filters label', 'bls-multi each')");
    browser.until(&format!("{SUMMARY_ROWS} === 1"));
    browser.until("!one('[data-panel=time]').textContent.includes('ed25519')");
    browser.click("withText('#filters button', 'Clear')");
    browser.until(&format!("{SUMMARY_ROWS} === 6 && {shows_four}"));
}

fn choose_a_figure(browser: &Browser) {
    let option = browser.value("withText('[data-panel=sweeps] option', 'certificate size')");
    let id = option.as_object().unwrap().values().next().unwrap();
    browser.call(
        &format!("/element/{}/click", id.as_str().unwrap()),
        json!({}),
    );
    browser.until("withText('figcaption span', 'Certificate size against validators')");
}

fn hide_a_series_and_zoom(browser: &Browser) {
    let dashes = "new Set(all('[data-panel=time] path[stroke-width=\"1.8\"]')
        .map((it) => it.getAttribute('stroke-dasharray'))).size";
    assert_eq!(
        browser.value(dashes),
        3,
        "series differ by more than colour"
    );
    let curves = "all('[data-panel=time] path[stroke=\"#d55e00\"][stroke-width=\"1.8\"]').length";
    assert_ne!(browser.value(curves), 0);
    browser.click("withText('[data-panel=time] text', 'bls-multi each')");
    browser.until(&format!("{curves} === 0"));

    let [middle, level] = browser.locate("one('[data-panel=time] .canvas')");
    let offset = browser.value(
        "[chart('time').getOption().grid[0].left - chart('time').getWidth() / 2,
          chart('time').getHeight() / 2 - 16].map(Math.round)",
    );
    let [across, down]: [i64; 2] = serde_json::from_value(offset).unwrap();
    browser.drag([middle + across + 2, level + down], [middle, level + down]);
    // The second plot follows the first.
    browser.until("[0, 1].every((at) => chart('time', at).getOption().dataZoom[0].start > 25)");
}

fn open_a_run(browser: &Browser, workspace: &Workspace) {
    let runs = workspace.results("out").runs;
    browser.click(FIRST_BAR);
    browser.until("one('dialog[open] [data-panel=run-time] svg')");
    let page = browser.value("one('dialog').innerText");
    for part in [
        &runs[0].id,
        "Where the mean latency went",
        "Bottleneck",
        "Validators",
    ] {
        assert!(page.as_str().unwrap().contains(part), "{part}: {page}");
    }
    browser.assert_flawless();
    browser.click("withText('dialog button', 'Close')");
    browser.until("!one('dialog').open && !one('dialog svg')");
}

fn go_dark_and_print(browser: &Browser) {
    let dark = json!({"features": [{"name": "prefers-color-scheme", "value": "dark"}]});
    browser.devtools("Emulation.setEmulatedMedia", dark);
    browser.until("one('[data-panel=answer] text[fill=\"#e6e9ed\"]')");
    browser.run(&format!(
        "addEventListener('beforeprint', () => window.onPaper = {{
            isLight: Boolean({FIRST_BAR}),
            folded: all('section details:not([open])').length,
            fits: all('.canvas svg').every((it) => it.getAttribute('width') <= 690),
            flaws: (() => {{ {} }})(),
        }});",
        include_str!("browser/flaws.js")
    ));
    browser.call("/print", json!({}));
    let expected = json!({"isLight": true, "folded": 0, "fits": true, "flaws": []});
    assert_eq!(browser.value("window.onPaper"), expected);
    browser.until("!one('html.printing')");
    browser.devtools("Emulation.setEmulatedMedia", json!({"features": []}));
}

fn show_hostile_text(browser: &Browser, workspace: &Workspace) {
    const HOSTILE: &str = "</script><img src=x>{b}<!--";
    let mut results = workspace.results("out");
    results.experiment = HOSTILE.into();
    results.runs.truncate(2);
    results.runs[0].parameters.name = Some(HOSTILE.into());
    results.runs[0].measurement.warnings = vec![HOSTILE.into()];
    fs::create_dir(workspace.path("hostile")).unwrap();
    let json = serde_json::to_string(&results).unwrap();
    fs::write(workspace.path("hostile/results.json"), json).unwrap();
    workspace.run("report hostile", 0);

    browser.open(&workspace.path("hostile/report.html"));
    browser.hover(FIRST_BAR);
    for place in [".tooltip", "[data-panel=answer] svg", "#filters", "h1"] {
        browser.until(&format!(
            "one('{place}')?.textContent.includes('{HOSTILE}')"
        ));
    }
    browser.click(FIRST_BAR);
    browser.until(&format!(
        "one('dialog[open] .warning')?.textContent.includes('{HOSTILE}')"
    ));
    assert_eq!(browser.value("all('img').length"), 0);
}

#[test]
fn results_from_before_stages_and_bottlenecks_open_whole_and_export() {
    let _machine = machine();
    let workspace = Workspace::new("{}");
    let stored = checkout().join("crates/quorumbench/tests/e2e/released-results.json");
    fs::create_dir(workspace.path("old")).unwrap();
    fs::copy(stored, workspace.path("old/results.json")).unwrap();
    let runs = workspace.results("old").runs;
    assert!(runs.iter().all(|run| run.measurement.stages_ms.is_none()));

    workspace.run("report old --export paper", 0);
    assert!(!workspace.path("old/report.html").exists());
    for name in ["runs.csv", "summary.csv", "summary.md", "summary.tex"] {
        assert!(workspace.path("paper").join(name).exists(), "{name}");
    }
    let (_, refusal) = workspace.run("report old --export paper", 2);
    assert!(
        refusal.contains("--export: paper is not an empty folder"),
        "{refusal}"
    );

    workspace.run("report old", 0);
    let browser = Browser::start();
    browser.open(&workspace.path("old/report.html"));
    browser.assert_flawless();
    let pages = browser.value(
        "import('report/data.js').then((data) => data.unpack('run-data'))
            .then((pages) => pages.flat().map((page) => page.html).join())",
    );
    assert!(
        runs.iter()
            .all(|run| pages.as_str().unwrap().contains(&run.id))
    );

    let plots: Vec<_> = fs::read_dir(workspace.path("paper/plots"))
        .unwrap()
        .collect();
    assert!(plots.len() > 4);
    for plot in plots {
        let svg = json!(fs::read_to_string(plot.unwrap().path()).unwrap());
        let parsed = format!("new DOMParser().parseFromString({svg}, 'image/svg+xml')");
        assert_eq!(
            browser.value(&format!("{parsed}.querySelector('parsererror')")),
            json!(null)
        );
    }
}
