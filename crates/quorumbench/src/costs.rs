//! Times this machine, and reads and writes files of costs.

use std::{fs::File, io::Read, path::Path};

use anyhow::{Context, anyhow, ensure};
use quorumbench_machine::costs::Costs;
use quorumbench_node::calibration;
use quorumbench_runner::{archive, environment};
use quorumbench_spec::Signatures;

use crate::{COMMIT, exit::note};

const FILE: &str = "costs.json";
const MAX_FILE_BYTES: u64 = 8 << 20;

/// Times all but the signature schemes. `scratch` is a folder on the disk that stores would use.
pub fn time_host(scratch: &Path) -> anyhow::Result<Costs> {
    note("Timing this machine; other work on it now would skew the figures.");
    let (host, margins) = calibration::time_host(scratch)
        .with_context(|| format!("timing a store in {}", scratch.display()))?;
    Ok(Costs {
        environment: environment::describe(COMMIT),
        host,
        host_margins: Some(margins),
        crypto_threads: None,
        schemes: Vec::new(),
    })
}

/// Times one scheme at one committee size, unless `costs` has that row already.
pub fn time_scheme(
    costs: &mut Costs,
    signatures: &Signatures,
    validators: usize,
) -> anyhow::Result<()> {
    if costs.row(signatures, validators).is_none() {
        costs
            .schemes
            .push(calibration::time_scheme(signatures, validators)?);
    }
    Ok(())
}

pub fn read(path: &Path) -> anyhow::Result<Costs> {
    let mut text = String::new();
    File::open(path)?
        .take(MAX_FILE_BYTES + 1)
        .read_to_string(&mut text)?;
    ensure!(
        text.len() as u64 <= MAX_FILE_BYTES,
        "the file is over 8 MiB"
    );
    Costs::from_json(&text).map_err(|reason| anyhow!(reason))
}

pub fn save(costs: &Costs, directory: &Path) -> anyhow::Result<()> {
    archive::write(&directory.join(FILE), &serde_json::to_vec_pretty(costs)?)
}
