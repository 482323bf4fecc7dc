//! The stored results of an experiment. What was not measured is null.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{
    costs::{Costs, Source},
    plan::PlannedRun,
    quantity::Rate,
    spec::{Emulator, FaultKind, LeaderOrder, Spec},
};

pub const FORMAT_VERSION: u32 = 1;
/// The name of the backend that simulates.
pub const SIMULATOR: &str = "sim";

/// The contents of `results.json`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Results {
    pub format_version: u32,
    pub experiment: String,
    pub backend: String,
    pub environment: Environment,
    /// What the simulator charged, by the name in `simulation.costs`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub costs: BTreeMap<String, Costs>,
    pub runs: Vec<Run>,
}

impl Results {
    pub fn overlaps(&self, other: &Self) -> bool {
        self.runs.iter().any(|run| other.runs.contains(run))
    }

    pub fn from_json(text: &str) -> Result<Self, String> {
        let value: serde_json::Value = serde_json::from_str(text).map_err(|error| format!("not JSON: {error}"))?;
        match value["formatVersion"].as_u64() {
            Some(version) if version == u64::from(FORMAT_VERSION) => {}
            Some(version) => {
                return Err(format!(
                    "formatVersion is {version} and this quorumbench reads {FORMAT_VERSION}; use the version that wrote it, or a later one"
                ));
            }
            None => return Err("no formatVersion, so these are not quorumbench results".into()),
        }
        let mut results: Self = serde_path_to_error::deserialize(value).map_err(|error| error.to_string())?;
        for Run { parameters, .. } in &mut results.runs {
            // Runs that lack the field had their leaders as listed.
            parameters.protocol.leader_order.get_or_insert(LeaderOrder::Listed);
            parameters.fill_defaults();
        }
        Ok(results)
    }

    /// A run that `failed` was not carried out, so it is tried again.
    pub fn has_done(&self, planned: &PlannedRun) -> bool {
        self.runs.iter().any(|run| run.answers(planned) && run.measurement.status != Status::Failed)
    }

    pub fn is_simulated(&self) -> bool {
        self.backend == SIMULATOR
    }

    /// Whether a simulation of `spec` here is charged what one of `theirs` is in `other`.
    pub fn charges_like(&self, spec: &Spec, other: &Self, theirs: &Spec) -> bool {
        match (self.costs.get(Source::name_in(spec)), other.costs.get(Source::name_in(theirs))) {
            (Some(costs), Some(others)) => costs.charges_like(others, spec),
            _ => true,
        }
    }

    /// `the local backend with 2 × AMD EPYC`.
    pub fn place(&self) -> String {
        format!("the {} backend with {}", self.backend, self.environment.machine())
    }

    /// Whether both ran on one backend and one kind of machine, as far as that is known.
    pub fn is_like(&self, other: &Self) -> bool {
        let unknown = self.environment.cores == 0 || other.environment.cores == 0;
        // A simulation depends on its costs, and not on the machine that ran it.
        self.backend == other.backend
            && (unknown || self.is_simulated() || self.environment.machine() == other.environment.machine())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Environment {
    pub version: String,
    pub commit: Option<String>,
    pub cpu: Option<String>,
    pub cores: usize,
    pub memory_bytes: Option<u64>,
    pub kernel: Option<String>,
    pub image_digest: Option<String>,
    /// On a cloud: the validators' machines, and the largest packet between them.
    pub instance_type: Option<String>,
    pub mtu: Option<u32>,
    /// The name of these results on a cluster's volume.
    pub stored_as: Option<String>,
    /// The instruction set that each library uses on this machine.
    pub crypto_backends: BTreeMap<String, String>,
    /// On a cluster, the smallest of any validator's node.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub socket_buffers: Option<SocketBuffers>,
}

/// The most that Linux lets one socket hold. A connection carries at most its buffer in each round trip.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SocketBuffers {
    pub tcp_send_bytes: u64,
    pub tcp_receive_bytes: u64,
    pub udp_send_bytes: u64,
    pub udp_receive_bytes: u64,
}

impl SocketBuffers {
    pub fn smallest(self, other: Self) -> Self {
        Self {
            tcp_send_bytes: self.tcp_send_bytes.min(other.tcp_send_bytes),
            tcp_receive_bytes: self.tcp_receive_bytes.min(other.tcp_receive_bytes),
            udp_send_bytes: self.udp_send_bytes.min(other.udp_send_bytes),
            udp_receive_bytes: self.udp_receive_bytes.min(other.udp_receive_bytes),
        }
    }
}

impl Environment {
    pub fn machine(&self) -> String {
        format!("{} × {}", self.cores, self.cpu.as_deref().unwrap_or("unknown CPU"))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Run {
    pub id: String,
    pub started_at: String,
    pub finished_at: Option<String>,
    /// The live dashboard, over the time of this run.
    pub dashboard: Option<String>,
    pub parameters: Spec,
    pub repeat: u32,
    /// For a search, the trial that confirmed its answer.
    #[serde(flatten)]
    pub measurement: Measurement,
    /// Every step of a search.
    pub trials: Vec<Measurement>,
    /// What kept a search from going higher.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limit: Option<Limit>,
}

/// The lowest rate above a search's answer that did not pass.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Limit {
    pub offered_tps: u64,
    pub reason: String,
}

impl Run {
    /// Whether this is the result of `planned`.
    pub fn answers(&self, planned: &PlannedRun) -> bool {
        self.repeat == planned.repeat && self.setting() == Spec { repeats: 1, ..planned.parameters.clone() }
    }

    /// The parameters that repeats of this run share, however many of them were asked for.
    pub fn setting(&self) -> Spec {
        Spec { repeats: 1, ..self.parameters.clone() }
    }

    /// Nothing for a run that failed before its network was set up.
    pub fn emulator(&self) -> Option<Emulator> {
        self.measurement.network.as_ref().map(|network| network.emulator)
    }

    /// The length of the window that the figures cover.
    pub fn window_seconds(&self) -> f64 {
        self.measurement.window_seconds.unwrap_or(self.parameters.duration.0.as_secs_f64())
    }

    pub fn is_search(&self) -> bool {
        self.parameters.load.rate == Rate::Search
    }
}

/// In order of precedence: a run has the first that fits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Unsafe,
    #[default]
    Failed,
    Invalid,
    Stalled,
    Halted,
    Saturated,
    Ok,
}

impl Status {
    /// Whether the command that ran it exits with 1.
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Unsafe | Self::Failed)
    }

    /// Whether the run's numbers say something about the committee.
    pub fn is_measured(self) -> bool {
        self >= Self::Stalled
    }
}

/// What one committee did under one rate of load.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Measurement {
    pub status: Status,
    pub reason: Option<String>,
    /// What a reader must know before quoting the figures.
    #[serde(default)]
    pub warnings: Vec<String>,
    /// `duration`, except in the trial that confirms a search.
    pub window_seconds: Option<f64>,
    /// How long load went on after the window.
    pub extension_seconds: Option<f64>,
    /// Where the window was too short to tell whether the committee keeps up: one that would do.
    pub needed_window_seconds: Option<f64>,
    pub offered_tps: u64,
    pub throughput_tps: Option<f64>,
    pub latency_ms: Option<Latency>,
    pub transactions: Option<Transactions>,
    pub certificate_bytes: Option<f64>,
    pub round_ms: Option<f64>,
    pub certify_ms: Option<f64>,
    pub timeouts: Option<u64>,
    /// Packets that all validators sent again in the window.
    pub retransmissions: Option<u64>,
    pub cpu_seconds: Option<f64>,
    pub peak_rss_bytes: Option<u64>,
    pub host_saturated: Option<bool>,
    pub network: Option<NetworkReport>,
    pub cpu_seconds_by_activity: Option<BTreeMap<String, f64>>,
    /// The same time as `payload`, `authenticators`, `coding` and `other`.
    pub cpu_seconds_by_content: Option<BTreeMap<String, f64>>,
    pub sent_bytes_by_kind: Option<BTreeMap<String, u64>>,
    /// The same bytes as `payload`, `authenticators`, `coding` and `other`.
    pub sent_bytes_by_content: Option<BTreeMap<String, u64>>,
    /// With Byzantine validators in an asynchronous protocol: the lowest share of one decision's slots that the correct ones had.
    pub least_correct_share: Option<f64>,
    /// The longest time without a commit that reaches into the window, in its whole length.
    pub longest_gap_ms: Option<f64>,
    /// The validators that any correct one has blocklisted.
    pub blocklisted: Option<Vec<usize>>,
    #[serde(default)]
    pub faults: Vec<FaultReport>,
    /// Null where all validators run on the machine that `environment` describes.
    pub validators: Option<Vec<ValidatorReport>>,
}

/// A fault as it was carried out. Times are from the start of load.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FaultReport {
    pub kind: FaultKind,
    pub ids: Vec<usize>,
    pub start_seconds: f64,
    pub end_seconds: Option<f64>,
    /// From its end, or its start if it lasts, until every live, correct validator has committed a later
    /// transaction, and the outage that a lasting fault brings is over. Null if that never came.
    pub recovery_ms: Option<f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ValidatorReport {
    pub node: String,
    pub cpu: Option<String>,
    pub image_digest: Option<String>,
    /// Over the window.
    pub throttled_seconds: Option<f64>,
}

impl Measurement {
    pub fn failed(offered_tps: u64, reason: String) -> Self {
        Self { status: Status::Failed, reason: Some(reason), offered_tps, ..Self::default() }
    }

    /// Whether the latency is the committee's own. Behind a growing backlog it only says how long the run was.
    pub fn has_whole_latency(&self) -> bool {
        let has_all = self.transactions.is_some_and(|counts| counts.pending + counts.rejected == 0);
        self.status == Status::Ok || (self.status == Status::Halted && has_all)
    }

    /// The share of the window's load that was due at a validator that was down.
    pub fn unreachable_percent(&self) -> Option<f64> {
        self.transactions.map(|counts| 100.0 * counts.unreachable as f64 / counts.offered.max(1) as f64)
    }

    /// The longest recovery from a fault, if there was one from each.
    pub fn recovery_ms(&self) -> Option<f64> {
        self.faults.iter().map(|fault| fault.recovery_ms).reduce(|a, b| Some(a?.max(b?)))?
    }

    /// The bytes of certificates that a year of such rounds forms.
    pub fn certificate_bytes_per_year(&self) -> Option<f64> {
        const MS_PER_YEAR: f64 = 365.25 * 86_400e3;
        Some(self.certificate_bytes? * MS_PER_YEAR / self.round_ms?)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Latency {
    pub mean: f64,
    pub p50: f64,
    pub p90: f64,
    pub p99: f64,
    pub max: f64,
}

/// The fate of every transaction that was due in the window.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Transactions {
    pub offered: u64,
    pub committed: u64,
    pub pending: u64,
    pub rejected: u64,
    pub unreachable: u64,
    pub lost: u64,
}

impl Transactions {
    pub fn accounted(&self) -> u64 {
        self.committed + self.pending + self.rejected + self.unreachable + self.lost
    }
}

impl std::ops::AddAssign for Transactions {
    fn add_assign(&mut self, other: Self) {
        self.offered += other.offered;
        self.committed += other.committed;
        self.pending += other.pending;
        self.rejected += other.rejected;
        self.unreachable += other.unreachable;
        self.lost += other.lost;
    }
}

/// The network that was asked for beside the one that the probes found.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct NetworkReport {
    pub emulator: Emulator,
    /// Why `auto` did not use Chaos Mesh on a cluster.
    pub emulator_reason: Option<String>,
    /// Means over `links`.
    pub requested_rtt_ms: Option<f64>,
    pub measured_rtt_ms: Option<f64>,
    pub requested_bandwidth_mbit: Option<f64>,
    pub measured_bandwidth_mbit: Option<f64>,
    pub requested_loss_percent: Option<f64>,
    pub measured_loss_percent: Option<f64>,
    /// With Chaos Mesh: the most packets that were seen in flight from one validator to one region.
    pub peak_delayed_packets: Option<u32>,
    pub links: Vec<LinkReport>,
}

/// The probed links between two regions, or all of them where there are no regions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LinkReport {
    pub regions: Option<[String; 2]>,
    /// 0 where nothing is emulated.
    pub requested_rtt_ms: f64,
    /// The median of the probes.
    pub measured_rtt_ms: f64,
}

/// The contents of a run's `series.json`. Times are seconds from the start of load.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Series {
    pub load: Vec<LoadSample>,
    pub validators: Vec<ValidatorSample>,
    /// Quantiles of the window's latency, each with its milliseconds, ever closer towards the tail.
    #[serde(default)]
    pub distribution: Vec<(f64, f64)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LoadSample {
    /// The middle of the interval.
    pub seconds: f64,
    pub committed_tps: f64,
    /// Of the transactions that were due in the interval.
    pub mean_latency_ms: Option<f64>,
}

/// The largest value over the validators.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ValidatorSample {
    pub seconds: f64,
    pub rss_bytes: Option<u64>,
    pub queued_bytes: BTreeMap<String, u64>,
}
