//! What the validators did between the two ends of the window.

use std::{
    collections::BTreeMap,
    ops::{AddAssign, Sub},
    time::Duration,
};

use quorumbench_consensus::Task;
use quorumbench_experiment::{
    contract::Status,
    results::{Measurement, ValidatorReport, ValidatorSample},
    stats::median,
};

use crate::Deployment;

/// Above this share of a machine's cores, processes mostly wait for each other.
pub(crate) const SATURATED_SHARE: f64 = 0.8;
/// Validators work in bursts and all at once, so they can wait long on a machine that is half idle.
const WAITING_SHARE: f64 = 0.25;

/// Every validator's status at one time.
#[derive(Clone)]
pub(crate) struct Snapshot {
    /// From the start of load.
    pub taken: Duration,
    pub statuses: Vec<Status>,
    pub machine_time: Option<(u64, u64)>,
}

impl Snapshot {
    pub fn largest(&self) -> ValidatorSample {
        let mut queued_bytes: BTreeMap<String, u64> = BTreeMap::new();
        for (queue, bytes) in self.statuses.iter().flat_map(|status| &status.queued_bytes) {
            let largest = queued_bytes.entry(queue.clone()).or_default();
            *largest = (*largest).max(*bytes);
        }
        let rss_bytes = self.statuses.iter().filter_map(|status| status.rss_bytes).max();
        ValidatorSample { seconds: self.taken.as_secs_f64(), rss_bytes, queued_bytes }
    }
}

fn growth(before: &Snapshot, after: &Snapshot, of: fn(&Status) -> f64) -> impl Iterator<Item = f64> {
    std::iter::zip(&before.statuses, &after.statuses).map(move |(before, after)| (of(after) - of(before)).max(0.0))
}

fn add_growth<T>(totals: &mut BTreeMap<String, T>, before: &BTreeMap<String, T>, after: &BTreeMap<String, T>)
where
    T: Copy + Default + PartialOrd + AddAssign + Sub<Output = T>,
{
    for (part, count) in after {
        let earlier = before.get(part).copied().unwrap_or_default();
        *totals.entry(part.clone()).or_default() += if *count > earlier { *count - earlier } else { T::default() };
    }
}

fn by_content(by_activity: &BTreeMap<String, f64>) -> BTreeMap<String, f64> {
    let mut totals = BTreeMap::new();
    for (activity, seconds) in by_activity {
        let content = match activity.as_str() {
            "network" | "store" => "payload",
            "coding" => "coding",
            signing if Task::OPERATIONS.contains(&signing) => "authenticators",
            _ => "other",
        };
        *totals.entry(content.to_owned()).or_default() += seconds;
    }
    totals
}

/// Fills in the fields that come from the validators' own counters.
pub(super) fn between(before: &Snapshot, after: &Snapshot) -> Measurement {
    let seconds = (after.taken - before.taken).as_secs_f64();
    let pairs = || std::iter::zip(&before.statuses, &after.statuses);
    let growth = |of| growth(before, after, of);
    let certificates: f64 = growth(|status| status.certificates as f64).sum();
    let per_certificate = |total: f64| (certificates > 0.0).then(|| total / certificates);
    let round = |snapshot: &Snapshot| snapshot.statuses.iter().map(|status| status.round).max().unwrap_or(0);
    let rounds = Some(round(after).saturating_sub(round(before)) as f64).filter(|rounds| *rounds > 0.0);

    let (mut cpu, mut sent, mut contents) = (BTreeMap::new(), BTreeMap::new(), BTreeMap::new());
    for (before, after) in pairs() {
        add_growth(&mut cpu, &before.cpu_seconds_by_activity, &after.cpu_seconds_by_activity);
        add_growth(&mut sent, &before.sent_bytes_by_kind, &after.sent_bytes_by_kind);
        add_growth(&mut contents, &before.sent_bytes_by_content, &after.sent_bytes_by_content);
    }

    // Another image may leave any counter out, which must not read as zero.
    let reported = |of: fn(&Status) -> bool| after.statuses.iter().any(of);

    Measurement {
        certificate_bytes: per_certificate(growth(|status| status.certificate_bytes as f64).sum())
            .filter(|bytes| *bytes > 0.0),
        certify_ms: per_certificate(1e3 * growth(|status| status.certify_seconds).sum::<f64>()).filter(|ms| *ms > 0.0),
        round_ms: rounds.map(|rounds| 1e3 * seconds / rounds),
        timeouts: growth(|status| status.timeouts as f64)
            .map(|count| count as u64)
            .max()
            .filter(|_| reported(|status| status.round > 0)),
        retransmissions: reported(|status| status.retransmissions.is_some())
            .then(|| growth(|status| status.retransmissions.unwrap_or(0) as f64).sum::<f64>() as u64),
        cpu_seconds: reported(|status| status.cpu_seconds > 0.0).then(|| growth(|status| status.cpu_seconds).sum()),
        cpu_seconds_by_content: Some(by_content(&cpu)).filter(|cpu| !cpu.is_empty()),
        cpu_seconds_by_activity: Some(cpu).filter(|cpu| !cpu.is_empty()),
        sent_bytes_by_kind: Some(sent).filter(|sent| !sent.is_empty()),
        sent_bytes_by_content: Some(contents).filter(|contents| !contents.is_empty()),
        ..Measurement::default()
    }
}

/// Adds where the validators ran, and whether they competed for cores there.
pub(super) fn place(measurement: &mut Measurement, before: &Snapshot, after: &Snapshot, deployment: &Deployment) {
    let (seconds, growth) = ((after.taken - before.taken).as_secs_f64(), |of| growth(before, after, of));
    let mut hosts = vec![(0, 0.0); deployment.hosts.len()];
    for (validator, seconds) in deployment.validators.iter().zip(growth(|status| status.cpu_seconds)) {
        hosts[validator.host] = (hosts[validator.host].0 + 1, hosts[validator.host].1 + seconds);
    }
    let waiting = median(growth(|status| status.core_wait_seconds.unwrap_or(0.0))) > Some(WAITING_SHARE * seconds);
    let crowded = std::iter::zip(hosts, &deployment.hosts).any(|((validators, used), host)| {
        validators > 1 && (waiting || used > SATURATED_SHARE * host.machine.cores as f64 * seconds)
    });
    let machine_busy = before.machine_time.zip(after.machine_time).is_some_and(|((busy, total), (busier, later))| {
        busier.saturating_sub(busy) as f64 > SATURATED_SHARE * later.saturating_sub(total) as f64
    });

    let placed = std::iter::zip(&deployment.validators, std::iter::zip(&before.statuses, &after.statuses)).map(
        |(validator, (before, after))| {
            let host = &deployment.hosts[validator.host];
            Some(ValidatorReport {
                node: host.node.clone()?,
                cpu: host.machine.cpu.clone(),
                image_digest: validator.image_digest(),
                throttled_seconds: after
                    .throttled_seconds
                    .zip(before.throttled_seconds)
                    .map(|(after, before)| after - before),
            })
        },
    );
    measurement.validators = placed.collect();
    measurement.host_saturated = measurement.cpu_seconds.map(|_| crowded || machine_busy);
}
