//! How much of its cores, upload, download, links, disk and executor each validator used.

use std::{collections::BTreeMap, time::Duration};

use quorumbench_contract::{ActiveFaults, ValidatorStatus};
use quorumbench_results::{
    PhaseName, Utilisation,
    observations::{Observations, Placement, Snapshot},
    phases::timetable,
};
use quorumbench_spec::{Spec, quantity::Bandwidth};

/// Every validator's use, by id.
pub(crate) struct Uses {
    pub in_window: Vec<Use>,
    /// Over the phase `during`. Empty unless the window has other phases too.
    pub during: Vec<Use>,
}

/// One validator's use over some time. What it does not report is `None`.
pub(crate) struct Use {
    pub percent: Utilisation,
    pub cores: Option<f64>,
    /// Whether `percent.cpu` is that of a host that it shares with others.
    pub shares_cores: bool,
    /// The cores that each activity kept busy.
    pub cores_by_activity: BTreeMap<String, f64>,
    pub throttled_seconds: Option<f64>,
    pub upload_mbit: Option<f64>,
    /// The lowest that was in force.
    pub upload_limit: Option<Bandwidth>,
    pub disk_bytes_per_second: Option<f64>,
    /// The share of the time in which the log was in use, whatever the voting state did.
    pub log_percent: Option<f64>,
    /// The mean time to store the voting state.
    pub vote_write_ms: Option<f64>,
    /// The share of the time in which a closed batch waited, by what it waited for.
    pub held_percent: BTreeMap<String, f64>,
}

/// The time between two snapshots in which no fault or burst began or ended.
struct Segment<'a> {
    before: &'a Snapshot,
    after: &'a Snapshot,
    faults: ActiveFaults<'a>,
    /// Whether each validator is down or cut off, and how many are.
    is_isolated: Vec<bool>,
    isolated: usize,
}

impl Uses {
    /// `start` and `end` are the snapshots at the window's edges.
    pub fn new(spec: &Spec, observations: &Observations, start: &Snapshot, end: &Snapshot) -> Self {
        let timetable = timetable(spec);
        let episodes = spec.episodes();
        let fault_edges = episodes.iter().flat_map(|it| [Some(it.start), it.end]);
        let phase_edges = timetable.iter().skip(1).map(|(_, time)| time.start);
        let nearest_snapshot = |edge: Duration| {
            let snapshots = observations.snapshots.over_time.iter();
            snapshots.min_by_key(|snapshot| snapshot.taken.abs_diff(edge))
        };
        let mut cuts: Vec<_> = (fault_edges.flatten().chain(phase_edges))
            .filter_map(nearest_snapshot)
            .filter(|snapshot| start.taken < snapshot.taken && snapshot.taken < end.taken)
            .chain([start, end])
            .collect();
        cuts.sort_by_key(|snapshot| snapshot.taken);
        cuts.dedup_by_key(|snapshot| snapshot.taken);

        let segments: Vec<_> = cuts
            .windows(2)
            .map(|pair| Segment::new(spec, pair[0], pair[1]))
            .collect();
        let is_during = |segment: &&Segment| {
            let middle = middle(segment.before, segment.after);
            let mut stretches = timetable.iter();
            stretches.any(|(phase, time)| *phase == PhaseName::During && time.contains(&middle))
        };
        let uses = |segments| Meter { spec, segments }.uses(observations.placement.as_ref());
        Self {
            in_window: uses(segments.iter().collect()),
            during: if timetable.len() > 1 {
                uses(segments.iter().filter(is_during).collect())
            } else {
                Vec::new()
            },
        }
    }
}

fn middle(before: &Snapshot, after: &Snapshot) -> Duration {
    (before.taken + after.taken) / 2
}

impl<'a> Segment<'a> {
    fn new(spec: &'a Spec, before: &'a Snapshot, after: &'a Snapshot) -> Self {
        let time = middle(before, after);
        let episodes = spec.episodes().into_iter();
        let in_force =
            episodes.filter(|it| it.start <= time && it.end.is_none_or(|end| time < end));
        let faults = ActiveFaults::new(spec, &in_force.map(|episode| episode.fault).collect());
        let isolated = faults.isolated();
        Self {
            before,
            after,
            faults,
            is_isolated: (0..spec.validators)
                .map(|id| isolated.contains(&id))
                .collect(),
            isolated: isolated.len(),
        }
    }

    fn seconds(&self) -> f64 {
        (self.after.taken - self.before.taken).as_secs_f64()
    }

    fn growth(&self, id: usize, of: impl Fn(&ValidatorStatus) -> Option<f64>) -> Option<f64> {
        let before = of(&self.before.statuses[id]).unwrap_or(0.0);
        Some((of(&self.after.statuses[id])? - before).max(0.0))
    }

    /// Validators count copies for peers that they cannot reach too, though those take no upload.
    fn uploaded_bits(&self, id: usize) -> Option<f64> {
        let counted = self.growth(id, |status| {
            let by_kind = &status.sent_bytes_by_kind;
            (!by_kind.is_empty()).then(|| by_kind.values().map(|bytes| *bytes as f64).sum())
        })?;
        let size = self.is_isolated.len();
        let on_its_side = if self.is_isolated[id] {
            self.isolated
        } else {
            size - self.isolated
        };
        Some(8.0 * counted * (on_its_side - 1) as f64 / (size - 1).max(1) as f64)
    }
}

/// Reads the validators' counters over some segments.
struct Meter<'a> {
    spec: &'a Spec,
    segments: Vec<&'a Segment<'a>>,
}

/// Bytes count when they are queued, so a backlog could make more than all.
fn percent(share: f64) -> f64 {
    (100.0 * share).min(100.0)
}

impl Meter<'_> {
    fn uses(&self, placement: Option<&Placement>) -> Vec<Use> {
        let cpu_seconds =
            |status: &ValidatorStatus| Some(status.cpu_seconds).filter(|it| *it > 0.0);
        let ids = 0..self.spec.validators;
        let cores: Vec<_> = ids.clone().map(|id| self.rate(id, cpu_seconds)).collect();
        ids.map(|id| self.use_of(id, &cores, placement)).collect()
    }

    fn use_of(&self, id: usize, cores: &[Option<f64>], placement: Option<&Placement>) -> Use {
        let spec = self.spec;
        let (owners, available_cores) = core_pool(spec, id, placement);
        let pooled: f64 = owners.iter().filter_map(|owner| cores[*owner]).sum();
        let cpu = cores[id].filter(|_| available_cores > 0.0);
        let link_bytes = self.rate(id, |status| Some(status.busiest_link_bytes? as f64));
        let link = link_bytes.zip(spec.topology().link_bandwidth());
        let received = self.rate(id, |status| Some(status.received_bytes? as f64));
        let download = received.zip(spec.topology().download(id));
        let use_of_limit = |(bytes, limit): (f64, Bandwidth)| percent(8.0 * bytes / limit.0 as f64);
        let disk = self.rates(id, |status| &status.disk_seconds);
        let executed = self.rate(id, |status| status.execution_seconds);
        let executed = executed.filter(|_| spec.execution.takes_time());
        let vote_writes = self.rate(id, |status| Some(status.vote_writes? as f64));
        let vote_writes = vote_writes.filter(|writes| *writes > 0.0);
        let held = self.rates(id, |status| &status.held_seconds).into_iter();
        let upload_limit = self.upload_limits(id).flatten().min();
        let uploaded = self.mean(|segment| segment.uploaded_bits(id));
        Use {
            percent: Utilisation {
                cpu: cpu.map(|_| percent(pooled / available_cores)),
                upload: upload_limit.and(uploaded).map(|_| self.upload_percent(id)),
                download: download.map(use_of_limit),
                link: link.map(use_of_limit),
                disk: disk.values().copied().reduce(f64::max).map(percent),
                execution: executed.map(|busy| percent(busy / spec.execution_cores(id))),
            },
            cores: cores[id],
            shares_cores: owners.len() > 1,
            cores_by_activity: self.rates(id, |status| &status.cpu_seconds_by_activity),
            throttled_seconds: self
                .rate(id, |status| status.throttled_seconds)
                .map(|share| share * self.seconds()),
            upload_mbit: uploaded.map(|bits| bits / 1e6),
            upload_limit,
            disk_bytes_per_second: self.rate(id, |status| Some(status.stored_bytes? as f64)),
            log_percent: disk.get("log").copied().map(percent),
            vote_write_ms: (disk.get("votes").zip(vote_writes))
                .map(|(seconds, writes)| 1e3 * seconds / writes),
            held_percent: held.map(|(cause, share)| (cause, percent(share))).collect(),
        }
    }

    fn seconds(&self) -> f64 {
        self.segments.iter().map(|segment| segment.seconds()).sum()
    }

    /// The sum of each segment's amount, for each second.
    fn mean(&self, amount: impl Fn(&Segment) -> Option<f64>) -> Option<f64> {
        let amounts = self.segments.iter().filter_map(|segment| amount(segment));
        Some(amounts.reduce(|a, b| a + b)? / self.seconds())
    }

    /// How much a counter grew in each second.
    fn rate(&self, id: usize, of: impl Fn(&ValidatorStatus) -> Option<f64>) -> Option<f64> {
        self.mean(|segment| segment.growth(id, &of))
    }

    /// The same for each counter of a map.
    fn rates(
        &self,
        id: usize,
        of: fn(&ValidatorStatus) -> &BTreeMap<String, f64>,
    ) -> BTreeMap<String, f64> {
        let last = self.segments.last().map(|it| of(&it.after.statuses[id]));
        let rate = |name: &String| {
            let rate = self.rate(id, |status| of(status).get(name).copied())?;
            Some((name.clone(), rate))
        };
        let names = last.into_iter().flat_map(BTreeMap::keys);
        names.filter_map(rate).collect()
    }

    /// The limit in each segment, which faults may change.
    fn upload_limits(&self, id: usize) -> impl Iterator<Item = Option<Bandwidth>> {
        let healthy = self.spec.topology().upload(id);
        let segments = self.segments.iter();
        segments.map(move |segment| segment.faults.upload(id, healthy))
    }

    /// The share of the time in which the upload was sending. One without a limit takes no time.
    fn upload_percent(&self, id: usize) -> f64 {
        let busy_seconds = |(segment, limit): (&&Segment, Option<Bandwidth>)| {
            let needed = segment.uploaded_bits(id)? / limit?.0 as f64;
            Some(needed.min(segment.seconds()))
        };
        let segments = self.segments.iter().zip(self.upload_limits(id));
        percent(segments.filter_map(busy_seconds).sum::<f64>() / self.seconds())
    }
}

/// The validators that use the same cores as `id`, and how many cores those are.
fn core_pool(spec: &Spec, id: usize, placement: Option<&Placement>) -> (Vec<usize>, f64) {
    let all = 0..spec.validators;
    let (owners, millicores) = match (placement, spec.topology().cores(id)) {
        (None, _) => match spec.simulation.shared_cores {
            Some(cores) => (all.collect(), cores.0),
            None => (vec![id], spec.simulated_cores(id).0),
        },
        (Some(_), Some(cores)) => (vec![id], cores.0),
        (Some(placement), None) => {
            let host = placement.validators[id].host;
            let neighbours = all.filter(|other| placement.validators[*other].host == host);
            let cores = placement.hosts[host].machine.cores as u64;
            (neighbours.collect(), 1_000 * cores)
        }
    };
    (owners, millicores as f64 / 1e3)
}
