//! The figures of each validator and of each site. They are rounded, since there may be a thousand.

use quorumbench_results::{
    Latency, Measurement, RunStatus, SiteReport, Utilisation, ValidatorReport,
    observations::Observations, tally::Tally,
};
use quorumbench_spec::{Spec, trial::Timing};

use crate::utilisation::Use;

/// `measurement` must have its status.
pub(crate) fn add(
    measurement: &mut Measurement,
    spec: &Spec,
    observations: &Observations,
    uses: &[Use],
) {
    let topology = spec.topology();
    let window = Timing::of(spec).window;
    let is_behind = measurement.status == RunStatus::Saturated;
    let throughput_tps = |tally: &Tally| {
        // As for the whole run: behind a growing backlog, the window's load commits late.
        let commits = if is_behind {
            tally.commits_in(&window)
        } else {
            tally.transactions.committed as f64
        };
        rounded(commits / spec.duration.0.as_secs_f64())
    };

    let validator = |(id, used): (usize, &Use)| {
        let tally = &observations.tallies[id];
        let placed = observations.placement.as_ref().map(|placement| {
            let validator = &placement.validators[id];
            (validator, &placement.hosts[validator.host])
        });
        let in_cluster = placed.filter(|(_, host)| host.node.is_some());
        ValidatorReport {
            name: topology.name(id).map(String::from),
            site: topology.site(id).map(String::from),
            throughput_tps: Some(throughput_tps(tally)),
            latency_ms: latency_ms(tally),
            cores_used: used.cores.map(rounded),
            upload_mbit: used.upload_mbit.map(rounded),
            disk_bytes_per_second: used.disk_bytes_per_second.map(rounded),
            use_percent: rounded_use(used.percent),
            node: in_cluster.and_then(|(_, host)| host.node.clone()),
            cpu: in_cluster.and_then(|(_, host)| host.machine.cpu.clone()),
            image_digest: in_cluster.and_then(|(validator, _)| validator.image_digest.clone()),
            throttled_seconds: in_cluster.and(used.throttled_seconds).map(rounded),
        }
    };
    let validators: Vec<_> = uses.iter().enumerate().map(validator).collect();

    let mut by_site = topology.by_site();
    let site = |name| {
        let ids = by_site.remove(&Some(name))?;
        let tally = Tally::sum(ids.iter().map(|id| &observations.tallies[*id]));
        Some(SiteReport {
            name: name.into(),
            throughput_tps: Some(throughput_tps(&tally)),
            latency_ms: latency_ms(&tally),
            busiest_percent: Utilisation::busiest(ids.iter().map(|id| validators[*id].use_percent)),
            validators: ids,
        })
    };
    measurement.sites = topology.sites().into_iter().filter_map(site).collect();
    let busiest = Utilisation::busiest(validators.iter().map(|it| it.use_percent));
    measurement.busiest_percent = Some(busiest);
    measurement.validators = Some(validators);
}

/// To four significant digits.
fn rounded(value: f64) -> f64 {
    format!("{value:.3e}").parse().unwrap_or(value)
}

fn latency_ms(tally: &Tally) -> Option<Latency> {
    tally.latency_ms().map(|latency| Latency {
        mean: rounded(latency.mean),
        p50: rounded(latency.p50),
        p90: rounded(latency.p90),
        p99: rounded(latency.p99),
        max: rounded(latency.max),
    })
}

fn rounded_use(used: Utilisation) -> Utilisation {
    let tenths = |percent: f64| (10.0 * percent).round() / 10.0;
    Utilisation {
        cpu: used.cpu.map(tenths),
        upload: used.upload.map(tenths),
        download: used.download.map(tenths),
        link: used.link.map(tenths),
        disk: used.disk.map(tenths),
        execution: used.execution.map(tenths),
    }
}
