//! Keeps this machine's calibrations in the user's cache folder. The newest is used again for an
//! hour, and the earlier ones show how far the machine drifts.

use std::{
    env, fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::Duration,
};

use quorumbench_machine::costs::Costs;
use quorumbench_results::time::unix_now;
use quorumbench_runner::environment;
use quorumbench_spec::Signatures;
use serde::{Deserialize, Serialize};

use crate::{COMMIT, costs, exit::note};

const REUSED_FOR: Duration = Duration::from_secs(3_600);
const KEPT_FOR: Duration = Duration::from_secs(7 * 24 * 3_600);
const MAX_KEPT: usize = 8;

pub struct Cache {
    folder: PathBuf,
    /// Whether to drop what it holds of this machine.
    starts_anew: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Calibration {
    unix_time: i64,
    costs: Costs,
}

impl Calibration {
    /// One from the future is of no known age.
    fn is_younger_than(&self, age: Duration) -> bool {
        (0..age.as_secs() as i64).contains(&unix_now().saturating_sub(self.unix_time))
    }
}

impl Cache {
    /// `None` for a user without a home.
    pub fn of_user(starts_anew: bool) -> Option<Self> {
        let named = env::var_os("XDG_CACHE_HOME").map(PathBuf::from);
        let root = named
            .filter(|root| root.is_absolute())
            .or_else(|| Some(env::home_dir()?.join(".cache")))?;
        Some(Self {
            folder: root.join("quorumbench/calibrations"),
            starts_anew,
        })
    }

    /// Costs with these `rows` of schemes and sizes. It times what the cache lacks, with a store in
    /// `scratch`.
    pub fn costs(&self, rows: &[(Signatures, usize)], scratch: &Path) -> anyhow::Result<Costs> {
        let file = self.folder.join(key(scratch)? + ".json");
        // A file that is missing or damaged is written anew.
        let stored = fs::read(&file).ok().filter(|_| !self.starts_anew);
        let mut kept: Vec<Calibration> = stored
            .and_then(|json| serde_json::from_slice(&json).ok())
            .unwrap_or_default();
        let mut newest = match kept.pop_if(|it| it.is_younger_than(REUSED_FOR)) {
            Some(recent) => {
                note(
                    "Using this machine's calibration of the last hour; --recalibrate times it anew.",
                );
                recent
            }
            None => {
                kept.retain(|it| it.is_younger_than(KEPT_FOR));
                kept.drain(..kept.len().saturating_sub(MAX_KEPT - 1));
                Calibration {
                    unix_time: unix_now(),
                    costs: costs::time_host(scratch)?,
                }
            }
        };
        for (signatures, validators) in rows {
            costs::time_scheme(&mut newest.costs, signatures, *validators)?;
        }

        // Costs are interpolated between rows, so those of other experiments would change this one.
        let mut costs = newest.costs.clone();
        costs.schemes.retain(|row| {
            let is_this = |(signatures, validators): &(Signatures, usize)| {
                row.signatures == signatures.variant() && row.validators == *validators
            };
            rows.iter().any(is_this)
        });
        let earlier: Vec<_> = kept.iter().map(|it| it.costs.clone()).collect();
        costs.cover_drift(&earlier);

        kept.push(newest);
        if let Err(error) = self.save(&file, &kept) {
            let folder = self.folder.display();
            note(&format!(
                "warning: cannot cache the calibration in {folder}: {error}"
            ));
        }
        Ok(costs)
    }

    /// Also removes the files that no run has used for a week, as those of earlier builds.
    fn save(&self, file: &Path, calibrations: &[Calibration]) -> anyhow::Result<()> {
        fs::create_dir_all(&self.folder)?;
        // Under a name of its own, since other runs may be saving too.
        let unfinished = tempfile::NamedTempFile::new_in(&self.folder)?;
        fs::write(&unfinished, serde_json::to_vec(calibrations)?)?;
        unfinished.persist(file)?;
        for entry in fs::read_dir(&self.folder)?.flatten() {
            let changed = entry.metadata().and_then(|it| it.modified());
            if changed.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > KEPT_FOR)) {
                _ = fs::remove_file(entry.path());
            }
        }
        Ok(())
    }
}

/// Names all that the times depend on: this very binary, the machine, and the disk of `scratch`.
fn key(scratch: &Path) -> anyhow::Result<String> {
    let mut hasher = blake3::Hasher::new();
    hasher.update_reader(fs::File::open("/proc/self/exe")?)?;
    hasher.update(&serde_json::to_vec(&environment::describe(COMMIT))?);
    // Machines of one kind may share a home.
    hasher.update(nix::sys::utsname::uname()?.nodename().as_encoded_bytes());
    hasher.update(&scratch.metadata()?.dev().to_be_bytes());
    Ok(hasher.finalize().to_hex()[..32].into())
}
