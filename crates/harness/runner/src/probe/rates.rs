//! Times each kind of upload, and the limit on one link.

use std::cmp::Reverse;

use futures::future::try_join_all;
use quorumbench_contract::{MAX_UPLOAD_PROBE_BYTES, ProbeReport, ProbeRequest};
use quorumbench_results::{NetworkReport, RateReport};
use quorumbench_spec::{Emulator, Spec, Topology, quantity::Bandwidth};

use crate::api::Api;

const TOLERANCE: f64 = 0.15;
/// Transfers go one at a time, unless there are more than this.
const MAX_TURNS: usize = 32;
/// The most links that are used at once to fill an upload.
const MAX_RECEIVERS: usize = 64;
const UNLIMITED_BYTES: usize = 4 << 20;
/// Well over the burst that Chaos Mesh's token bucket lets through.
const LEAST_CHAOS_MESH_BYTES: usize = 128 << 10;
/// The first quarter of a transfer is not timed, and should hold TCP's slow start.
const ROUND_TRIPS_OVER_REAL_DELAY: u32 = 16;

pub(super) struct Rates {
    /// The slowest comes first, and one without a limit last.
    uploads: Vec<Transfer>,
    link: Option<Transfer>,
}

struct Transfer {
    /// What is being timed, as a sentence starts with it.
    subject: String,
    report: RateReport,
    /// `None` where the rate cannot be timed.
    request: Option<ProbeRequest>,
    /// Over real delay one TCP connection need not reach the limit, so only an excess counts.
    may_fall_short: bool,
    is_tried: bool,
}

impl Rates {
    pub fn new(spec: &Spec, emulator: Emulator) -> Self {
        let topology = spec.topology();
        let link = topology.link_bandwidth();
        let mut kinds: Vec<_> = topology.by_upload().into_iter().collect();
        for (_, senders) in &mut kinds {
            *senders = strongest(topology, senders.iter().copied()).collect();
        }
        kinds.sort_by_key(|(upload, _)| upload.is_none());
        let upload = |(limit, senders): &(Option<Bandwidth>, Vec<usize>)| {
            let subject = match kinds.len() {
                1 => "The upload".into(),
                _ => format!("The upload of validator {}", senders[0]),
            };
            let receivers = receivers_to_fill(spec, emulator, *limit);
            Transfer::new(spec, emulator, subject, senders[0], *limit, receivers)
        };
        let link = link.zip(kinds.last()).map(|(link, (fastest, senders))| {
            let receivers = fastest.is_none_or(|upload| upload >= link).then_some(1);
            let subject = "One link".into();
            Transfer::new(spec, emulator, subject, senders[0], Some(link), receivers)
        });
        Self {
            uploads: kinds.iter().map(upload).collect(),
            link,
        }
    }

    /// Times the rates that have no figure yet, or a wrong one.
    pub async fn measure(&mut self, validators: &[Api]) -> anyhow::Result<()> {
        let is_open = |transfer: &&mut Transfer| !transfer.is_tried || transfer.fault().is_some();
        let mut uploads: Vec<_> = self.uploads.iter_mut().filter(is_open).collect();
        let at_once = uploads.len().div_ceil(MAX_TURNS).max(1);
        for turn in uploads.chunks_mut(at_once) {
            try_join_all(turn.iter_mut().map(|upload| upload.measure(validators))).await?;
        }
        // It has a turn of its own, since its sender's upload is timed too.
        if let Some(link) = self.link.as_mut().filter(is_open) {
            link.measure(validators).await?;
        }
        Ok(())
    }

    pub fn add_to(&self, network: &mut NetworkReport) {
        let slowest = &self.uploads[0].report;
        network.requested_bandwidth_mbit = slowest.requested_mbit;
        network.measured_bandwidth_mbit = slowest.measured_mbit;
        if self.uploads.len() > 1 {
            network.uploads = self.uploads.iter().map(|it| it.report.clone()).collect();
        }
        network.link_bandwidth = self.link.as_ref().map(|it| it.report.clone());
    }

    pub fn fault(&self) -> Option<String> {
        let mut transfers = self.uploads.iter().chain(&self.link);
        transfers.find_map(Transfer::fault)
    }
}

/// Those with the most cores first, so that a transfer times the network and not a CPU limit.
fn strongest(
    topology: Topology,
    validators: impl Iterator<Item = usize>,
) -> impl Iterator<Item = usize> {
    let mut validators: Vec<_> = validators.collect();
    validators.sort_by_key(|it| Reverse(topology.cores(*it).map_or(u64::MAX, |cores| cores.0)));
    validators.into_iter()
}

/// How many peers must receive at once for the upload to be the limit, and not their links. `None`
/// where there are too few.
fn receivers_to_fill(spec: &Spec, emulator: Emulator, upload: Option<Bandwidth>) -> Option<usize> {
    let Some(link) = spec.topology().link_bandwidth() else {
        return Some(1);
    };
    // Only the built-in emulator shares an upload evenly enough for the peers' rates to add up.
    let most = match emulator {
        Emulator::Builtin => MAX_RECEIVERS.min(spec.validators - 1),
        _ => 1,
    };
    let needed = upload?.0.div_ceil(link.0) as usize;
    // With links to spare, an upload that is too fast shows as well.
    (needed <= most).then_some(most.min(2 * needed))
}

impl Transfer {
    fn new(
        spec: &Spec,
        emulator: Emulator,
        subject: String,
        sender: usize,
        limit: Option<Bandwidth>,
        receivers: Option<usize>,
    ) -> Self {
        let shapes_packets = matches!(emulator, Emulator::ChaosMesh | Emulator::Packets);
        // Long enough for jitter to matter little, and for TCP to open its window.
        let mut time = 40 * spec.network.jitter.0;
        if shapes_packets {
            time = time.max(ROUND_TRIPS_OVER_REAL_DELAY * spec.topology().longest_round_trip());
        }
        let seconds = time.as_secs_f64().clamp(0.4, 10.0);
        let bytes = limit.map_or(UNLIMITED_BYTES, |it| (it.0 as f64 / 8.0 * seconds) as usize);
        let least = match emulator {
            Emulator::ChaosMesh => LEAST_CHAOS_MESH_BYTES,
            _ => 1,
        };
        let others = (1..spec.validators).map(|step| (sender + step) % spec.validators);
        let request = |receivers: usize| ProbeRequest {
            peers: strongest(spec.topology(), others.clone())
                .take(receivers)
                .collect(),
            upload_bytes: bytes.clamp(least, MAX_UPLOAD_PROBE_BYTES),
            upload_to_all: receivers > 1,
            ..ProbeRequest::default()
        };
        Self {
            subject,
            report: RateReport {
                validator: sender,
                requested_mbit: limit.map(|limit| limit.0 as f64 / 1e6),
                measured_mbit: None,
            },
            // Under loss a transfer would time the transport and not the link, and might take minutes.
            request: receivers.filter(|_| !spec.network.is_lossy()).map(request),
            may_fall_short: shapes_packets && spec.topology().is_delayed(),
            is_tried: false,
        }
    }

    async fn measure(&mut self, validators: &[Api]) -> anyhow::Result<()> {
        self.is_tried = true;
        if let Some(request) = &self.request {
            let sender = &validators[self.report.validator];
            let answer: ProbeReport = sender.post("/v1/probe", request).await?;
            self.report.measured_mbit = answer.upload_bits_per_second.map(|rate| rate / 1e6);
        }
        Ok(())
    }

    fn fault(&self) -> Option<String> {
        let asked = self.request.as_ref().and(self.report.requested_mbit)?;
        let subject = &self.subject;
        match self.report.measured_mbit {
            found if self.may_fall_short && found < Some(asked) => None,
            Some(found) if (found - asked).abs() <= TOLERANCE * asked => None,
            Some(found) => Some(format!(
                "{subject} carried {found:.1} Mbit/s, not the {asked} Mbit/s asked for."
            )),
            None => Some(format!("{subject} did not finish its probe.")),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::{super::resolved, *};

    fn rates(network: Value) -> Rates {
        let members =
            json!([{"count": 9}, {"bandwidth": "100Mbit", "count": 2}, {"bandwidth": "5Mbit"}]);
        let spec = resolved(json!({"committee": {"members": members}, "network": network}));
        Rates::new(&spec, Emulator::Builtin)
    }

    /// Each transfer's sender, rate and number of receivers.
    fn transfers(rates: &Rates) -> Vec<(usize, Option<f64>, usize)> {
        let describe = |it: &Transfer| {
            let receivers = it.request.as_ref().map_or(0, |request| request.peers.len());
            (it.report.validator, it.report.requested_mbit, receivers)
        };
        rates
            .uploads
            .iter()
            .chain(&rates.link)
            .map(describe)
            .collect()
    }

    #[test]
    fn every_kind_of_upload_is_timed_over_enough_links_to_fill_it() {
        assert_eq!(
            transfers(&rates(json!({}))),
            [(11, Some(5.0), 1), (9, Some(100.0), 1), (0, None, 1)]
        );
        assert_eq!(
            transfers(&rates(
                json!({"bandwidth": "1Gbit", "linkBandwidth": "25Mbit"})
            )),
            [
                (11, Some(5.0), 2),
                (9, Some(100.0), 8),
                (0, Some(1_000.0), 0),
                (0, Some(25.0), 1)
            ]
        );
    }

    #[test]
    fn validators_with_few_cores_are_spared_where_others_can_stand_in() {
        let members = json!([{"cpu": "100m", "count": 2}, {"cpu": 4}, {"cpu": 2}]);
        let spec = resolved(json!({"committee": {"members": members}}));
        let upload = Rates::new(&spec, Emulator::Builtin).uploads.remove(0);
        assert_eq!(upload.report.validator, 2);
        assert_eq!(upload.request.unwrap().peers, [3]);
    }

    #[test]
    fn a_rate_that_is_not_the_one_asked_for_is_named() {
        let fault = |upload, link| {
            let mut rates = rates(json!({"linkBandwidth": "25Mbit"}));
            rates.uploads[0].report.measured_mbit = Some(5.0);
            rates.uploads[1].report.measured_mbit = upload;
            rates.link.as_mut().unwrap().report.measured_mbit = Some(link);
            rates.fault()
        };
        assert_eq!(fault(Some(94.0), 26.0), None);
        let wrong = "The upload of validator 9 carried 200.0 Mbit/s, not the 100 Mbit/s asked for.";
        assert_eq!(fault(Some(200.0), 25.0).unwrap(), wrong);
        assert!(fault(Some(100.0), 90.0).unwrap().starts_with("One link"));
        assert!(fault(Some(50.0), 25.0).is_some() && fault(None, 25.0).is_some());
    }
}
