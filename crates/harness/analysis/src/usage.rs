//! What the validators did between the two ends of the window.

use std::{
    collections::BTreeMap,
    ops::{AddAssign, Sub},
};

use quorumbench_contract::{SIGNATURE_ACTIVITIES, ValidatorStatus};
use quorumbench_results::{
    AdapterReport, Measurement, ValidatorSample,
    observations::{Placement, Snapshot},
};
use quorumbench_spec::Spec;
use quorumbench_stats::median;

/// Above this share of a machine's cores, processes mostly wait for each other.
const SATURATED_SHARE: f64 = 0.8;
/// A host is crowded too when the median validator waits for a core for this share of the time.
/// Validators work in bursts and all at once, so they can wait long on a machine that is half idle.
const WAITING_SHARE: f64 = 0.25;

/// The largest queues and memory over the validators. `None` if they report neither, as in a
/// simulation.
pub(super) fn largest_queues_and_memory(snapshot: &Snapshot) -> Option<ValidatorSample> {
    let mut queued_bytes: BTreeMap<String, u64> = BTreeMap::new();
    for (queue, bytes) in snapshot
        .statuses
        .iter()
        .flat_map(|status| &status.queued_bytes)
    {
        let largest = queued_bytes.entry(queue.clone()).or_default();
        *largest = (*largest).max(*bytes);
    }
    let rss_bytes = snapshot
        .statuses
        .iter()
        .filter_map(|status| status.rss_bytes)
        .max();
    let is_reported = rss_bytes.is_some() || !queued_bytes.is_empty();
    is_reported.then_some(ValidatorSample {
        seconds: snapshot.taken.as_secs_f64(),
        rss_bytes,
        queued_bytes,
    })
}

/// How much one counter grew at each validator.
fn growth(
    before: &Snapshot,
    after: &Snapshot,
    of: fn(&ValidatorStatus) -> f64,
) -> impl Iterator<Item = f64> {
    std::iter::zip(&before.statuses, &after.statuses)
        .map(move |(before, after)| (of(after) - of(before)).max(0.0))
}

/// Adds to `totals` how much each counter of a map grew.
fn add_growth<T>(
    totals: &mut BTreeMap<String, T>,
    before: &BTreeMap<String, T>,
    after: &BTreeMap<String, T>,
) where
    T: Copy + Default + PartialOrd + AddAssign + Sub<Output = T>,
{
    for (part, count) in after {
        let earlier = before.get(part).copied().unwrap_or_default();
        let total = totals.entry(part.clone()).or_default();
        if *count > earlier {
            *total += *count - earlier;
        }
    }
}

fn by_content(by_activity: &BTreeMap<String, f64>) -> BTreeMap<String, f64> {
    let mut totals = BTreeMap::new();
    for (activity, seconds) in by_activity {
        let content = match activity.as_str() {
            "network" | "store" => "payload",
            "coding" => "coding",
            signing if SIGNATURE_ACTIVITIES.contains(&signing) => "authenticators",
            _ => "other",
        };
        *totals.entry(content.to_owned()).or_default() += seconds;
    }
    totals
}

/// Fills in the fields that come from the validators' own counters.
pub(super) fn between(before: &Snapshot, after: &Snapshot) -> Measurement {
    let seconds = (after.taken - before.taken).as_secs_f64();

    let growth = |of| growth(before, after, of);
    let certificates: f64 = growth(|status| status.certificates as f64).sum();
    let per_certificate = |total: f64| (certificates > 0.0).then(|| total / certificates);
    let highest_round = |snapshot: &Snapshot| {
        snapshot
            .statuses
            .iter()
            .map(|status| status.round)
            .max()
            .unwrap_or(0)
    };
    let rounds = highest_round(after).saturating_sub(highest_round(before));
    let mut cpu = BTreeMap::new();
    let mut sent = BTreeMap::new();
    let mut contents = BTreeMap::new();
    for (before, after) in std::iter::zip(&before.statuses, &after.statuses) {
        add_growth(
            &mut cpu,
            &before.cpu_seconds_by_activity,
            &after.cpu_seconds_by_activity,
        );
        add_growth(
            &mut sent,
            &before.sent_bytes_by_kind,
            &after.sent_bytes_by_kind,
        );
        add_growth(
            &mut contents,
            &before.sent_bytes_by_content,
            &after.sent_bytes_by_content,
        );
    }

    // Another image may leave any counter out, which must not read as zero.
    let reported = |of: fn(&ValidatorStatus) -> bool| after.statuses.iter().any(of);

    Measurement {
        certificate_bytes: per_certificate(growth(|status| status.certificate_bytes as f64).sum())
            .filter(|bytes| *bytes > 0.0),
        certify_ms: per_certificate(1e3 * growth(|status| status.certify_seconds).sum::<f64>())
            .filter(|ms| *ms > 0.0),
        round_ms: (rounds > 0).then(|| 1e3 * seconds / rounds as f64),
        timeouts: growth(|status| status.timeouts as f64)
            .map(|count| count as u64)
            .max()
            .filter(|_| reported(|status| status.round > 0)),
        retransmissions: reported(|status| status.retransmissions.is_some()).then(|| {
            growth(|status| status.retransmissions.unwrap_or(0) as f64).sum::<f64>() as u64
        }),
        cpu_seconds: reported(|status| status.cpu_seconds > 0.0)
            .then(|| growth(|status| status.cpu_seconds).sum()),
        cpu_seconds_by_content: Some(by_content(&cpu)).filter(|cpu| !cpu.is_empty()),
        cpu_seconds_by_activity: Some(cpu).filter(|cpu| !cpu.is_empty()),
        sent_bytes_by_kind: Some(sent).filter(|sent| !sent.is_empty()),
        sent_bytes_by_content: Some(contents).filter(|contents| !contents.is_empty()),
        ..Measurement::default()
    }
}

/// Adds what the adapters round an engine used, and a warning if one may have held it back.
pub(super) fn add_adapter(
    measurement: &mut Measurement,
    before: &Snapshot,
    after: &Snapshot,
    last: &Snapshot,
) {
    let seconds = (after.taken - before.taken).as_secs_f64();
    let has_adapter = |status: &ValidatorStatus| status.adapter_cpu_seconds.is_some();
    if seconds <= 0.0 || !after.statuses.iter().any(has_adapter) {
        return;
    }
    let cpu = || growth(before, after, adapter_cpu_seconds);
    let busiest_share = cpu().fold(0.0, f64::max) / seconds;
    let memory = last.statuses.iter().map(|it| it.adapter_peak_rss_bytes);
    measurement.adapter = Some(AdapterReport {
        cpu_seconds: cpu().sum(),
        busiest_percent: 100.0 * busiest_share,
        peak_rss_bytes: memory.flatten().max(),
    });
    if busiest_share > SATURATED_SHARE {
        let warning = "an adapter's thread was nearly always busy, so the figures may measure the adapter and not the engine";
        measurement.warnings.push(warning.into());
    }
}

fn adapter_cpu_seconds(status: &ValidatorStatus) -> f64 {
    status.adapter_cpu_seconds.unwrap_or(0.0)
}

/// Adds whether real validators competed for cores.
pub(super) fn add_hosts(
    measurement: &mut Measurement,
    before: &Snapshot,
    after: &Snapshot,
    placement: &Placement,
) {
    // Without CPU times from the validators, nothing can be said.
    if measurement.cpu_seconds.is_some() {
        measurement.host_saturated =
            Some(is_a_host_crowded(before, after, placement) || is_machine_busy(before, after));
    }
}

/// Simulated validators compete for cores only when the manifest makes them share some.
pub(super) fn add_simulated_host(measurement: &mut Measurement, spec: &Spec) {
    let used_millicores =
        1e3 * (measurement.cpu_seconds.unwrap_or(0.0) / spec.duration.0.as_secs_f64());
    let shared_cores = spec.simulation.shared_cores;
    measurement.host_saturated =
        Some(shared_cores.is_some_and(|cores| used_millicores > SATURATED_SHARE * cores.0 as f64));
}

/// Whether several validators on one host used most of its cores, or waited long for them.
fn is_a_host_crowded(before: &Snapshot, after: &Snapshot, placement: &Placement) -> bool {
    let seconds = (after.taken - before.taken).as_secs_f64();
    let waits: Vec<_> = growth(before, after, |status| {
        status.core_wait_seconds.unwrap_or(0.0)
    })
    .collect();
    let cpu: Vec<_> = growth(before, after, |status| {
        status.cpu_seconds + adapter_cpu_seconds(status)
    })
    .collect();
    placement.hosts.iter().enumerate().any(|(index, host)| {
        let here: Vec<_> = (0..cpu.len())
            .filter(|validator| placement.validators[*validator].host == index)
            .collect();
        let usual_wait = median(here.iter().map(|validator| waits[*validator]));
        let have_waited = usual_wait.is_some_and(|wait| wait > WAITING_SHARE * seconds);
        let used: f64 = here.iter().map(|validator| cpu[*validator]).sum();
        let is_full = used > SATURATED_SHARE * host.machine.cores as f64 * seconds;
        here.len() > 1 && (have_waited || is_full)
    })
}

/// Whether the machine's cores were mostly busy. Unlike the validators' own counters, this also
/// sees other programs.
fn is_machine_busy(before: &Snapshot, after: &Snapshot) -> bool {
    before
        .machine_time
        .zip(after.machine_time)
        .is_some_and(|(before, after)| {
            let busy = after.busy.saturating_sub(before.busy);
            let total = after.total.saturating_sub(before.total);
            busy as f64 > SATURATED_SHARE * total as f64
        })
}
