//! Says in sentences which contender did best, and how sure that is.

use quorumbench_results::{
    PhaseName, RunStatus,
    figures::{MEDIAN, THROUGHPUT},
};
use quorumbench_spec::spelling;
use quorumbench_stats::EQUIVALENCE_MARGIN;

use crate::{
    Study,
    decision::more_repeats,
    format::{list, number, printable},
    ranking::{Entry, Ranking, Standing},
    study::Cell,
};

/// A headline with more contenders than this would no longer be one.
const MAX_CONTENDERS: usize = 6;

/// The verdict on the whole experiment, or the word that a run was unsafe.
pub fn headline(study: &Study) -> String {
    if let Some(cell) = study
        .cells
        .iter()
        .find(|cell| cell.status() == RunStatus::Unsafe)
    {
        return printable(&format!(
            "A run of {} was unsafe: trust none of its figures.",
            study.label(cell)
        ));
    }
    let mut verdict = match Ranking::all(study).as_slice() {
        [] => "No run has finished.".into(),
        [only] => sentence(study, only),
        several if several.iter().all(|ranking| ranking.entries.len() == 1) => {
            without_rivals(study, several)
        }
        several => across_settings(study, several),
    };
    let has_warnings = study
        .cells
        .iter()
        .flat_map(|cell| &cell.runs)
        .any(|run| !run.measurement.warnings.is_empty());
    if has_warnings {
        verdict += " Some runs have warnings.";
    }
    printable(&verdict)
}

/// One sentence for each set of conditions.
pub(crate) fn verdicts(study: &Study) -> Vec<String> {
    Ranking::all(study)
        .iter()
        .map(|ranking| sentence(study, ranking))
        .collect()
}

fn sentence(study: &Study, ranking: &Ranking) -> String {
    let opening = if ranking.conditions.is_empty() {
        String::new()
    } else {
        format!("With {}, ", ranking.conditions)
    };
    let clause = |entry: &Entry| {
        format!(
            "{} {}",
            study.contenders[entry.cell.contender],
            standing(ranking, entry)
        )
    };
    let clauses: Vec<_> = ranking.entries.iter().map(clause).collect();
    let findings = match clauses.split_first() {
        Some((lead, others)) if ranking.leader().is_some() && !others.is_empty() => {
            format!("{lead}; {}", list(others))
        }
        _ => list(&clauses),
    };
    let cell = ranking.entries[0].cell;
    let shared = if clauses.len() == 1 && cell.host_saturated() {
        " (on saturated, shared cores)"
    } else {
        ""
    };
    format!("{opening}{findings}{shared}{}.", cell.origin())
}

/// The clause that follows a contender's name.
fn standing(ranking: &Ranking, entry: &Entry) -> String {
    let value = entry.value.map_or("no figure".into(), |value| {
        format!("{} {}", number(value), ranking.figure.unit)
    });
    let missing = missing_load(ranking, entry.cell);
    let value = match &missing {
        Some(missing) => format!("{value}, and {missing}"),
        None => value,
    };
    match entry.standing {
        Standing::Ended(RunStatus::Ok | RunStatus::Halted) if missing.is_some() => {
            format!("has no rank, since {}", missing.unwrap_or_default())
        }
        Standing::Leads if ranking.is_during_faults => {
            lead_during_faults(ranking, entry.cell, &value)
        }
        Standing::Leads => lead(ranking, entry.cell, &value),
        Standing::Equivalent => format!(
            "is equivalent within {}% ({value})",
            100.0 * EQUIVALENCE_MARGIN
        ),
        Standing::WithinModelError => format!(
            "is within the model's error ({value}, {})",
            excess(ranking, entry)
        ),
        Standing::Worse => format!("is worse ({value}, {})", excess(ranking, entry)),
        Standing::Inconclusive { repeats: 100 } => {
            format!("is inconclusive ({value}; it needs 100 repeats or more)")
        }
        Standing::Inconclusive { repeats } => {
            format!("is inconclusive ({value}; it needs about {repeats} repeats)")
        }
        Standing::MeasuredHost => format!("measured the host's cores and has no rank ({value})"),
        Standing::Ended(RunStatus::Ok) => format!("has no figure for its {}", ranking.figure.name),
        Standing::Ended(status) => format!(
            "ended {}{}",
            spelling(&status),
            explanation(entry.cell, status)
        ),
    }
}

/// Says how much of the load during the faults never committed, if that is ranked and any did not.
fn missing_load(ranking: &Ranking, cell: &Cell) -> Option<String> {
    const LEAST_PERCENT: f64 = 0.05;
    let phases = cell
        .measured()
        .filter_map(|run| run.measurement.phase(PhaseName::During));
    let percent = phases
        .map(|phase| phase.missing_percent())
        .reduce(f64::max)?;
    (ranking.is_during_faults && percent >= LEAST_PERCENT)
        .then(|| format!("up to {percent:.1}% of its load during the fault never committed"))
}

fn lead_during_faults(ranking: &Ranking, cell: &Cell, value: &str) -> String {
    let ending = match cell.status() {
        RunStatus::Ok => String::new(),
        status => format!("ended {}, and ", spelling(&status)),
    };
    format!("{ending}has a {} of {value}", ranking.figure.name)
}

/// The clause for the leader, with its throughput and latency.
fn lead(ranking: &Ranking, cell: &Cell, value: &str) -> String {
    let mean = |figure| {
        cell.estimate(figure)
            .map_or("–".into(), |estimate| number(estimate.mean))
    };
    let verb = if cell.runs[0].is_search() {
        "sustains"
    } else {
        "commits"
    };
    let figures = match cell.status() {
        RunStatus::Ok => format!(
            "{verb} {} tx/s at a median of {} ms",
            mean(THROUGHPUT),
            mean(MEDIAN)
        ),
        status => format!("ended {} at {} tx/s", spelling(&status), mean(THROUGHPUT)),
    };
    if [MEDIAN.name, THROUGHPUT.name].contains(&ranking.figure.name) {
        figures
    } else {
        format!("{figures}, and its {} is {value}", ranking.figure.name)
    }
}

/// The entry's figure divided by the leader's.
fn ratio(ranking: &Ranking, entry: &Entry) -> f64 {
    entry
        .value
        .zip(ranking.entries[0].value)
        .map_or(1.0, |(value, best)| value / best)
}

/// `+50%`, or `2.4×`.
fn excess(ranking: &Ranking, entry: &Entry) -> String {
    match ratio(ranking, entry) {
        ratio if ratio >= 2.0 => format!("{ratio:.1}×"),
        ratio => format!("{:+.0}%", 100.0 * (ratio - 1.0)),
    }
}

/// What follows the status of a cell that has no rank.
fn explanation(cell: &Cell, status: RunStatus) -> String {
    let carried = cell
        .estimate(THROUGHPUT)
        .filter(|_| status == RunStatus::Saturated);
    let run = cell
        .runs
        .iter()
        .find(|run| run.measurement.status == status);
    match (carried, run.and_then(|run| run.measurement.reason.as_ref())) {
        (Some(estimate), _) => format!(" at {} tx/s", number(estimate.mean)),
        (None, Some(reason)) => format!(" ({:.300})", reason.trim_end_matches('.')),
        (None, None) => String::new(),
    }
}

/// For an experiment in which no two contenders meet the same conditions.
fn without_rivals(study: &Study, rankings: &[Ranking]) -> String {
    let kept_up: Vec<_> = study
        .cells
        .iter()
        .filter(|cell| cell.status() == RunStatus::Ok)
        .collect();
    let range = |figure| {
        let means = || {
            kept_up
                .iter()
                .filter_map(|cell| cell.estimate(figure))
                .map(|estimate| estimate.mean)
        };
        let low = number(means().reduce(f64::min)?);
        let high = number(means().reduce(f64::max)?);
        Some(if low == high {
            low
        } else {
            format!("{low} to {high}")
        })
    };
    let figures = range(THROUGHPUT).zip(range(MEDIAN));
    let figures = figures
        .map(|(tps, ms)| format!(", with {tps} tx/s at a median of {ms} ms"))
        .unwrap_or_default();
    let subject = if let [only] = study.contenders.as_slice() {
        only
    } else {
        "The committee"
    };
    let mut clauses = vec![format!(
        "{subject} kept up in {} of {} settings{figures}",
        kept_up.len(),
        rankings.len()
    )];
    for status in [
        RunStatus::Saturated,
        RunStatus::Halted,
        RunStatus::Stalled,
        RunStatus::Invalid,
        RunStatus::Failed,
    ] {
        let ended: Vec<_> = rankings
            .iter()
            .filter(|ranking| ranking.entries[0].cell.status() == status)
            .collect();
        let Some(first) = ended.first() else {
            continue;
        };
        let which = if ended.len() == 1 {
            "with"
        } else {
            "first with"
        };
        clauses.push(format!(
            "{} ended {}, {which} {}",
            ended.len(),
            spelling(&status),
            first.conditions
        ));
    }
    let shared = if study.cells.iter().any(Cell::host_saturated) {
        " (some on saturated, shared cores)"
    } else {
        ""
    };
    format!("{}{shared}{}.", clauses.join("; "), origin(rankings))
}

/// The note that says how many of `rankings` were simulated.
fn origin(rankings: &[Ranking]) -> String {
    match rankings
        .iter()
        .filter(|ranking| ranking.entries[0].cell.is_simulated())
        .count()
    {
        0 => String::new(),
        all if all == rankings.len() => " (simulated)".into(),
        some => format!(" ({some} of them simulated)"),
    }
}

/// Counts how each contender stood, the most often best first, and then the nearest to the best.
fn across_settings(study: &Study, rankings: &[Ranking]) -> String {
    let standings = |contender: usize| {
        let entries = rankings
            .iter()
            .flat_map(|ranking| ranking.entries.iter().map(move |entry| (ranking, entry)));
        entries
            .filter(|(_, entry)| entry.cell.contender == contender)
            .collect::<Vec<_>>()
    };
    let mut records: Vec<_> = study
        .contenders
        .iter()
        .enumerate()
        .map(|(at, name)| (name, standings(at)))
        .collect();
    let behind = |own: &[(&Ranking, &Entry)]| own.iter().map(distance).sum::<f64>();
    records.sort_by(|a, b| behind(&a.1).total_cmp(&behind(&b.1)));
    records.sort_by_key(|(_, own)| {
        own.iter()
            .filter(|(_, entry)| !entry.standing.is_best())
            .count()
    });
    let mut clauses: Vec<_> = records
        .iter()
        .map(|(name, own)| format!("{name} {}", describe_outcomes(own)))
        .collect();
    if clauses.len() > MAX_CONTENDERS {
        let further = clauses.split_off(MAX_CONTENDERS).len();
        clauses.push(format!("{further} more follow"));
    }
    let mut figures: Vec<String> = rankings
        .iter()
        .map(|ranking| ranking.figure.name.into())
        .collect();
    figures.sort();
    figures.dedup();
    let advice = more_repeats(rankings).map_or(String::new(), |advice| format!(" {advice}"));
    format!(
        "By {} over {} settings{}: {}.{advice}",
        list(&figures),
        rankings.len(),
        origin(rankings),
        clauses.join("; ")
    )
}

const BEST: &str = "is the best or equivalent to it";
const WORSE: &str = "is worse";
const INCONCLUSIVE: &str = "is inconclusive";

/// How far an entry is from the leader. One without a figure is the farthest.
fn distance((ranking, entry): &(&Ranking, &Entry)) -> f64 {
    match entry.value {
        Some(_) => ratio(ranking, entry).ln().abs(),
        None => f64::INFINITY,
    }
}

fn outcome(ranking: &Ranking, entry: &Entry) -> String {
    let is_open = |other: &Entry| {
        matches!(other.standing, Standing::Inconclusive { .. }) && !other.cannot_win
    };
    match entry.standing {
        Standing::Leads if ranking.is_unopposed() => "has no rival that was measured".into(),
        Standing::Leads if ranking.entries.iter().any(is_open) => "leads inconclusively".into(),
        Standing::Leads | Standing::Equivalent => BEST.into(),
        Standing::WithinModelError => "is within the model's error of the best".into(),
        Standing::Worse => WORSE.into(),
        Standing::Inconclusive { .. } => INCONCLUSIVE.into(),
        Standing::MeasuredHost => "measured the host".into(),
        Standing::Ended(RunStatus::Ok) => "has no figure".into(),
        Standing::Ended(status) => format!("ended {}", spelling(&status)),
    }
}

/// `is the best or equivalent to it in 2 and is worse in 1 (+22% with validators=256)`.
fn describe_outcomes(standings: &[(&Ranking, &Entry)]) -> String {
    let mut outcomes: Vec<String> = Vec::new();
    for found in standings
        .iter()
        .map(|(ranking, entry)| outcome(ranking, entry))
    {
        if !outcomes.contains(&found) {
            outcomes.push(found);
        }
    }
    let clause = |found: &String| {
        let alike: Vec<_> = standings
            .iter()
            .filter(|(ranking, entry)| outcome(ranking, entry) == *found)
            .collect();
        let count = if outcomes.len() == 1 && alike.len() > 1 {
            "all".into()
        } else {
            alike.len().to_string()
        };
        let worst = alike
            .iter()
            .max_by(|a, b| distance(a).total_cmp(&distance(b)))
            .filter(|_| found == WORSE || found == INCONCLUSIVE);
        let example = worst.map(|(ranking, entry)| {
            let reach = if alike.len() > 1 { "as far as " } else { "" };
            let excess = excess(ranking, entry);
            if found == WORSE {
                format!(" ({reach}{excess} with {})", ranking.conditions)
            } else {
                format!(" ({reach}{excess})")
            }
        });
        format!("{found} in {count}{}", example.unwrap_or_default())
    };
    list(&outcomes.iter().map(clause).collect::<Vec<_>>())
}
