//! The messages of the protocols on lanes.

use std::sync::Arc;

use quorumbench_crypto::{Certificate, Digest, Signature};
use quorumbench_spec::weights::ErasureCode;
use serde::{Deserialize, Serialize};

use super::{
    agreement::Step,
    committer::Decision,
    dag::{SignedBlock, Vertex},
    lanes::Content,
};
use crate::{
    core::{BatchRef, BlockRef, ByteCounts, FamilyMessage, Kind, Payload, Round, Statement},
    parts::coding::SharedProof,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Message {
    /// A signature for a certificate. Only the certificate has an effect.
    Share {
        statement: Statement,
        signature: Signature,
    },
    /// The vertex in this slot of the sender's lane.
    Header {
        slot: u64,
        vertex: Arc<Vertex>,
    },
    /// The certificate that settles a slot.
    Certified {
        author: usize,
        slot: u64,
        content: Content,
        certificate: Certificate,
    },
    /// This and `Ready` are the steps of Bracha's broadcast, which settles a slot without
    /// signatures.
    Echo(BatchRef),
    Ready(BatchRef),
    /// The recipient's shard if it comes from the batch's author, or the sender's own if it is an
    /// echo.
    Shard {
        batch: BatchRef,
        is_echo: bool,
        root: Digest,
        proof: SharedProof,
        #[serde(skip)]
        shard: Payload,
    },
    /// Asks what settled a slot.
    Ask {
        author: usize,
        slot: u64,
    },
    /// The sender's lane has not moved for a while. The number is its open slot, if it has one.
    Stuck(Option<u64>),
    /// The sender lacks some of the recipient's open slot.
    MissingSlot,
    /// Asks for a batch.
    Pull(BatchRef),
    /// The sender does not have the batch. If it `is_ordered` there, the store has dropped it.
    NotFound {
        batch: BatchRef,
        is_ordered: bool,
    },
    /// Asks for help. The sender has committed up to `height`, and `settled` has its last settled
    /// slot in each lane.
    Stalled {
        height: u64,
        settled: Vec<u64>,
    },
    /// The sender has committed up to this height.
    Reached(u64),
    /// Asks for the decision at this height.
    AskDecision(u64),
    Decision(Arc<Decision>),
    /// The sender no longer has the decision at this height.
    Pruned(u64),
    /// A step of an epoch's agreement.
    Step {
        epoch: u64,
        step: Step,
    },
    /// Asks for shares of Tusk's coins, from this round on.
    AskCoins(Round),
    /// One of the sender's own blocks in Mysticeti.
    Block(SignedBlock),
    AskBlock(BlockRef),
    /// The answer to `AskBlock`, or a block that a decision rests on.
    RelayedBlock(SignedBlock),
}

impl FamilyMessage for Message {
    const TAG: u32 = 6;

    fn kind(&self) -> &'static str {
        match self {
            Self::Share { statement, .. } if statement.kind == Kind::Coin => "coin",
            Self::Share { .. } | Self::Echo(_) | Self::Ready(_) => "vote",
            Self::Header { .. } | Self::Block(_) => "proposal",
            Self::Certified { .. } => "certificate",
            Self::Shard { .. } => "batch",
            Self::Step { step, .. } => step.kind(),
            Self::Stuck(_)
            | Self::MissingSlot
            | Self::Stalled { .. }
            | Self::Reached(_)
            | Self::AskCoins(_) => "timeout",
            Self::Ask { .. } | Self::Pull(_) | Self::NotFound { .. } => "fetch",
            Self::AskDecision(_) | Self::Decision(_) | Self::Pruned(_) => "fetch",
            Self::AskBlock(_) | Self::RelayedBlock(_) => "fetch",
        }
    }

    fn byte_counts(&self, code: ErasureCode) -> ByteCounts {
        match self {
            Self::Share { signature, .. } => ByteCounts::of_authenticators(signature.0.len()),
            Self::Block(signed) | Self::RelayedBlock(signed) => {
                ByteCounts::of_authenticators(signed.signature.0.len())
            }
            Self::Certified { certificate, .. } => {
                ByteCounts::of_authenticators(certificate.0.len())
            }
            Self::Step { step, .. } => ByteCounts::of_authenticators(step.authenticator_bytes()),
            Self::Shard { proof, shard, .. } => {
                // A validator gets a shard from everyone, which is more than the batch needs.
                let length = shard.handle.length as usize;
                let payload = length * code.needed / code.shards;
                ByteCounts {
                    payload,
                    authenticators: proof.bytes().len(),
                    coding: length - payload,
                }
            }
            Self::Header { .. }
            | Self::Echo(_)
            | Self::Ready(_)
            | Self::Ask { .. }
            | Self::Stuck(_)
            | Self::MissingSlot
            | Self::Pull(_)
            | Self::NotFound { .. }
            | Self::Stalled { .. }
            | Self::Reached(_)
            | Self::AskDecision(_)
            | Self::Decision(_)
            | Self::Pruned(_)
            | Self::AskBlock(_)
            | Self::AskCoins(_) => ByteCounts::default(),
        }
    }

    fn merkle_steps(&self) -> usize {
        match self {
            Self::Shard { proof, .. } => proof.bytes().len() / size_of::<Digest>(),
            Self::Step {
                step: Step::Fragment { proof, .. } | Step::Recast { proof, .. },
                ..
            } => proof.len() / size_of::<Digest>(),
            _ => 0,
        }
    }

    fn statement(&self) -> Option<Statement> {
        match self {
            Self::Share { statement, .. } => Some(*statement),
            Self::Block(signed) => Some(signed.block.statement()),
            _ => None,
        }
    }

    #[cfg(test)]
    fn promise(&self, recipient: usize) -> Option<crate::core::Promise> {
        use crate::core::{Promise, encode};

        let about_slot = |name: &str, batch: &BatchRef| Promise {
            subject: encode(&(name, batch.author, batch.sequence)),
            value: batch.handle.digest,
        };
        match self {
            Self::Echo(batch) => Some(about_slot("echo", batch)),
            Self::Ready(batch) => Some(about_slot("ready", batch)),
            Self::Shard { batch, .. } => Some(about_slot("shard", batch)),
            // A step such as a fragment differs from one recipient to the next.
            Self::Step { .. } => Some(Promise {
                subject: encode(&("step", self.id(), recipient)),
                value: Digest::of(&encode(self)),
            }),
            _ => None,
        }
    }

    fn with_forged_share(&self, forgery: &Signature) -> Option<Self> {
        let signature = forgery.clone();
        match self {
            &Self::Share { statement, .. } => Some(Self::Share {
                statement,
                signature,
            }),
            // Mysticeti's blocks are its votes.
            Self::Block(SignedBlock { block, .. }) => Some(Self::Block(SignedBlock {
                block: block.clone(),
                signature,
            })),
            _ => None,
        }
    }

    fn payload(&self) -> Option<&Payload> {
        match self {
            Self::Shard { shard, .. } => Some(shard),
            _ => None,
        }
    }

    fn payload_mut(&mut self) -> Option<&mut Payload> {
        match self {
            Self::Shard { shard, .. } => Some(shard),
            _ => None,
        }
    }
}

impl Message {
    /// The epoch and the id of a message that belongs to an agreement.
    pub(crate) fn id(&self) -> Option<(u64, MessageId)> {
        match self {
            Self::Share { statement, .. } => Some((
                statement.round,
                MessageId::Share(statement.kind, statement.detail),
            )),
            Self::Step { epoch, step } => Some((*epoch, step.id())),
            _ => None,
        }
    }
}

/// A correct validator sends a recipient at most one message with each id in an epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(crate) enum MessageId {
    Share(Kind, u64),
    /// The kind of step, and the numbers that tell one of that kind from another.
    Step(u8, [u16; 3]),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Audience {
    One(usize),
    /// Every validator, including this one.
    All,
}

/// A message to send, or a statement to sign and then send.
#[derive(Clone, Debug)]
pub(crate) enum Outgoing {
    Message(crate::core::Message),
    /// Goes out as a [`Message::Share`].
    Sign(Statement),
}

impl From<Message> for Outgoing {
    fn from(message: Message) -> Self {
        Self::Message(message.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn signatures_and_proofs_of_any_length_are_authenticators_but_digests_and_numbers_are_not() {
        let statement = Statement {
            kind: Kind::Slot,
            round: u64::MAX,
            value: Digest([9; 32]),
            detail: u64::MAX,
        };
        for length in [4, 48] {
            let share = Message::Share {
                statement,
                signature: Signature(vec![0; length].into()),
            };
            assert_eq!(
                share.byte_counts(ErasureCode::among_equals(7)),
                ByteCounts::of_authenticators(length)
            );
        }
        let shard = Payload::opaque(vec![0; 700].into());
        let batch = BatchRef {
            author: 0,
            sequence: 1,
            handle: shard.handle,
        };
        let shard = Message::Shard {
            batch,
            is_echo: true,
            root: statement.value,
            proof: SharedProof::new(vec![0; 96].into()),
            shard,
        };
        assert_eq!(
            shard.byte_counts(ErasureCode::among_equals(7)),
            ByteCounts {
                payload: 300,
                authenticators: 96,
                coding: 400
            }
        );
    }
}
