//! Pings within every site and between sites.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Context;
use futures::future::try_join_all;
use quorumbench_contract::{ProbeReport, ProbeRequest};
use quorumbench_results::LinkReport;
use quorumbench_spec::{Emulator, Spec, Topology, topology::Origin};
use quorumbench_stats::median;

use super::PING_BITS;
use crate::api::Api;

/// This many validators all ping each other, whatever their sites.
const SAMPLE_SIZE: usize = 8;
/// Enough for every pair of 35 sites. With more, each site meets fewer others, but at least one.
const MAX_PAIRS_OF_SITES: usize = 600;
/// Bounds the pings that are under way at once, since they would delay each other on one machine.
const LINKS_AT_ONCE: usize = 32;
const PINGS: usize = 9;
const TOLERANCE: f64 = 0.10;
const SLACK_MS: f64 = 3.0;

/// The validator that pings, and the one that answers.
type Pair = (usize, usize);

pub(super) struct RoundTrips {
    links: Vec<Link>,
    /// Under Chaos Mesh's loss, the pings behind a lost packet wait for its retransmission, so only
    /// the quickest times the link.
    may_be_resent: bool,
}

/// The pairs that stand for two sites, or for a whole committee without sites.
struct Link {
    sites: Option<[String; 2]>,
    pairs: Vec<Pair>,
    requested_ms: f64,
    is_estimate: bool,
    slack_ms: f64,
    measured_ms: Option<f64>,
}

fn pairs(topology: Topology) -> BTreeSet<Pair> {
    let mut pairs = BTreeSet::new();
    let mut add = |a: usize, b: usize| pairs.insert((a.max(b), a.min(b)));
    for from in 0..topology.size().min(SAMPLE_SIZE) {
        for to in 0..from {
            add(from, to);
        }
    }
    let sites: Vec<_> = topology.by_site().into_values().collect();
    let others = (MAX_PAIRS_OF_SITES / sites.len())
        .max(1)
        .min(sites.len() / 2);
    for (index, here) in sites.iter().enumerate() {
        if let [first, second, ..] = here[..] {
            add(first, second);
        }
        for step in 1..=others {
            add(here[0], sites[(index + step) % sites.len()][0]);
        }
    }
    pairs
}

impl RoundTrips {
    pub fn new(spec: &Spec, emulator: Emulator) -> Self {
        let topology = spec.topology();
        let mut by_sites: BTreeMap<_, Vec<Pair>> = BTreeMap::new();
        for (from, to) in pairs(topology) {
            let sites = topology.site(from).zip(topology.site(to));
            let sites = sites.map(|(a, b)| [a.min(b).to_owned(), a.max(b).to_owned()]);
            by_sites.entry(sites).or_default().push((from, to));
        }
        let link = |(sites, pairs)| Link::new(spec, emulator, sites, pairs);
        Self {
            links: by_sites.into_iter().map(link).collect(),
            may_be_resent: emulator == Emulator::ChaosMesh && spec.network.is_lossy(),
        }
    }

    /// Measures the links that have no figure yet, or a wrong one.
    pub async fn measure(&mut self, validators: &[Api]) -> anyhow::Result<()> {
        let is_open = |link: &&mut Link| link.measured_ms.is_none() || link.fault().is_some();
        let mut open: Vec<_> = self.links.iter_mut().filter(is_open).collect();
        for links in open.chunks_mut(LINKS_AT_ONCE) {
            let pairs = links.iter().flat_map(|link| &link.pairs).copied();
            let times = ping(pairs, validators).await?;
            for link in links {
                let samples = link.pairs.iter().flat_map(|pair| &times[pair]).copied();
                link.measured_ms = if self.may_be_resent {
                    samples.reduce(f64::min)
                } else {
                    median(samples)
                };
            }
        }
        Ok(())
    }

    pub fn reports(&self) -> Vec<LinkReport> {
        let report = |link: &Link| {
            Some(LinkReport {
                regions: link.sites.clone(),
                requested_rtt_ms: link.requested_ms,
                estimated: link.is_estimate,
                measured_rtt_ms: link.measured_ms?,
            })
        };
        self.links.iter().filter_map(report).collect()
    }

    pub fn fault(&self) -> Option<String> {
        self.links.iter().find_map(Link::fault)
    }
}

impl Link {
    fn new(spec: &Spec, emulator: Emulator, sites: Option<[String; 2]>, pairs: Vec<Pair>) -> Self {
        let topology = spec.topology();
        let (from, to) = pairs[0];
        let is_emulated = emulator != Emulator::None;
        let requested_ms = if is_emulated {
            topology.there_and_back(from, to).as_secs_f64() * 1e3
        } else {
            0.0
        };
        // On a very slow upload the pings wait for each other.
        let ends = pairs.iter().flat_map(|(from, to)| [*from, *to]);
        let slowest = ends.filter_map(|end| topology.sending_limit(end, 1)).min();
        let ping_bits = (2 * PINGS * topology.size().min(SAMPLE_SIZE)) as f64 * PING_BITS;
        let queueing_ms = slowest.map_or(0.0, |limit| 1e3 * ping_bits / limit.0 as f64);
        Self {
            sites,
            pairs,
            requested_ms,
            is_estimate: is_emulated && topology.origin(from, to) == Origin::Estimate,
            slack_ms: SLACK_MS + 2.0 * spec.network.jitter.as_ms() + queueing_ms,
            measured_ms: None,
        }
    }

    fn fault(&self) -> Option<String> {
        let asked = self.requested_ms;
        let found = self.measured_ms?;
        let is_off = asked > 0.0 && (found - asked).abs() > self.slack_ms.max(TOLERANCE * asked);
        is_off.then(|| {
            let place = self
                .sites
                .as_ref()
                .map_or(String::new(), |[a, b]| format!(" between {a} and {b}"));
            format!("The round trip{place} was {found:.1} ms, not the {asked:.1} ms asked for.")
        })
    }
}

/// The round trips of each pair, in milliseconds.
async fn ping(
    pairs: impl Iterator<Item = Pair>,
    validators: &[Api],
) -> anyhow::Result<BTreeMap<Pair, Vec<f64>>> {
    let mut requests: BTreeMap<usize, ProbeRequest> = BTreeMap::new();
    for (from, to) in pairs {
        let request = requests.entry(from).or_default();
        request.pings = PINGS;
        request.peers.push(to);
    }
    let reports = requests
        .iter()
        .map(|(from, request)| validators[*from].post::<ProbeReport>("/v1/probe", request));
    let reports = try_join_all(reports).await?;
    let mut times = BTreeMap::new();
    for ((from, request), report) in requests.iter().zip(reports) {
        let mut answers = report.rtt_ms.into_iter();
        for to in &request.peers {
            let samples = answers.next().filter(|samples| !samples.is_empty());
            let samples = samples
                .with_context(|| format!("validator {to} answered no probe of validator {from}"))?;
            times.insert((*from, *to), samples);
        }
    }
    Ok(times)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{super::resolved, *};

    /// The members of a site come one after another, so the first few are all at one site.
    fn links(sites: usize, each: usize) -> Vec<Link> {
        let member = |site: usize| json!({"count": each, "coordinates": format!("{},{}", site / 20, site % 20)});
        let members: Vec<_> = (0..sites).map(member).collect();
        let spec =
            resolved(json!({"committee": {"members": members}, "storage": {"retention": "2GiB"}}));
        RoundTrips::new(&spec, Emulator::Builtin).links
    }

    #[test]
    fn every_pair_of_sites_is_probed_and_of_very_many_every_site() {
        assert_eq!(links(4, 10).len(), 4 + 6);
        assert_eq!(links(35, 2).len(), 35 + 35 * 34 / 2);
        let many = links(500, 2);
        let (within, between): (Vec<_>, Vec<_>) = many
            .iter()
            .map(|link| link.sites.as_ref().unwrap())
            .partition(|[a, b]| a == b);
        assert_eq!(within.len(), 500);
        assert_eq!(
            BTreeSet::from_iter(between.iter().copied().flatten()).len(),
            500
        );
        assert!(many.len() < 1_100 && many.iter().all(|link| link.is_estimate));
    }

    #[test]
    fn a_ping_is_to_take_the_way_there_and_the_way_back() {
        let network = json!({"regions": ["a", "b"], "roundTrips": ",a,b\na,1,100\nb,300,1\n"});
        let spec = resolved(json!({"network": network}));
        let fault = |measured_ms| {
            let mut link = RoundTrips::new(&spec, Emulator::Builtin).links.remove(1);
            link.measured_ms = Some(measured_ms);
            link.fault()
        };
        assert_eq!(fault(215.0), None);
        let wrong = "The round trip between a and b was 300.0 ms, not the 200.0 ms asked for.";
        assert_eq!(fault(300.0).unwrap(), wrong);
        assert!(fault(100.0).is_some() && fault(0.2).is_some());
    }
}
