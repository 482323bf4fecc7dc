//! Loads a committee, and watches it until it is clear whether it keeps up.

mod drops;
mod faults;
mod poller;

use std::{
    cell::{OnceCell, RefCell},
    collections::BTreeSet,
    net::SocketAddr,
    time::Duration,
};

use drops::Drops;
use faults::Injector;
use futures::future::{try_join, try_join_all};
use poller::Poller;
use quorumbench_analysis::is_decided;
use quorumbench_contract::Info;
use quorumbench_load::{Job, Progress, Target};
use quorumbench_metrics::live::Stage;
use quorumbench_results::{
    FaultReport,
    observations::{Observations, Snapshots},
    tally::Tally,
};
use quorumbench_spec::{Emulator, trial::Timing};
use tokio::time::{Instant, sleep, sleep_until};

use crate::{
    Backend, RunRecord,
    api::{Api, get_all},
};

/// How a trial is going.
#[derive(Clone, Debug)]
pub struct Live {
    pub committed_tps: f64,
    pub stage: Stage,
    /// The faults in force, as indices into the spec's faults.
    pub faults: BTreeSet<usize>,
}

pub(crate) async fn measure(
    backend: &impl Backend,
    record: &RunRecord,
    live: &dyn Fn(Live),
) -> anyhow::Result<Observations> {
    let spec = &record.run.parameters;
    let generators = Api::generators(record)?;
    let mut poller = Poller::new(record)?;
    prepare_load(record, &generators).await?;
    try_join_all(
        generators
            .iter()
            .map(|generator| generator.post::<()>("/v1/start", &())),
    )
    .await?;

    let sampler = Sampler {
        record,
        generators: &generators,
        start: Instant::now(),
        faults_in_force: RefCell::default(),
        fault_reports: OnceCell::new(),
    };
    let injector = Injector {
        backend,
        record,
        validators: Api::validators(record)?,
        generators: &generators,
        start: sampler.start,
        in_force: &sampler.faults_in_force,
        down: RefCell::default(),
        sending_conditions: Default::default(),
    };
    let injected = async {
        let reports = injector.run().await?;
        // Nothing else sets the cell, so this cannot fail.
        _ = sampler.fault_reports.set(reports);
        anyhow::Ok(())
    };
    let ((), samples) = tokio::select! {
        sampled = try_join(injected, sampler.run(backend, &mut poller, live)) => sampled?,
        cause = backend_failure(backend, record) => return Err(cause),
    };
    try_join_all(
        generators
            .iter()
            .map(|generator| generator.post::<()>("/v1/stop", &())),
    )
    .await?;
    let last_snapshot = poller.snapshot(backend, sampler.start).await?;
    backend.check(record).await?;
    if let Some(validator) = poller.missing() {
        anyhow::bail!("validator {validator} was not back from its crash by the end of the drain");
    }

    let mut network = record.network.clone();
    if let Some(network) = &mut network {
        network.measured_loss_percent = network.measured_loss_percent.or(samples.drops.percent());
        network.peak_delayed_packets = samples.drops.peak_delayed_packets;
    }
    let unexpected_drops = samples
        .drops
        .fault(spec.network.loss.unwrap_or_default().value());
    Ok(Observations {
        tallies: samples.tallies,
        snapshots: samples.snapshots,
        last_snapshot,
        end: samples.end,
        faults: sampler.fault_reports.get().cloned().unwrap_or_default(),
        compared: poller.audit.compared(),
        first_commit_lead_ms: poller.audit.first_commit_lead_ms(),
        divergence: poller.audit.divergence,
        network,
        network_fault: record.network_fault.clone().or(unexpected_drops),
        placement: Some(record.deployed()?.placement()),
    })
}

/// Returns once the backend reports a failure. It runs beside the sampling, which would wait long
/// for validators whose cluster is lost.
async fn backend_failure<B: Backend>(backend: &B, record: &RunRecord) -> anyhow::Error {
    loop {
        if let Err(cause) = backend.check(record).await {
            return cause;
        }
        sleep(B::NOTICE_TIME).await;
    }
}

async fn prepare_load(record: &RunRecord, generators: &[Api]) -> anyhow::Result<()> {
    let deployment = record.deployed()?;
    let infos = get_all::<Info>(&Api::validators(record)?, "/v1/info").await?;
    let target = |validator: &usize| Target {
        validator: *validator,
        address: SocketAddr::new(
            deployment.validators[*validator].control.ip(),
            infos[*validator].client_port,
        ),
    };
    let parameters = &record.run.parameters;
    let backups = (0..parameters.validators).filter(|_| parameters.load.failover.is_some());
    let committee: Vec<_> = backups
        .map(|validator| target(&validator).address)
        .collect();
    // Chaos Mesh and real regions delay a client's packets as they do a validator's.
    let adds_distance = matches!(
        record.emulation.emulator,
        Emulator::Builtin | Emulator::Packets
    );
    let jobs = std::iter::zip(generators, &deployment.generators).map(async |(api, generator)| {
        let targets = generator.validators.iter().map(target).collect();
        api.put(
            "/v1/job",
            &Job {
                parameters: parameters.clone(),
                seed: record.run.seed(),
                targets,
                committee: committee.clone(),
                adds_distance,
                asks_for_stages: infos
                    .iter()
                    .all(|info| info.can(quorumbench_contract::STAGES)),
            },
        )
        .await
    });
    try_join_all(jobs).await.map(drop)
}

struct Sampler<'a> {
    record: &'a RunRecord,
    generators: &'a [Api],
    start: Instant,
    faults_in_force: RefCell<BTreeSet<usize>>,
    /// Set once the last fault has begun or ended.
    fault_reports: OnceCell<Vec<FaultReport>>,
}

struct Samples {
    snapshots: Snapshots,
    drops: Drops,
    /// Each validator's tally when the trial ended, and the time of that.
    tallies: Vec<Tally>,
    end: Duration,
}

impl Sampler<'_> {
    /// Polls the validators and the generators until the trial is decided, or its longest extension
    /// is over.
    async fn run(
        &self,
        backend: &impl Backend,
        poller: &mut Poller,
        live: &dyn Fn(Live),
    ) -> anyhow::Result<Samples> {
        let Self {
            record,
            generators,
            start,
            ..
        } = *self;
        let spec = &record.run.parameters;
        let timing = Timing::of(spec);
        // Keeps the harness's own load and the stored series small.
        let period = Duration::from_millis(500.max(10 * spec.validators as u64))
            .max(timing.window.end / 2_000);
        let has_kernel_queues = record
            .network
            .as_ref()
            .is_some_and(|network| network.emulator == Emulator::ChaosMesh);
        let mut snapshots = Snapshots::new(spec);
        let mut drops = Drops::default();
        let mut commit_counts = Vec::new();
        let mut due = Duration::ZERO;
        loop {
            sleep_until(start + due).await;
            poller.audit.is_in_window = timing.window.start < due && due <= timing.window.end;
            let snapshot = poller.snapshot(backend, start).await?;
            if has_kernel_queues && due >= timing.window.start && snapshots.at_window_end.is_none()
            {
                drops.sample(get_all(generators, "/v1/egress").await?);
            }
            snapshots.record(due, snapshot);

            // Read before the progress: only after the last fault do the generators know of every
            // recovery to wait for.
            let faults = self.fault_reports.get();
            let progress: Vec<Progress> = get_all(generators, "/v1/progress").await?;
            commit_counts.push((
                start.elapsed(),
                progress.iter().map(|progress| progress.committed).sum(),
            ));
            let stage = stage_at(due, &timing);
            live(Live {
                committed_tps: recent_rate(&commit_counts),
                stage,
                faults: self.faults_in_force.borrow().clone(),
            });

            let is_resolved =
                poller.missing().is_none() && progress.iter().all(|progress| progress.resolved);
            let has_drained = stage == Stage::Drain && (is_resolved || due >= timing.drain_end);
            if has_drained && let Some(faults) = faults {
                let end = start.elapsed().min(timing.end);
                let tallies = self.tallies().await?;
                // More load would not change the status of a run that is unsafe or invalid already.
                let is_disqualified =
                    record.network_fault.is_some() || poller.audit.divergence.is_some();
                if is_disqualified
                    || end >= timing.end
                    || is_decided(&record.run, &tallies, faults, end)
                {
                    return Ok(Samples {
                        snapshots,
                        drops,
                        tallies,
                        end,
                    });
                }
            }

            let pause = if stage == Stage::Drain {
                period / 2
            } else {
                period
            };
            let next = start.elapsed() + pause;
            let boundaries = [
                timing.window.start,
                timing.window.end,
                timing.drain_end,
                timing.end,
            ];
            due = boundaries
                .into_iter()
                .filter(|time| *time > due)
                .fold(next, Duration::min);
        }
    }

    /// In the order of the validators.
    async fn tallies(&self) -> anyhow::Result<Vec<Tally>> {
        let generators = std::iter::zip(self.generators, &self.record.deployed()?.generators);
        let of_each_generator = generators.map(async |(api, generator)| {
            // One at a time, so that a generator that feeds many validators goes on sending in
            // between.
            let mut tallies = Vec::new();
            for validator in &generator.validators {
                tallies.push((
                    *validator,
                    api.get::<Tally>(&format!("/v1/tally/{validator}")).await?,
                ));
            }
            anyhow::Ok(tallies)
        });
        let mut tallies = try_join_all(of_each_generator).await?.concat();
        tallies.sort_by_key(|(validator, _)| *validator);
        Ok(tallies.into_iter().map(|(_, tally)| tally).collect())
    }
}

fn stage_at(time: Duration, timing: &Timing) -> Stage {
    if time < timing.window.start {
        Stage::Warmup
    } else if time < timing.window.end {
        Stage::Window
    } else {
        Stage::Drain
    }
}

/// Commits a second over the last few `counts`. Each is a time, with the transactions committed
/// until then.
fn recent_rate(counts: &[(Duration, u64)]) -> f64 {
    match &counts[counts.len().saturating_sub(4)..] {
        [(then, before), .., (now, after)] => {
            after.saturating_sub(*before) as f64 / (*now - *then).as_secs_f64()
        }
        _ => 0.0,
    }
}
