//! What changes in a report when the contenders are different engines.

use std::collections::{BTreeSet, HashMap};

use quorumbench_results::Run;
use quorumbench_spec::{Spec, engines::OURS, spelling};

use crate::{
    Source, Study,
    axes::{self, Axis},
};

/// Whether these settings run on more than one engine.
pub(crate) fn differ<'a>(specs: impl Iterator<Item = &'a Spec>) -> bool {
    let engines: BTreeSet<_> = specs.map(Spec::engine_name).collect();
    engines.len() > 1
}

pub(crate) fn caution(study: &Study) -> Option<String> {
    let caution = "A difference between engines is not a difference between protocols: each has its own \
                   mempool, network code and store, and does other work for a transaction.";
    differ(study.cells.iter().map(|cell| cell.spec())).then(|| caution.into())
}

/// The version of an engine other than ours. A run that failed before it could say takes that of
/// the other repeats.
pub(crate) fn foreign_version<'a>(source: &'a Source, run: &'a Run) -> Option<&'a str> {
    if !run.parameters.has_foreign_engine() {
        return None;
    }
    let runs = source.results.runs.iter();
    let repeats = runs.filter(|other| other.setting() == run.setting());
    let mut all = std::iter::once(run).chain(repeats);
    let engine = all.find_map(|run| run.measurement.engine.as_ref())?;
    Some(&engine.version)
}

/// Puts the engine before the other `axes` of the contenders `specs`, and leaves out the values
/// that merely follow from it.
pub(crate) fn name_contenders(axes: &mut Vec<Axis>, specs: &[Spec], versions: &[Option<&str>]) {
    let names: Vec<_> = specs.iter().map(|it| it.engine_name().to_owned()).collect();
    if names.iter().all(|name| name == OURS) {
        return;
    }
    let mut known: HashMap<&String, BTreeSet<&str>> = HashMap::new();
    for (name, version) in std::iter::zip(&names, versions) {
        known.entry(name).or_default().extend(version);
    }
    let follows_the_engine = |axis: &Axis| axes::determines(std::iter::zip(&names, &axis.values));
    axes.retain(|axis| {
        let is_worth_saying = ["signatures.scheme", "settings.preset"].contains(&&*axis.path);
        axis.path != "protocol.name" && (is_worth_saying || !follows_the_engine(axis))
    });

    let title = |((name, spec), version): ((&String, &Spec), &Option<&str>)| match version {
        Some(version) if known[name].len() > 1 => format!("{name} {version}"),
        _ if name == OURS => format!("{OURS} {}", spelling(&spec.protocol.name)),
        _ => name.clone(),
    };
    let engine = Axis {
        path: "engine.name".into(),
        values: names.iter().zip(specs).zip(versions).map(title).collect(),
    };
    axes.insert(0, engine);
}
