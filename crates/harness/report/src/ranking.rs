//! How each contender stands under one set of conditions.

use quorumbench_results::{PhaseName, Run, RunStatus, figures::Figure};
use quorumbench_spec::{Episode, RankBy, Spec, quantity::Rate, trial::Timing};
use quorumbench_stats::{Difference, EQUIVALENCE_MARGIN, Estimate, Verdict};

use crate::{Study, model_error, study::Cell};

/// How a contender compares with the leader.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Standing {
    Leads,
    Equivalent,
    WithinModelError,
    Worse,
    /// About `repeats` repeats would settle it.
    Inconclusive {
        repeats: usize,
    },
    /// Its validators competed for cores, so the figure is the host's.
    MeasuredHost,
    /// It has no figure that could be ranked.
    Ended(RunStatus),
}

impl Standing {
    pub fn is_best(self) -> bool {
        matches!(self, Self::Leads | Self::Equivalent)
    }
}

pub(crate) struct Entry<'a> {
    pub cell: &'a Cell<'a>,
    pub standing: Standing,
    /// The mean of the ranked figure.
    pub value: Option<f64>,
    /// It is so far behind that, even with the model's error, it would at best equal the leader.
    pub cannot_win: bool,
}

pub(crate) struct Ranking<'a> {
    pub conditions: String,
    pub figure: Figure,
    /// Whether that figure covers only the time during the faults.
    pub is_during_faults: bool,
    /// Best first, and those without a rank last.
    pub entries: Vec<Entry<'a>>,
}

/// A cell that takes part in a ranking, with the runs that count and their estimate.
struct Rankable<'a> {
    cell: &'a Cell<'a>,
    runs: Vec<&'a Run>,
    estimate: Estimate,
}

impl<'a> Ranking<'a> {
    /// One for each set of conditions.
    pub fn all(study: &'a Study<'a>) -> Vec<Self> {
        let groups = study.groups(None);
        // Any contender could have come out first, so every pair counts.
        let comparisons = groups
            .iter()
            .map(|(_, cells)| cells.len() * (cells.len() - 1) / 2)
            .sum();
        groups
            .into_iter()
            .map(|(conditions, cells)| Self::new(conditions, &cells, comparisons))
            .collect()
    }

    fn new(conditions: String, cells: &[&'a Cell<'a>], comparisons: usize) -> Self {
        let rank_by = rank_by(cells[0].spec());
        let during = Figure::during_faults(rank_by).filter(|_| has_fault_phase(cells));
        let is_during_faults = during.is_some();
        let figure = during.unwrap_or(Figure::ranked_by(rank_by));
        let mut ranked = Vec::new();
        let mut unranked = Vec::new();
        for &cell in cells {
            // A single contender needs no verdict, and its figures can be told with their mark.
            let counts =
                |run: &&Run| cells.len() == 1 || run.measurement.host_saturated != Some(true);
            let runs: Vec<_> = cell.measured().filter(counts).collect();
            let estimate = Estimate::of(runs.iter().filter_map(|run| figure.of(run)));
            let is_rankable = runs
                .iter()
                .all(|run| can_rank(run, rank_by, is_during_faults) && figure.of(run).is_some());
            let value = cell.estimate(figure).map(|estimate| estimate.mean);
            if !cell.status().is_measured() {
                unranked.push(Entry {
                    cell,
                    standing: Standing::Ended(cell.status()),
                    value: None,
                    cannot_win: false,
                });
                continue;
            }

            if is_rankable && let Some(estimate) = estimate {
                ranked.push(Rankable {
                    cell,
                    runs,
                    estimate,
                });
                continue;
            }
            // No run is left when the validators competed for cores in all of them.
            let worst_status = runs.iter().map(|run| run.measurement.status).min();
            let standing = worst_status.map_or(Standing::MeasuredHost, Standing::Ended);
            unranked.push(Entry {
                cell,
                standing,
                value,
                cannot_win: false,
            });
        }
        let sign = if figure.more_is_better { -1.0 } else { 1.0 };
        ranked.sort_by(|a, b| (sign * a.estimate.mean).total_cmp(&(sign * b.estimate.mean)));

        let entries = ranked.iter().enumerate().map(|(place, contender)| {
            let Rankable {
                cell,
                runs,
                estimate,
            } = contender;
            let best = &ranked[0];
            let difference = paired(&best.runs, runs, figure)
                .unwrap_or_else(|| Difference::unpaired(&best.estimate, estimate));
            let allowance = model_error::allowance(best.cell, cell);
            let standing = match difference.verdict(comparisons, allowance) {
                _ if place == 0 => Standing::Leads,
                Verdict::Equivalent => Standing::Equivalent,
                Verdict::WithinAllowance => Standing::WithinModelError,
                Verdict::Inconclusive { repeats } => Standing::Inconclusive { repeats },
                Verdict::Higher | Verdict::Lower => Standing::Worse,
            };
            let lenient =
                difference.verdict(comparisons, (allowance - EQUIVALENCE_MARGIN).max(0.0));
            Entry {
                cell,
                standing,
                value: Some(estimate.mean),
                cannot_win: place > 0 && matches!(lenient, Verdict::Higher | Verdict::Lower),
            }
        });
        Self {
            conditions,
            figure,
            is_during_faults,
            entries: entries.chain(unranked).collect(),
        }
    }

    pub fn leader(&self) -> Option<&Entry<'a>> {
        self.entries
            .first()
            .filter(|entry| entry.standing == Standing::Leads)
    }

    /// Whether its leader leads only since the others have no figure of their own.
    pub fn is_unopposed(&self) -> bool {
        let is_unmeasured = |entry: &Entry| match entry.standing {
            Standing::Ended(status) => !status.is_measured(),
            standing => standing == Standing::MeasuredHost,
        };
        self.entries.len() > 1 && self.entries[1..].iter().all(is_unmeasured)
    }
}

/// Whether faults took a part of the window, and every run has figures for that part. Older results
/// have none, and a search is ranked by the rate that it found.
fn has_fault_phase(cells: &[&Cell]) -> bool {
    let has_it = |run: &Run| {
        let measurement = &run.measurement;
        let has_phases =
            measurement.phases.len() > 1 && measurement.phase(PhaseName::During).is_some();
        has_phases && !run.is_search()
    };
    let spec = cells[0].spec();
    let window = Timing::of(spec).window;
    let is_partial = |episode: &Episode| {
        episode.start > window.start || episode.end.is_some_and(|end| end < window.end)
    };
    let mut runs = cells.iter().flat_map(|cell| cell.measured()).peekable();
    spec.episodes().iter().any(is_partial) && runs.peek().is_some() && runs.all(has_it)
}

fn can_rank(run: &Run, rank_by: RankBy, is_during_faults: bool) -> bool {
    match (run.measurement.status, rank_by) {
        (RunStatus::Ok, _) => true,
        (RunStatus::Halted, RankBy::LongestGap | RankBy::Recovery) => true,
        // A phase's figures allow for the load that never committed.
        (RunStatus::Halted, _) => is_during_faults,
        // A search is saturated when no rate passed.
        (RunStatus::Saturated, RankBy::Throughput) => !run.is_search(),
        _ => false,
    }
}

/// The difference over pairs of repeats, or `None` unless both sides have the same repeats. Repeats
/// with one number had the same leaders, and ran at about the same time.
fn paired(best: &[&Run], other: &[&Run], figure: Figure) -> Option<Difference> {
    let in_order = |runs: &[&Run]| {
        let mut values: Vec<_> = runs
            .iter()
            .filter_map(|run| Some((run.repeat, figure.of(run)?)))
            .collect();
        values.sort_by_key(|(repeat, _)| *repeat);
        values.into_iter().unzip::<_, _, Vec<u32>, Vec<f64>>()
    };
    let (best_repeats, best) = in_order(best);
    let (other_repeats, other) = in_order(other);
    if best_repeats != other_repeats {
        return None;
    }
    Difference::paired(&Vec::from_iter(std::iter::zip(best, other)))
}

/// Where the committee sets the rate, latencies are at different loads and say little, so
/// throughput is ranked.
fn rank_by(spec: &Spec) -> RankBy {
    spec.rank_by
        .unwrap_or(if matches!(spec.load.rate, Rate::Fixed(_)) {
            RankBy::P50
        } else {
            RankBy::Throughput
        })
}
