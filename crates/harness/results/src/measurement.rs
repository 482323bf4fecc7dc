//! The status and the figures of one trial. What was not measured is `None`, and null in JSON.

use std::collections::BTreeMap;

use quorumbench_spec::{Emulator, Episode, FaultKind, Spec};
use serde::{Deserialize, Serialize};

use crate::{
    AdapterReport, Bottleneck, EngineReport, Phase, PhaseName, SignatureTime, SiteReport, Stages,
    Utilisation, ValidatorReport,
};

/// How a run ended, from the worst to the best. A run has the first status that fits it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RunStatus {
    Unsafe,
    #[default]
    Failed,
    Invalid,
    Stalled,
    Halted,
    Saturated,
    Ok,
}

impl RunStatus {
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
    pub status: RunStatus,
    pub reason: Option<String>,
    /// What a reader must know before quoting the figures.
    #[serde(default)]
    pub warnings: Vec<String>,
    /// Not in a simulation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub engine: Option<EngineReport>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub adapter: Option<AdapterReport>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub order_audit: Option<OrderReport>,
    /// This is the manifest's `duration`, except in the trial that confirms a search.
    pub window_seconds: Option<f64>,
    /// How long load went on after the window.
    pub extension_seconds: Option<f64>,
    /// If the window was too short to tell whether the committee keeps up, a length that would be
    /// enough.
    pub needed_window_seconds: Option<f64>,
    pub offered_tps: u64,
    pub throughput_tps: Option<f64>,
    pub latency_ms: Option<Latency>,
    /// The mean latency up to the earliest commit at any correct validator. Only where they all
    /// read one clock.
    pub first_commit_latency_ms: Option<f64>,
    pub stages_ms: Option<Stages>,
    pub signatures_ms: Option<SignatureTime>,
    pub bottleneck: Option<Bottleneck>,
    /// Empty without faults and bursts.
    #[serde(default)]
    pub phases: Vec<Phase>,
    /// The longest time from the end of a fault or burst until latency was normal again. Null if it
    /// never was after the last.
    pub back_to_normal_ms: Option<f64>,
    /// The use of each resource by the validator that used most of it.
    pub busiest_percent: Option<Utilisation>,
    pub transactions: Option<Transactions>,
    /// With `load.failover`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failovers: Option<Failovers>,
    /// With bursts: from the end of the last until the backlog was back at its floor, if it ever
    /// was.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub burst_drain_ms: Option<f64>,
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
    /// The same CPU time, split into `payload`, `authenticators`, `coding` and `other`.
    pub cpu_seconds_by_content: Option<BTreeMap<String, f64>>,
    pub sent_bytes_by_kind: Option<BTreeMap<String, u64>>,
    /// The same bytes, split into `payload`, `authenticators`, `coding` and `other`.
    pub sent_bytes_by_content: Option<BTreeMap<String, u64>>,
    /// With Byzantine validators in an asynchronous protocol: the lowest share of one decision's
    /// slots that the correct ones had.
    pub least_correct_share: Option<f64>,
    /// The longest time without a commit that reaches into the window, in its whole length.
    pub longest_gap_ms: Option<f64>,
    /// The validators that any correct one has blocklisted.
    pub blocklisted: Option<Vec<usize>>,
    #[serde(default)]
    pub faults: Vec<FaultReport>,
    /// By id.
    pub validators: Option<Vec<ValidatorReport>>,
    /// Empty where validators have no sites.
    #[serde(default)]
    pub sites: Vec<SiteReport>,
}

/// How much of the correct validators' commit orders was compared.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct OrderReport {
    /// The heights that two or more of them reported.
    pub heights: u64,
    /// Those of them that reported such a height.
    pub validators: usize,
}

/// A fault as it was carried out. Times are from the start of load.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FaultReport {
    pub kind: FaultKind,
    pub ids: Vec<usize>,
    pub start_seconds: f64,
    pub end_seconds: Option<f64>,
    /// From its end, or its start if it lasts, until every live, correct validator has committed a
    /// later transaction, and the outage that a lasting fault brings is over. Null if that never
    /// came.
    pub recovery_ms: Option<f64>,
}

impl FaultReport {
    /// Leaves `recovery_ms` unset, since it is known only once the load has been tallied.
    pub fn of(spec: &Spec, episode: Episode) -> Self {
        let fault = &spec.faults[episode.fault];
        Self {
            kind: fault.kind,
            ids: fault.victims(spec.topology()),
            start_seconds: episode.start.as_secs_f64(),
            end_seconds: episode.end.map(|end| end.as_secs_f64()),
            recovery_ms: None,
        }
    }
}

impl Measurement {
    pub fn failed(offered_tps: u64, reason: String) -> Self {
        Self {
            status: RunStatus::Failed,
            reason: Some(reason),
            offered_tps,
            ..Self::default()
        }
    }

    /// Whether the latency is the committee's own. Behind a growing backlog it only says how long
    /// the run was.
    pub fn has_whole_latency(&self) -> bool {
        let has_all = self
            .transactions
            .is_some_and(|counts| counts.pending + counts.rejected == 0);
        self.status == RunStatus::Ok || (self.status == RunStatus::Halted && has_all)
    }

    /// The share of the window's load that was due at a validator that was down.
    pub fn unreachable_percent(&self) -> Option<f64> {
        self.transactions
            .map(|counts| 100.0 * counts.unreachable as f64 / counts.offered.max(1) as f64)
    }

    /// The longest recovery from a fault. `None` without faults, or if any recovery never came.
    pub fn recovery_ms(&self) -> Option<f64> {
        self.faults
            .iter()
            .map(|fault| fault.recovery_ms)
            .reduce(|a, b| Some(a?.max(b?)))?
    }

    pub fn phase(&self, name: PhaseName) -> Option<&Phase> {
        self.phases.iter().find(|phase| phase.name == name)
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

/// What failing over did with the window's transactions, each of which still counts once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failovers {
    /// The transactions that went to another validator than their own.
    pub resent: u64,
    /// The copies that were announced after their transaction had committed.
    pub duplicates: u64,
}

impl Transactions {
    /// Those that a live validator should have committed, and did not.
    pub fn missing(&self) -> u64 {
        self.pending + self.rejected
    }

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
    /// This and `measured_rtt_ms` are means over `links`.
    pub requested_rtt_ms: Option<f64>,
    pub measured_rtt_ms: Option<f64>,
    /// Says which round trips are only estimates from coordinates, if any are.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub estimates: Option<String>,
    /// This and `measured_bandwidth_mbit` are those of the slowest upload.
    pub requested_bandwidth_mbit: Option<f64>,
    pub measured_bandwidth_mbit: Option<f64>,
    /// One for each kind of upload, where there are several.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub uploads: Vec<RateReport>,
    /// With `network.linkBandwidth`: the rate between one pair.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub link_bandwidth: Option<RateReport>,
    pub requested_loss_percent: Option<f64>,
    pub measured_loss_percent: Option<f64>,
    /// With Chaos Mesh: the most packets that were seen in flight from one validator to one region.
    pub peak_delayed_packets: Option<u32>,
    pub links: Vec<LinkReport>,
}

/// A limit on what a validator sends.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RateReport {
    /// The one that was probed, of those that have this limit.
    pub validator: usize,
    /// Null for no limit.
    pub requested_mbit: Option<f64>,
    /// Null too where a lower limit hides this one.
    pub measured_mbit: Option<f64>,
}

/// The probed links between two sites, or all of them where there are no sites.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LinkReport {
    pub regions: Option<[String; 2]>,
    /// The way there and the way back; 0 where nothing is emulated.
    pub requested_rtt_ms: f64,
    /// Whether that is an estimate from coordinates.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub estimated: bool,
    /// The median of the probes.
    pub measured_rtt_ms: f64,
}
