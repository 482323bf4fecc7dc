//! Why a run gave its figures: where the time went, what limits the committee, and how its
//! validators, sites and phases differed.

use serde::{Deserialize, Serialize};

use crate::Latency;

/// The mean latency in five parts that add up to it, in milliseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Stages {
    /// From when a transaction was due until its validator read it, and any time for which
    /// backpressure held its batch.
    pub admission: f64,
    /// Until its batch was full, or had been open for `batchDelay`.
    pub batching: f64,
    /// Until its validator saw the batch in the proposal that would order it.
    pub inclusion: f64,
    /// Until its validator committed it.
    pub agreement: f64,
    /// Until it was executed and announced.
    pub execution: f64,
}

impl Stages {
    /// Each stage with its name, in a transaction's order.
    pub fn named(&self) -> [(&'static str, f64); 5] {
        [
            ("admission", self.admission),
            ("batching", self.batching),
            ("inclusion", self.inclusion),
            ("agreement", self.agreement),
            ("execution", self.execution),
        ]
    }

    pub fn total(&self) -> f64 {
        self.named().iter().map(|(_, time)| time).sum()
    }
}

/// The part of [`Stages::agreement`] in which a commit waited for signatures, in milliseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SignatureTime {
    pub signing: f64,
    /// Checking signatures and certificates, and forming certificates.
    pub verifying: f64,
}

impl SignatureTime {
    pub fn named(&self) -> [(&'static str, f64); 2] {
        [("signing", self.signing), ("verifying", self.verifying)]
    }

    pub fn total(&self) -> f64 {
        self.signing + self.verifying
    }
}

/// What limits a run or, in one that kept up, what its latency is mostly made of.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Bottleneck {
    pub resource: Resource,
    /// The ids of the validators at which it binds.
    pub validators: Vec<usize>,
    /// The evidence, in a sentence.
    pub reason: String,
    /// The field of the manifest that would move it, such as `network.bandwidth`.
    pub setting: String,
    /// What to do with that field, in a sentence.
    pub remedy: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Resource {
    Upload,
    Link,
    Cpu,
    Disk,
    Execution,
    Batching,
    Timeouts,
    Pipeline,
    RoundTrips,
}

/// The load that was due before, during or after a run's faults and bursts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Phase {
    pub name: PhaseName,
    /// Its first start and its last end, from the start of load.
    pub start_seconds: f64,
    pub end_seconds: f64,
    pub throughput_tps: f64,
    /// Null if none of its load committed.
    pub latency_ms: Option<Latency>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum PhaseName {
    Before,
    During,
    After,
}

/// How much of each resource was in use during the window, from 0 to 100 percent of what there
/// was. Null where a resource has no known limit, or was not measured.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Utilisation {
    pub cpu: Option<f64>,
    pub upload: Option<f64>,
    pub link: Option<f64>,
    pub disk: Option<f64>,
    pub execution: Option<f64>,
}

/// One validator's window.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ValidatorReport {
    pub name: Option<String>,
    pub site: Option<String>,
    /// This and `latency_ms` are of the load that was due at this validator.
    pub throughput_tps: Option<f64>,
    pub latency_ms: Option<Latency>,
    pub cores_used: Option<f64>,
    pub upload_mbit: Option<f64>,
    pub disk_bytes_per_second: Option<f64>,
    pub use_percent: Utilisation,
    /// Where it ran on a cluster.
    pub node: Option<String>,
    pub cpu: Option<String>,
    pub image_digest: Option<String>,
    /// How long its CPU limit held it back during the window.
    pub throttled_seconds: Option<f64>,
}

/// The window of the validators at one site.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SiteReport {
    pub name: String,
    pub validators: Vec<usize>,
    pub throughput_tps: Option<f64>,
    pub latency_ms: Option<Latency>,
    /// The use of each resource by the site's busiest validator.
    pub busiest_percent: Utilisation,
}
