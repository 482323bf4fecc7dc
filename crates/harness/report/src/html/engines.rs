//! Which engines ran, what each of them does, and what their adapters used.

use std::collections::{BTreeMap, BTreeSet};

use maud::{Markup, html};
use quorumbench_results::figures::{ADAPTER_BUSIEST, ADAPTER_CPU, ADAPTER_MEMORY, CPU};
use quorumbench_spec::engines::{OURS, shipped};

use super::figures;
use crate::{Study, format::list};

const OUR_WORK: &str = "It sends each transaction once to each validator, and orders batches by their digests. \
                        It has no application, and by default syncs only its votes to the disk.";

pub(super) fn render(study: &Study) -> Markup {
    let mut versions: BTreeMap<&str, BTreeSet<String>> = BTreeMap::new();
    for run in study.cells.iter().flat_map(|cell| &cell.runs) {
        let version = run.measurement.engine.as_ref().map(|it| it.version.clone());
        let name = run.parameters.engine_name();
        versions.entry(name).or_default().extend(version);
    }
    let has_adapters = study
        .cells
        .iter()
        .any(|it| it.estimate(ADAPTER_CPU).is_some());
    html! {
        @if versions.keys().any(|name| *name != OURS) {
            h3 { "Engines" }
            ul #engines { @for (name, versions) in versions { li {
                b { (name) " " (list(&Vec::from_iter(versions))) }
                @if let Some(engine) = shipped(name) { " runs " (engine.protocol) ". " (engine.work) }
                @if name == OURS { " is our own validator. " (OUR_WORK) }
            } } }
            @if has_adapters {
                p.note {
                    "An adapter stands between its engine and the clients and peers. Every other figure of CPU and \
                     memory leaves it out. It has one thread, so it is no limit while that is far from 100% busy."
                }
                (figures(study, &[CPU, ADAPTER_CPU, ADAPTER_BUSIEST, ADAPTER_MEMORY]))
            }
        }
    }
}
