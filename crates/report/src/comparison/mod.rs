//! What changed between some baselines and new results, beyond noise.

mod markdown;
mod matching;

use std::collections::BTreeSet;

use matching::{Match, Matching};
use quorumbench_experiment::{
    change::{BASELINES_FOR_DRIFT, Change, Samples, changes},
    results::{Results, Run, Status},
    spec::spelling,
};
use serde::{Deserialize, Serialize};

use crate::{
    format::{list, printable},
    metric::{MEDIAN, Metric, THROUGHPUT},
};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Comparison {
    /// The image's digest, or else the commit or version: of the last baseline, and of the new results.
    pub baseline_build: Option<String>,
    pub new_build: String,
    /// How many baselines had a setting of the new results.
    pub baselines: usize,
    pub margin_percent: f64,
    /// Those of the new runs. A baseline counts only on the same one.
    #[serde(default)]
    pub emulators: BTreeSet<String>,
    pub rows: Vec<Row>,
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    pub setting: String,
    /// `throughput`, `median latency` or `status`.
    pub figure: String,
    pub unit: String,
    pub baseline: Value,
    pub new: Value,
    pub change_percent: Option<f64>,
    pub interval_percent: Option<[f64; 2]>,
    pub verdict: Verdict,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Value {
    Number(f64),
    Text(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Regression,
    Improvement,
    Inconclusive,
    TooFewRepeats,
    Equivalent,
}

/// A figure, and whether it is that of searches. Their latencies are at different rates, so they are not compared.
const FAMILIES: [(Metric, bool); 3] = [(THROUGHPUT, true), (THROUGHPUT, false), (MEDIAN, false)];

impl Comparison {
    /// `baselines` come oldest first. A change within `margin_percent` is no regression. Nothing matched
    /// when there are no rows.
    pub fn new(baselines: &[Results], new: &Results, margin_percent: f64) -> Self {
        let Matching { matches, used, mut notes } = Matching::new(baselines, new);
        let (owners, families): (Vec<Vec<_>>, Vec<Vec<_>>) = FAMILIES
            .iter()
            .map(|(metric, searched)| {
                let own = matches.iter().enumerate().filter(|(_, found)| found.new[0].is_search() == *searched);
                own.filter_map(|(index, found)| Some((index, samples(found, *metric)?))).unzip()
            })
            .unzip();
        let mut rows: Vec<_> = matches.iter().enumerate().filter_map(|(at, it)| Some((at, status_row(it)?))).collect();
        for (((metric, _), owners), changes) in FAMILIES.iter().zip(owners).zip(changes(&families)) {
            let row = |(owner, change): (usize, Change)| (owner, row(&matches[owner], *metric, change, margin_percent));
            rows.extend(owners.into_iter().zip(changes).map(row));
        }
        rows.sort_by_key(|(owner, row)| (row.verdict.min(Verdict::Inconclusive), *owner));
        let rows: Vec<_> = rows.into_iter().map(|(_, row)| row).collect();

        let count = |verdict| rows.iter().filter(|row| row.verdict == verdict && row.change_percent.is_some()).count();
        if let figures @ 1.. = count(Verdict::TooFewRepeats) {
            notes.push(format!("The repeats are too few to test {figures} of the figures; set repeats to 2 or more."));
        }
        if let figures @ 1.. = count(Verdict::Inconclusive) {
            notes.push(format!(
                "The repeats or baselines are too few to rule out a change of {margin_percent}% in {figures} of the figures."
            ));
        }
        if (1..BASELINES_FOR_DRIFT).contains(&used.len()) {
            notes.push(format!(
                "With fewer than {BASELINES_FOR_DRIFT} baselines, a machine that drifts from day to day looks like a change."
            ));
        }
        let baseline_build = used.last().map(|last| build(last));
        let emulators = new.runs.iter().filter_map(|run| run.emulator().as_ref().map(spelling)).collect();
        Self { baseline_build, new_build: build(new), baselines: used.len(), margin_percent, emulators, rows, notes }
    }

    pub fn count(&self, verdict: Verdict) -> usize {
        self.rows.iter().filter(|row| row.verdict == verdict).count()
    }

    pub fn headline(&self) -> String {
        let counted = |count: usize, noun: &str| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
        let is_untested = self.rows.iter().all(|row| row.interval_percent.is_none());
        let mut found = match self.count(Verdict::Regression) {
            _ if self.rows.is_empty() => return "No setting matches one of a baseline.".into(),
            0 if is_untested && self.count(Verdict::TooFewRepeats) > 0 => vec!["Too few repeats to tell".into()],
            0 if is_untested => vec!["Nothing could be tested".into()],
            0 => vec!["No regression".into()],
            count => vec![counted(count, "regression")],
        };
        let improvements = self.count(Verdict::Improvement);
        found.extend((improvements > 0).then(|| counted(improvements, "improvement")));
        let against = self.baseline_build.as_ref().map_or(String::new(), |build| match self.baselines {
            1 => format!(" against {build}"),
            count => format!(" against {count} baselines, the last of them {build}"),
        });
        printable(&format!("{} in {}{against}.", list(&found), self.new_build))
    }
}

fn build(results: &Results) -> String {
    let environment = &results.environment;
    environment.image_digest.as_ref().or(environment.commit.as_ref()).unwrap_or(&environment.version).clone()
}

fn samples(found: &Match, metric: Metric) -> Option<Samples> {
    let least = if metric.is_latency { Status::Ok } else { Status::Saturated };
    let values = |runs: &Vec<&Run>| {
        let fit = runs.iter().filter(|run| run.measurement.status >= least);
        let values: Vec<_> = fit.filter_map(|run| (metric.of)(run)).filter(|value| *value > 0.0).collect();
        (!values.is_empty()).then_some(values)
    };
    let baselines: Vec<_> = found.baselines.iter().filter_map(values).collect();
    (!baselines.is_empty()).then_some(Samples { baselines, new: values(&found.new)? })
}

fn row(found: &Match, metric: Metric, Change { baseline, new, interval }: Change, margin: f64) -> Row {
    let percent = |ratio: f64| 100.0 * (ratio - 1.0);
    let (change, interval) = (percent(new / baseline), interval.map(|ends| ends.map(percent)));
    let verdict = match interval {
        None => Verdict::TooFewRepeats,
        Some([low, high]) if low * high > 0.0 && change.abs() > margin => match (change > 0.0) == metric.is_latency {
            true => Verdict::Regression,
            false => Verdict::Improvement,
        },
        Some([low, high]) if -margin <= low && high <= margin => Verdict::Equivalent,
        Some(_) => Verdict::Inconclusive,
    };
    Row {
        setting: found.name.clone(),
        figure: metric.name.into(),
        unit: metric.unit.into(),
        baseline: Value::Number(baseline),
        new: Value::Number(new),
        change_percent: Some(change),
        interval_percent: interval,
        verdict,
    }
}

/// Figures come from the runs that committed, so the others need a row of their own.
fn status_row(found: &Match) -> Option<Row> {
    let statuses = |runs: &[&Run]| runs.iter().map(|run| run.measurement.status).collect::<Vec<_>>();
    let (baseline, new) = (statuses(&found.baselines.concat()), statuses(&found.new));
    // The typical status, so that one lost pod in a week of baselines excuses nothing.
    let typical = |statuses: &[Status]| {
        let mut sound: Vec<_> = statuses.iter().copied().filter(|status| *status != Status::Invalid).collect();
        sound.sort_unstable();
        sound.get(sound.len() / 2).copied()
    };
    let was_seen = |status| baseline.iter().filter(|earlier| **earlier == status).count() * 10 > baseline.len();
    let verdict = match (typical(&baseline), typical(&new)) {
        _ if new.contains(&Status::Unsafe) => Verdict::Regression,
        // Near its capacity a committee saturates by chance.
        (Some(Status::Ok), Some(Status::Saturated)) if new.len() == 1 => Verdict::Inconclusive,
        (Some(before), Some(now)) if now < before && !was_seen(now) => Verdict::Regression,
        (Some(before), Some(now)) if now > before && !was_seen(now) => Verdict::Improvement,
        (Some(before), _) if before >= Status::Saturated && new.iter().all(|status| *status >= before) => return None,
        _ => Verdict::Inconclusive,
    };
    Some(Row {
        setting: found.name.clone(),
        figure: "status".into(),
        unit: String::new(),
        baseline: tally(baseline),
        new: tally(new),
        change_percent: None,
        interval_percent: None,
        verdict,
    })
}

/// `2 ok, 1 saturated`.
fn tally(mut statuses: Vec<Status>) -> Value {
    statuses.sort_unstable_by(|a, b| b.cmp(a));
    let counts = statuses.chunk_by(PartialEq::eq).map(|same| format!("{} {}", same.len(), spelling(&same[0])));
    Value::Text(counts.collect::<Vec<_>>().join(", "))
}
