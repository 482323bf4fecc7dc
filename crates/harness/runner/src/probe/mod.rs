//! Measures the network on the validators' own links, and compares it with the manifest.

mod loss;
mod rates;
mod round_trips;

use quorumbench_results::{LinkReport, NetworkReport};
use quorumbench_spec::{Emulator, Spec};
use quorumbench_stats::Estimate;
use rates::Rates;
use round_trips::RoundTrips;

use crate::{Emulation, api::Api};

/// A busy machine can spoil one attempt; a wrong network spoils all.
const ATTEMPTS: usize = 4;
const PING_BITS: f64 = 520.0;

/// What was asked for, with nothing measured.
pub fn unprobed(spec: &Spec, emulation: &Emulation) -> NetworkReport {
    let is_emulated = emulation.emulator != Emulator::None;
    let mut report = NetworkReport {
        emulator: emulation.emulator,
        emulator_reason: emulation.reason.clone(),
        requested_rtt_ms: spec.network.rtt.map(|rtt| rtt.as_ms()),
        estimates: spec.topology().estimates().filter(|_| is_emulated),
        requested_loss_percent: spec.network.loss.map(|loss| loss.value()),
        ..NetworkReport::default()
    };
    Rates::new(spec, emulation.emulator).add_to(&mut report);
    report
}

/// Returns what was measured, and how the network differs from the one asked for, if it does.
pub(crate) async fn probe(
    spec: &Spec,
    emulation: &Emulation,
    validators: &[Api],
) -> anyhow::Result<(NetworkReport, Option<String>)> {
    let mut report = unprobed(spec, emulation);
    let mut round_trips = RoundTrips::new(spec, emulation.emulator);
    let mut rates = Rates::new(spec, emulation.emulator);
    let loss_fault = |report: &NetworkReport| {
        let counts_loss = emulation.emulator == Emulator::Packets;
        loss::fault(spec, report).filter(|_| counts_loss)
    };
    // Each attempt measures only what is missing or wrong so far. Among hundreds of links, a busy
    // machine would otherwise spoil another one every time.
    for _ in 0..ATTEMPTS {
        round_trips.measure(validators).await?;
        if loss_fault(&report).is_some() {
            report.measured_loss_percent = loss::measure(spec, validators).await?;
        }
        rates.measure(validators).await?;
    }
    rates.add_to(&mut report);
    report.links = round_trips.reports();
    let mean =
        |of: fn(&LinkReport) -> f64| Estimate::of(report.links.iter().map(of)).map(|it| it.mean);
    report.requested_rtt_ms = mean(|link| link.requested_rtt_ms).filter(|rtt| *rtt > 0.0);
    report.measured_rtt_ms = mean(|link| link.measured_rtt_ms);
    let fault = round_trips
        .fault()
        .or(loss_fault(&report))
        .or(rates.fault());
    Ok((report, fault))
}

#[cfg(test)]
fn resolved(spec: serde_json::Value) -> Spec {
    let spec: Spec = serde_json::from_value(spec).unwrap();
    spec.resolved().unwrap()
}
