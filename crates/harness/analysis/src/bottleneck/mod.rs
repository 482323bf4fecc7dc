//! Names what limits a run or, if it kept up, what its latency is made of. `docs/bottlenecks.md`
//! states these rules.

mod limits;
mod parts;
mod travel;

use std::collections::BTreeSet;

use parts::Part;
use quorumbench_results::{Bottleneck, Measurement, PhaseName, Resource, RunStatus, tally::Tally};
use quorumbench_spec::Spec;

use crate::{
    judge::{Observed, Progress},
    utilisation::Uses,
};

/// A part of the latency that is this large is named even beside a full resource.
const DOMINANT_SHARE: f64 = 0.5;
/// Round trips are the floor of any latency, so a part that a setting could remove is named from
/// this share on.
const NOTABLE_SHARE: f64 = 1.0 / 3.0;
/// Faults and bursts decide the latency if they raise its mean by this factor.
const DISTURBED_FACTOR: f64 = 2.0;

/// All that may show a bottleneck.
struct Clues<'a> {
    spec: &'a Spec,
    observed: Observed<'a>,
    measurement: &'a Measurement,
    /// By validator.
    tallies: &'a [Tally],
    uses: &'a Uses,
    /// What they report is no evidence.
    byzantine: BTreeSet<usize>,
    /// Each validator's share of the load.
    load_shares: Vec<f64>,
    quorum_round_trip_ms: f64,
}

/// `measurement` must have all its other figures.
pub(crate) fn add(
    measurement: &mut Measurement,
    observed: Observed,
    tallies: &[Tally],
    uses: &Uses,
) {
    let spec = observed.spec;
    let clues = Clues {
        spec,
        observed,
        measurement,
        tallies,
        uses,
        byzantine: spec.byzantine(),
        load_shares: spec.load_shares(),
        quorum_round_trip_ms: travel::quorum_round_trip_ms(spec, measurement),
    };
    let Some(mut bottleneck) = clues.find() else {
        if clues.saw_part_of_a_decision()
            && let Some(symptom) = &mut measurement.reason
        {
            *symptom += " The window was too short to show why; raise duration above the longest gap between commits.";
        }
        return;
    };
    if measurement.host_saturated == Some(true) && !bottleneck.reason.contains(limits::CROWDED) {
        bottleneck.reason += &format!(" {}", limits::CROWDED);
    }
    if measurement.status == RunStatus::Saturated
        && let Some(symptom) = &mut measurement.reason
    {
        *symptom += &format!(" {}", bottleneck.reason);
    }
    measurement.bottleneck = Some(bottleneck);
}

impl Clues<'_> {
    fn find(&self) -> Option<Bottleneck> {
        match self.measurement.status {
            RunStatus::Unsafe | RunStatus::Failed => None,
            RunStatus::Invalid if self.measurement.needed_window_seconds.is_none() => None,
            // No resource makes up for a missing quorum.
            RunStatus::Stalled | RunStatus::Halted
                if Progress::new(self.observed).lost_its_quorum() =>
            {
                None
            }
            _ if self.spec.has_foreign_engine() => self.of_foreign_engine(),
            RunStatus::Invalid | RunStatus::Stalled => self.of_throughput(),
            RunStatus::Saturated if self.saw_part_of_a_decision() => self.plain_limit(),
            RunStatus::Saturated => self.of_throughput().or_else(|| self.slow_ordering()),
            RunStatus::Halted | RunStatus::Ok => self.of_latency(),
        }
    }

    /// The other rules know how our own protocols work. Of another engine, only its resources show.
    fn of_foreign_engine(&self) -> Option<Bottleneck> {
        let full = self.full_resource();
        if self.has_kept_up() {
            return full;
        }
        full.or_else(|| self.crowded_host())
            .or_else(|| self.busy_resource())
    }

    /// What kept a committee from carrying its load, from the plainest evidence to the faintest.
    fn of_throughput(&self) -> Option<Bottleneck> {
        self.plain_limit()
            .or_else(|| self.full_pipeline())
            .or_else(|| self.slow_signatures())
            .or_else(|| self.syncing_log())
            .or_else(|| self.busy_resource())
            .or_else(|| self.congested_links())
    }

    fn plain_limit(&self) -> Option<Bottleneck> {
        self.full_resource()
            .or_else(|| self.crowded_host())
            .or_else(|| self.frequent_timeouts())
    }

    /// What was idle in such a window may have been full for the rest of the decision.
    fn saw_part_of_a_decision(&self) -> bool {
        let window_ms = 1e3 * self.spec.duration.0.as_secs_f64();
        self.measurement.status == RunStatus::Saturated
            && self.measurement.longest_gap_ms > Some(window_ms)
    }

    /// What the mean latency is made of.
    fn of_latency(&self) -> Option<Bottleneck> {
        let mean = self.measurement.latency_ms?.mean;
        let parts = self.parts();
        let explained: f64 = parts.iter().map(|part| part.ms).sum();
        let largest = parts.into_iter().max_by(|a, b| a.ms.total_cmp(&b.ms))?;

        if let Some(full) = self.full_resource().or_else(|| self.full_pipeline())
            && (largest.ms < DOMINANT_SHARE * mean || self.may_follow_from(&largest, &full))
        {
            return Some(full);
        }
        let travel = self.travel();
        let unexplained = mean - explained - travel.expected_ms;
        if unexplained > largest.ms.max(NOTABLE_SHARE * mean)
            && let Some(queue) = (self.crowded_host())
                .or_else(|| self.busy_resource())
                .or_else(|| self.congested_links())
                .or_else(|| self.lossy_links())
        {
            return Some(queue);
        }
        let rest = mean - explained;
        if largest.ms >= (NOTABLE_SHARE * mean).min(rest) {
            Some(largest.named(mean))
        } else if rest <= travel.most_ms {
            Some(self.round_trips(&travel, rest).named(mean))
        } else {
            Some(self.unexplained(mean, mean - unexplained))
        }
    }

    /// Whether a large part of the latency may be only the symptom of a full resource.
    fn may_follow_from(&self, part: &Part, full: &Bottleneck) -> bool {
        let resource = part.bottleneck.resource;
        resource == full.resource || (resource == Resource::Timeouts && self.spec.faults.is_empty())
    }

    /// Whether the time during faults or bursts is what needs explaining.
    fn is_decided_by_disturbance(&self) -> bool {
        let mean = |name| Some(self.measurement.phase(name)?.latency_ms?.mean);
        let calm = mean(PhaseName::Before).or(mean(PhaseName::After));
        let is_slower = (mean(PhaseName::During).zip(calm))
            .is_some_and(|(during, calm)| during > DISTURBED_FACTOR * calm);
        is_slower || self.measurement.status != RunStatus::Ok
    }

    fn has_kept_up(&self) -> bool {
        matches!(self.measurement.status, RunStatus::Ok | RunStatus::Halted)
    }

    fn correct(&self) -> impl Iterator<Item = usize> {
        (0..self.spec.validators).filter(|id| !self.byzantine.contains(id))
    }

    fn everyone(&self) -> Vec<usize> {
        (0..self.spec.validators).collect()
    }

    /// `validator 3`, `validators 1, 4 and 7`, `30 of 120 validators` or `all 20 validators`.
    fn describe(&self, ids: &[usize]) -> String {
        const MOST_LISTED: usize = 5;
        let size = self.spec.validators;
        match ids {
            [only] => format!("validator {only}"),
            _ if ids.len() == size => format!("all {size} validators"),
            [others @ .., last] if ids.len() <= MOST_LISTED => {
                let others: Vec<_> = others.iter().map(usize::to_string).collect();
                format!("validators {} and {last}", others.join(", "))
            }
            _ => format!("{} of {size} validators", ids.len()),
        }
    }
}

/// A field of the manifest, and what to do with it.
struct Remedy(&'static str, String);

fn bottleneck(
    resource: Resource,
    validators: Vec<usize>,
    reason: String,
    Remedy(setting, remedy): Remedy,
) -> Bottleneck {
    Bottleneck {
        resource,
        validators,
        reason,
        setting: setting.into(),
        remedy,
    }
}

/// `921 ms`, or `2.4 ms`.
fn millis(ms: f64) -> String {
    format!("{ms:.*} ms", usize::from(ms < 10.0))
}
