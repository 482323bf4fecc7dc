//! Describes each committee that lists its members.

use std::{cmp::Reverse, collections::BTreeSet, fmt::Display};

use maud::{Markup, html};
use quorumbench_spec::{Spec, Topology};

use super::tables::plain_table;
use crate::{Study, format::number};

const MAX_COMMITTEES: usize = 8;
const MAX_SITES: usize = 20;
/// How many of a site's validators are named.
const MAX_NAMES: usize = 3;

pub(super) fn render(study: &Study) -> Markup {
    let mut committees: Vec<(String, Vec<Vec<String>>)> = Vec::new();
    let specs = study.cells.iter().map(|cell| cell.spec());
    for spec in specs.filter(|spec| spec.committee.members.is_some()) {
        let described = (caption(spec), rows(spec.topology()));
        if !committees.contains(&described) {
            committees.push(described);
        }
    }
    let head = [
        "site",
        "largest members",
        "validators",
        "stake (%)",
        "cores",
        "upload",
    ];
    html! {
        @if !committees.is_empty() { h3 { "The committee" } }
        @for (caption, rows) in committees.iter().take(MAX_COMMITTEES) {
            p { (caption) }
            (plain_table(&head, 2, rows.clone()))
        }
        @if committees.len() > MAX_COMMITTEES {
            p.note { "These are the first " (MAX_COMMITTEES) " committees. results.json has all." }
        }
    }
}

fn caption(spec: &Spec) -> String {
    let topology = spec.topology();
    let mut text = format!("{} validators", topology.size());
    if let Some(name) = &spec.committee.name {
        text = format!("{name}: {text}");
    }
    match topology.sites().len() {
        0 => {}
        1 => text += " at one site",
        sites => text += &format!(" at {sites} sites"),
    }
    if let Some(estimates) = topology.estimates() {
        text += &format!("; {estimates}");
    }
    text + "."
}

/// One for each of the sites with the most stake, and one for all the others.
fn rows(topology: Topology) -> Vec<Vec<String>> {
    let mut sites: Vec<_> = topology.by_site().into_iter().collect();
    sites.sort_by_cached_key(|(_, here)| Reverse(topology.stake_of(here.iter().copied())));
    let others = sites.split_off(sites.len().min(MAX_SITES));
    let mut rows: Vec<_> = sites
        .into_iter()
        .map(|(site, here)| row(topology, site.unwrap_or("–"), here))
        .collect();
    if !others.is_empty() {
        let name = format!("{} more", others.len());
        let validators = others.into_iter().flat_map(|(_, here)| here).collect();
        rows.push(row(topology, &name, validators));
    }
    rows
}

fn row(topology: Topology, site: &str, mut here: Vec<usize>) -> Vec<String> {
    here.sort_by_key(|validator| Reverse(topology.stake(*validator)));
    let mut names: Vec<_> = here.iter().filter_map(|it| topology.name(*it)).collect();
    names.dedup();
    names.truncate(MAX_NAMES);
    let stake = topology.stake_of(here.iter().copied()) as f64;
    vec![
        site.into(),
        names.join(", "),
        here.len().to_string(),
        number(100.0 * stake / topology.stake_of(topology.validators()) as f64),
        range(here.iter().map(|it| topology.cores(*it)), "default"),
        range(here.iter().map(|it| topology.upload(*it)), "unlimited"),
    ]
}

/// `2`, `500m to 4`, or `500m to 4, or default` where some validators have no value.
fn range<T: Ord + Display>(values: impl Iterator<Item = Option<T>>, unset: &str) -> String {
    let values: BTreeSet<_> = values.collect();
    let set: Vec<_> = values.iter().flatten().collect();
    let text = match set[..] {
        [] => return unset.into(),
        [only] => only.to_string(),
        [least, .., most] => format!("{least} to {most}"),
    };
    if values.contains(&None) {
        format!("{text}, or {unset}")
    } else {
        text
    }
}
