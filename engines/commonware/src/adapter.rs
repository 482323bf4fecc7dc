//! The lines to and from quorumbench's adapter, as `docs/engines.md` describes them.

use std::{
    io::{BufRead, Write, stdin, stdout},
    net::SocketAddr,
    path::PathBuf,
    time::Duration,
};

use anyhow::Context;
use base64::{Engine as _, prelude::BASE64_STANDARD};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::mpsc;

/// That of the commonware crates in `Cargo.toml`.
const VERSION: &str = "2026.10.0";
/// The adapter knows a transaction by its first bytes.
const TAG_BYTES: usize = 10;
const WAITING_TRANSACTIONS: usize = 256;

#[derive(Deserialize)]
pub struct Assignment {
    pub run: String,
    pub index: usize,
    pub members: Vec<Member>,
    pub parameters: Parameters,
    pub data: PathBuf,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Member {
    pub address: SocketAddr,
    pub public_key: String,
}

#[derive(Deserialize)]
pub struct Parameters {
    pub protocol: Protocol,
    pub signatures: Signatures,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Protocol {
    #[serde(with = "humantime_serde")]
    pub timeout: Duration,
    #[serde(with = "humantime_serde")]
    pub batch_delay: Duration,
    pub batch_size: bytesize::ByteSize,
}

#[derive(Deserialize)]
pub struct Signatures {
    pub scheme: SchemeName,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum SchemeName {
    Ed25519,
    BlsMulti,
    BlsThreshold,
}

impl Assignment {
    pub fn read() -> anyhow::Result<Self> {
        let mut line = String::new();
        stdin().read_line(&mut line)?;
        serde_json::from_str(&line).context("reading the assignment from `quorumbench adapt`")
    }
}

/// Once the adapter is gone, nothing is left to do.
fn say(line: &Value) {
    if stdout().write_all(format!("{line}\n").as_bytes()).is_err() {
        std::process::exit(0);
    }
}

pub fn describe() {
    let honours = [
        "signatures.scheme",
        "protocol.timeout",
        "protocol.batchSize",
        "protocol.batchDelay",
    ];
    say(&json!({"version": VERSION, "honours": honours}));
}

pub fn report(status: &impl serde::Serialize) {
    say(&json!({"status": status}));
}

pub fn commit<'a>(height: u64, hash: &[u8], transactions: impl Iterator<Item = &'a [u8]>) {
    let tags = transactions.filter_map(|transaction| transaction.get(..TAG_BYTES));
    let tags: Vec<_> = tags.map(|tag| BASE64_STANDARD.encode(tag)).collect();
    say(&json!({"commit": {"height": height, "hash": hex::encode(hash), "transactions": tags}}));
}

/// The clients' transactions. Standard input is not read while they wait, which holds clients back.
pub fn transactions() -> mpsc::Receiver<Vec<u8>> {
    let (sender, receiver) = mpsc::channel(WAITING_TRANSACTIONS);
    std::thread::spawn(move || {
        let lines = stdin().lock().split(b'\n').map_while(Result::ok);
        for transaction in lines.map_while(|line| BASE64_STANDARD.decode(line).ok()) {
            _ = sender.blocking_send(transaction);
        }
        std::process::exit(0);
    });
    receiver
}
