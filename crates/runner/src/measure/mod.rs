//! Loads a committee, and watches it until it is clear whether it keeps up.

mod drops;
pub(crate) mod faults;
mod order;
mod outcome;
pub(crate) mod usage;
mod watch;

use std::{
    cell::{OnceCell, RefCell},
    collections::BTreeSet,
    net::SocketAddr,
    time::Duration,
};

use drops::Drops;
use faults::Injector;
use futures::future::{try_join, try_join_all};
pub(crate) use order::OrderAudit;
pub use outcome::Outcome;
pub(crate) use outcome::count;
use quorumbench_experiment::{
    contract::Info,
    results::{FaultReport, Series},
    spec::Emulator,
};
use quorumbench_load::{Job, Progress, Tally, Target, Timing};
use quorumbench_metrics::live::Stage;
use tokio::time::{Instant, sleep, sleep_until};
use usage::Snapshot;
use watch::Watch;

use crate::{
    Backend, RunRecord,
    api::{Api, get_all},
    judge::{self, Evidence, Observed},
};

/// How a trial is going.
#[derive(Clone, Debug)]
pub struct Live {
    pub committed_tps: f64,
    pub stage: Stage,
    /// Those in force, as indices into the spec's faults.
    pub faults: BTreeSet<usize>,
}

pub(crate) async fn measure(
    backend: &impl Backend,
    record: &RunRecord,
    live: &dyn Fn(Live),
) -> anyhow::Result<Outcome> {
    let (spec, generators) = (&record.run.parameters, Api::generators(record)?);
    let mut watch = Watch::new(record)?;
    prepare_load(record, &generators).await?;
    try_join_all(generators.iter().map(|generator| generator.post::<()>("/v1/start", &()))).await?;

    let sampler = Sampler {
        record,
        generators: &generators,
        start: Instant::now(),
        faults: RefCell::default(),
        carried_out: OnceCell::new(),
    };
    let injector = Injector {
        backend,
        record,
        validators: Api::validators(record)?,
        generators: &generators,
        start: sampler.start,
        in_force: &sampler.faults,
        down: RefCell::default(),
        telling: Default::default(),
    };
    let injected = async { injector.run().await.map(|reports| _ = sampler.carried_out.set(reports)) };
    let ((), Samples { mut series, window, drops, tally, end }) = tokio::select! {
        sampled = try_join(injected, sampler.run(backend, &mut watch, live)) => sampled?,
        cause = trouble(backend, record) => return Err(cause),
    };
    try_join_all(generators.iter().map(|generator| generator.post::<Tally>("/v1/stop", &()))).await?;
    series.load = tally.series(end);
    series.distribution = tally.distribution();
    let last = watch.look(backend, sampler.start).await?;
    backend.check(record).await?;
    if let Some(validator) = watch.missing() {
        anyhow::bail!("validator {validator} was not back from its crash by the end of the drain");
    }

    let [before, after] = window.each_ref().map(|end| end.as_ref().unwrap_or(&last));
    let leader_order = record.run.leader_order();
    let faults = sampler.carried_out.get().map_or(&[][..], Vec::as_slice);
    let observed = Observed { spec, leader_order: &leader_order, tally: &tally, faults, now: end };
    let mut measurement = count(&observed, [before, after, &last]);
    usage::place(&mut measurement, before, after, record.deployed()?);
    measurement.network = record.network.clone();
    if let Some(network) = &mut measurement.network {
        network.measured_loss_percent = network.measured_loss_percent.or(drops.percent());
        network.peak_delayed_packets = drops.peak_delayed_packets;
    }
    let network_fault = record.network_fault.clone().or(drops.fault(spec.network.loss.unwrap_or_default().value()));
    let evidence = Evidence { observed, series: &series, divergence: watch.audit.divergence, network_fault };
    judge::judge(&evidence, &mut measurement);
    Ok(Outcome { measurement, tally, series })
}

/// Beside the sampling, which would wait long for validators whose cluster is lost.
async fn trouble<B: Backend>(backend: &B, record: &RunRecord) -> anyhow::Error {
    loop {
        if let Err(cause) = backend.check(record).await {
            return cause;
        }
        sleep(B::NOTICE_TIME).await;
    }
}

async fn prepare_load(record: &RunRecord, generators: &[Api]) -> anyhow::Result<()> {
    let (deployment, infos) = (record.deployed()?, get_all::<Info>(&Api::validators(record)?, "/v1/info").await?);
    let target = |validator: &usize| Target {
        validator: *validator,
        address: SocketAddr::new(deployment.validators[*validator].control.ip(), infos[*validator].client_port),
    };
    let jobs = std::iter::zip(generators, &deployment.generators).map(async |(api, generator)| {
        let targets = generator.validators.iter().map(target).collect();
        api.put("/v1/job", &Job { parameters: record.run.parameters.clone(), seed: record.run.seed(), targets }).await
    });
    try_join_all(jobs).await.map(drop)
}

struct Sampler<'a> {
    record: &'a RunRecord,
    generators: &'a [Api],
    start: Instant,
    faults: RefCell<BTreeSet<usize>>,
    /// Set once the last fault has begun or ended.
    carried_out: OnceCell<Vec<FaultReport>>,
}

#[derive(Default)]
struct Samples {
    series: Series,
    /// At the start and at the end of the window.
    window: [Option<Snapshot>; 2],
    drops: Drops,
    /// The tally by which the trial ended, and its time.
    tally: Tally,
    end: Duration,
}

impl Sampler<'_> {
    async fn run(&self, backend: &impl Backend, watch: &mut Watch, live: &dyn Fn(Live)) -> anyhow::Result<Samples> {
        let Self { record, generators, start, .. } = *self;
        let (spec, timing) = (&record.run.parameters, Timing::of(&record.run.parameters));
        // Keeps the harness's own load and the stored series small.
        let period = Duration::from_millis(500.max(10 * spec.validators as u64)).max(timing.window.end / 2_000);
        let has_queues = record.network.as_ref().is_some_and(|network| network.emulator == Emulator::ChaosMesh);
        let (mut samples, mut counts) = (Samples::default(), Vec::new());
        let mut due = Duration::ZERO;
        loop {
            sleep_until(start + due).await;
            let snapshot = watch.look(backend, start).await?;
            samples.series.validators.push(snapshot.largest());
            if has_queues && due >= timing.window.start && samples.window[1].is_none() {
                samples.drops.sample(get_all(generators, "/v1/egress").await?);
            }
            for (end, time) in samples.window.iter_mut().zip([timing.window.start, timing.window.end]) {
                if due >= time {
                    end.get_or_insert_with(|| snapshot.clone());
                }
            }
            // Only then do the generators know of every recovery to wait for.
            let faults = self.carried_out.get();
            let progress: Vec<Progress> = get_all(generators, "/v1/progress").await?;
            let committed = progress.iter().map(|progress| progress.committed).sum();
            counts.push((start.elapsed(), committed));
            let stage = match samples.window {
                [None, _] => Stage::Warmup,
                [_, None] => Stage::Window,
                _ => Stage::Drain,
            };
            live(Live { committed_tps: recent_rate(&counts), stage, faults: self.faults.borrow().clone() });

            let draining = stage == Stage::Drain;
            let is_resolved = watch.missing().is_none() && progress.iter().all(|progress| progress.resolved);
            if let Some(faults) = faults.filter(|_| draining && (is_resolved || due >= timing.drain_end)) {
                samples.end = start.elapsed().min(timing.end);
                let tallies: Vec<Tally> = get_all(generators, "/v1/tally").await?;
                samples.tally = tallies.into_iter().fold(Tally::default(), Tally::merge);
                let leader_order = &record.run.leader_order();
                let observed = Observed { spec, leader_order, tally: &samples.tally, faults, now: samples.end };
                // More load would not mend a run that is spoiled already.
                let is_spoiled = record.network_fault.is_some() || watch.audit.divergence.is_some();
                if is_spoiled || samples.end >= timing.end || judge::Progress::new(observed).is_clear() {
                    return Ok(samples);
                }
            }
            let boundaries = [timing.window.start, timing.window.end, timing.drain_end, timing.end];
            let next = start.elapsed() + if draining { period / 2 } else { period };
            due = boundaries.into_iter().filter(|time| *time > due).fold(next, Duration::min);
        }
    }
}

fn recent_rate(counts: &[(Duration, u64)]) -> f64 {
    match &counts[counts.len().saturating_sub(4)..] {
        [(then, before), .., (now, after)] => after.saturating_sub(*before) as f64 / (*now - *then).as_secs_f64(),
        _ => 0.0,
    }
}
