//! The links between validators, as a manifest describes them. [`crate::Topology`] says what that
//! means for each link.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Spec,
    quantity::{Bandwidth, Percent, Span},
    topology::RoundTrips,
};

/// The testbed of Li, Sonnino and Jovanovic (ApPLIED 2023).
const PAPER_REGIONS: [&str; 4] = ["us-east-1", "us-west-1", "ap-southeast-2", "eu-central-1"];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Network {
    /// A ready set of the fields below, each of which overrides it.
    pub profile: Profile,
    /// The round trip between any two validators, up to 10s.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rtt: Option<Span>,
    /// Each one-way delay varies evenly by up to this much either way. Chaos Mesh then reorders packets.
    pub jitter: Span,
    /// The share of packets that each link drops, up to 50%. The `builtin` emulator drops none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub loss: Option<Percent>,
    /// Each validator's upload, from 100Kbit to 1000Gbit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bandwidth: Option<Bandwidth>,
    /// The most that one validator can send to one other, from 100Kbit to 1000Gbit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub link_bandwidth: Option<Bandwidth>,
    /// A [table of round trips](committees.md#round-trips) between sites: a CSV file, relative to the manifest, or the CSV itself. AWS regions need none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub round_trips: Option<Arc<RoundTrips>>,
    /// AWS regions, or sites of `roundTrips`, that take the validators in turn and give their round trips. Repeat a name to weight it. With `emulator: none`, also the sites of [your own clusters](clusters.md).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub regions: Option<Vec<String>>,
    /// What shapes the links. `auto` is `none` where a cloud has the `regions`. Otherwise it is one emulator for the whole experiment: `chaos-mesh` on Kubernetes if that can do every setting, `packets` in the simulator, and locally if any setting [needs it](transports.md#loss-on-the-local-backend), and else `builtin`.
    pub emulator: Emulator,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Profile {
    #[default]
    Lan,
    Regional,
    Continental,
    Global,
    #[serde(rename = "aws-4-regions")]
    Aws4Regions,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Emulator {
    #[default]
    Auto,
    ChaosMesh,
    Builtin,
    Packets,
    None,
}

impl Spec {
    /// The first field that only an emulator below the transport can honour. Above it, TCP would
    /// meet neither the loss nor the round trip.
    pub fn needs_packets(&self) -> Option<&'static str> {
        let is_shaped = self.topology().is_shaped();
        if self.network.is_lossy() {
            Some("network.loss")
        } else if is_shaped && self.transport.uses_nagle() {
            Some("transport.noDelay")
        } else if is_shaped && self.transport.congestion_control.is_some() {
            Some("transport.congestionControl")
        } else {
            None
        }
    }
}

impl Network {
    /// Fills the fields that were left out from the profile.
    pub(crate) fn apply_profile(&mut self, members_have_sites: bool) {
        // The round trip in milliseconds, and the upload in Mbit/s.
        let uniform = match self.profile {
            Profile::Lan | Profile::Aws4Regions => None,
            Profile::Regional => Some((100, 1_000)),
            Profile::Continental => Some((200, 500)),
            Profile::Global => Some((400, 100)),
        };
        if self.rtt.is_none() && self.regions.is_none() && !members_have_sites {
            self.rtt = uniform.map(|(rtt, _)| Span::millis(rtt));
            self.regions = (self.profile == Profile::Aws4Regions)
                .then(|| PAPER_REGIONS.map(String::from).into());
        }
        self.bandwidth = self
            .bandwidth
            .or(uniform.map(|(_, mbit)| Bandwidth(mbit * 1_000_000)));
    }

    pub fn is_lossy(&self) -> bool {
        self.loss.is_some_and(|loss| loss.0 > 0)
    }
}
