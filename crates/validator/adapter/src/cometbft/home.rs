//! Writes CometBFT's home folder from an assignment. Whatever is not written keeps its default.

use std::{fs, net::SocketAddr, path::Path};

use anyhow::{Context, bail};
use base64::{Engine as _, prelude::BASE64_STANDARD};
use ed25519_dalek::SigningKey;
use quorumbench_contract::{Assignment, saved};
use quorumbench_spec::{SchemeName, settings::lookup, spelling};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

/// CometBFT's limit on the sum is an eighth of 2^63. This leaves room for rounding up.
const MAX_TOTAL_POWER: u128 = 1 << 59;
/// Every validator needs the same, and would wait for one in the future.
const GENESIS_TIME: &str = "2026-01-01T00:00:00Z";
const NODE_ID_BYTES: usize = 20;

pub(super) struct Addresses {
    pub abci: SocketAddr,
    pub rpc: SocketAddr,
    pub metrics: SocketAddr,
}

pub(super) fn check(assignment: &Assignment) -> anyhow::Result<()> {
    preset(assignment)?;
    validator_key(assignment).map(drop)
}

/// A restart writes it all again, since the ports change, but keeps what the validator has signed.
pub(super) fn write(
    home: &Path,
    assignment: &Assignment,
    addresses: &Addresses,
) -> anyhow::Result<()> {
    let config = home.join("config");
    fs::create_dir_all(&config)?;
    fs::create_dir_all(home.join("data"))?;
    fs::write(
        config.join("config.toml"),
        configuration(assignment, addresses)?,
    )?;
    saved::save(&config.join("genesis.json"), &genesis(assignment)?)?;
    saved::save(
        &config.join("priv_validator_key.json"),
        &validator_key(assignment)?,
    )?;
    let node_key = ed25519_secret(&node_key(assignment, assignment.index));
    saved::save(
        &config.join("node_key.json"),
        &json!({"priv_key": node_key}),
    )?;
    let last_signed = home.join("data/priv_validator_state.json");
    if !last_signed.exists() {
        saved::save(&last_signed, &json!({"height": "0", "round": 0, "step": 0}))?;
    }
    Ok(())
}

fn preset(assignment: &Assignment) -> anyhow::Result<&'static str> {
    match lookup(&assignment.parameters, "settings.preset").as_deref() {
        None | Some("default") => Ok(""),
        Some("tuned") => Ok(include_str!("tuned.toml")),
        Some(_) => bail!("settings.preset: use `default` or `tuned`"),
    }
}

/// The other members, each as `ID@ADDRESS`.
pub(super) fn peers(assignment: &Assignment) -> Vec<String> {
    let members = assignment.members.iter().enumerate();
    members
        .filter(|(peer, _)| *peer != assignment.index)
        .map(|(peer, member)| format!("{}@{}", node_id(assignment, peer), member.address))
        .collect()
}

fn configuration(assignment: &Assignment, addresses: &Addresses) -> anyhow::Result<String> {
    let Addresses { abci, rpc, metrics } = addresses;
    let Assignment { index, members, .. } = assignment;
    let peers = peers(assignment).join(",");
    let listen = members[*index].address;
    let size = members.len();
    let preset = preset(assignment)?;
    Ok(format!(
        r#"moniker = "validator-{index}"
proxy_app = "tcp://{abci}"
rpc.laddr = "tcp://{rpc}"
rpc.unsafe = true
rpc.max_request_batch_size = 0
rpc.max_body_bytes = 16000000
p2p.laddr = "tcp://{listen}"
p2p.persistent_peers = "{peers}"
p2p.max_num_inbound_peers = {size}
p2p.pex = false
p2p.addr_book_strict = false
p2p.allow_duplicate_ip = true
instrumentation.prometheus = true
instrumentation.prometheus_listen_addr = "{metrics}"
{preset}"#
    ))
}

/// CometBFT's name for the scheme's keys.
fn key_type(assignment: &Assignment) -> anyhow::Result<&'static str> {
    match assignment.parameters.signatures.scheme {
        SchemeName::Ed25519 => Ok("Ed25519"),
        SchemeName::Ecdsa => Ok("Secp256k1"),
        other => bail!(
            "signatures.scheme: CometBFT has no `{}`; use `ed25519` or `ecdsa`",
            spelling(&other)
        ),
    }
}

fn typed(kind: &str, bytes: &[u8]) -> Value {
    json!({"type": format!("tendermint/{kind}"), "value": BASE64_STANDARD.encode(bytes)})
}

fn ed25519_secret(key: &SigningKey) -> Value {
    typed("PrivKeyEd25519", &key.to_keypair_bytes())
}

fn validator_key(assignment: &Assignment) -> anyhow::Result<Value> {
    let key_type = key_type(assignment)?;
    let secret = assignment.secret_key.0.as_slice().try_into().ok();
    let secret: &[u8; 32] = secret.context("secretKey: it must be 32 bytes")?;
    let key = match assignment.parameters.signatures.scheme {
        SchemeName::Ed25519 => ed25519_secret(&SigningKey::from_bytes(secret)),
        _ => typed(&format!("PrivKey{key_type}"), secret),
    };
    Ok(json!({"priv_key": key}))
}

/// Peers must know each other's ids beforehand, so every member can derive these keys. The relays
/// are what keeps strangers out.
fn node_key(assignment: &Assignment, member: usize) -> SigningKey {
    let public_key = &assignment.members[member].public_key.0;
    SigningKey::from_bytes(&blake3::derive_key(
        "quorumbench cometbft node key",
        public_key,
    ))
}

fn node_id(assignment: &Assignment, member: usize) -> String {
    let key = node_key(assignment, member).verifying_key();
    hex::encode(&Sha256::digest(key.as_bytes())[..NODE_ID_BYTES])
}

fn genesis(assignment: &Assignment) -> anyhow::Result<Value> {
    let key_type = format!("PubKey{}", key_type(assignment)?);
    let powers = voting_powers(&assignment.parameters.topology().stakes());
    let validators = std::iter::zip(&assignment.members, powers).map(|(member, power)| {
        json!({"pub_key": typed(&key_type, &member.public_key.0), "power": power.to_string()})
    });
    Ok(json!({
        "genesis_time": GENESIS_TIME,
        "chain_id": "quorumbench",
        "validators": Vec::from_iter(validators),
    }))
}

/// The stakes themselves, unless their sum is too large for CometBFT.
fn voting_powers(stakes: &[u128]) -> Vec<u128> {
    let unit = stakes.iter().sum::<u128>().div_ceil(MAX_TOTAL_POWER);
    stakes.iter().map(|stake| stake.div_ceil(unit)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stake_is_voting_power_and_is_scaled_only_when_it_must_be() {
        assert_eq!(voting_powers(&[5, 1, 1, 7]), [5, 1, 1, 7]);
        let powers = voting_powers(&[3 * 10u128.pow(33), 10u128.pow(33), 1]);
        assert!(powers.iter().sum::<u128>() <= i64::MAX as u128 / 8);
        assert!(
            powers[0].abs_diff(3 * powers[1]) <= 3 && powers[2] == 1,
            "{powers:?}"
        );
    }
}
