//! Counts the packets that the packet emulator loses. All links lose alike, so one stands for all.

use quorumbench_contract::{MAX_PROBE_PACKETS, ProbeReport, ProbeRequest};
use quorumbench_results::NetworkReport;
use quorumbench_spec::Spec;

use super::PING_BITS;
use crate::api::Api;

const SENDER: usize = 0;
const TOLERANCE: f64 = 0.2;
/// A low loss may differ by this many standard deviations too.
const DEVIATIONS: f64 = 4.0;

/// As many as the link takes in ten seconds, at half its rate.
fn packets(spec: &Spec) -> usize {
    spec.topology()
        .sending_limit(SENDER, 1)
        .map_or(usize::MAX, |limit| {
            (5.0 * limit.0 as f64 / PING_BITS) as usize
        })
        .min(MAX_PROBE_PACKETS)
}

/// The loss in percent.
pub(super) async fn measure(spec: &Spec, validators: &[Api]) -> anyhow::Result<Option<f64>> {
    let request = ProbeRequest {
        peers: vec![SENDER + 1],
        packets: packets(spec),
        ..ProbeRequest::default()
    };
    let report: ProbeReport = validators[SENDER].post("/v1/probe", &request).await?;
    Ok(report
        .lost_packets
        .map(|lost| 100.0 * lost as f64 / request.packets as f64))
}

pub(super) fn fault(spec: &Spec, report: &NetworkReport) -> Option<String> {
    let asked = report.requested_loss_percent.unwrap_or(0.0);
    let Some(found) = report.measured_loss_percent else {
        return Some("The loss probe did not finish.".into());
    };
    let deviation = (100.0 * asked / packets(spec) as f64).sqrt();
    let is_off = (found - asked).abs() > (TOLERANCE * asked).max(DEVIATIONS * deviation);
    is_off.then(|| format!("The links lost {found:.2}% of the probes, not the {asked}% asked for."))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn loss_must_be_within_a_fifth_unless_chance_allows_more() {
        let is_off = |asked, found| {
            let report = NetworkReport {
                requested_loss_percent: Some(asked),
                measured_loss_percent: found,
                ..NetworkReport::default()
            };
            fault(&Spec::default(), &report).is_some()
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
