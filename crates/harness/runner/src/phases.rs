//! The four phases of a trial. Each may run again. A failure is written to the record, after which
//! only the fourth, [`Backend::tear_down`], does anything.

use std::{path::Path, time::Duration};

use anyhow::Context;
use quorumbench_analysis::analyse;
use quorumbench_contract::{self as contract, Info};
use quorumbench_results::Measurement;
use tokio::time::{Instant, sleep};

use crate::{
    Backend, Live, LiveFile, RunRecord, api::Api, archive, dealer, engine, measure as measuring,
    probe,
};

const STARTUP_TIMEOUT: Duration = Duration::from_secs(60);

/// Starts the validators and the load generators, and waits until the validators answer.
pub async fn deploy(backend: &impl Backend, record: &mut RunRecord, directory: &Path) {
    if record.measurement.is_some() || record.deployment.is_some() {
        return;
    }
    let deployed = async {
        record.deployment = Some(backend.deploy(record, directory).await?);
        await_answers(backend, record, &Api::validators(record)?).await
    };
    if let Err(error) = deployed.await {
        fail(backend, record, error).await;
    }
}

/// Shapes the network, starts consensus over it, and probes it.
pub async fn impair(backend: &impl Backend, record: &mut RunRecord, directory: &Path) {
    if record.measurement.is_some() || record.network.is_some() {
        return;
    }
    let impaired = async {
        record.deployed()?;
        backend.impair(record, directory).await?;
        let spec = &record.run.parameters;
        let emulation = &record.emulation;
        let infos = dealer::assign_committee(record, emulation.emulator).await?;
        let (network, fault) = if infos.iter().all(|info| info.can(contract::PROBE)) {
            probe::probe(spec, emulation, &Api::validators(record)?).await?
        } else {
            (probe::unprobed(spec, emulation), None)
        };
        anyhow::Ok((engine::report(spec, &infos[0]), network, fault))
    };
    match impaired.await {
        Ok((engine, network, fault)) => {
            record.engine = Some(engine);
            record.network = Some(network);
            record.network_fault = fault;
        }
        Err(error) => fail(backend, record, error).await,
    }
}

/// Puts the committee under load, and analyses what happened. Progress goes to `live`, and to an
/// exporter of `results`, the experiment's folder.
pub async fn measure(
    backend: &impl Backend,
    record: &mut RunRecord,
    results: &Path,
    directory: &Path,
    live: &dyn Fn(&Live),
) {
    if record.measurement.is_some() {
        return;
    }
    let measured = async {
        record
            .network
            .as_ref()
            .context("the network was not set up")?;
        let live_file = LiveFile::new(results, record);
        let show = |now: Live| {
            live_file.post(&now);
            live(&now);
        };
        let observations = measuring::measure(backend, record, &show).await?;
        let result = analyse(&record.run, &observations);
        archive::save_details(directory, &result.series, &result.tally)?;
        Ok(Measurement {
            engine: record.engine.clone(),
            ..result.measurement
        })
    };
    match measured.await {
        Ok(measurement) => record.measurement = Some(measurement),
        Err(error) => fail(backend, record, error).await,
    }
}

/// Waits for validators that have just been started.
pub(crate) async fn await_answers(
    backend: &impl Backend,
    record: &RunRecord,
    apis: &[Api],
) -> anyhow::Result<()> {
    let deadline = Instant::now() + STARTUP_TIMEOUT;
    for api in apis {
        while let Err(error) = api.get::<Info>("/v1/info").await {
            if Instant::now() > deadline || !error.is::<reqwest::Error>() {
                return Err(error);
            }
            backend.check(record).await?;
            sleep(Duration::from_millis(200)).await;
        }
    }
    Ok(())
}

/// Marks the trial as failed. The reason is the cause that the backend knows, or else `symptom`.
async fn fail<B: Backend>(backend: &B, record: &mut RunRecord, symptom: anyhow::Error) {
    // A process closes its sockets a moment before it is seen to have ended.
    sleep(B::NOTICE_TIME).await;
    let cause = backend.check(record).await.err().unwrap_or(symptom);
    let failed = Measurement::failed(record.rate, format!("{cause:#}"));
    record.measurement = Some(Measurement {
        engine: record.engine.clone(),
        network: record.network.clone(),
        ..failed
    });
}
