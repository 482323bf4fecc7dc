//! What the harness and a validator say to each other. `docs/validator-contract.md` describes it in
//! full.

mod active_faults;
mod checks;
mod client;
mod recent;
pub mod saved;
mod stages;

use std::collections::{BTreeMap, BTreeSet};

pub use active_faults::ActiveFaults;
pub use client::{CLIENT_MAGIC, Notice, STAGES_MAGIC, client_hello, stages_hello};
use quorumbench_netmodel::Shaping;
use quorumbench_spec::{FaultKind, Spec};
pub use recent::Recent;
use serde::{Deserialize, Serialize};
pub use stages::{BatchTimes, SignatureWaits, SignatureWork, machine_clock};

pub const VERSION: u32 = 1;
/// The environment variable that holds the run's token.
pub const TOKEN_VARIABLE: &str = "QUORUMBENCH_TOKEN";
/// The environment variable that names the folder for a validator's store.
pub const DATA_VARIABLE: &str = "QUORUMBENCH_DATA";
/// Where a validator listens for the runner, its peers and its clients.
pub const ADDRESS_VARIABLES: [&str; 3] = [
    "QUORUMBENCH_CONTROL_ADDRESS",
    "QUORUMBENCH_PEER_ADDRESS",
    "QUORUMBENCH_CLIENT_ADDRESS",
];

pub const MAX_PINGS: usize = 1_000;
pub const MAX_PROBE_PACKETS: usize = 30_000;
pub const MAX_UPLOAD_PROBE_BYTES: usize = 16 << 20;

/// Whether `presented` is the run's token. Comparing hashes takes constant time.
pub fn token_matches(token: &str, presented: &[u8]) -> bool {
    blake3::hash(token.as_bytes()) == blake3::hash(presented)
}

/// Checks the value of a request's `Authorization` header.
pub fn authorise(token: &str, header: Option<&[u8]>) -> Result<(), &'static str> {
    let presented = header.and_then(|header| header.strip_prefix(b"Bearer "));
    if presented.is_some_and(|presented| token_matches(token, presented)) {
        Ok(())
    } else {
        Err("send the run's token as `Authorization: Bearer TOKEN`")
    }
}

/// The capability of shaping one's own links.
pub const EMULATION: &str = "emulation";
/// The capability of bounding each link, and of timing the upload to several peers at once.
pub const LINK_BANDWIDTH: &str = "link-bandwidth";
/// The capability of answering `POST /v1/probe`.
pub const PROBE: &str = "probe";
/// The capability of answering `PUT /v1/conditions`.
pub const CONDITIONS: &str = "conditions";
/// The capability of spending the time that the parameters' `execution` asks for.
pub const EXECUTION: &str = "execution";
/// The capability of taking turns in the order of an assignment's `leaders`.
pub const LEADER_ORDER: &str = "leader-order";
/// The capability of drawing leaders from an assignment's `leaderSeed`.
pub const LEADER_DRAWS: &str = "leader-draws";
/// The capability of drawing them only from the validators that have lately taken part.
pub const LEADER_REPUTATION: &str = "leader-reputation";
/// The capability of answering a [`stages_hello`], and of adding [`BatchTimes`] to its notices.
pub const STAGES: &str = "stages";

/// The answer to `GET /v1/info`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Info {
    pub contract: u32,
    pub implementation: String,
    /// The engine's version, for the results. Without it they take `implementation`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// Which of the manifest's fields about a validator's insides it carries out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub honours: Option<Vec<String>>,
    pub capabilities: Vec<String>,
    pub peer_port: u16,
    pub client_port: u16,
    /// The run that the validator is in; `None` while it is idle.
    pub run: Option<String>,
}

impl Info {
    pub fn can(&self, capability: &str) -> bool {
        self.capabilities
            .iter()
            .any(|declared| declared == capability)
    }
}

/// Bytes that JSON holds as a hexadecimal string.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hex(#[serde(with = "hex")] pub Vec<u8>);

/// The body of `PUT /v1/assignment`: all that a validator needs to take part in a run.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Assignment {
    pub run: String,
    /// This validator's place in `members`.
    pub index: usize,
    pub members: Vec<Member>,
    pub secret_key: Hex,
    /// The 32-byte key that this validator shares with each member.
    pub link_keys: Vec<Hex>,
    /// With an asynchronous protocol: its shares of the coin's key, one after another.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub coin_key: Option<Hex>,
    /// With `transport.secure`: a P-256 key, as PKCS #8 in DER.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tls_key: Option<Hex>,
    pub parameters: Spec,
    /// The member at each place of the leaders' rotation, unless that is the order of `members`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub leaders: Option<Vec<usize>>,
    /// In place of `leaders`: 32 bytes from which each turn's leader is drawn by stake.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub leader_seed: Option<Hex>,
    /// Present when the validator is to shape its own links.
    pub emulation: Option<Shaping>,
}

/// The body of `PUT /v1/conditions`: the faults that a validator carries out itself, from now on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Conditions {
    /// Replaces the assignment's, and is present only if that is.
    pub emulation: Option<Shaping>,
    pub behaviours: Vec<FaultKind>,
}

/// What every validator is told about one member of the committee.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Member {
    pub address: std::net::SocketAddr,
    pub public_key: Hex,
    /// Empty for schemes that need none.
    pub proof_of_possession: Hex,
    /// With an asynchronous protocol: the keys of its shares of the coin, and their proofs of
    /// possession.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub coin_public_key: Option<[Hex; 2]>,
    /// With `transport.secure`: a SubjectPublicKeyInfo in DER.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tls_public_key: Option<Hex>,
}

/// The keys of [`ValidatorStatus::cpu_seconds_by_activity`] that count as work on signatures and
/// certificates.
pub const SIGNATURE_ACTIVITIES: [&str; 7] = [
    "sign",
    "verify_proposal",
    "verify_vote",
    "assemble",
    "verify_certificate",
    "aggregate",
    "coin",
];

/// The answer to `GET /v1/status`. Counts run from the start of the process.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ValidatorStatus {
    pub connected_peers: usize,
    pub height: u64,
    pub committed_transactions: u64,
    /// The round that the validator is in.
    pub round: u64,
    pub timeouts: u64,
    /// The certificates for blocks that this validator formed, and their total size.
    pub certificates: u64,
    pub certificate_bytes: u64,
    /// The CPU time spent checking votes and assembling certificates.
    pub certify_seconds: f64,
    /// How often it blocklisted a peer for a bad signature.
    pub blocklisted: u64,
    /// The peers that it blocklisted.
    pub blocklist: BTreeSet<usize>,
    /// How often it jumped to a certified checkpoint.
    pub rejoins: u64,
    /// Packets that its links sent again, where the transport does that.
    pub retransmissions: Option<u64>,
    pub cpu_seconds: f64,
    /// The time that its threads were ready to run but had no core.
    pub core_wait_seconds: Option<f64>,
    /// The time that its CPU limit kept it from running.
    pub throttled_seconds: Option<f64>,
    pub cpu_seconds_by_activity: BTreeMap<String, f64>,
    /// How often each cryptographic activity ran.
    pub operations: BTreeMap<String, u64>,
    pub sent_bytes_by_kind: BTreeMap<String, u64>,
    pub sent_bytes_by_content: BTreeMap<String, u64>,
    /// The most bytes that it has sent to any one peer.
    pub busiest_link_bytes: Option<u64>,
    /// What has passed its download. Only the simulator limits that, so no validator reports it.
    #[serde(skip)]
    pub received_bytes: Option<u64>,
    /// The bytes that it has written to its disk.
    pub stored_bytes: Option<u64>,
    /// The time in which it was writing, syncing or reading its `log`, and its `votes`.
    pub disk_seconds: BTreeMap<String, f64>,
    /// How often it has stored its voting state.
    pub vote_writes: Option<u64>,
    /// The time that the transactions that it has executed took, over all threads.
    pub execution_seconds: Option<f64>,
    /// The time in which a closed batch waited for the `protocol`, `execution`, `disk` or `links`.
    pub held_seconds: BTreeMap<String, f64>,
    /// The lowest share of one decision's slots that correct validators had.
    pub least_correct_share: Option<f64>,
    pub queued_bytes: BTreeMap<String, u64>,
    pub rss_bytes: Option<u64>,
    pub peak_rss_bytes: u64,
    /// What an adapter round the engine has used. The other counters leave it out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub adapter_cpu_seconds: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub adapter_peak_rss_bytes: Option<u64>,
}

/// One step of a validator's commit order, from `GET /v1/commits?after=HEIGHT`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct OrderCheckpoint {
    pub height: u64,
    /// A running hash of everything committed up to this height.
    pub hash: Hex,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time: Option<CommitTime>,
}

/// [`Recent`] counts a checkpoint by its hash.
impl AsRef<[u8]> for OrderCheckpoint {
    fn as_ref(&self) -> &[u8] {
        &self.hash.0
    }
}

/// When a validator committed a height, for `firstCommitLatencyMs`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CommitTime {
    /// A reading of [`machine_clock`].
    pub micros: u64,
    /// How many of the height's transactions came from this validator's clients.
    pub own_transactions: u64,
}

/// The body of `POST /v1/probe`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ProbeRequest {
    pub peers: Vec<usize>,
    /// Round trips to time to each peer.
    pub pings: usize,
    /// Bytes to send to the first peer afterwards to time the upload; 0 for none.
    pub upload_bytes: usize,
    /// Whether those bytes are shared among all the peers, since one link cannot fill the upload.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub upload_to_all: bool,
    /// Bare packets to send to the first peer, to count those that are lost. Only the packet
    /// emulator is asked.
    #[serde(default)]
    pub packets: usize,
}

impl ProbeRequest {
    /// The peers that share `upload_bytes`.
    pub fn receivers(&self) -> &[usize] {
        if self.upload_to_all {
            &self.peers
        } else {
            self.peers.get(..1).unwrap_or_default()
        }
    }

    pub fn check(&self, me: usize, validators: usize) -> Result<(), String> {
        let is_not_a_peer = |peer: &usize| *peer == me || *peer >= validators;
        let has_repeats = BTreeSet::from_iter(&self.peers).len() < self.peers.len();
        if has_repeats || self.peers.iter().any(is_not_a_peer) {
            Err(format!(
                "peers: list other validators, from 0 to {}, once each",
                validators - 1
            ))
        } else if self.pings > MAX_PINGS {
            Err(format!("pings: use at most {MAX_PINGS}"))
        } else if self.packets > MAX_PROBE_PACKETS {
            Err(format!("packets: use at most {MAX_PROBE_PACKETS}"))
        } else if self.upload_bytes > MAX_UPLOAD_PROBE_BYTES {
            Err(format!("uploadBytes: use at most {MAX_UPLOAD_PROBE_BYTES}"))
        } else {
            Ok(())
        }
    }
}

/// The answer to `POST /v1/probe`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ProbeReport {
    /// The round trips that came back, for each requested peer.
    pub rtt_ms: Vec<Vec<f64>>,
    pub upload_bits_per_second: Option<f64>,
    pub lost_packets: Option<usize>,
}
