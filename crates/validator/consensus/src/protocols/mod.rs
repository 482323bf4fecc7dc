//! The registry: the one file that lists every protocol, and every type of message and record.
//!
//! A family of protocols is a folder beside this file. It imports `core` and `parts`, and no other
//! family.

pub mod lane_based;
pub mod leader_based;

use quorumbench_spec::{Coin, ProtocolName};

use self::{
    lane_based::{
        Bullshark, Engine, Epochs, Mysticeti, Narwhal, Ordering, RoundRobin, Tusk, Variant,
    },
    leader_based::{
        HotStuff, Jolteon, Moonshot, Replica, Simplex, Tendermint, Voting, chain,
        rounds::{self, Rounds},
        simplex, tendermint,
    },
};
use crate::core::{Decoder, Message, Payload, Protocol, Record, Setup, decode};

const MESSAGES: &[Decoder<Message>] = &[
    Decoder::BATCH_MESSAGE,
    Decoder::message::<chain::Fetch>(),
    Decoder::message::<chain::Blocks>(),
    Decoder::message::<chain::Pruned>(),
    Decoder::BETWEEN_TWINS,
    Decoder::message::<rounds::Message>(),
    Decoder::message::<lane_based::Message>(),
    Decoder::message::<simplex::Message>(),
    Decoder::message::<tendermint::Message>(),
    Decoder::ACK,
];

const RECORDS: &[Decoder<Record>] = &[
    Decoder::BATCH_RECORD,
    Decoder::record::<chain::Block>(),
    Decoder::record::<chain::Checkpoint>(),
    Decoder::LANE,
    Decoder::record::<rounds::VotingState>(),
    Decoder::record::<lane_based::JournalPage>(),
    Decoder::record::<lane_based::Decision>(),
    Decoder::record::<simplex::VotingState>(),
    Decoder::record::<tendermint::VotingState>(),
];

/// The safety suite runs every protocol with its default settings, and also with these.
#[cfg(test)]
pub(crate) const SUITE_VARIANTS: &[&str] = &[
    r#"{"name": "moonshot", "commitVotes": true}"#,
    r#"{"name": "hotstuff", "leader": "stable"}"#,
    r#"{"name": "jolteon", "batchAcks": true}"#,
    r#"{"name": "tusk", "coin": "round-robin"}"#,
    r#"{"name": "bullshark", "batchAcks": true, "headerBatches": 2}"#,
    r#"{"name": "mysticeti", "inlineBatches": true}"#,
];

/// The protocol that `setup` names, without any Byzantine behaviour.
pub(crate) fn create_correct(setup: &Setup, registers: &[Record]) -> Box<dyn Protocol> {
    let in_epochs = |variant| on_lanes(Epochs::new(variant, setup), setup, registers);
    match setup.spec.protocol.name {
        ProtocolName::Jolteon => on_chain(Rounds::new(Jolteon, setup, registers), setup),
        ProtocolName::Hotstuff => {
            on_chain(Rounds::new(HotStuff::new(setup), setup, registers), setup)
        }
        ProtocolName::Moonshot => {
            on_chain(Rounds::new(Moonshot::new(setup), setup, registers), setup)
        }
        ProtocolName::Simplex => on_chain(Simplex::new(setup, registers), setup),
        ProtocolName::Tendermint => on_chain(Tendermint::new(setup, registers), setup),
        ProtocolName::Tusk if setup.spec.protocol.coin == Some(Coin::RoundRobin) => on_lanes(
            Narwhal::new(RoundRobin::new(setup), setup),
            setup,
            registers,
        ),
        ProtocolName::Tusk => on_lanes(Narwhal::new(Tusk::new(setup), setup), setup, registers),
        ProtocolName::Bullshark => {
            on_lanes(Narwhal::new(Bullshark::new(setup), setup), setup, registers)
        }
        ProtocolName::Mysticeti => on_lanes(Mysticeti::new(setup), setup, registers),
        ProtocolName::DumboNg => in_epochs(Variant::DumboNg),
        ProtocolName::Jumbo => in_epochs(Variant::Jumbo),
        ProtocolName::Fin => in_epochs(Variant::Fin),
        ProtocolName::FinNg => in_epochs(Variant::FinNg),
    }
}

fn on_chain(voting: impl Voting, setup: &Setup) -> Box<dyn Protocol> {
    Box::new(Replica::new(voting, setup))
}

fn on_lanes(
    ordering: impl Ordering + 'static,
    setup: &Setup,
    registers: &[Record],
) -> Box<dyn Protocol> {
    Box::new(Engine::new(ordering, setup, registers))
}

impl Message {
    /// `None` unless `head` and `payload` together make a well-formed message.
    pub fn decode(head: &[u8], payload: Option<Payload>) -> Option<Self> {
        decode(MESSAGES, head, payload)
    }
}

impl Record {
    /// `None` unless `head` and `payload` together make a well-formed record.
    pub fn decode(head: &[u8], payload: Option<Payload>) -> Option<Self> {
        decode(RECORDS, head, payload)
    }
}

#[cfg(test)]
mod tests {
    use super::{MESSAGES, RECORDS};

    #[test]
    fn each_list_is_in_the_order_of_its_tags_so_no_two_types_share_one() {
        assert!(MESSAGES.is_sorted_by(|one, next| one.tag < next.tag));
        assert!(RECORDS.is_sorted_by(|one, next| one.tag < next.tag));
    }
}
