//! The manifest's `protocol` section, and the traits of each protocol.

use std::time::Duration;

use super::{Batching, ProtocolTraits, is_default};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    limits::{FULL_VERTEX_BATCHES, MAX_BACKOFF},
    quantity::{Size, Span},
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Protocol {
    /// The protocol.
    pub name: ProtocolName,
    /// How long a round may last before validators give up on its leader, from 10ms to 10m. In an asynchronous protocol, how long they go without progress before they repeat messages.
    pub timeout: Span,
    /// Protocols with leaders only: the [factor](protocols.md#timeouts) by which `timeout` grows after each round that times out, from 1 to 4. The default is 1, which keeps it fixed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout_backoff: Option<f64>,
    /// A batch closes once it holds this much, up to 16MB.
    pub batch_size: Size,
    /// A batch also closes once it holds this many transactions, up to 1,000,000.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub batch_transactions: Option<u64>,
    /// A batch closes this long after its first transaction if it is not full by then, up to 5s. In `dumbo-ng`, `jumbo`, `fin` and `fin-ng` it then goes on filling until its slot opens.
    pub batch_delay: Span,
    /// On a chain, and in `tusk` and `bullshark`: whether a batch goes to consensus only once a quorum has [acknowledged](protocols.md#acknowledged-batches) it. It does not wait when this is left out.
    #[serde(skip_serializing_if = "is_default")]
    pub batch_acks: bool,
    /// On a chain, with `batchAcks`: whether only a batch's author waits for them, while other leaders propose it as soon as they have it.
    #[serde(skip_serializing_if = "is_default")]
    pub optimistic_batches: bool,
    /// DAG protocols only: whether a batch goes on filling until its vertex is made, and leaves with it. A vertex then holds one batch.
    #[serde(skip_serializing_if = "is_default")]
    pub inline_batches: bool,
    /// DAG protocols only: a vertex that has this many batches no longer waits for `headerDelay`, from 1 to 1,024; 32 when left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub header_batches: Option<usize>,
    /// DAG protocols only: how long after its last vertex a validator [waits for batches](protocols.md#on-a-dag) for the next, up to 5s. The default is `batchDelay`, and at most 50ms in `mysticeti`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub header_delay: Option<Span>,
    /// Protocols on a chain only: how long a validator that has a quorum of votes waits for the rest.
    pub vote_grace: Span,
    /// `moonshot` only: whether validators also vote to commit each certified block, as in Commit Moonshot.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit_votes: Option<bool>,
    /// `hotstuff` only: a `rotating` leader, the default, keeps two rounds; a `stable` one stays until a round times out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub leader: Option<Leader>,
    /// `mysticeti` only: how many leaders each round has, from 1 to the number of validators; 2 when left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub leaders_per_round: Option<usize>,
    /// `tusk` only: its [coin](protocols.md#the-coin) is a `threshold` signature when this is left out. With `round-robin` there is none, and leaders take turns.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub coin: Option<Coin>,
    /// The order in which validators take turns to lead: `shuffled` anew for each repeat, or as `listed`. With `stake`, each turn's leader is [drawn by stake](protocols.md#who-leads), and with `reputation` only from those that have lately taken part. The default is `shuffled`, and `listed` with an `image`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub leader_order: Option<LeaderOrder>,
    /// `jumbo` only: the paper's β, from 0 (no limit) to 1; 0.5 when left out. No lane runs more than 1/β times as fast as a quorum does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fairness: Option<f64>,
}

impl Default for Protocol {
    fn default() -> Self {
        Self {
            name: ProtocolName::Jolteon,
            timeout: Span::secs(5),
            timeout_backoff: None,
            batch_size: Size(500_000),
            batch_transactions: None,
            batch_delay: Span::millis(50),
            batch_acks: false,
            optimistic_batches: false,
            inline_batches: false,
            header_batches: None,
            header_delay: None,
            vote_grace: Span::millis(0),
            commit_votes: None,
            leader: None,
            leaders_per_round: None,
            coin: None,
            leader_order: None,
            fairness: None,
        }
    }
}

impl Protocol {
    /// The timer of a round, when `expiries` rounds have timed out since the last commit.
    pub fn timeout_after(&self, expiries: u32) -> Duration {
        let factor = self.timeout_backoff.unwrap_or(1.0);
        let growth = factor.powf(expiries.into()).min(MAX_BACKOFF);
        self.timeout.0.mul_f64(growth)
    }

    /// The most that `timeoutBackoff` can make of the timer.
    pub fn longest_timeout(&self) -> Duration {
        self.timeout_after(u32::MAX)
    }

    pub fn batching(&self) -> Batching {
        if self.inline_batches {
            Batching::FillsUntilTaken
        } else {
            self.name.traits().batching
        }
    }

    /// A vertex with this many batches waits for no more.
    pub fn full_vertex(&self) -> usize {
        self.header_batches.unwrap_or(FULL_VERTEX_BATCHES)
    }

    /// How long a vertex waits for batches under load. `headerBatches` can end that wait early.
    pub fn header_wait(&self) -> Option<Duration> {
        let filling = self.header_batches.map_or(Duration::MAX, |batches| {
            self.batch_delay.0.saturating_mul(batches as u32)
        });
        Some(self.header_delay?.0.min(filling))
    }

    /// About what [`Self::header_wait`] adds to a commit, where a message takes `delay`.
    pub fn waits_for_batches(&self, delay: Duration) -> Duration {
        let traits = self.name.traits();
        let Some((delays, wait)) = traits.delays_in_a_dag_round.zip(self.header_wait()) else {
            return Duration::ZERO;
        };
        let rounds = (2 * traits.round_trips_to_first_commit - 1) / delays;
        rounds * wait.saturating_sub(delays * delay)
    }

    pub fn has_reputation(&self) -> bool {
        self.leader_order == Some(LeaderOrder::Reputation)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ProtocolName {
    Jolteon,
    Moonshot,
    Hotstuff,
    Tusk,
    DumboNg,
    Jumbo,
    Fin,
    FinNg,
    Simplex,
    Tendermint,
    Bullshark,
    Mysticeti,
}

impl ProtocolName {
    pub fn traits(self) -> ProtocolTraits {
        // Each entry starts from the nearest protocol, and says how it differs.
        let jolteon = ProtocolTraits {
            has_leaders: true,
            skips_absent_leaders: false,
            delays_in_a_dag_round: None,
            has_coin: false,
            has_erasure_code: false,
            has_signatures: true,
            has_certificates: true,
            batching: Batching::ClosesWhenDue,
            round_trips_to_first_commit: 4,
            round_trips_between_commits: 4,
            certificates_in_a_message: |_| 1,
            lanes_run_ahead: false,
            proposers_choose_inputs: false,
        };
        let asynchronous = ProtocolTraits {
            has_leaders: false,
            has_coin: true,
            batching: Batching::FillsUntilTaken,
            round_trips_to_first_commit: 8,
            // An unlucky coin makes a decision take several attempts.
            round_trips_between_commits: 16,
            ..jolteon
        };
        let dumbo_ng = ProtocolTraits {
            certificates_in_a_message: |code| code.shards + 4,
            lanes_run_ahead: true,
            proposers_choose_inputs: true,
            ..asynchronous
        };
        let fin = ProtocolTraits {
            has_signatures: false,
            has_certificates: false,
            proposers_choose_inputs: true,
            ..asynchronous
        };
        match self {
            Self::Jolteon | Self::Moonshot => jolteon,
            Self::Hotstuff => ProtocolTraits {
                round_trips_to_first_commit: 5,
                ..jolteon
            },
            Self::Simplex | Self::Tendermint => ProtocolTraits {
                round_trips_to_first_commit: 3,
                ..jolteon
            },
            Self::Tusk => ProtocolTraits {
                delays_in_a_dag_round: Some(3),
                batching: Batching::ClosesWhenDue,
                ..asynchronous
            },
            Self::Bullshark => ProtocolTraits {
                delays_in_a_dag_round: Some(3),
                round_trips_to_first_commit: 7,
                round_trips_between_commits: 8,
                ..jolteon
            },
            Self::Mysticeti => ProtocolTraits {
                skips_absent_leaders: true,
                delays_in_a_dag_round: Some(1),
                has_certificates: false,
                round_trips_to_first_commit: 3,
                ..jolteon
            },
            Self::DumboNg => dumbo_ng,
            // JUMBO sends its vector of certificates in coded parts, one in each message.
            Self::Jumbo => ProtocolTraits {
                has_erasure_code: true,
                certificates_in_a_message: |code| code.shards.div_ceil(code.needed).max(3) + 5,
                ..dumbo_ng
            },
            Self::Fin => ProtocolTraits {
                has_erasure_code: true,
                ..fin
            },
            Self::FinNg => ProtocolTraits {
                lanes_run_ahead: true,
                ..fin
            },
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Leader {
    #[default]
    Rotating,
    Stable,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Coin {
    Threshold,
    RoundRobin,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum LeaderOrder {
    Shuffled,
    Listed,
    Stake,
    Reputation,
}
