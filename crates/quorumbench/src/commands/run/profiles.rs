//! Gets the costs that a plan's simulations name: from files, from stored results, or by timing
//! this machine.

use std::{collections::BTreeMap, path::Path};

use anyhow::{Context, ensure};
use quorumbench_machine::costs::Costs;
use quorumbench_runner::archive::{self, Archive};
use quorumbench_spec::{CostSource, plan::Plan};

use crate::{cost_cache::Cache, costs};

/// Timed beside the plan's own sizes, so that a cost can be found for any number of signers.
const SMALL_COMMITTEES: [usize; 2] = [4, 7];

/// Adds to `known` the files that it lacks.
pub(super) fn read_files(
    plan: &Plan,
    manifest: &Path,
    known: &mut BTreeMap<String, Costs>,
) -> anyhow::Result<()> {
    let folder = manifest.parent().unwrap_or(manifest);
    // The manifest in a results folder finds its costs among the results, wherever their files have
    // gone.
    let mut stored = BTreeMap::new();
    if manifest.ends_with(archive::MANIFEST)
        && let Ok(results) = archive::read(folder)
    {
        stored = results.costs;
    }
    for spec in &plan.cells {
        let CostSource::File(name) = CostSource::of(spec) else {
            continue;
        };
        let path = folder.join(name);
        let about = || {
            format!(
                "{}: spec.simulation.costs: {}",
                manifest.display(),
                path.display()
            )
        };
        if !known.contains_key(name) {
            let costs = match stored.remove(name) {
                Some(costs) => costs,
                None => costs::read(&path).with_context(about)?,
            };
            known.insert(name.into(), costs);
        }
        let validators = spec.validators;
        for signatures in spec.schemes().map(|it| it.variant()) {
            ensure!(
                known[name].covers(&signatures, validators),
                "{} has no costs of {signatures} around {validators} validators; make it with `quorumbench crypto --validators 4,{validators} --json`",
                about()
            );
        }
    }
    Ok(())
}

/// Reads the file of `--costs`, which is refused if no run would use it.
pub(super) fn read_calibration(plan: &Plan, path: &Path) -> anyhow::Result<Costs> {
    let is_needed = plan
        .cells
        .iter()
        .any(|spec| !matches!(CostSource::of(spec), CostSource::File(_)));
    ensure!(
        is_needed,
        "--costs: simulation.costs names a file in every run; leave one of the two out"
    );
    costs::read(path).with_context(|| format!("--costs: {}", path.display()))
}

/// Times what the archive's calibration lacks, and derives the profiles from it.
pub fn calibrate(plan: &Plan, archive: &mut Archive, cache: Option<&Cache>) -> anyhow::Result<()> {
    let cells: Vec<_> = plan
        .cells
        .iter()
        .filter(|spec| !matches!(CostSource::of(spec), CostSource::File(_)))
        .collect();
    if cells.is_empty() {
        return Ok(());
    }
    let mut rows = Vec::new();
    for spec in &cells {
        for validators in SMALL_COMMITTEES.into_iter().chain([spec.validators]) {
            rows.extend(spec.schemes().map(|signatures| (signatures, validators)));
        }
    }
    let mut costs = match (archive.results.costs.get(CostSource::CALIBRATED), cache) {
        (Some(stored), _) => stored.clone(),
        (None, Some(cache)) => cache.costs(&rows, &archive.directory)?,
        (None, None) => costs::time_host(&archive.directory)?,
    };
    for (signatures, validators) in &rows {
        costs::time_scheme(&mut costs, signatures, *validators)?;
    }
    for spec in cells {
        let derived = match CostSource::of(spec) {
            CostSource::SlowBls => costs.clone().with_slow_bls(),
            CostSource::FreeCrypto => costs.clone().with_free_crypto(),
            CostSource::Calibrated | CostSource::File(_) => continue,
        };
        archive
            .results
            .costs
            .insert(CostSource::name_in(spec).into(), derived);
    }
    costs::save(&costs, &archive.directory)?;
    archive
        .results
        .costs
        .insert(CostSource::CALIBRATED.into(), costs);
    Ok(())
}
