//! The settings of one run. These types yield the parser, the JSON Schema and the reference page,
//! so a field's doc comment is what users read.

mod committee;
mod engine;
mod execution;
mod fault;
mod goals;
mod load;
mod network;
mod pod;
mod protocol;
mod signatures;
mod simulation;
mod traits;
mod transport;

use std::time::Duration;

pub use committee::{Committee, Member};
pub use engine::Engine;
pub use execution::{Execution, ExecutionMode};
pub use fault::{Episode, Fault, FaultKind, Pick};
pub use goals::{RankBy, Require};
pub use load::{Arrivals, Burst, Ingress, Load, SizeShare, Trace};
pub use network::{Emulator, Network, Profile};
pub use pod::{Effect, Operator, Placement, Resources, Toleration};
pub use protocol::{Coin, Leader, LeaderOrder, Protocol, ProtocolName};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use signatures::{Group, KeyAggregation, SchemeName, Signatures, Verify};
pub use simulation::{CostSource, Disk, Simulation};
pub use traits::{Batching, ProtocolTraits};
pub use transport::{CongestionControl, Timers, Transport, TransportName};

use crate::{
    Topology,
    quantity::{Size, Span, Stake},
};

pub const VALIDATORS: std::ops::RangeInclusive<usize> = 4..=1_000;

/// Every setting of one run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Spec {
    /// In a case: up to 40 characters that stand for it in tables and plots. It changes no run and no run's id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The size of the committee, from 4 to 1,000.
    pub validators: usize,
    /// One weight for each validator, in any unit and of up to 34 digits. Quorums count weight. Equal when left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stake: Option<Vec<Stake>>,
    /// Validators that differ, in place of `validators` and `stake`.
    #[serde(skip_serializing_if = "is_default")]
    pub committee: Committee,
    /// What each validator gets of its node.
    #[serde(skip_serializing_if = "is_default")]
    pub resources: Resources,
    /// Which nodes the validators run on.
    #[serde(skip_serializing_if = "is_default")]
    pub placement: Placement,
    /// Whose validator runs. [Another engine](engines.md) has only the settings that it declares.
    #[serde(skip_serializing_if = "is_default")]
    pub engine: Engine,
    /// Kubernetes only: an image that keeps the validator contract, in place of the installation's image of the `engine`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub image: Option<String>,
    /// With `engine` or `image`: up to 16 KiB of anything, passed to the validators as it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub settings: Option<serde_json::Map<String, serde_json::Value>>,
    /// The consensus protocol and its mempool.
    pub protocol: Protocol,
    /// How votes are signed and certificates formed.
    pub signatures: Signatures,
    /// How validators talk to each other.
    pub transport: Transport,
    /// The links between validators.
    pub network: Network,
    /// Each validator's store.
    pub storage: Storage,
    /// The transactions offered to the committee.
    pub load: Load,
    /// The work that committed transactions take.
    #[serde(skip_serializing_if = "is_default")]
    pub execution: Execution,
    /// Up to 32 faults to inject, as in `{kind: crash, validators: 1, at: 10s, for: 5s}`.
    pub faults: Vec<Fault>,
    /// What the simulator charges, and for which machine.
    #[serde(skip_serializing_if = "is_default")]
    pub simulation: Simulation,
    /// Load before the measured window, up to 1h.
    pub warmup: Span,
    /// The measured window, from 1s to 6h.
    pub duration: Span,
    /// How often each setting runs, from 1 to 100. An interval needs at least 2.
    pub repeats: u32,
    /// Seeds the leaders' order, the transactions' bytes and arrivals, the emulator's jitter and the simulator, together with the repeat's number.
    pub seed: u64,
    /// The figure that verdicts rank: `p50` at a fixed rate, and otherwise `throughput`, when left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rank_by: Option<RankBy>,
    /// Limits for every run. One that misses a limit fails the experiment.
    #[serde(skip_serializing_if = "is_default")]
    pub require: Require,
}

impl Default for Spec {
    fn default() -> Self {
        Self {
            name: None,
            validators: 4,
            stake: None,
            committee: Committee::default(),
            resources: Resources::default(),
            placement: Placement::default(),
            engine: Engine::default(),
            image: None,
            settings: None,
            protocol: Protocol::default(),
            signatures: Signatures::default(),
            transport: Transport::default(),
            network: Network::default(),
            storage: Storage::default(),
            load: Load::default(),
            execution: Execution::default(),
            faults: Vec::new(),
            simulation: Simulation::default(),
            warmup: Span::secs(5),
            duration: Span::secs(30),
            repeats: 3,
            seed: 1,
            rank_by: None,
            require: Require::default(),
        }
    }
}

impl Spec {
    pub fn topology(&self) -> Topology<'_> {
        Topology::of(self)
    }

    /// The bytes, with their length prefixes, at which a batch of transactions of the mean size closes.
    pub fn batch_bytes(&self) -> u64 {
        let framed =
            crate::limits::LENGTH_PREFIX_BYTES as u64 + self.load.mean_bytes().round() as u64;
        self.protocol
            .batch_transactions
            .map_or(u64::MAX, |count| count * framed)
            .min(self.protocol.batch_size.0)
    }

    /// The schemes whose keys a validator needs.
    pub fn schemes(&self) -> impl Iterator<Item = Signatures> {
        let has_coin = self.protocol.name.traits().has_coin;
        let coin = has_coin.then_some(Signatures::COIN);
        std::iter::once(self.signatures).chain(coin)
    }

    /// How long load goes on after the window for the window's transactions to resolve, unless they
    /// do so sooner.
    pub fn drain(&self) -> Duration {
        (3 * self.protocol.timeout.0).max(Duration::from_secs(10))
    }

    /// How long load may go on after the window while it is unclear whether the committee keeps up.
    pub fn longest_extension(&self) -> Duration {
        // The window may end just as the dead leaders' turns begin.
        let dead_turns = self
            .dead_leaders()
            .map_or(Duration::ZERO, |dead| dead.longest_rotation);
        (2 * self.drain()).max(Duration::from_secs(60)) + dead_turns.min(self.duration.0)
    }

    /// What all repeats of this spec share, however many there are and whatever their case is called.
    pub fn setting(&self) -> Self {
        Self {
            name: None,
            repeats: 1,
            ..self.clone()
        }
    }

    /// This spec without `rankBy` and `require`, which judge results and do not change a run.
    pub fn without_goals(self) -> Self {
        Self {
            rank_by: None,
            require: Require::default(),
            ..self
        }
    }

    /// The bytes of its own batches that a validator may have waiting for a commit. The whole
    /// committee's fit in a quarter of a store, so retention never removes an uncommitted batch.
    pub fn mempool_window(&self) -> u64 {
        self.storage.retention.0 / (4 * self.validators.max(1) as u64)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Storage {
    /// How much of the newest batches and blocks a validator keeps, from 16MiB to 1TiB. The default grows to hold four batches of every validator.
    pub retention: Size,
    /// What reaches the disk itself before a vote leaves: the voting state (`votes`), batches and blocks too (`all`), or nothing (`none`).
    pub sync: Durability,
}

impl Default for Storage {
    fn default() -> Self {
        Self {
            retention: Size(1 << 30),
            sync: Durability::Votes,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Durability {
    None,
    Votes,
    All,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// A setting's value as a manifest spells it.
pub fn spelling(value: &impl Serialize) -> String {
    match serde_json::to_value(value) {
        Ok(serde_json::Value::String(text)) => text,
        Ok(other) => other.to_string(),
        Err(error) => error.to_string(),
    }
}
