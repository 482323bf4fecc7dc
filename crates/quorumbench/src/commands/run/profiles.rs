//! Gets the costs that a plan's simulations name: from files, from stored results, or by timing this machine.

use std::{collections::BTreeMap, path::Path};

use anyhow::{Context, ensure};
use quorumbench_experiment::{
    costs::{Costs, Source},
    plan::Plan,
};
use quorumbench_runner::archive::Archive;

use crate::costs;

/// Timed beside the plan's own sizes, so that a cost can be found for any number of signers.
const SMALL_COMMITTEES: [usize; 2] = [4, 7];

/// Adds to `known` the files that it lacks.
pub(super) fn read_files(plan: &Plan, manifest: &Path, known: &mut BTreeMap<String, Costs>) -> anyhow::Result<()> {
    for spec in &plan.cells {
        let Source::File(name) = Source::of(spec) else { continue };
        let path = manifest.parent().unwrap_or(manifest).join(name);
        let about = || format!("{}: spec.simulation.costs: {}", manifest.display(), path.display());
        if !known.contains_key(name) {
            known.insert(name.into(), costs::read(&path).with_context(about)?);
        }
        for (signatures, validators) in spec.schemes().map(|it| (it.variant(), spec.validators)) {
            ensure!(
                known[name].covers(&signatures, validators),
                "{} has no costs of {signatures} around {validators} validators; make it with `quorumbench crypto --validators 4,{validators} --json`",
                about()
            );
        }
    }
    Ok(())
}

/// Times what the archive's calibration lacks, and derives the profiles from it.
pub(super) fn calibrate(plan: &Plan, archive: &mut Archive) -> anyhow::Result<()> {
    let cells: Vec<_> = plan.cells.iter().filter(|spec| !matches!(Source::of(spec), Source::File(_))).collect();
    if cells.is_empty() {
        return Ok(());
    }
    let mut costs = match archive.results.costs.get(Source::NAMES[0]) {
        Some(stored) => stored.clone(),
        None => costs::time_host(&archive.directory)?,
    };
    for spec in &cells {
        for validators in SMALL_COMMITTEES.into_iter().chain([spec.validators]) {
            spec.schemes().try_for_each(|signatures| costs::time_scheme(&mut costs, &signatures, validators))?;
        }
    }
    for spec in cells {
        let derived = match Source::of(spec) {
            Source::SlowBls => costs.clone().with_slow_bls(),
            Source::FreeCrypto => costs.clone().with_free_crypto(),
            Source::Calibrated | Source::File(_) => continue,
        };
        archive.results.costs.insert(Source::name_in(spec).into(), derived);
    }
    costs::save(&costs, &archive.directory)?;
    archive.results.costs.insert(Source::NAMES[0].into(), costs);
    Ok(())
}
