//! What the network settings mean for each link.

pub mod regions;
mod uplink;

use std::{collections::BTreeMap, time::Duration};

pub use uplink::{CONGESTED_AFTER, LINK_QUEUE_BYTES, Parcel, Priority, STALE_AFTER, Shaping, Uplink};

use crate::{
    quantity::{Bandwidth, Span},
    spec::{Emulator, Network, Profile},
};

/// What a link adds to each message.
pub const FRAME_HEADER_BYTES: usize = 41;
/// The most that a message may have besides its payload.
pub const MAX_HEAD_BYTES: usize = 8 << 20;
/// The testbed of Li, Sonnino and Jovanovic (ApPLIED 2023).
const PAPER_REGIONS: [&str; 4] = ["us-east-1", "us-west-1", "ap-southeast-2", "eu-central-1"];

/// Where others reach a validator that has a network namespace of its own. Its tunnel's port on the host names it.
pub fn isolated_address(port: u16) -> std::net::SocketAddrV4 {
    let [high, low] = port.to_be_bytes();
    std::net::SocketAddrV4::new([10, 0, high, low].into(), port)
}

impl Network {
    /// Fills the fields that were left out from the profile.
    pub(crate) fn apply_profile(&mut self) {
        let uniform = match self.profile {
            Profile::Lan | Profile::Aws4Regions => None,
            Profile::Regional => Some((100, 1_000)),
            Profile::Continental => Some((200, 500)),
            Profile::Global => Some((400, 100)),
        };
        if self.rtt.is_none() && self.regions.is_none() {
            self.rtt = uniform.map(|(rtt, _)| Span::millis(rtt));
            self.regions = (self.profile == Profile::Aws4Regions).then(|| PAPER_REGIONS.map(String::from).into());
        }
        self.bandwidth = self.bandwidth.or(uniform.map(|(_, mbit)| Bandwidth(mbit * 1_000_000)));
    }

    pub fn region_of(&self, validator: usize) -> Option<&str> {
        let regions = self.regions.as_ref()?;
        Some(&regions[validator.checked_rem(regions.len())?])
    }

    /// The validators of each region; one group where there are no regions.
    pub fn groups(&self, validators: usize) -> BTreeMap<Option<&str>, Vec<usize>> {
        let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
        (0..validators).for_each(|validator| groups.entry(self.region_of(validator)).or_default().push(validator));
        groups
    }

    /// The round trip asked for between two different validators.
    pub fn round_trip(&self, from: usize, to: usize) -> Duration {
        let regional = || regions::round_trip(self.region_of(from)?, self.region_of(to)?);
        self.rtt.map(|rtt| rtt.0).or_else(regional).unwrap_or_default()
    }

    /// The shortest and the longest round trip in a committee.
    pub fn round_trip_range(&self, validators: usize) -> (Duration, Duration) {
        // Placement repeats, so two turns through the regions show every kind of link.
        let distinct = validators.min(2 * self.regions.as_ref().map_or(1, Vec::len));
        (0..distinct)
            .flat_map(|from| (0..from).map(move |to| self.round_trip(from, to)))
            .fold(None, |range, rtt| match range {
                None => Some((rtt, rtt)),
                Some((low, high)) => Some((rtt.min(low), rtt.max(high))),
            })
            .unwrap_or_default()
    }

    pub fn is_delayed(&self) -> bool {
        self.rtt.is_some_and(|rtt| !rtt.0.is_zero()) || self.regions.is_some()
    }

    pub fn is_lossy(&self) -> bool {
        self.loss.is_some_and(|loss| loss.0 > 0)
    }

    /// Whether any link is to differ from what the machines give.
    pub fn is_shaped(&self) -> bool {
        self.is_delayed() || self.is_lossy() || self.bandwidth.is_some()
    }

    /// The first field that asks for what real regions cannot give.
    pub fn beyond_regions(&self) -> Option<&'static str> {
        let asked = [
            ("network.rtt", self.rtt.is_some_and(|rtt| !rtt.0.is_zero())),
            ("network.jitter", !self.jitter.0.is_zero()),
            ("network.loss", self.is_lossy()),
            ("network.bandwidth", self.bandwidth.is_some()),
        ];
        asked.into_iter().find_map(|(field, is_asked)| is_asked.then_some(field))
    }

    /// Whether only a cloud can carry it out.
    pub fn needs_real_regions(&self) -> bool {
        self.emulator == Emulator::None && self.regions.is_some()
    }

    /// What the built-in emulator does to the messages that one validator sends.
    pub fn shaping(&self, from: usize, validators: usize, seed: u64) -> Shaping {
        Shaping {
            delay_micros: (0..validators).map(|to| self.round_trip(from, to).as_micros() as u64 / 2).collect(),
            jitter_micros: self.jitter.0.as_micros() as u64,
            bits_per_second: self.bandwidth.map(|bandwidth| bandwidth.0),
            loss: self.loss.map_or(0, |loss| loss.0 as u32),
            cut: Vec::new(),
            seed: seed ^ ((from as u64) << 32),
        }
    }
}
