//! The page of a single run, which opens in a dialog.

mod places;

use maud::{Markup, html};
use quorumbench_results::{Measurement, Run, figures};
use quorumbench_spec::{settings::flatten, spelling};
use serde::Serialize;

use super::{
    appendix::{dashboard, shared_settings},
    page::{data, place},
    tables::{folded, plain_table},
};
use crate::{
    Study,
    format::{id_ranges, number, or_dash},
    panels,
    plot::Panel,
    study::Cell,
};

/// The rows of validators that all runs share, which bounds the size of a report. Sites and faults
/// each get half as many.
const ROWS: usize = 30_000;
/// The most characters of a setting's value, such as a list of stakes.
const MAX_VALUE_CHARACTERS: usize = 300;

#[derive(Serialize)]
struct RunPage {
    /// Its entry in the menu of its setting's runs.
    name: String,
    html: String,
    panels: [Panel; 2],
}

/// The dialog, and the pages of each cell's runs. The script unpacks them when the first is opened.
pub(super) fn all(study: &Study) -> Markup {
    let shared = shared_settings(study);
    let pages_of = |cell: &Cell| -> Vec<RunPage> {
        let mut own = flatten(cell.spec());
        own.retain(|setting| !shared.contains(setting));
        let page = |run: &&Run| {
            let panels = panels::run::panels(study, cell, run);
            let rows = ROWS / study.run_count();
            RunPage {
                name: format!(
                    "repeat {}: {}",
                    run.repeat,
                    spelling(&run.measurement.status)
                ),
                html: render(cell, run, &panels, &own, rows).into_string(),
                panels,
            }
        };
        cell.runs.iter().map(page).collect()
    };
    html! {
        dialog #run aria-labelledby="run-title" {
            header {
                h2 #run-title {}
                select aria-label="Repeat" {}
                form method="dialog" { button { "Close" } }
            }
            div #run-page {}
        }
        (data("run-data", &Vec::from_iter(study.cells.iter().map(pages_of))))
    }
}

fn render(
    cell: &Cell,
    run: &Run,
    panels: &[Panel],
    own: &[(String, String)],
    rows: usize,
) -> Markup {
    let measurement = &run.measurement;
    html! {
        p.note {
            "Run " (run.id) (cell.origin()) ", started " (run.started_at)
            @if let Some(emulator) = cell.emulator() { ", network emulator: " (emulator) }
            @if let Some(estimates) = run.estimates() { "; " (estimates) }
            @if let Some(engine) = &measurement.engine { ", engine: " (engine.name) " " (engine.version) }
            "."
            @if let Some(audit) = measurement.order_audit {
                " The commit orders of " (audit.validators) " validators were compared, at " (audit.heights) " heights."
            }
            @if let Some(url) = dashboard(run) { " " a href=(url) { "Open it in Grafana" } "." }
        }
        (key_figures(measurement))
        @if let Some(reason) = &measurement.reason {
            p.warning { (spelling(&measurement.status)) ": " (reason) }
        }
        @for warning in &measurement.warnings { p.warning { "warning: " (warning) } }
        @for miss in run.missed_requirements() { p.warning { "missed: " (miss.to_string()) } }
        @if measurement.host_saturated == Some(true) {
            p.warning { "The validators competed for the host’s cores, so this measures the host as well." }
        }
        @if let Some(bottleneck) = &measurement.bottleneck {
            h3 { "Bottleneck: " (spelling(&bottleneck.resource)) }
            p { (bottleneck.reason) " " (bottleneck.remedy) }
            p.note {
                "Setting: " code { (bottleneck.setting) } "."
                @if !bottleneck.validators.is_empty() { " Validators: " (id_ranges(&bottleneck.validators)) "." }
            }
        }
        (place(panels, "run-stages"))
        @if let Some(time) = measurement.signatures_ms {
            p { "Within agreement, a commit waited " (number(time.signing)) " ms for signing and "
                (number(time.verifying)) " ms for verifying." }
        }
        (phases(measurement))
        (faults(measurement, rows / 2))
        (place(panels, "run-time"))
        (trials(run))
        (places::sites(measurement, rows / 2))
        (places::validators(measurement, rows))
        (folded("Every figure", every_figure(run)))
        @if !own.is_empty() {
            p.settings { "Its own settings: " @for (path, value) in own {
                code {
                    (path) "=" (format!("{value:.MAX_VALUE_CHARACTERS$}"))
                    @if value.chars().count() > MAX_VALUE_CHARACTERS { "…" }
                } " "
            } }
        }
    }
}

fn key_figures(measurement: &Measurement) -> Markup {
    let bound = if measurement.has_whole_latency() {
        ""
    } else {
        "≥ "
    };
    html! {
        dl.tiles {
            div { dt { "status" } dd { (spelling(&measurement.status)) } }
            @if let Some(tps) = measurement.throughput_tps {
                div { dt { "throughput" } dd { (number(tps)) " tx/s" } }
            }
            @if let Some(latency) = measurement.latency_ms {
                @for (name, ms) in [("median", latency.p50), ("mean", latency.mean), ("p99", latency.p99)] {
                    div { dt { (name) " latency" } dd { (bound) (number(ms)) " ms" } }
                }
            }
        }
    }
}

fn every_figure(run: &Run) -> Markup {
    html! {
        dl.facts { @for figure in figures::ALL {
            @if let Some(value) = figure.of(run) {
                @let text = if value.fract() == 0.0 && value < 1e3 { value.to_string() } else { number(value) };
                div { dt { (figure.name) } dd { (text) " " (figure.unit) } }
            }
        } }
    }
}

fn phases(measurement: &Measurement) -> Markup {
    let head = [
        "phase",
        "from (s)",
        "to (s)",
        "commits (tx/s)",
        "p50 (ms)",
        "p99 (ms)",
        "never committed (%)",
    ];
    let rows = measurement.phases.iter().map(|phase| {
        vec![
            spelling(&phase.name),
            number(phase.start_seconds),
            number(phase.end_seconds),
            number(phase.committed_tps),
            or_dash(phase.latency_of_all().p50),
            or_dash(phase.latency_of_all().p99),
            number(phase.missing_percent()),
        ]
    });
    html! {
        @if !measurement.phases.is_empty() { h3 { "Phases" } (plain_table(&head, 1, rows.collect())) }
        @if let Some(ms) = measurement.back_to_normal_ms {
            p { "Latency was normal again " (number(ms)) " ms after the last fault or burst ended." }
        }
    }
}

fn faults(measurement: &Measurement, most: usize) -> Markup {
    let head = ["fault", "validators", "from (s)", "to (s)", "recovery (ms)"];
    let rows = measurement.faults.iter().take(most).map(|fault| {
        vec![
            spelling(&fault.kind),
            id_ranges(&fault.ids),
            number(fault.start_seconds),
            fault.end_seconds.map_or("the end".into(), number),
            fault.recovery_ms.map_or("never".into(), number),
        ]
    });
    html! {
        @if !measurement.faults.is_empty() { h3 { "Faults" } (plain_table(&head, 2, rows.collect())) }
        (cut_note("first", most, measurement.faults.len()))
    }
}

/// Says that a table has only the `which` rows of `all`, if it has.
fn cut_note(which: &str, shown: usize, all: usize) -> Markup {
    html! {
        @if all > shown { p.note { "These are the " (which) " " (shown) " of " (all) ". results.json has all." } }
    }
}

fn trials(run: &Run) -> Markup {
    let head = [
        "status",
        "offered (tx/s)",
        "throughput (tx/s)",
        "p50 (ms)",
        "p99 (ms)",
    ];
    let rows = run.trials.iter().map(|trial| {
        vec![
            spelling(&trial.status),
            number(trial.offered_tps as f64),
            or_dash(trial.throughput_tps),
            or_dash(trial.latency_ms.map(|it| it.p50)),
            or_dash(trial.latency_ms.map(|it| it.p99)),
        ]
    });
    html! {
        @if !run.trials.is_empty() { h3 { "The search’s trials" } (plain_table(&head, 1, rows.collect())) }
        @if let Some(limit) = &run.limit {
            p { (number(limit.offered_tps as f64)) " tx/s failed: " (limit.reason) }
        }
    }
}
