//! Draws from the rankings what to pick, and what would change that.

use quorumbench_results::{
    RunStatus,
    figures::{CERTIFICATE, CPU, Figure, P99},
};
use quorumbench_stats::{Difference, Verdict};

use crate::{
    Study,
    format::list,
    model_error,
    ranking::{Entry, Ranking, Standing},
    study::Cell,
};

/// The most contenders that the choice names.
const MAX_NAMES: usize = 3;
const MAX_REVERSALS: usize = 8;

/// Whether the runs show that another contender does better here.
fn is_beaten(ranking: &Ranking, entry: &Entry) -> bool {
    match entry.standing {
        Standing::Worse => true,
        Standing::Ended(status) => {
            status.is_measured() && status != RunStatus::Ok && ranking.leader().is_some()
        }
        _ => false,
    }
}

fn entries<'a>(rankings: &'a [Ranking]) -> impl Iterator<Item = (&'a Ranking<'a>, &'a Entry<'a>)> {
    let contests = rankings.iter().filter(|it| it.entries.len() > 1);
    contests.flat_map(|ranking| ranking.entries.iter().map(move |entry| (ranking, entry)))
}

/// A few words on what to pick, or `None` where no two contenders met the same conditions. A
/// contender is picked only if it was never beaten, and every other one was or cannot win.
pub(crate) fn choice(study: &Study, rankings: &[Ranking]) -> Option<String> {
    if study
        .cells
        .iter()
        .any(|it| it.status() == RunStatus::Unsafe)
    {
        return Some("A run was unsafe".into());
    }
    entries(rankings).next()?;
    if entries(rankings).all(|(ranking, _)| ranking.leader().is_none()) {
        return Some("No contender could be ranked".into());
    }
    let own = |contender: usize| {
        entries(rankings).filter(move |(_, entry)| entry.cell.contender == contender)
    };
    let unbeaten: Vec<_> = (0..study.contenders.len())
        .filter(|it| own(*it).next().is_some())
        .filter(|it| !own(*it).any(|(ranking, entry)| is_beaten(ranking, entry)))
        .collect();
    let is_best = |(_, entry): (&Ranking, &Entry)| entry.standing.is_best();
    // A rival that cannot win need not be shown to be worse, if the others are best everywhere.
    let mut hopeful = unbeaten.clone();
    hopeful.retain(|it| !own(*it).any(|(_, entry)| entry.cannot_win));
    let is_settled = !hopeful.is_empty() && hopeful.iter().all(|it| own(*it).all(is_best));
    let unbeaten = if is_settled { hopeful } else { unbeaten };
    let names: Vec<_> = unbeaten
        .iter()
        .map(|it| study.contenders[*it].clone())
        .collect();
    Some(match unbeaten[..] {
        [] => "It depends on the conditions".into(),
        [only] if own(only).any(is_best) => format!("Pick {}", names[0]),
        _ if names.len() == 1 || names.len() > MAX_NAMES => "No clear winner".into(),
        _ if is_settled => format!("Pick {}", names.join(" or ")),
        _ => format!("No clear winner among {}", list(&names)),
    })
}

/// Says how many repeats would settle the easiest comparison that is open.
pub(crate) fn more_repeats(rankings: &[Ranking]) -> Option<String> {
    let needed = entries(rankings).filter_map(|(_, entry)| match entry.standing {
        Standing::Inconclusive { repeats } => Some(repeats),
        _ => None,
    });
    let repeats = needed.min()?;
    Some(format!(
        "More repeats would settle what is inconclusive. The nearest case needs about {repeats}."
    ))
}

/// Sentences on where the answer turns, and on what would make it surer.
pub(crate) fn caveats(study: &Study, rankings: &[Ranking]) -> Vec<String> {
    let mut sentences = reversals(study, rankings);
    for figure in [P99, CPU, CERTIFICATE] {
        sentences.extend(by_another_figure(study, rankings, figure));
    }
    sentences.extend(more_repeats(rankings));
    let standings = || entries(rankings).map(|(_, entry)| entry.standing);
    if standings().any(|it| it == Standing::WithinModelError) {
        sentences.push("Only real runs can settle what is within the model’s error.".into());
    }
    if standings().any(|it| it == Standing::MeasuredHost) {
        sentences
            .push("A larger machine, or the simulator, would rank what measured the host.".into());
    }
    if let [ranking] = rankings
        && let Some(leader) = ranking.leader()
        && let Some(bottleneck) = leader.cell.bottlenecks().first()
    {
        let name = &study.contenders[leader.cell.contender];
        sentences.push(format!("To do better with {name}: {}", bottleneck.remedy));
    }
    sentences
}

/// The steps along one axis after which the leader is beaten.
fn reversals(study: &Study, rankings: &[Ranking]) -> Vec<String> {
    let mut ranking_of = vec![None; study.cells.len()];
    for (ranking, entry) in entries(rankings) {
        ranking_of[entry.cell.index] = Some(ranking);
    }
    let mut sentences = Vec::new();
    for axis in study.swept_axes() {
        for (conditions, cells) in study.sweeps(axis) {
            let mut steps: Vec<&Ranking> = Vec::new();
            for ranking in cells.iter().filter_map(|cell| ranking_of[cell.index]) {
                if steps.iter().all(|it| it.conditions != ranking.conditions) {
                    steps.push(ranking);
                }
            }
            let reversal = |pair: &[&Ranking]| {
                let old = pair[0].leader()?.cell;
                let new = pair[1].leader()?.cell;
                let mut later = pair[1].entries.iter();
                let again = later.find(|entry| entry.cell.contender == old.contender)?;
                let with = if conditions.is_empty() { "" } else { ", with " };
                is_beaten(pair[1], again).then(|| {
                    format!(
                        "From {}={} to {}{with}{conditions}, the lead passes from {} to {}.",
                        study.conditions[axis],
                        old.conditions[axis],
                        new.conditions[axis],
                        study.contenders[old.contender],
                        study.contenders[new.contender],
                    )
                })
            };
            sentences.extend(steps.windows(2).filter_map(reversal));
        }
    }
    if sentences.len() > MAX_REVERSALS {
        let further = sentences.split_off(MAX_REVERSALS).len();
        sentences.push(format!("The lead changes at {further} more such steps."));
    }
    sentences
}

/// Says who beats the leader by `figure`, of which less is better.
fn by_another_figure(study: &Study, rankings: &[Ranking], figure: Figure) -> Option<String> {
    let comparisons = entries(rankings).count();
    let estimate = |cell: &Cell| {
        let counts = cell.status() == RunStatus::Ok && !cell.host_saturated();
        cell.estimate(figure).filter(|_| counts)
    };
    let challenger = |ranking: &Ranking| {
        let leader = ranking.leader()?.cell;
        let rivals = ranking.entries[1..].iter();
        let (rival, least) = rivals
            .filter_map(|entry| Some((entry.cell, estimate(entry.cell)?)))
            .min_by(|(_, a), (_, b)| a.mean.total_cmp(&b.mean))?;
        let allowance = model_error::allowance(leader, rival);
        let difference = Difference::unpaired(&estimate(leader)?, &least);
        matches!(difference.verdict(comparisons, allowance), Verdict::Lower)
            .then_some(rival.contender)
    };
    let mut winners: Vec<_> = rankings.iter().filter_map(challenger).collect();
    let extent = match (winners.len(), rankings.len()) {
        (0, _) => return None,
        (_, 1) => String::new(),
        (some, all) => format!(" in {some} of {all} sets of conditions"),
    };
    winners.sort_unstable();
    winners.dedup();
    let names: Vec<_> = winners
        .iter()
        .map(|it| study.contenders[*it].as_str())
        .collect();
    let names = names.join(" or ");
    Some(format!(
        "By {}, {names} beats the leader{extent}.",
        figure.name
    ))
}
