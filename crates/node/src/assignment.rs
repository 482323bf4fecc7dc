//! Checks what the runner deals a validator, and keeps it on disk for a restart.

use std::{
    fs::{self, File},
    io::{ErrorKind, Write},
    os::unix::fs::OpenOptionsExt,
    path::Path,
    sync::Arc,
};

use anyhow::Context;
use quorumbench_crypto::{Committee, PublicKey, Scheme, schemes};
use quorumbench_experiment::contract::Assignment;
use quorumbench_transport::Peer;

const FILE: &str = "assignment.json";
const MAX_DELAY_MICROS: u64 = 60_000_000;

pub(crate) struct Checked {
    pub assignment: Assignment,
    pub scheme: Arc<dyn Scheme>,
    pub peers: Vec<Peer>,
}

/// Takes a while for a large BLS committee, since it checks every proof of possession.
pub(crate) fn check(assignment: Assignment) -> Result<Checked, String> {
    let spec = assignment.parameters.clone().resolved().map_err(|reason| format!("parameters.{reason}"))?;
    if let Some(name) = spec.settings.iter().flat_map(|settings| settings.keys()).next() {
        return Err(format!("settings.{name}: quorumbench's own validator takes no settings; remove them"));
    }
    let size = spec.validators;
    let delays = assignment.emulation.as_ref().map_or(size, |shaping| shaping.delay_micros.len());
    let lists =
        [("members", assignment.members.len()), ("linkKeys", assignment.link_keys.len()), ("delayMicros", delays)];
    if let Some((field, length)) = lists.iter().find(|(_, length)| *length != size) {
        return Err(format!("{field}: {length} entries for {size} validators; give one for each"));
    }
    if assignment.index >= size {
        return Err(format!("index: use 0 to {}", size - 1));
    }
    if let Some(shaping) = &assignment.emulation
        && shaping.delay_micros.iter().chain([&shaping.jitter_micros]).any(|micros| *micros > MAX_DELAY_MICROS)
    {
        return Err(format!("emulation: use delays of at most {MAX_DELAY_MICROS} microseconds"));
    }
    let peers = std::iter::zip(&assignment.members, &assignment.link_keys)
        .map(|(member, key)| Some(Peer { address: member.address, link_key: key.0.as_slice().try_into().ok()? }))
        .collect::<Option<_>>()
        .ok_or("linkKeys: each must be 32 bytes")?;
    let public = assignment.members.iter().map(|member| PublicKey {
        key: member.public_key.0.clone(),
        proof_of_possession: member.proof_of_possession.0.clone(),
    });
    let keys = schemes::Keys {
        committee: &Committee::new(&spec.stakes()),
        public: &public.collect::<Vec<_>>(),
        index: assignment.index,
        secret: &assignment.secret_key.0,
    };
    let scheme = schemes::load(&spec.signatures, &keys).map_err(|error| error.to_string())?;
    Ok(Checked { assignment, scheme, peers })
}

pub(crate) fn save(directory: &Path, assignment: &Assignment) -> anyhow::Result<()> {
    let unfinished = directory.join("assignment.tmp");
    let mut file = File::options().write(true).create(true).truncate(true).mode(0o600).open(&unfinished)?;
    file.write_all(&serde_json::to_vec(assignment)?)?;
    file.sync_all()?;
    Ok(fs::rename(unfinished, directory.join(FILE))?)
}

pub(crate) fn load(directory: &Path) -> anyhow::Result<Option<Assignment>> {
    let path = directory.join(FILE);
    match fs::read(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        read => serde_json::from_slice(&read?).with_context(|| format!("reading {}", path.display())),
    }
}
