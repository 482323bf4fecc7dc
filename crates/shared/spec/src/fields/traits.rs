//! What the rest of quorumbench needs to know about a protocol. Code outside `consensus` asks for a
//! trait, and never for a protocol's name.

use crate::weights::ErasureCode;

#[derive(Clone, Copy)]
pub struct ProtocolTraits {
    /// Whether rounds wait for a leader until `protocol.timeout`, so that a dead leader costs time.
    pub has_leaders: bool,
    /// Whether it stops waiting for the leaders that a timeout has shown to be down.
    pub skips_absent_leaders: bool,
    /// The one-way delays from one round of its DAG to the next. `None` if it has no DAG.
    pub delays_in_a_dag_round: Option<u32>,
    /// Whether it tosses a common coin, for which validators need shares of a threshold key.
    pub has_coin: bool,
    /// Whether it sends each validator one shard of an erasure code.
    pub has_erasure_code: bool,
    /// Whether it signs anything but its coin, so that `signatures.scheme` applies.
    pub has_signatures: bool,
    /// Whether it forms certificates of signatures, so that all of `signatures` applies.
    pub has_certificates: bool,
    pub batching: Batching,
    /// An upper estimate for a healthy committee. `plan` warns of a shorter warm-up.
    pub round_trips_to_first_commit: u32,
    /// The longest ordinary gap between commits. The judge looks for a cause of any longer one.
    pub round_trips_between_commits: u32,
    /// The most that one message holds, for the committee that has this code.
    pub certificates_in_a_message: fn(ErasureCode) -> usize,
    /// Whether a validator broadcasts batches without waiting for their order, which the fault
    /// `flood` abuses.
    pub lanes_run_ahead: bool,
    /// Whether a proposer picks which validators' batches to order, which the fault
    /// `minimal-inputs` abuses.
    pub proposers_choose_inputs: bool,
}

impl ProtocolTraits {
    pub fn has_dag(&self) -> bool {
        self.delays_in_a_dag_round.is_some()
    }

    /// Whether its batches can wait for acknowledgements. A lane's slot waits for a quorum anyway,
    /// and an uncertified DAG exists to wait for none.
    pub fn takes_batch_acks(&self) -> bool {
        self.has_chain() || (self.has_dag() && self.has_certificates)
    }

    /// Whether its leaders extend a chain of certified blocks, one at a time.
    pub fn has_chain(&self) -> bool {
        self.has_leaders && !self.has_dag()
    }
}

/// What becomes of a batch that is not full when `protocol.batchDelay` has passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Batching {
    ClosesWhenDue,
    /// It goes on filling until the protocol has room for it. This suits protocols that take one
    /// batch at a time.
    FillsUntilTaken,
}
