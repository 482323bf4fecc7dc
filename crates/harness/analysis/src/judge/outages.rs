//! Finds the gaps between commits, and how much of each the faults explain. Times are seconds from
//! the start of load.

use std::{collections::BTreeSet, ops::Range, time::Duration};

use quorumbench_results::{FaultReport, tally::Tally};
use quorumbench_spec::{
    Arrivals, Fault, FaultKind, Ingress, Spec, rates::RateProfile, rotation::Rotation,
};

use super::backlog::Backlog;

/// Where decisions are slow, a gap of some latencies is their ordinary pace.
const USUAL_LATENCIES: f64 = 4.0;
/// One gap in a million between Poisson arrivals is this many times their mean.
const LONGEST_POISSON_GAP: f64 = 14.0;
/// A timer that needs more steps than this to grow has halted the committee.
const MOST_BACKOFFS: u32 = 100;

pub(super) fn overlap(a: &Range<f64>, b: &Range<f64>) -> f64 {
    (a.end.min(b.end) - a.start.max(b.start)).max(0.0)
}

/// One time that a fault was in force.
pub(super) struct Episode {
    kind: FaultKind,
    affected: Vec<usize>,
    /// Whether its validators may lose their turns to lead.
    costs_turns: bool,
    /// A permanent fault ends at infinity.
    pub in_force: Range<f64>,
    /// `in_force`, extended until the committee had recovered.
    pub until_recovered: Range<f64>,
}

impl Episode {
    /// `number` is its place among the spec's episodes, as in a tally's recoveries.
    fn new(spec: &Spec, fault: &Fault, report: &FaultReport, number: usize, tally: &Tally) -> Self {
        let in_force = report.start_seconds..report.end_seconds.unwrap_or(f64::INFINITY);
        let recovery = tally
            .recovery(number)
            .map_or(f64::INFINITY, |time| time.as_secs_f64());
        let costs_turns = match fault.kind {
            FaultKind::Network => false,
            FaultKind::Slow => {
                let round_trip = spec.topology().longest_round_trip();
                let round = 2 * (round_trip + 2 * fault.delay.unwrap_or_default().0);
                fault.bandwidth.is_some() || round >= spec.protocol.timeout.0
            }
            _ => true,
        };
        Self {
            kind: fault.kind,
            affected: fault.affected(spec.topology()),
            costs_turns,
            until_recovered: in_force.start..in_force.end + recovery,
            in_force,
        }
    }

    pub fn is_permanent(&self) -> bool {
        self.in_force.end.is_infinite()
    }

    pub fn silences(&self) -> bool {
        self.kind.silences()
    }

    /// When it ended, or when it began if it is permanent.
    pub fn last_change(&self) -> f64 {
        if self.is_permanent() {
            self.in_force.start
        } else {
            self.in_force.end
        }
    }
}

pub(super) struct Outages<'a> {
    spec: &'a Spec,
    rotation: &'a Rotation,
    pub episodes: Vec<Episode>,
    /// The times between commits. The last is still open.
    gaps: Vec<Range<f64>>,
    /// The longest gap that needs no dead leader to explain it.
    ordinary_gap: f64,
}

impl<'a> Outages<'a> {
    pub fn new(
        observed: &super::Observed<'a>,
        backlog: Option<&Backlog>,
        usual_latency: f64,
    ) -> Self {
        let super::Observed {
            spec,
            rotation,
            tally,
            faults,
            now,
        } = *observed;
        let reports = std::iter::zip(spec.episodes(), faults).enumerate();
        let episodes = reports.map(|(number, (episode, report))| {
            Episode::new(spec, &spec.faults[episode.fault], report, number, tally)
        });
        let varying = spec.rate_profile().filter(|_| spec.load.varies());
        let in_seconds = |gap: Range<Duration>| {
            let gap = gap.start.as_secs_f64()..gap.end.as_secs_f64();
            match varying.as_ref().zip(backlog) {
                Some((profile, backlog)) => without_pause(gap, profile, backlog),
                None => gap,
            }
        };
        Self {
            spec,
            rotation,
            episodes: episodes.collect(),
            gaps: tally.gaps(now).map(in_seconds).collect(),
            ordinary_gap: spec.protocol.timeout.0.as_secs_f64()
                + ordinary_delay(spec, usual_latency),
        }
    }

    /// The time since the last commit.
    pub fn open_gap(&self) -> Range<f64> {
        self.gaps.last().cloned().unwrap_or_default()
    }

    /// The gaps that overlap `window`, each in its whole length.
    pub fn gaps_in(&self, window: &Range<f64>) -> impl Iterator<Item = &Range<f64>> {
        self.gaps.iter().filter(|gap| overlap(gap, window) > 0.0)
    }

    /// Whether faults had silenced more than f of the stake at `time`.
    pub fn is_beyond_f(&self, time: f64) -> bool {
        let silencing = self
            .episodes
            .iter()
            .filter(|episode| episode.silences() && episode.in_force.contains(&time));
        self.spec.topology().exceeds_f(
            &silencing
                .flat_map(|episode| &episode.affected)
                .copied()
                .collect(),
        )
    }

    /// The longest gap in `window` that came from faults beyond f.
    pub fn gap_beyond_f(&self, window: &Range<f64>) -> Option<Range<f64>> {
        let halts = self
            .episodes
            .iter()
            .filter(|episode| episode.silences() && self.is_beyond_f(episode.in_force.start))
            .map(|episode| episode.in_force.start..self.back_within_f(episode.in_force.start));
        // What was decided as the halt began is still announced for a moment.
        let gaps = halts.filter_map(|halt| {
            self.gaps_in(window)
                .filter(|gap| overlap(gap, &halt) > 0.0)
                .max_by(by_length)
        });
        gaps.max_by(by_length).cloned()
    }

    /// The first time after `start` at which a fault ended and left at most f of the stake silent.
    fn back_within_f(&self, start: f64) -> f64 {
        self.episodes
            .iter()
            .map(|episode| episode.in_force.end)
            .filter(|end| *end > start && !self.is_beyond_f(*end))
            .fold(f64::INFINITY, f64::min)
    }

    /// The longest that `gap` could be from dead leaders' turns and the committee's ordinary pace.
    pub fn explained(&self, gap: &Range<f64>) -> f64 {
        if !self.spec.protocol.name.traits().has_leaders {
            return self.ordinary_gap;
        }
        let touching = self
            .episodes
            .iter()
            .filter(|episode| episode.costs_turns && overlap(&episode.until_recovered, gap) > 0.0);
        let dead: BTreeSet<usize> = touching
            .flat_map(|episode| &episode.affected)
            .copied()
            .collect();
        let timers = (0..self.rotation.timeouts_in_a_row(&dead))
            .map(|expiries| self.spec.protocol.timeout_after(expiries));
        self.ordinary_gap + timers.sum::<Duration>().as_secs_f64()
    }

    /// The longest gap in `window` that nothing explains.
    pub fn unexplained_gap(&self, window: &Range<f64>) -> Option<Range<f64>> {
        let long = self
            .gaps_in(window)
            .filter(|gap| length(gap) > self.ordinary_gap);
        long.filter(|gap| length(gap) > self.explained(gap))
            .max_by(by_length)
            .cloned()
    }

    /// A permanent fault may cause its outage long after it began, when its validators are due to
    /// lead. This is the end of the first outage that is about as long as the longest. It is
    /// infinite while that outage is still open.
    pub fn outage_end(&self, number: usize) -> Option<f64> {
        let episode = self
            .episodes
            .get(number)
            .filter(|it| it.is_permanent() && it.costs_turns)?;
        let timeout = self.spec.protocol.timeout.0.as_secs_f64();
        let is_from_another = |gap: &Range<f64>| {
            let mut others = self.episodes.iter().filter(|other| other.costs_turns);
            others.any(|other| {
                if other.is_permanent() {
                    other.in_force.start > episode.in_force.start
                        && other.in_force.start < gap.start + timeout
                } else {
                    overlap(&other.until_recovered, gap) > 0.0
                }
            })
        };
        let outages = || {
            self.gaps_in(&episode.in_force)
                .filter(|gap| length(gap) >= timeout && !is_from_another(gap))
        };
        let longest = length(outages().max_by(by_length)?);
        let first = outages().find(|gap| length(gap) > longest - timeout / 2.0)?;
        Some(if *first == self.open_gap() {
            f64::INFINITY
        } else {
            first.end
        })
    }
}

pub(super) fn length(stretch: &Range<f64>) -> f64 {
    stretch.end - stretch.start
}

fn by_length(a: &&Range<f64>, b: &&Range<f64>) -> std::cmp::Ordering {
    length(a).total_cmp(&length(b))
}

/// Leaves out of a gap the pause in the load with which it began, if nothing was waiting then.
fn without_pause(gap: Range<f64>, profile: &RateProfile, backlog: &Backlog) -> Range<f64> {
    let resumed = profile.resumes_at(Duration::from_secs_f64(gap.start));
    let start = resumed.as_secs_f64().min(backlog.oldest_waiting(gap.start));
    start.clamp(gap.start, gap.end)..gap.end
}

/// How long a healthy committee may wait for a transaction that reaches a live validator.
fn wait_for_load(spec: &Spec) -> f64 {
    let Some(profile) = spec.rate_profile() else {
        return 0.0;
    };
    let silenced = spec.victims_of(|fault| fault.kind.silences());
    let shares = spec.load_shares();
    let live = (0..spec.validators).filter(|validator| !silenced.contains(validator));
    let live_share: f64 = live.map(|validator| shares[validator]).sum();
    // Even arrivals may go to all the silenced validators in a row.
    let mut transactions = (1 + silenced.len()) as f64;
    if spec.load.ingress != Ingress::Even && live_share > 0.0 {
        transactions = transactions.max(1.0 / live_share);
    }
    if spec.load.arrivals == Arrivals::Poisson {
        transactions *= LONGEST_POISSON_GAP;
    }
    transactions / profile.lowest() as f64
}

/// How long rounds time out before `timeoutBackoff` has made their timer long enough.
fn wait_for_backoff(spec: &Spec, round_trip: Duration) -> Duration {
    let round = 3 * round_trip / 2;
    if spec.protocol.longest_timeout() <= round {
        return Duration::ZERO;
    }
    let timers = (0..MOST_BACKOFFS).map(|expiries| spec.protocol.timeout_after(expiries));
    let too_short = timers.take_while(|timer| *timer <= round);
    too_short.map(|timer| timer + round_trip).sum()
}

/// The longest that a healthy committee takes over a transaction, in seconds: its batch, a slow
/// decision, and a client's second try.
pub(super) fn ordinary_delay(spec: &Spec, usual_latency: f64) -> f64 {
    let protocol = &spec.protocol;
    let healthy = spec.topology().longest_round_trip();
    let slowed = |fault: &Fault| {
        fault.rtt.map_or(healthy, |rtt| rtt.0) + 2 * fault.delay.unwrap_or_default().0
    };
    let round_trip = spec.faults.iter().map(slowed).fold(healthy, Ord::max);
    let waits = protocol.waits_for_batches(healthy / 2) + wait_for_backoff(spec, round_trip);
    let round_trips = f64::from(protocol.name.traits().round_trips_between_commits);
    let failover = spec.load.failover.filter(|_| !spec.faults.is_empty());
    (protocol.batch_delay.0 + waits + failover.unwrap_or_default().0).as_secs_f64()
        + wait_for_load(spec)
        + round_trips * round_trip.as_secs_f64()
        + USUAL_LATENCIES * usual_latency
}
