//! What a backend saw during one trial. All of it is still by validator and by time; only the
//! analysis merges it.

use std::time::Duration;

use quorumbench_contract::ValidatorStatus;
use quorumbench_machine::Environment;
use quorumbench_spec::{Spec, quantity::Cores, trial::Timing};
use serde::{Deserialize, Serialize};

use crate::{FaultReport, NetworkReport, OrderReport, tally::Tally};

/// Bounds the memory of a long run with a large committee, whose snapshots are then kept further
/// apart.
const MAX_KEPT_STATUSES: u32 = 50_000;

pub struct Observations {
    /// What became of each validator's load.
    pub tallies: Vec<Tally>,
    pub snapshots: Snapshots,
    /// Taken once the load had stopped.
    pub last_snapshot: Snapshot,
    /// The time from the start of load at which the tallies were taken.
    pub end: Duration,
    /// One for each of the spec's episodes, as it was carried out.
    pub faults: Vec<FaultReport>,
    /// How two correct validators' commit orders differed, if they did.
    pub divergence: Option<String>,
    pub compared: OrderReport,
    /// The mean time from a transaction's earliest commit to the one at its own validator, by the
    /// validators' clocks.
    pub first_commit_lead_ms: Option<f64>,
    pub network: Option<NetworkReport>,
    /// How the network differed from the one that was asked for, if it did.
    pub network_fault: Option<String>,
    /// `None` in a simulation.
    pub placement: Option<Placement>,
}

/// Every validator's counters at one time.
#[derive(Clone)]
pub struct Snapshot {
    /// From the start of load.
    pub taken: Duration,
    pub statuses: Vec<ValidatorStatus>,
    /// Only where all validators share one machine.
    pub machine_time: Option<MachineTime>,
}

/// The clock ticks of all of a machine's cores since it started.
#[derive(Clone, Copy)]
pub struct MachineTime {
    pub busy: u64,
    pub total: u64,
}

/// The snapshots that are kept of one trial.
pub struct Snapshots {
    /// About one a second, in order.
    pub over_time: Vec<Snapshot>,
    pub at_window_start: Option<Snapshot>,
    pub at_window_end: Option<Snapshot>,
    timing: Timing,
    min_spacing: Duration,
}

impl Snapshots {
    pub fn new(spec: &Spec) -> Self {
        let timing = Timing::of(spec);
        Self {
            over_time: Vec::new(),
            at_window_start: None,
            at_window_end: None,
            min_spacing: timing.end * spec.validators as u32 / MAX_KEPT_STATUSES,
            timing,
        }
    }

    /// `due` is the time for which the snapshot was planned. A real one is taken a little later.
    pub fn record(&mut self, due: Duration, snapshot: Snapshot) {
        if due >= self.timing.window.start {
            self.at_window_start.get_or_insert_with(|| snapshot.clone());
        }
        if due >= self.timing.window.end {
            self.at_window_end.get_or_insert_with(|| snapshot.clone());
        }
        let previous = self.over_time.last();
        if previous.is_none_or(|previous| snapshot.taken >= previous.taken + self.min_spacing) {
            self.over_time.push(snapshot);
        }
    }
}

/// Which machine each real validator ran on.
pub struct Placement {
    pub hosts: Vec<Host>,
    pub validators: Vec<PlacedValidator>,
}

impl Placement {
    /// Whether the executors wait and do not spin. All do the same, so one crowded host decides.
    pub fn waits_out_execution(&self, spec: &Spec) -> bool {
        self.hosts.iter().enumerate().any(|(index, host)| {
            // A cluster's node sets aside the cores that a validator asks for.
            let shares_cores = |validator: &usize| {
                self.validators[*validator].host == index
                    && (host.node.is_none() || spec.topology().cores(*validator).is_none())
            };
            let sharing = (0..self.validators.len()).filter(shares_cores).count();
            let cores = Cores(1_000 * host.machine.cores as u64);
            spec.execution.waits_on(sharing, cores)
        })
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Host {
    /// Its name in a cluster.
    pub node: Option<String>,
    pub machine: Environment,
}

pub struct PlacedValidator {
    /// An index into [`Placement::hosts`].
    pub host: usize,
    pub image_digest: Option<String>,
}
