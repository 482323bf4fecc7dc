//! How long a commit's messages are under way, whatever the validators do.

use std::time::Duration;

use quorumbench_results::{Measurement, Resource};
use quorumbench_spec::{Fault, Spec};

use super::{Clues, Remedy, millis, parts::Part};

/// A protocol's traits give only a rough number of round trips, so up to this many times as many
/// still pass for round trips.
const TOLERANCE: f64 = 2.5;

pub(super) struct Travel {
    /// The round trip to a quorum, without faults.
    round_trip_ms: f64,
    /// The time of a commit's round trips without faults, and the most that they could explain.
    pub expected_ms: f64,
    pub most_ms: f64,
}

impl Clues<'_> {
    pub(super) fn travel(&self) -> Travel {
        let spec = self.spec;
        let round_trips = f64::from(spec.protocol.name.traits().round_trips_to_first_commit);
        let round_trip_ms = self.quorum_round_trip_ms;
        let longest = spec.topology().longest_round_trip() + 2 * spec.network.jitter.0;
        let longest_ms = (1e3 * longest.as_secs_f64()).max(round_trip_ms);
        let slowed = spec.faults.iter().map(|fault| slowed_ms(fault, longest_ms));
        Travel {
            round_trip_ms,
            expected_ms: round_trips * round_trip_ms,
            most_ms: TOLERANCE * round_trips * slowed.fold(longest_ms, f64::max),
        }
    }

    /// `ms` is what the other parts leave of the mean latency.
    pub(super) fn round_trips(&self, travel: &Travel, ms: f64) -> Part {
        let spec = self.spec;
        let topology = spec.topology();
        let healthy_ms = travel.round_trip_ms;
        let slowed = spec.victims_of(|fault| slowed_ms(fault, healthy_ms) > healthy_ms);
        // Faults are to blame if they add as much again as the network takes without them.
        if !slowed.is_empty() && ms > 2.0 * travel.expected_ms {
            let remedy = Remedy("faults", "Lower the delay in faults.".into());
            let subject = "Round trips, which faults made longer,";
            let validators = slowed.into_iter().collect();
            return Part::new(ms, Resource::RoundTrips, validators, subject, remedy);
        }
        let (setting, change) = match spec.network.rtt {
            None if topology.has_sites() => (topology.site_field(), "Move the sites closer in"),
            _ => ("network.rtt", "Lower"),
        };
        let advice = format!("{change} {setting}, or use a protocol with fewer round trips.");
        let subject = format!("Round trips, of {} to a quorum,", millis(healthy_ms));
        let remedy = Remedy(setting, advice);
        Part::new(ms, Resource::RoundTrips, self.everyone(), &subject, remedy)
    }
}

/// The longest round trip while `fault` is in force.
fn slowed_ms(fault: &Fault, healthy_ms: f64) -> f64 {
    let in_ms = |time: Duration| 1e3 * time.as_secs_f64();
    let base = fault.rtt.map_or(healthy_ms, |rtt| in_ms(rtt.0));
    base + 2.0 * in_ms(fault.delay.unwrap_or_default().0)
}

/// The mean over the validators of the round trip within which each reaches a quorum. Where the
/// manifest gives none, it is the mean that the probes found.
pub(super) fn quorum_round_trip_ms(spec: &Spec, measurement: &Measurement) -> f64 {
    let topology = spec.topology();
    let groups: Vec<_> = topology.by_delay().into_values().collect();
    let stakes: Vec<_> = (groups.iter())
        .map(|group| topology.stake_of(group.iter().copied()))
        .collect();
    let tolerated = topology.tolerated_stake();
    let from = |senders: &Vec<usize>| {
        let round_trips = groups
            .iter()
            .map(|to| topology.round_trip(senders[0], to[0]));
        let mut farthest_first: Vec<_> = round_trips.zip(&stakes).collect();
        farthest_first.sort_unstable_by(|a, b| b.cmp(a));
        let mut left_out = 0;
        let needed = farthest_first.into_iter().find(|(_, stake)| {
            left_out += **stake;
            left_out > tolerated
        });
        needed.map_or(0.0, |(time, _)| time.as_secs_f64()) * senders.len() as f64
    };
    let asked_ms = 1e3 * groups.iter().map(from).sum::<f64>() / spec.validators as f64;
    let network = measurement.network.as_ref();
    match network.and_then(|network| network.measured_rtt_ms) {
        Some(probed_ms) if asked_ms == 0.0 => probed_ms,
        _ => asked_ms,
    }
}
