//! What changed between some baselines and new results, beyond noise.

mod markdown;
mod matching;

use std::collections::{BTreeMap, BTreeSet};

use matching::{Match, Matching};
use quorumbench_results::{
    Results, Run, RunStatus,
    figures::{self, Compared, Figure, THROUGHPUT, UNREACHABLE},
};
use quorumbench_spec::{quantity::Rate, spelling};
use quorumbench_stats::change::{BASELINES_FOR_DRIFT, Change, Draws, Samples, changes};
use serde::{Deserialize, Serialize};

use crate::format::{list, printable};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Comparison {
    /// The image's digest, or else the commit or version: of the last baseline, and of the new
    /// results.
    pub baseline_build: Option<String>,
    pub new_build: String,
    /// How many baselines had a setting of the new results.
    pub baselines: usize,
    pub margin_percent: f64,
    /// The emulators of the new runs. A baseline counts only if it used the same one.
    #[serde(default)]
    pub emulators: BTreeSet<String>,
    /// Whether every setting was matched, and each figure has either regressed or surely not.
    #[serde(default)]
    pub could_tell: bool,
    pub rows: Vec<Row>,
    pub notes: Vec<String>,
}

/// How one figure, or the status, changed in one setting.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    pub setting: String,
    /// A figure's name, or `status`.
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

const STATUS: &str = "status";

/// One figure over the settings whose noise may be alike, so that they can share an estimate of it.
struct Family {
    figure: Figure,
    /// For throughput, whether these are the searches. Their answers vary far more than a fixed
    /// rate's throughput.
    of_searches: Option<bool>,
}

impl Family {
    fn all() -> Vec<Self> {
        let mut families = Vec::new();
        for figure in figures::ALL
            .iter()
            .copied()
            .filter(|figure| figure.compared != Compared::Never)
        {
            if figure.column == THROUGHPUT.column {
                families.extend([true, false].map(|of_searches| Self {
                    figure,
                    of_searches: Some(of_searches),
                }));
            } else {
                families.push(Self {
                    figure,
                    of_searches: None,
                });
            }
        }
        families
    }

    fn includes(&self, rate: Rate) -> bool {
        self.figure.compared.applies_to(rate)
            && self
                .of_searches
                .is_none_or(|wanted| wanted == (rate == Rate::Search))
    }
}

impl Comparison {
    /// `baselines` come oldest first. A change within `margin_percent` is no regression. A
    /// comparison without rows means that no setting matched.
    pub fn new(baselines: &[Results], new: &Results, margin_percent: f64) -> Self {
        let Matching {
            matches,
            used,
            mut notes,
            is_complete,
        } = Matching::new(baselines, new);
        let families = Family::all();
        let samples_of = |family: &Family| {
            let included = matches
                .iter()
                .enumerate()
                .filter(|(_, found)| family.includes(found.new[0].parameters.load.rate));
            included
                .filter_map(|(index, found)| {
                    Some((index, samples(found, family.figure, new.is_simulated())?))
                })
                .unzip()
        };
        // For each family, the indices of its matches and their samples.
        let (match_indices, all_samples): (Vec<Vec<_>>, Vec<Vec<_>>) =
            families.iter().map(samples_of).unzip();
        let mut rows: Vec<_> = matches
            .iter()
            .enumerate()
            .filter_map(|(index, found)| Some((index, status_row(found)?)))
            .collect();
        // Counts the inconclusive figures that may have regressed.
        let mut doubtful = 0;
        for ((Family { figure, .. }, match_indices), changes) in families
            .iter()
            .zip(match_indices)
            .zip(changes(&all_samples))
        {
            for (match_index, change) in match_indices.into_iter().zip(changes) {
                let row = row(&matches[match_index], *figure, change, margin_percent);
                if row.verdict == Verdict::Inconclusive
                    && may_be_worse(&row, *figure, margin_percent)
                {
                    doubtful += 1;
                }
                rows.push((match_index, row));
            }
        }
        // With other costs a change need not come from the code, so only an unsafe run keeps its
        // verdict.
        for (match_index, row) in rows
            .iter_mut()
            .filter(|(match_index, _)| matches[*match_index].has_other_costs)
        {
            let is_unsafe = matches[*match_index]
                .new
                .iter()
                .any(|run| run.measurement.status == RunStatus::Unsafe);
            if row.verdict < Verdict::Inconclusive && !(is_unsafe && row.figure == STATUS) {
                row.verdict = Verdict::Inconclusive;
            }
        }
        rows.sort_by_key(|(match_index, row)| {
            (row.verdict.min(Verdict::Inconclusive), *match_index)
        });
        let rows: Vec<_> = rows.into_iter().map(|(_, row)| row).collect();

        let untested = rows
            .iter()
            .filter(|row| row.verdict == Verdict::TooFewRepeats)
            .count();
        if untested > 0 {
            notes.push(format!("The repeats are too few to test {untested} of the figures; set repeats to 2 or more."));
        }
        if doubtful > 0 {
            notes.push(format!(
                "The repeats or baselines are too few to rule out a regression of {margin_percent}% in {doubtful} of the figures."
            ));
        }
        if (1..BASELINES_FOR_DRIFT).contains(&used.len()) && !new.is_simulated() {
            notes.push(format!(
                "With fewer than {BASELINES_FOR_DRIFT} baselines, a machine that drifts from day to day looks like a change."
            ));
        }
        let unreachable = new
            .runs
            .iter()
            .filter_map(|run| UNREACHABLE.of(run))
            .fold(0.0, f64::max);
        if unreachable > 0.0 {
            notes
                .push(format!("Up to {unreachable:.1}% of a new run's load was unreachable, and is in no throughput."));
        }
        let has_open_status = rows
            .iter()
            .any(|row| row.figure == STATUS && row.verdict == Verdict::Inconclusive);
        let has_other_costs = matches.iter().any(|found| found.has_other_costs);
        let could_tell = is_complete
            && !rows.is_empty()
            && untested + doubtful == 0
            && !has_open_status
            && !has_other_costs;
        let baseline_build = used.last().map(|last| build_name(last));
        let emulators = new
            .runs
            .iter()
            .filter_map(|run| run.emulator().as_ref().map(spelling))
            .collect();
        let new_build = build_name(new);
        let baselines = used.len();
        Self {
            baseline_build,
            new_build,
            baselines,
            margin_percent,
            emulators,
            could_tell,
            rows,
            notes,
        }
    }

    /// Keeps each regression of `earlier` that is still there beyond the margin. Noise could
    /// otherwise let it slip into the baseline on some night.
    pub fn carry_over(&mut self, earlier: &Self) {
        for row in self
            .rows
            .iter_mut()
            .filter(|row| row.verdict == Verdict::Inconclusive)
        {
            let regressed = earlier
                .rows
                .iter()
                .filter(|before| before.verdict == Verdict::Regression);
            let mut same = regressed
                .filter(|before| (&before.setting, &before.figure) == (&row.setting, &row.figure));
            let changes = same
                .next()
                .and_then(|before| before.change_percent.zip(row.change_percent));
            if changes.is_some_and(|(before, now)| before.signum() * now > self.margin_percent) {
                row.verdict = Verdict::Regression;
            }
        }
        self.rows
            .sort_by_key(|row| row.verdict != Verdict::Regression);
    }

    pub fn count(&self, verdict: Verdict) -> usize {
        self.rows
            .iter()
            .filter(|row| row.verdict == verdict)
            .count()
    }

    pub fn headline(&self) -> String {
        let counted = |count: usize, noun: &str| {
            format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
        };
        let is_untested = self.rows.iter().all(|row| row.interval_percent.is_none());
        let mut found = match self.count(Verdict::Regression) {
            _ if self.rows.is_empty() => return "No setting matches one of a baseline.".into(),
            0 if is_untested && self.count(Verdict::TooFewRepeats) > 0 => {
                vec!["Too few repeats to tell".into()]
            }
            0 if is_untested && !self.could_tell => vec!["Nothing could be tested".into()],
            0 if !self.could_tell => vec!["Could not rule out a regression".into()],
            0 => vec!["No regression".into()],
            count => vec![counted(count, "regression")],
        };
        let improvements = self.count(Verdict::Improvement);
        if improvements > 0 {
            found.push(counted(improvements, "improvement"));
        }
        let against =
            self.baseline_build
                .as_ref()
                .map_or(String::new(), |build| match self.baselines {
                    1 => format!(" against {build}"),
                    count => format!(" against {count} baselines, the last of them {build}"),
                });
        printable(&format!("{} in {}{against}.", list(&found), self.new_build))
    }
}

fn build_name(results: &Results) -> String {
    let environment = &results.environment;
    environment
        .image_digest
        .as_ref()
        .or(environment.commit.as_ref())
        .unwrap_or(&environment.version)
        .clone()
}

/// The positive values of `figure` in the runs that measured it, by repeat. `None` if there are
/// none.
fn values_by_repeat(runs: &[&Run], figure: Figure) -> Option<BTreeMap<u32, f64>> {
    let mut values = BTreeMap::new();
    for run in runs {
        let is_usable = if figure.more_is_better {
            run.measurement.status > RunStatus::Stalled
        } else {
            run.measurement.has_whole_latency()
        };
        if is_usable
            && let Some(value) = figure.of(run)
            && value > 0.0
        {
            values.insert(run.repeat, value);
        }
    }
    (!values.is_empty()).then_some(values)
}

/// The values of `figure` on both sides of a match. `None` if either side has none.
fn samples(found: &Match, figure: Figure, is_simulated: bool) -> Option<Samples> {
    let baselines: Vec<_> = found
        .baselines
        .iter()
        .filter_map(|runs| values_by_repeat(runs, figure))
        .collect();
    if baselines.is_empty() {
        return None;
    }
    let new = values_by_repeat(&found.new, figure)?;
    let spec = &found.new[0].parameters;
    let order_matters =
        spec.varies_leaders() && (!spec.topology().is_uniform() || !spec.faults.is_empty());
    let is_shared = |repeat: &u32| baselines.iter().all(|values| values.contains_key(repeat));
    let shared_repeats = new.keys().copied().filter(is_shared).count();
    let draws = if found.has_other_order && order_matters {
        Draws::FixedInBaselines
    } else if !found.has_other_order && (order_matters || is_simulated) && shared_repeats > 1 {
        Draws::Shared
    } else {
        Draws::Independent
    };
    let is_kept =
        |repeat: &u32| draws != Draws::Shared || (is_shared(repeat) && new.contains_key(repeat));
    let kept = |values: &BTreeMap<u32, f64>| {
        values
            .iter()
            .filter(|(repeat, _)| is_kept(repeat))
            .map(|(_, value)| *value)
            .collect()
    };
    Some(Samples {
        baselines: baselines.iter().map(kept).collect(),
        new: kept(&new),
        draws,
    })
}

/// Whether the interval reaches beyond the margin on the bad side.
fn may_be_worse(row: &Row, figure: Figure, margin: f64) -> bool {
    row.interval_percent.is_none_or(|[low, high]| {
        if figure.more_is_better {
            low < -margin
        } else {
            high > margin
        }
    })
}

fn row(
    found: &Match,
    figure: Figure,
    Change {
        baseline,
        new,
        interval,
    }: Change,
    margin: f64,
) -> Row {
    let percent = |ratio: f64| 100.0 * (ratio - 1.0);
    let change = percent(new / baseline);
    let interval = interval.map(|ends| ends.map(percent));
    let verdict = match interval {
        None => Verdict::TooFewRepeats,
        Some([low, high]) if low * high > 0.0 && change.abs() > margin => {
            let is_worse = (change < 0.0) == figure.more_is_better;
            if is_worse {
                Verdict::Regression
            } else {
                Verdict::Improvement
            }
        }
        Some([low, high]) if -margin <= low && high <= margin => Verdict::Equivalent,
        Some(_) => Verdict::Inconclusive,
    };
    Row {
        setting: found.name.clone(),
        figure: figure.name.into(),
        unit: figure.unit.into(),
        baseline: Value::Number(baseline),
        new: Value::Number(new),
        change_percent: Some(change),
        interval_percent: interval,
        verdict,
    }
}

/// Figures come from the runs that committed, so the others need a row of their own.
fn status_row(found: &Match) -> Option<Row> {
    let statuses = |runs: &[&Run]| {
        runs.iter()
            .map(|run| run.measurement.status)
            .collect::<Vec<_>>()
    };
    let baseline = statuses(&found.baselines.concat());
    let new = statuses(&found.new);
    // The typical status, so that one lost pod in a week of baselines excuses nothing.
    let typical = |statuses: &[RunStatus]| {
        let mut sound: Vec<_> = statuses
            .iter()
            .copied()
            .filter(|status| *status != RunStatus::Invalid)
            .collect();
        sound.sort_unstable();
        sound.get(sound.len() / 2).copied()
    };
    // Whether more than a tenth of the baseline's runs had this status.
    let was_common = |status: RunStatus| {
        let count = baseline
            .iter()
            .filter(|earlier| **earlier == status)
            .count();
        count * 10 > baseline.len()
    };
    // An invalid run says nothing of the committee, and the others give the figures.
    let is_as_good =
        |status: RunStatus, before: RunStatus| status >= before || status == RunStatus::Invalid;
    let verdict = match (typical(&baseline), typical(&new)) {
        _ if new.contains(&RunStatus::Unsafe) => Verdict::Regression,
        // Near its capacity a committee saturates by chance.
        (Some(RunStatus::Ok), Some(RunStatus::Saturated)) if new.len() == 1 => {
            Verdict::Inconclusive
        }
        (Some(before), Some(now)) if now < before && !was_common(now) => Verdict::Regression,
        (Some(before), Some(now)) if now > before && !was_common(now) => Verdict::Improvement,
        (Some(RunStatus::Stalled), Some(RunStatus::Stalled)) => Verdict::Equivalent,
        (Some(before), Some(_))
            if before > RunStatus::Stalled && new.iter().all(|it| is_as_good(*it, before)) =>
        {
            return None;
        }
        _ => Verdict::Inconclusive,
    };
    Some(Row {
        setting: found.name.clone(),
        figure: STATUS.into(),
        unit: String::new(),
        baseline: count_statuses(baseline),
        new: count_statuses(new),
        change_percent: None,
        interval_percent: None,
        verdict,
    })
}

/// `2 ok, 1 saturated`.
fn count_statuses(mut statuses: Vec<RunStatus>) -> Value {
    statuses.sort_unstable_by(|a, b| b.cmp(a));
    let counts = statuses
        .chunk_by(PartialEq::eq)
        .map(|same| format!("{} {}", same.len(), spelling(&same[0])));
    Value::Text(counts.collect::<Vec<_>>().join(", "))
}
