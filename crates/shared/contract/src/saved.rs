//! The JSON files from which a restarted validator learns its assignment and its conditions.

use std::{
    fs::{self, File},
    io::{ErrorKind, Write},
    os::unix::fs::OpenOptionsExt,
    path::Path,
};

use anyhow::Context;
use serde::{Serialize, de::DeserializeOwned};

pub const ASSIGNMENT: &str = "assignment.json";
pub const CONDITIONS: &str = "conditions.json";

/// Replaces the file in one step. Only its owner can read it, since an assignment has secret keys.
pub fn save(path: &Path, value: &impl Serialize) -> anyhow::Result<()> {
    let unfinished = path.with_extension("tmp");
    let mut file = File::options()
        .write(true)
        .create(true)
        .truncate(true)
        .mode(0o600)
        .open(&unfinished)?;
    file.write_all(&serde_json::to_vec(value)?)?;
    file.sync_all()?;
    Ok(fs::rename(unfinished, path)?)
}

pub fn load<T: DeserializeOwned>(path: &Path) -> anyhow::Result<Option<T>> {
    match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        read => {
            serde_json::from_slice(&read?).with_context(|| format!("reading {}", path.display()))
        }
    }
}
