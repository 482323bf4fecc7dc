//! The tables that say in words why a setting gave its figures.

use maud::{Markup, html};
use quorumbench_results::{Run, RunStatus};
use quorumbench_spec::spelling;

use super::table;
use crate::{
    Study,
    format::number,
    study::Cell,
    table::{RunIndex, Table},
};

/// A table under `title` with a row for each run that `describe` has something to say about.
fn by_run(
    study: &Study,
    title: &str,
    head: &[&str],
    describe: impl Fn(&Cell, &Run) -> Option<Vec<String>>,
) -> Markup {
    let mut found = Table::new(&[&["setting"], head].concat(), usize::MAX, Vec::new());
    for cell in study.all_ordered() {
        for (position, run) in cell.runs.iter().enumerate() {
            if let Some(row) = describe(cell, run) {
                let setting = cell.index;
                found.rows.push([vec![study.label(cell)], row].concat());
                found.runs.push(RunIndex { setting, position });
            }
        }
    }
    html! { @if !found.rows.is_empty() { h3 { (title) } (table(&found)) } }
}

pub(super) fn not_ok(study: &Study) -> Markup {
    let title = "Runs that were not ok";
    let rows = by_run(study, title, &["run", "status", "reason"], |_, run| {
        let status = run.measurement.status;
        let reason = run.measurement.reason.clone().unwrap_or_default();
        (status != RunStatus::Ok).then(|| vec![run.id.clone(), spelling(&status), reason])
    });
    html! {
        (rows)
        @if !rows.0.is_empty() { p.note { "Unsafe, failed and invalid runs count in no figure." } }
    }
}

/// For each setting, the first run that has each of its bottlenecks.
pub(super) fn bottlenecks(study: &Study) -> Markup {
    let head = ["bottleneck", "evidence from one run", "what would move it"];
    by_run(study, "What limits each setting", &head, |cell, run| {
        let found = run.measurement.bottleneck.as_ref()?;
        let is_first = cell.bottlenecks().iter().any(|it| std::ptr::eq(*it, found));
        let resource = spelling(&found.resource);
        is_first.then(|| vec![resource, found.reason.clone(), found.remedy.clone()])
    })
}

/// Each row is one trial, so its figures belong together.
pub(super) fn limits(study: &Study) -> Markup {
    let head = [
        "run",
        "confirmed (tx/s)",
        "p50 (ms)",
        "p99 (ms)",
        "failed (tx/s)",
        "why",
    ];
    by_run(study, "What limited each search", &head, |_, run| {
        let limit = run.limit.as_ref()?;
        let latency = run.measurement.latency_ms?;
        Some(vec![
            run.id.clone(),
            number(run.measurement.offered_tps as f64),
            number(latency.p50),
            number(latency.p99),
            number(limit.offered_tps as f64),
            limit.reason.clone(),
        ])
    })
}
