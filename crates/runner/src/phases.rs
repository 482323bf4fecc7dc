//! The four phases of a trial. Each may run in a process of its own, and may run again. A failure
//! is written to the record, after which only the fourth, [`Backend::tear_down`], does anything.

use std::{path::Path, time::Duration};

use quorumbench_experiment::{contract, results::Measurement};

use crate::{Backend, Live, RunRecord, api::Api, archive, dealer, measure as measuring, probe};

pub async fn deploy(backend: &mut impl Backend, record: &mut RunRecord, directory: &Path) {
    if record.measurement.is_none() && record.deployment.is_none() {
        match backend.deploy(record, directory).await {
            Ok(deployment) => record.deployment = Some(deployment),
            Err(error) => fail(backend, record, error).await,
        }
    }
}

/// Shapes the network, starts consensus over it, and probes it.
pub async fn impair(backend: &mut impl Backend, record: &mut RunRecord) {
    if record.measurement.is_some() || record.network.is_some() {
        return;
    }
    let impaired = async {
        let (spec, emulator) = (record.spec(), backend.impair(record).await?);
        if dealer::enlist(record, emulator).await?.iter().all(|info| info.can(contract::PROBE)) {
            probe::probe(&spec, emulator, &Api::validators(record)?).await
        } else {
            Ok((probe::unprobed(&spec, emulator), None))
        }
    };
    match impaired.await {
        Ok((network, fault)) => (record.network, record.network_fault) = (Some(network), fault),
        Err(error) => fail(backend, record, error).await,
    }
}

pub async fn measure(backend: &mut impl Backend, record: &mut RunRecord, directory: &Path, live: &dyn Fn(Live)) {
    if record.measurement.is_some() {
        return;
    }
    let measured = measuring::measure(backend, record, live).await.and_then(|outcome| {
        archive::save_details(directory, &outcome.series, &outcome.tally)?;
        Ok(outcome.measurement)
    });
    match measured {
        Ok(measurement) => record.measurement = Some(measurement),
        Err(error) => fail(backend, record, error).await,
    }
}

async fn fail(backend: &mut impl Backend, record: &mut RunRecord, symptom: anyhow::Error) {
    // A process closes its sockets a moment before it is seen to have ended.
    tokio::time::sleep(Duration::from_millis(500)).await;
    let cause = backend.check(record).await.err().unwrap_or(symptom);
    let failed = Measurement::failed(record.rate, format!("{cause:#}"));
    record.measurement = Some(Measurement { network: record.network.clone(), ..failed });
}
