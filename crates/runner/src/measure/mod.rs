//! Loads a committee, and watches it until the window's transactions have resolved.

mod order;
mod usage;

use std::{net::SocketAddr, time::Duration};

use futures::future::try_join_all;
use order::OrderAudit;
use quorumbench_experiment::{
    contract::{Info, OrderCheckpoint},
    results::{Measurement, Series},
};
use quorumbench_load::{Job, Progress, Tally, Target, Timing};
use tokio::time::{Instant, sleep_until};
use usage::Snapshot;

use crate::{
    Backend, RunRecord,
    api::{Api, get_all},
    judge::{Evidence, judge},
};

/// How a trial is going.
#[derive(Clone, Copy, Debug)]
pub struct Live {
    /// Since the start of load.
    pub elapsed: Duration,
    pub committed_tps: f64,
}

pub(crate) struct Outcome {
    pub measurement: Measurement,
    pub tally: Tally,
    pub series: Series,
}

pub(crate) async fn measure(
    backend: &mut impl Backend,
    record: &RunRecord,
    live: &dyn Fn(Live),
) -> anyhow::Result<Outcome> {
    let (spec, generators) = (record.spec(), Api::generators(record)?);
    let timing = Timing::of(&spec);
    let mut watch = Watch { validators: Api::validators(record)?, audit: OrderAudit::new(spec.validators) };
    prepare_load(record, &watch.validators, &generators).await?;
    try_join_all(generators.iter().map(|generator| generator.post::<()>("/v1/start", &()))).await?;

    let (start, mut series) = (Instant::now(), Series::default());
    let period = sampling_period(spec.validators, timing.window.end);
    let (mut before, mut after, mut recent) = (None, None, Vec::new());
    let mut due = Duration::ZERO;
    loop {
        sleep_until(start + due).await;
        backend.check(record).await?;
        let snapshot = watch.look(backend).await?;
        series.validators.push(snapshot.largest(start));
        for (end, time) in [(&mut before, timing.window.start), (&mut after, timing.window.end)] {
            if due >= time {
                end.get_or_insert_with(|| snapshot.clone());
            }
        }
        let progress: Vec<Progress> = get_all(&generators, "/v1/progress").await?;
        recent.push((start.elapsed(), progress.iter().map(|progress| progress.committed).sum()));
        live(Live { elapsed: start.elapsed(), committed_tps: recent_rate(&recent) });
        if after.is_some() && (due >= timing.end || progress.iter().all(|progress| progress.resolved)) {
            break;
        }
        let boundaries = [timing.window.start, timing.window.end, timing.end].into_iter().filter(|time| *time > due);
        let wait = if after.is_some() { period / 2 } else { period };
        due = boundaries.fold(start.elapsed() + wait, Duration::min);
    }

    let tallies = try_join_all(generators.iter().map(|generator| generator.post("/v1/stop", &()))).await?;
    let tally = tallies.into_iter().fold(Tally::default(), Tally::merge);
    series.load = tally.series(start.elapsed().min(timing.end));
    let last = watch.look(backend).await?;
    backend.check(record).await?;
    let mut measurement = Measurement {
        offered_tps: record.rate,
        throughput_tps: Some(tally.committed_in_window as f64 / spec.duration.0.as_secs_f64()),
        latency_ms: tally.latency_ms(),
        transactions: Some(tally.transactions),
        peak_rss_bytes: last.statuses.iter().map(|status| status.peak_rss_bytes).max().filter(|bytes| *bytes > 0),
        network: record.network.clone(),
        ..usage::between(before.as_ref().unwrap_or(&last), after.as_ref().unwrap_or(&last), record.deployed()?)
    };
    (measurement.status, measurement.reason) = judge(&Evidence {
        spec: &spec,
        tally: &tally,
        series: &series,
        measurement: &measurement,
        divergence: watch.audit.divergence,
        network_fault: record.network_fault.clone(),
    });
    Ok(Outcome { measurement, tally, series })
}

async fn prepare_load(record: &RunRecord, validators: &[Api], generators: &[Api]) -> anyhow::Result<()> {
    let (deployment, infos) = (record.deployed()?, get_all::<Info>(validators, "/v1/info").await?);
    let target = |validator: &usize| Target {
        validator: *validator,
        address: SocketAddr::new(deployment.validators[*validator].control.ip(), infos[*validator].client_port),
    };
    let jobs = std::iter::zip(generators, &deployment.generators).map(async |(api, generator)| {
        let targets = generator.validators.iter().map(target).collect();
        api.put("/v1/job", &Job { parameters: record.spec(), seed: record.run.seed(), targets }).await
    });
    try_join_all(jobs).await.map(drop)
}

/// Keeps the harness's own load and the stored series small.
fn sampling_period(validators: usize, length: Duration) -> Duration {
    Duration::from_millis(500).max(Duration::from_millis(10) * validators as u32).max(length / 2_000)
}

fn recent_rate(counts: &[(Duration, u64)]) -> f64 {
    match &counts[counts.len().saturating_sub(4)..] {
        [(then, before), .., (now, after)] => after.saturating_sub(*before) as f64 / (*now - *then).as_secs_f64(),
        _ => 0.0,
    }
}

struct Watch {
    validators: Vec<Api>,
    audit: OrderAudit,
}

impl Watch {
    async fn look(&mut self, backend: &impl Backend) -> anyhow::Result<Snapshot> {
        let (taken, machine_time) = (Instant::now(), backend.machine_time());
        let statuses = get_all(&self.validators, "/v1/status").await?;
        let orders = try_join_all(self.validators.iter().enumerate().map(async |(index, api)| {
            api.get::<Vec<OrderCheckpoint>>(&format!("/v1/commits?after={}", self.audit.height(index))).await
        }));
        for (index, order) in orders.await?.into_iter().enumerate() {
            self.audit.record(index, order);
        }
        Ok(Snapshot { taken, statuses, machine_time })
    }
}
