//! Latency up to the earliest commit at any correct validator. The generator sees only the commit
//! at a transaction's own validator, so this works out how much earlier the first one was.

use quorumbench_contract::CommitTime;
use quorumbench_results::{Measurement, observations::Observations};

/// The commits of one height.
#[derive(Clone, Copy, Default)]
pub(crate) struct Commits {
    earliest: Option<u64>,
    transactions: u64,
    /// Over all transactions, the time of the commit at their own validator.
    summed_micros: u128,
}

impl Commits {
    pub fn add(&mut self, time: CommitTime) {
        self.earliest = Some(self.earliest.map_or(time.micros, |it| it.min(time.micros)));
        self.transactions = self.transactions.saturating_add(time.own_transactions);
        let micros = u128::from(time.micros) * u128::from(time.own_transactions);
        self.summed_micros = self.summed_micros.saturating_add(micros);
    }
}

/// How far the earliest commits were ahead, over any number of heights.
#[derive(Clone, Copy, Default)]
pub(crate) struct Leads {
    transactions: f64,
    summed_micros: f64,
}

impl Leads {
    pub fn with(self, commits: &Commits) -> Self {
        let earliest = u128::from(commits.earliest.unwrap_or(0));
        let if_all_were_first = earliest * u128::from(commits.transactions);
        let lead = commits.summed_micros.saturating_sub(if_all_were_first);
        Self {
            transactions: self.transactions + commits.transactions as f64,
            summed_micros: self.summed_micros + lead as f64,
        }
    }

    pub fn mean_ms(self) -> Option<f64> {
        (self.transactions > 0.0).then(|| self.summed_micros / self.transactions / 1e3)
    }
}

/// Needs the stages, and leaves the figure null unless all validators read one clock.
pub(crate) fn add(measurement: &mut Measurement, observations: &Observations) {
    let placement = observations.placement.as_ref();
    let has_one_clock = placement.is_none_or(|it| it.hosts.len() == 1);
    if let Some(lead_ms) = observations.first_commit_lead_ms.filter(|_| has_one_clock)
        && let Some((latency, stages)) = measurement.latency_ms.zip(measurement.stages_ms)
    {
        let first_ms = latency.mean - stages.execution - lead_ms;
        measurement.first_commit_latency_ms = Some(first_ms).filter(|ms| *ms > 0.0);
    }
}
