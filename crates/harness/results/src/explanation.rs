//! Why a run gave its figures: where the time went, what limits the committee, and how its
//! validators, sites and phases differed.

use serde::{Deserialize, Serialize};

use crate::{Latency, Transactions};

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
    Download,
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
    /// Its load that committed, whenever that was, over its length.
    pub throughput_tps: f64,
    /// The commits that it saw, whenever they were due, over its length.
    #[serde(default)]
    pub committed_tps: f64,
    /// Null if none of its load committed.
    pub latency_ms: Option<Latency>,
    /// Present if some of its load was rejected or is pending. That load counts here as later than
    /// all that committed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub latency_of_all_ms: Option<LatencyOfAll>,
    #[serde(default)]
    pub transactions: Transactions,
}

impl Phase {
    /// The share of its load at live validators that was rejected or is pending.
    pub fn missing_percent(&self) -> f64 {
        let missing = self.transactions.missing();
        100.0 * missing as f64 / (missing + self.transactions.committed).max(1) as f64
    }

    /// The latency that gains nothing from load that never committed.
    pub fn latency_of_all(&self) -> LatencyOfAll {
        self.latency_of_all_ms.unwrap_or(LatencyOfAll {
            mean: self.latency_ms.map(|latency| latency.mean),
            p50: self.latency_ms.map(|latency| latency.p50),
            p90: self.latency_ms.map(|latency| latency.p90),
            p99: self.latency_ms.map(|latency| latency.p99),
        })
    }
}

/// A percentile is null if it falls among the transactions that never committed, and the mean is
/// null if those are over 1%.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LatencyOfAll {
    pub mean: Option<f64>,
    pub p50: Option<f64>,
    pub p90: Option<f64>,
    pub p99: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum PhaseName {
    Before,
    During,
    After,
}

/// How much of each resource was in use during the window, from 0 to 100 percent of what there
/// was. Left out where a resource has no known limit, or was not measured.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Utilisation {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cpu: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub upload: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub download: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub link: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub disk: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub execution: Option<f64>,
}

impl Utilisation {
    /// The greatest use of each resource among `uses`.
    pub fn busiest(uses: impl IntoIterator<Item = Self>) -> Self {
        let most = |a: Option<f64>, b: Option<f64>| a.into_iter().chain(b).reduce(f64::max);
        uses.into_iter().fold(Self::default(), |a, b| Self {
            cpu: most(a.cpu, b.cpu),
            upload: most(a.upload, b.upload),
            download: most(a.download, b.download),
            link: most(a.link, b.link),
            disk: most(a.disk, b.disk),
            execution: most(a.execution, b.execution),
        })
    }

    /// `None` too for what is no resource of a validator.
    pub fn of(&self, resource: Resource) -> Option<f64> {
        match resource {
            Resource::Cpu => self.cpu,
            Resource::Upload => self.upload,
            Resource::Download => self.download,
            Resource::Link => self.link,
            Resource::Disk => self.disk,
            Resource::Execution => self.execution,
            _ => None,
        }
    }
}

/// One validator's window. What is not known is left out, since there may be a thousand.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ValidatorReport {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub site: Option<String>,
    /// This and `latency_ms` are of the load that was due at this validator.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub throughput_tps: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub latency_ms: Option<Latency>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cores_used: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub upload_mbit: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub disk_bytes_per_second: Option<f64>,
    pub use_percent: Utilisation,
    /// Where it ran on a cluster.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cpu: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub image_digest: Option<String>,
    /// How long its CPU limit held it back during the window.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub throttled_seconds: Option<f64>,
}

/// The window of the validators at one site.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SiteReport {
    pub name: String,
    pub validators: Vec<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub throughput_tps: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub latency_ms: Option<Latency>,
    /// The use of each resource by the site's busiest validator.
    pub busiest_percent: Utilisation,
}
