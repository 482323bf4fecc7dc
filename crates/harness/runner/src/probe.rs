//! Measures the network on the validators' own links, and compares it with the manifest.

use std::{collections::BTreeMap, time::Duration};

use futures::future::try_join_all;
use quorumbench_contract::{MAX_PROBE_PACKETS, MAX_UPLOAD_PROBE_BYTES, ProbeReport, ProbeRequest};
use quorumbench_results::{LinkReport, NetworkReport};
use quorumbench_spec::{Emulator, Spec};
use quorumbench_stats::{Estimate, median};

use crate::{Emulation, api::Api};

/// The validator whose upload and loss are measured.
const PROBED_VALIDATOR: usize = 0;
const MIN_SAMPLE_SIZE: usize = 8;
const PINGS: usize = 9;
const PING_BITS: f64 = 520.0;
/// A busy machine can spoil one attempt; a wrong network spoils all.
const ATTEMPTS: usize = 4;
const RTT_TOLERANCE: f64 = 0.10;
const RTT_SLACK_MS: f64 = 3.0;
const BANDWIDTH_TOLERANCE: f64 = 0.15;
const LOSS_TOLERANCE: f64 = 0.2;
/// A low loss may differ by this many standard deviations too.
const LOSS_DEVIATIONS: f64 = 4.0;

/// What was asked for, with nothing measured.
pub fn unprobed(spec: &Spec, emulation: &Emulation) -> NetworkReport {
    NetworkReport {
        emulator: emulation.emulator,
        emulator_reason: emulation.reason.clone(),
        requested_rtt_ms: spec.network.rtt.map(|rtt| rtt.as_ms()),
        measured_rtt_ms: None,
        requested_bandwidth_mbit: spec
            .topology()
            .upload(PROBED_VALIDATOR)
            .map(|bandwidth| bandwidth.0 as f64 / 1e6),
        measured_bandwidth_mbit: None,
        requested_loss_percent: spec.network.loss.map(|loss| loss.value()),
        measured_loss_percent: None,
        peak_delayed_packets: None,
        links: Vec::new(),
    }
}

/// Returns what was measured, and how the network differs from the one asked for, if it does.
pub(crate) async fn probe(
    spec: &Spec,
    emulation: &Emulation,
    validators: &[Api],
) -> anyhow::Result<(NetworkReport, Option<String>)> {
    let mut attempt = 1;
    loop {
        let mut report = unprobed(spec, emulation);
        report.links = time_links(spec, emulation.emulator, validators).await?;
        let mean = |of: fn(&LinkReport) -> f64| {
            Estimate::of(report.links.iter().map(of)).map(|it| it.mean)
        };
        report.requested_rtt_ms = mean(|link| link.requested_rtt_ms).filter(|rtt| *rtt > 0.0);
        report.measured_rtt_ms = mean(|link| link.measured_rtt_ms);
        if emulation.emulator == Emulator::Packets {
            report.measured_loss_percent = count_loss(spec, &validators[PROBED_VALIDATOR]).await?;
        }
        // Under loss a transfer would time the transport and not the link, and might take minutes.
        if !spec.network.is_lossy() {
            report.measured_bandwidth_mbit =
                time_upload(spec, emulation.emulator, &validators[PROBED_VALIDATOR]).await?;
        }
        let fault = fault(spec, &report);
        if fault.is_none() || attempt == ATTEMPTS {
            return Ok((report, fault));
        }
        attempt += 1;
    }
}

/// How many validators, counted from the first, ping each other.
fn sample_size(spec: &Spec) -> usize {
    spec.topology()
        .representative_count()
        .max(MIN_SAMPLE_SIZE)
        .min(spec.validators)
}

/// Measures the round trips, for each pair of regions.
async fn time_links(
    spec: &Spec,
    emulator: Emulator,
    validators: &[Api],
) -> anyhow::Result<Vec<LinkReport>> {
    let network = &spec.network;
    let reports = try_join_all((1..sample_size(spec)).map(async |from| {
        let request = ProbeRequest {
            peers: (0..from).collect(),
            pings: PINGS,
            upload_bytes: 0,
            packets: 0,
        };
        anyhow::Ok((
            from,
            validators[from]
                .post::<ProbeReport>("/v1/probe", &request)
                .await?,
        ))
    }));
    let mut links: BTreeMap<Option<[String; 2]>, (Duration, Vec<f64>)> = BTreeMap::new();
    for (from, report) in reports.await? {
        for to in 0..from {
            let samples = report.rtt_ms.get(to).filter(|samples| !samples.is_empty());
            let samples = samples.ok_or_else(|| {
                anyhow::anyhow!("validator {to} answered no probe of validator {from}")
            })?;
            let regions = spec.topology().site(from).zip(spec.topology().site(to));
            let regions = regions.map(|(a, b)| [a.min(b).to_owned(), a.max(b).to_owned()]);
            let asked = if emulator == Emulator::None {
                Duration::ZERO
            } else {
                spec.topology().round_trip(from, to)
            };
            let (_, all_samples) = links.entry(regions).or_insert((asked, Vec::new()));
            all_samples.extend(samples);
        }
    }
    // Under Chaos Mesh's loss, the pings behind a lost packet wait for its retransmission, so only
    // the quickest times the link.
    let may_be_resent = emulator == Emulator::ChaosMesh && network.is_lossy();
    let typical = |samples: Vec<f64>| {
        if may_be_resent {
            samples.into_iter().reduce(f64::min)
        } else {
            median(samples)
        }
    };
    let report = |(regions, (requested, samples)): (_, (Duration, _))| {
        Some(LinkReport {
            regions,
            requested_rtt_ms: requested.as_secs_f64() * 1e3,
            measured_rtt_ms: typical(samples)?,
        })
    };
    Ok(links.into_iter().filter_map(report).collect())
}

/// Measures a validator's upload, in Mbit/s.
async fn time_upload(
    spec: &Spec,
    emulator: Emulator,
    validator: &Api,
) -> anyhow::Result<Option<f64>> {
    // Long enough for jitter to matter little.
    let seconds = (40.0 * spec.network.jitter.0.as_secs_f64()).clamp(0.4, 10.0);
    let bytes = spec
        .topology()
        .upload(PROBED_VALIDATOR)
        .map_or(4 << 20, |limit| (limit.0 as f64 / 8.0 * seconds) as usize);
    // Well over the burst that a token bucket lets through.
    let least = if emulator == Emulator::ChaosMesh {
        128 << 10
    } else {
        1
    };
    let request = ProbeRequest {
        peers: vec![1],
        pings: 0,
        upload_bytes: bytes.clamp(least, MAX_UPLOAD_PROBE_BYTES),
        packets: 0,
    };
    let report: ProbeReport = validator.post("/v1/probe", &request).await?;
    Ok(report.upload_bits_per_second.map(|rate| rate / 1e6))
}

/// How many packets the loss probe sends: as many as the upload takes in ten seconds, at half its
/// rate.
fn loss_probes(spec: &Spec) -> usize {
    spec.topology()
        .upload(PROBED_VALIDATOR)
        .map_or(usize::MAX, |limit| {
            (5.0 * limit.0 as f64 / PING_BITS) as usize
        })
        .min(MAX_PROBE_PACKETS)
}

async fn count_loss(spec: &Spec, validator: &Api) -> anyhow::Result<Option<f64>> {
    let request = ProbeRequest {
        peers: vec![1],
        pings: 0,
        upload_bytes: 0,
        packets: loss_probes(spec),
    };
    let report: ProbeReport = validator.post("/v1/probe", &request).await?;
    Ok(report
        .lost_packets
        .map(|lost| 100.0 * lost as f64 / request.packets as f64))
}

fn loss_fault(spec: &Spec, report: &NetworkReport) -> Option<String> {
    let asked = report.requested_loss_percent.unwrap_or(0.0);
    let Some(found) = report.measured_loss_percent else {
        return Some("The loss probe did not finish.".into());
    };
    let deviation = (100.0 * asked / loss_probes(spec) as f64).sqrt();
    let is_off = (found - asked).abs() > (LOSS_TOLERANCE * asked).max(LOSS_DEVIATIONS * deviation);
    is_off.then(|| format!("The links lost {found:.2}% of the probes, not the {asked}% asked for."))
}

/// Describes the first way in which `report` differs from what was asked for.
fn fault(spec: &Spec, report: &NetworkReport) -> Option<String> {
    // On a very slow upload the pings wait for each other.
    let ping_bits = (2 * PINGS * sample_size(spec)) as f64 * PING_BITS;
    let queueing_ms = spec
        .topology()
        .upload(PROBED_VALIDATOR)
        .map_or(0.0, |limit| 1e3 * ping_bits / limit.0 as f64);
    let slack_ms = RTT_SLACK_MS + 2.0 * spec.network.jitter.as_ms() + queueing_ms;
    for LinkReport {
        regions,
        requested_rtt_ms: asked,
        measured_rtt_ms: found,
    } in &report.links
    {
        if *asked > 0.0 && (found - asked).abs() > slack_ms.max(RTT_TOLERANCE * asked) {
            let place = regions
                .as_ref()
                .map_or(String::new(), |[a, b]| format!(" between {a} and {b}"));
            return Some(format!(
                "The round trip{place} was {found:.1} ms, not the {asked:.1} ms asked for."
            ));
        }
    }
    if report.emulator == Emulator::Packets
        && let Some(fault) = loss_fault(spec, report)
    {
        return Some(fault);
    }
    let asked = report.requested_bandwidth_mbit?;
    // Over real delay or loss one TCP connection need not fill the upload, so only an excess
    // counts.
    let real_path = matches!(report.emulator, Emulator::ChaosMesh | Emulator::Packets)
        && (spec.network.is_delayed() || spec.network.is_lossy());
    match report.measured_bandwidth_mbit {
        found if real_path && found < Some(asked) => None,
        Some(found) if (found - asked).abs() <= BANDWIDTH_TOLERANCE * asked => None,
        Some(found) => Some(format!(
            "The upload carried {found:.1} Mbit/s, not the {asked} Mbit/s asked for."
        )),
        None => Some("The upload probe did not finish.".into()),
    }
}

#[cfg(test)]
mod tests {
    use quorumbench_spec::Profile;

    use super::*;

    #[test]
    fn a_network_that_is_not_the_one_asked_for_is_named() {
        let mut spec = Spec::default();
        spec.network.profile = Profile::Continental;
        let spec = spec.resolved().unwrap();
        let fault = |measured_rtt_ms, mbit| {
            let links = vec![LinkReport {
                regions: None,
                requested_rtt_ms: 200.0,
                measured_rtt_ms,
            }];
            fault(
                &spec,
                &NetworkReport {
                    links,
                    measured_bandwidth_mbit: mbit,
                    ..unprobed(&spec, &Emulator::Builtin.into())
                },
            )
        };
        assert_eq!(fault(215.0, Some(470.0)), None);
        assert!(
            fault(400.0, Some(500.0))
                .unwrap()
                .contains("400.0 ms, not the 200.0 ms")
        );
        assert!(fault(0.2, Some(500.0)).unwrap().contains("round trip"));
        assert!(
            fault(200.0, Some(4_000.0))
                .unwrap()
                .contains("not the 500 Mbit/s")
        );
        assert!(fault(200.0, None).is_some());
    }

    #[test]
    fn loss_must_be_within_a_fifth_unless_chance_allows_more() {
        let is_off = |asked, found| {
            let report = NetworkReport {
                requested_loss_percent: Some(asked),
                measured_loss_percent: found,
                ..NetworkReport::default()
            };
            loss_fault(&Spec::default(), &report).is_some()
        };
        assert!(!is_off(4.0, Some(4.7)) && !is_off(0.25, Some(0.35)) && !is_off(0.0, Some(0.0)));
        assert!(
            is_off(4.0, Some(4.9))
                && is_off(0.25, Some(0.1))
                && is_off(0.0, Some(0.01))
                && is_off(1.0, None)
        );
    }
}
