//! commonware's authenticated network, between fixed addresses.

use std::{num::NonZeroUsize, time::Duration};

use anyhow::Context as _;
use commonware_cryptography::{
    ChaCha20Poly1305,
    ed25519::{PrivateKey, PublicKey},
};
use commonware_p2p::{
    Address, AddressableManager,
    authenticated::lookup::{self, Network, Oracle},
};
use commonware_runtime::{Quota, tokio::Context};
use commonware_stream::{
    cups::{self, Cups},
    sake::{self, Sake},
};
use commonware_utils::{NZU32, NZUsize, ordered::Map};

use crate::{adapter::Assignment, keys::Keys};

const NAMESPACE: &[u8] = b"_QUORUMBENCH_P2P";
/// A full block, and the largest batch beyond it.
const MAX_MESSAGE_BYTES: u32 = 32 << 20;
pub const MAILBOX_SIZE: NonZeroUsize = NZUsize!(1_024);

type Handshake = Cups<Sake<PrivateKey>, ChaCha20Poly1305>;

/// For each channel and peer. The ten messages a second of commonware's example would cap a benchmark.
pub fn quota() -> Quota {
    Quota::per_second(NZU32!(20_000)).allow_burst(NZU32!(1_024))
}

pub fn new(
    context: Context,
    assignment: &Assignment,
    keys: &Keys,
) -> anyhow::Result<(Network<Context, Handshake>, Oracle<PublicKey>)> {
    let sake = Sake {
        signer: keys.identity.clone(),
        synchrony_bound: Duration::from_secs(5),
        max_handshake_age: Duration::from_secs(10),
        version: sake::Version::V1,
    };
    let local = lookup::Config::local(
        Handshake::new(sake, cups::Version::V1),
        NAMESPACE,
        assignment.members[assignment.index].address,
        NonZeroUsize::new(keys.members.len()).context("no members")?,
        MAX_MESSAGE_BYTES,
        MAILBOX_SIZE,
    );
    let config = lookup::Config {
        // Every peer comes from the adapter's address.
        bypass_ip_check: true,
        allowed_handshake_rate_per_ip: quota(),
        allowed_handshake_rate_per_subnet: quota(),
        // It dials one peer at a time, and a large committee must not take minutes to connect.
        dial_frequency: Duration::from_millis(100),
        tracked_peer_sets: NZUsize!(1),
        ..local
    };
    let (network, mut oracle) = Network::new(context, config);
    let addresses = assignment
        .members
        .iter()
        .map(|member| Address::from(member.address));
    oracle.track(
        0,
        Map::from_iter_dedup(keys.members.iter().cloned().zip(addresses)),
    );
    Ok((network, oracle))
}
