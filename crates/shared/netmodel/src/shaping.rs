//! What an emulator is to do to the messages of one validator.

use quorumbench_spec::Spec;
use serde::{Deserialize, Serialize};

/// The links that leave one validator.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Shaping {
    /// The one-way delay to each validator.
    pub delay_micros: Vec<u64>,
    pub jitter_micros: u64,
    /// The upload that all links share.
    pub bits_per_second: Option<u64>,
    /// The most that goes to any one validator.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub link_bits_per_second: Option<u64>,
    /// The share of packets that are dropped, in millionths. The built-in emulator is given none.
    #[serde(default)]
    pub loss: u32,
    /// The validators that a partition keeps this one from.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cut: Vec<usize>,
    pub seed: u64,
}

impl Shaping {
    /// The links that `spec` gives to `sender` while no fault is in force.
    pub fn of(spec: &Spec, sender: usize, seed: u64) -> Self {
        let topology = spec.topology();
        let one_way_micros =
            |receiver| topology.round_trip(sender, receiver).as_micros() as u64 / 2;
        Self {
            delay_micros: topology.validators().map(one_way_micros).collect(),
            jitter_micros: spec.network.jitter.0.as_micros() as u64,
            bits_per_second: topology.upload(sender).map(|upload| upload.0),
            link_bits_per_second: topology.link_bandwidth().map(|link| link.0),
            loss: spec.network.loss.map_or(0, |loss| loss.0 as u32),
            ..Self::neutral(topology.size(), sender, seed)
        }
    }

    /// Links that neither delay nor limit anything, until a fault changes them.
    pub fn neutral(validators: usize, sender: usize, seed: u64) -> Self {
        Self {
            delay_micros: vec![0; validators],
            jitter_micros: 0,
            bits_per_second: None,
            link_bits_per_second: None,
            loss: 0,
            cut: Vec::new(),
            // Each sender draws its own jitter.
            seed: seed ^ ((sender as u64) << 32),
        }
    }
}
