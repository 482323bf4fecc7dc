//! Gets the costs that a plan's simulations name: from files, from stored results, or by timing this machine.

use std::{collections::BTreeMap, fs::File, io::Read, path::Path};

use anyhow::{Context, anyhow, ensure};
use quorumbench_experiment::{
    costs::{Costs, Source},
    plan::Plan,
    spec::spelling,
};
use quorumbench_node::calibration;
use quorumbench_runner::archive::{self, Archive};

use crate::exit::note;

const FILE: &str = "costs.json";
const MAX_FILE_BYTES: u64 = 8 << 20;
/// Timed beside the plan's own sizes, so that a cost can be found for any number of signers.
const SMALL_COMMITTEES: [usize; 2] = [4, 7];

/// Adds to `known` the files that it lacks.
pub(super) fn read_files(plan: &Plan, manifest: &Path, known: &mut BTreeMap<String, Costs>) -> anyhow::Result<()> {
    for spec in &plan.cells {
        let Source::File(name) = Source::of(spec) else { continue };
        let path = manifest.parent().unwrap_or(manifest).join(name);
        let about = || format!("{}: spec.simulation.costs: {}", manifest.display(), path.display());
        if !known.contains_key(name) {
            known.insert(name.into(), read(&path).with_context(about)?);
        }
        let (signatures, validators) = (spelling(&spec.signatures.variant()), spec.validators);
        ensure!(
            known[name].covers(spec),
            "{} has no costs of {signatures} around {validators} validators; simulate that on its machine, and take the {FILE}",
            about()
        );
    }
    Ok(())
}

fn read(path: &Path) -> anyhow::Result<Costs> {
    let mut text = String::new();
    File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_string(&mut text)?;
    ensure!(text.len() as u64 <= MAX_FILE_BYTES, "the file is over 8 MiB");
    Costs::from_json(&text).map_err(|reason| anyhow!(reason))
}

/// Times what the archive's calibration lacks, and derives the profiles from it.
pub(super) fn calibrate(plan: &Plan, archive: &mut Archive) -> anyhow::Result<()> {
    let cells: Vec<_> = plan.cells.iter().filter(|spec| !matches!(Source::of(spec), Source::File(_))).collect();
    if cells.is_empty() {
        return Ok(());
    }
    let mut costs = match archive.results.costs.get(Source::NAMES[0]) {
        Some(stored) => stored.clone(),
        None => {
            note("Timing this machine; other work on it now would skew the simulation.");
            let (environment, host) =
                (archive.results.environment.clone(), calibration::time_host(&archive.directory)?);
            Costs { environment, host, crypto_threads: None, schemes: Vec::new() }
        }
    };
    for spec in &cells {
        for validators in SMALL_COMMITTEES.into_iter().chain([spec.validators]) {
            if !costs
                .schemes
                .iter()
                .any(|row| (row.signatures, row.validators) == (spec.signatures.variant(), validators))
            {
                costs.schemes.push(calibration::time_scheme(&spec.signatures, validators)?);
            }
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
    archive::write(&archive.directory.join(FILE), &serde_json::to_vec_pretty(&costs)?)?;
    archive.results.costs.insert(Source::NAMES[0].into(), costs);
    Ok(())
}
