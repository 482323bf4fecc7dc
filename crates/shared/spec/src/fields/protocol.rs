//! The manifest's `protocol` section, and the traits of each protocol.

use super::{Batching, ProtocolTraits};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::quantity::{Size, Span};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Protocol {
    /// The protocol.
    pub name: ProtocolName,
    /// How long a round may last before validators give up on its leader, from 10ms to 10m. In an asynchronous protocol, how long they go without progress before they repeat messages.
    pub timeout: Span,
    /// A batch closes once it holds this much, up to 16MB.
    pub batch_size: Size,
    /// A batch also closes once it holds this many transactions, up to 1,000,000.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub batch_transactions: Option<u64>,
    /// A batch closes this long after its first transaction if it is not full by then, up to 5s. In an asynchronous protocol it then goes on filling until its slot opens.
    pub batch_delay: Span,
    /// Leader-based protocols only: how long a validator that has a quorum of votes waits for the rest.
    pub vote_grace: Span,
    /// `moonshot` only: whether validators also vote to commit each certified block, as in Commit Moonshot.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit_votes: Option<bool>,
    /// `hotstuff` only: a `rotating` leader, the default, keeps two rounds; a `stable` one stays until a round times out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub leader: Option<Leader>,
    /// The order in which validators take turns to lead: `shuffled` anew for each repeat, or as `listed`. With `stake`, each turn's leader is [drawn by stake](protocols.md#who-leads). The default is `shuffled`, and `listed` with an `image`.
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
            batch_size: Size(500_000),
            batch_transactions: None,
            batch_delay: Span::millis(50),
            vote_grace: Span::millis(0),
            commit_votes: None,
            leader: None,
            leader_order: None,
            fairness: None,
        }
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
}

impl ProtocolName {
    pub fn traits(self) -> ProtocolTraits {
        // Each entry starts from the nearest protocol, and says how it differs.
        let jolteon = ProtocolTraits {
            has_leaders: true,
            has_coin: false,
            has_erasure_code: false,
            has_certificates: true,
            batching: Batching::ClosesWhenDue,
            round_trips_to_first_commit: 4,
            round_trips_between_commits: 4,
            certificates_in_a_message: |_| 1,
            lanes_run_ahead: false,
            proposers_choose_inputs: false,
        };
        let tusk = ProtocolTraits {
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
            ..tusk
        };
        let fin = ProtocolTraits {
            has_certificates: false,
            proposers_choose_inputs: true,
            ..tusk
        };
        match self {
            Self::Jolteon | Self::Moonshot => jolteon,
            Self::Hotstuff => ProtocolTraits {
                round_trips_to_first_commit: 5,
                ..jolteon
            },
            Self::Tusk => tusk,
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
pub enum LeaderOrder {
    Shuffled,
    Listed,
    Stake,
}
