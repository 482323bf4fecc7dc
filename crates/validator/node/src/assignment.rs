//! Checks what the runner deals a validator, and keeps it on disk for a restart.

use std::{
    fs::{self, File},
    io::{ErrorKind, Write},
    os::unix::fs::OpenOptionsExt,
    path::Path,
    sync::Arc,
};

use anyhow::Context;
use quorumbench_contract::{Assignment, Conditions, Hex};
use quorumbench_crypto::{Committee, PublicKey, Scheme, schemes};
use quorumbench_netmodel::Shaping;
use quorumbench_spec::{Signatures, Spec, spelling};
use quorumbench_transport::Peer;
use serde::{Serialize, de::DeserializeOwned};

pub(crate) const ASSIGNMENT: &str = "assignment.json";
pub(crate) const CONDITIONS: &str = "conditions.json";
const MAX_DELAY_MICROS: u64 = 60_000_000;

pub(crate) struct Checked {
    pub assignment: Assignment,
    /// The assignment's parameters, with their defaults filled in.
    pub spec: Spec,
    /// For certificates, and for the coin.
    pub schemes: [Arc<dyn Scheme>; 2],
    pub peers: Vec<Peer>,
}

/// Takes a while for a large BLS committee, since it checks every proof of possession.
pub(crate) fn check(assignment: Assignment) -> Result<Checked, String> {
    let spec = assignment
        .parameters
        .clone()
        .resolved()
        .map_err(|reason| format!("parameters.{reason}"))?;
    if let Some(name) = spec
        .settings
        .iter()
        .flat_map(|settings| settings.keys())
        .next()
    {
        return Err(format!(
            "settings.{name}: quorumbench's own validator takes no settings; remove them"
        ));
    }
    let size = spec.validators;
    let lists = [
        ("members", assignment.members.len()),
        ("linkKeys", assignment.link_keys.len()),
    ];
    if let Some((field, length)) = lists.iter().find(|(_, length)| *length != size) {
        return Err(format!(
            "{field}: {length} entries for {size} validators; give one for each"
        ));
    }
    if assignment.index >= size {
        return Err(format!("index: use 0 to {}", size - 1));
    }
    let has_each_once =
        |order: &Vec<usize>| order.len() == size && (0..size).all(|member| order.contains(&member));
    if !assignment.leaders.iter().all(has_each_once) {
        return Err(format!(
            "leaders: list the members from 0 to {}, once each",
            size - 1
        ));
    }
    assignment
        .emulation
        .iter()
        .try_for_each(|shaping| check_shaping(shaping, size))?;
    let has_tls_keys = assignment.tls_key.is_some()
        && assignment
            .members
            .iter()
            .all(|it| it.tls_public_key.is_some());
    if spec.transport.is_secure() && !has_tls_keys {
        return Err("tlsKey: a secure transport needs it, and every member's tlsPublicKey".into());
    }
    let peers = std::iter::zip(&assignment.members, &assignment.link_keys)
        .map(|(member, key)| {
            let tls_public_key = member
                .tls_public_key
                .clone()
                .map(|key| key.0)
                .unwrap_or_default();
            Some(Peer {
                address: member.address,
                link_key: key.0.as_slice().try_into().ok()?,
                tls_public_key,
            })
        })
        .collect::<Option<_>>()
        .ok_or("linkKeys: each must be 32 bytes")?;
    let load = |signatures, secret: &Hex, public: Vec<[Hex; 2]>| {
        let public: Vec<_> = public
            .into_iter()
            .map(|[key, proof]| PublicKey {
                key: key.0,
                proof_of_possession: proof.0,
            })
            .collect();
        let keys = schemes::Keys {
            committee: &Committee::new(&spec.topology().stakes()),
            public: &public,
            index: assignment.index,
            secret: &secret.0,
        };
        schemes::load(signatures, &keys).map_err(|error| error.to_string())
    };
    let public = assignment.members.iter().map(|member| {
        [
            member.public_key.clone(),
            member.proof_of_possession.clone(),
        ]
    });
    let scheme = load(&spec.signatures, &assignment.secret_key, public.collect())?;
    let coin = match &assignment.coin_key {
        _ if !spec.protocol.name.traits().has_coin => scheme.clone(),
        None => {
            return Err(
                "coinKey: a protocol with a coin needs it, and every member's coinPublicKey".into(),
            );
        }
        Some(secret) => {
            let public = assignment
                .members
                .iter()
                .filter_map(|member| member.coin_public_key.clone());
            load(&Signatures::COIN, secret, public.collect())
                .map_err(|reason| format!("coinKey: {reason}"))?
        }
    };
    Ok(Checked {
        assignment,
        spec,
        schemes: [scheme, coin],
        peers,
    })
}

fn check_shaping(shaping: &Shaping, size: usize) -> Result<(), String> {
    if shaping.delay_micros.len() != size {
        Err(format!(
            "delayMicros: {} entries for {size} validators; give one for each",
            shaping.delay_micros.len()
        ))
    } else if shaping
        .delay_micros
        .iter()
        .chain([&shaping.jitter_micros])
        .any(|micros| *micros > MAX_DELAY_MICROS)
    {
        Err(format!(
            "emulation: use delays of at most {MAX_DELAY_MICROS} microseconds"
        ))
    } else if shaping.cut.len() >= size || shaping.cut.iter().any(|peer| *peer >= size) {
        Err(format!(
            "cut: list other validators, from 0 to {}, once each",
            size - 1
        ))
    } else {
        Ok(())
    }
}

pub(crate) fn check_conditions(
    conditions: &Conditions,
    assignment: &Assignment,
) -> Result<(), String> {
    let spec = &assignment.parameters;
    if conditions.emulation.is_some() != assignment.emulation.is_some() {
        return Err("emulation: give it exactly when the assignment has it".into());
    }
    conditions
        .emulation
        .iter()
        .try_for_each(|shaping| check_shaping(shaping, spec.validators))?;
    for kind in &conditions.behaviours {
        if !kind.is_byzantine()
            || !spec
                .victims_of(|fault| fault.kind == *kind)
                .contains(&assignment.index)
        {
            return Err(format!(
                "behaviours: parameters.faults plans no `{}` behaviour here",
                spelling(kind)
            ));
        }
    }
    Ok(())
}

pub(crate) fn save(path: &Path, value: &impl Serialize) -> anyhow::Result<()> {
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

pub(crate) fn load<T: DeserializeOwned>(path: &Path) -> anyhow::Result<Option<T>> {
    match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        read => {
            serde_json::from_slice(&read?).with_context(|| format!("reading {}", path.display()))
        }
    }
}
