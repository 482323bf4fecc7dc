//! Which release a `cometbft` program is.

use std::{fs::File, path::Path, process::Command};

use anyhow::{Context, ensure};
use elf::{ElfStream, endian::AnyEndian};

/// What `cometbft version` prints lags behind: v0.40.1 says 0.39.0. So it counts only for a program
/// that was not built from a published module.
pub(super) fn of(program: &Path) -> anyhow::Result<String> {
    if let Some(version) = module_version(program) {
        return Ok(version);
    }
    let call = || format!("running `{} version`", program.display());
    let output = Command::new(program)
        .arg("version")
        .output()
        .with_context(call)?;
    ensure!(output.status.success(), "{} failed", call());
    Ok(String::from_utf8_lossy(&output.stdout).trim().into())
}

/// From the record of its build that Go puts into every program.
fn module_version(program: &Path) -> Option<String> {
    let mut file = ElfStream::<AnyEndian, _>::open_stream(File::open(program).ok()?).ok()?;
    let section = *file.section_header_by_name(".go.buildinfo").ok()??;
    let record = String::from_utf8_lossy(file.section_data(&section).ok()?.0);
    let (_, rest) = record.split_once("\nmod\tgithub.com/cometbft/cometbft\tv")?;
    rest.split_whitespace().next().map(String::from)
}
