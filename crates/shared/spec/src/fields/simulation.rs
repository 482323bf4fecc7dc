//! The manifest's `simulation` section.

use super::{Spec, is_default};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::quantity::{Bandwidth, Cores, DiskSpeed, Span};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Simulation {
    /// Simulator only: `calibrated` on this machine (the default), `slow-bls`, `free-crypto`, or a `.json` file of costs, relative to the manifest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub costs: Option<String>,
    /// Simulator only: all validators and the load generator share this many cores, as on the local backend.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shared_cores: Option<Cores>,
    /// Simulator only: an [instance type](simulator.md#machines), like `t3.medium`. It gives the cores, upload, download and disk speed that are left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub machine: Option<String>,
    /// Simulator only: each validator's download, from 100Kbit to 1000Gbit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub download: Option<Bandwidth>,
    /// Simulator only: each validator's disk.
    #[serde(skip_serializing_if = "is_default")]
    pub disk: Disk,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Disk {
    /// Simulator only: how fast the disk writes, from 1KB/s to 100GB/s. It has no limit when left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub speed: Option<DiskSpeed>,
    /// Simulator only: how long a sync takes, up to 10s. The costs give that when it is left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sync: Option<Span>,
}

impl Spec {
    /// The cores of a simulated validator that shares none. The default is two, as on the machines
    /// of Li, Sonnino and Jovanovic's study of EdDSA and BLS.
    pub fn simulated_cores(&self, validator: usize) -> Cores {
        self.topology().cores(validator).unwrap_or(Cores(2_000))
    }
}

/// What `simulation.costs` names.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CostSource<'a> {
    Calibrated,
    SlowBls,
    FreeCrypto,
    File(&'a str),
}

impl<'a> CostSource<'a> {
    pub const CALIBRATED: &'static str = "calibrated";
    pub const PROFILES: [&'static str; 3] = [Self::CALIBRATED, "slow-bls", "free-crypto"];

    /// The name under which results store these costs.
    pub fn name_in(spec: &'a Spec) -> &'a str {
        spec.simulation.costs.as_deref().unwrap_or(Self::CALIBRATED)
    }

    pub fn of(spec: &'a Spec) -> Self {
        match Self::name_in(spec) {
            Self::CALIBRATED => Self::Calibrated,
            "slow-bls" => Self::SlowBls,
            "free-crypto" => Self::FreeCrypto,
            path => Self::File(path),
        }
    }
}
