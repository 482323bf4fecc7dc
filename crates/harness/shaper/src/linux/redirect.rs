//! Sends all that leaves one device through another first.
//!
//! This is nftables' `fwd` on the egress hook. tc's `mirred` would send a copy that belongs to no
//! socket, and TCP would then fill the cap's queue, and not hold back as it does on a real link.

use std::io;

use netlink_packet_core::{DefaultNla, NLM_F_ACK, NLM_F_CREATE};
use netlink_packet_netfilter::{
    NetfilterHeader, NetfilterMessage, NetfilterProtoFamily, NetfilterSubsystem,
    nftables::{
        ChainAttribute, ChainMessage, DataAttribute, DevHookNumber, Expressions, Hook, HookNumber,
        Immediate, NfTablesMessage, Register, RuleAttribute, RuleMessage, TableAttribute,
        TableMessage,
    },
    none::ControlMessage,
};
use netlink_sys::protocols::NETLINK_NETFILTER;

use super::netlink;

/// The name of the nftables table, and of its one chain.
const NAME: &str = "quorumbench";
/// From linux/netfilter/nf_tables.h.
const NFTA_FWD_SREG_DEV: u16 = 1;

/// Forwards all that leaves the device named `from` through the device with index `through`.
pub fn all_packets(from: &str, through: u32) -> io::Result<()> {
    let batch = |boundary: ControlMessage| {
        let subsystem = u8::from(NetfilterSubsystem::NfTables).into();
        NetfilterMessage::new(
            NetfilterHeader::new(NetfilterProtoFamily::Unspec, 0, subsystem),
            boundary,
        )
    };
    let change = |change| {
        NetfilterMessage::new(
            NetfilterHeader::new(NetfilterProtoFamily::NetDev, 0, 0),
            change,
        )
    };
    let requests = vec![
        (batch(ControlMessage::BatchBegin), 0),
        (change(table()), NLM_F_CREATE),
        (change(chain(from)), NLM_F_CREATE),
        (change(rule(through)), NLM_F_CREATE | NLM_F_ACK),
        (batch(ControlMessage::BatchEnd), 0),
    ];
    netlink::exchange(NETLINK_NETFILTER, requests).map(drop)
}

fn table() -> NfTablesMessage {
    NfTablesMessage::NewTable(TableMessage {
        attributes: vec![TableAttribute::Name(NAME.into())],
    })
}

fn chain(device: &str) -> NfTablesMessage {
    let hook = vec![
        Hook::Number(HookNumber::Dev(DevHookNumber::Egress)),
        Hook::Priority(0),
        Hook::NetDeviceName(device.into()),
    ];
    let attributes = vec![
        ChainAttribute::Table(NAME.into()),
        ChainAttribute::Name(NAME.into()),
        ChainAttribute::Hook(hook),
        ChainAttribute::Type("filter".into()),
    ];
    NfTablesMessage::NewChain(ChainMessage { attributes })
}

fn rule(device: u32) -> NfTablesMessage {
    let load_device = Expressions::Immediate(vec![
        Immediate::DestinationRegister(Register::Reg1),
        Immediate::Data(DataAttribute::Value(device.to_ne_bytes().into())),
    ]);
    let forward = Expressions::Other {
        expression_type: "fwd".into(),
        attributes: vec![DefaultNla::new(
            NFTA_FWD_SREG_DEV,
            u32::from(Register::Reg1).to_be_bytes().into(),
        )],
    };
    let attributes = vec![
        RuleAttribute::Table(NAME.into()),
        RuleAttribute::Chain(NAME.into()),
        RuleAttribute::Expressions(vec![load_device.into(), forward.into()]),
    ];
    NfTablesMessage::NewRule(RuleMessage { attributes })
}
