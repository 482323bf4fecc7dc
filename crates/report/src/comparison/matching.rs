//! Finds, for each setting of the new results, the like runs of each baseline.

use std::collections::{BTreeSet, HashMap};

use quorumbench_experiment::{
    results::{Results, Run, Status},
    settings::{describe, varying},
    spec::{Spec, spelling},
};

use crate::format::list;

pub(super) struct Match<'a> {
    pub name: String,
    /// Only an unsafe setting is kept without any.
    pub baselines: Vec<Vec<&'a Run>>,
    pub new: Vec<&'a Run>,
}

pub(super) struct Matching<'a> {
    pub matches: Vec<Match<'a>>,
    /// The baselines that had a match.
    pub used: Vec<&'a Results>,
    pub notes: Vec<String>,
}

/// An image is what is being compared, unless the experiment itself has several.
fn settings(results: &Results) -> (Vec<String>, HashMap<String, Vec<&Run>>) {
    let images: BTreeSet<_> = results.runs.iter().map(|run| &run.parameters.image).collect();
    let (mut order, mut groups) = (Vec::new(), HashMap::<_, Vec<_>>::new());
    for run in &results.runs {
        let setting = Spec { image: run.parameters.image.clone().filter(|_| images.len() > 1), ..run.setting() };
        let key = serde_json::to_string(&setting).unwrap_or_default();
        order.extend((!groups.contains_key(&key)).then(|| key.clone()));
        groups.entry(key).or_default().push(run);
    }
    (order, groups)
}

impl<'a> Matching<'a> {
    pub fn new(baselines: &'a [Results], new: &'a Results) -> Self {
        let (baselines, mut notes) = like_ones(baselines, new);
        let earlier: Vec<_> = baselines.iter().map(|baseline| settings(baseline).1).collect();
        let (order, mut groups) = settings(new);
        let paths = varying(&order.iter().map(|key| &groups[key][0].parameters).collect::<Vec<_>>());
        let (mut matches, mut used, mut unmatched) = (Vec::new(), BTreeSet::new(), 0);
        let mut other_emulators = BTreeSet::new();
        for key in &order {
            let runs = groups.remove(key).unwrap_or_default();
            let ours = runs.iter().find_map(|run| run.emulator());
            let mut found = Vec::new();
            for (index, theirs) in earlier.iter().enumerate().filter_map(|(at, groups)| Some((at, groups.get(key)?))) {
                let (like, unlike): (Vec<_>, Vec<&Run>) =
                    theirs.iter().partition(|run| run.emulator().zip(ours).is_none_or(|(theirs, ours)| theirs == ours));
                other_emulators.extend(unlike.iter().filter_map(|run| run.emulator().as_ref().map(spelling)));
                if !like.is_empty() {
                    used.insert(index);
                    found.push(like);
                }
            }
            unmatched += usize::from(found.is_empty());
            if !found.is_empty() || runs.iter().any(|run| run.measurement.status == Status::Unsafe) {
                let name = Some(describe(&runs[0].parameters, &paths)).filter(|name| !name.is_empty());
                matches.push(Match { name: name.unwrap_or(new.experiment.clone()), baselines: found, new: runs });
            }
        }
        if !other_emulators.is_empty() {
            let names = Vec::from_iter(other_emulators).join(", ");
            notes.push(format!("Baseline runs on another network emulator ({names}) were left out."));
        }
        if unmatched > 0 {
            notes.push(format!("{unmatched} of the {} new settings are in no baseline.", order.len()));
        }
        let missing = earlier.last().into_iter().flat_map(HashMap::keys).filter(|key| !order.contains(key)).count();
        if missing > 0 {
            notes.push(format!("{missing} settings of the last baseline are not in the new results."));
        }
        if matches.iter().flat_map(|found| &found.new).any(|run| run.measurement.host_saturated == Some(true)) {
            notes.push("In some new runs the validators competed for cores, so those measure the host too.".into());
        }
        Self { matches, used: used.into_iter().map(|index| baselines[index]).collect(), notes }
    }
}

/// Baselines from another backend or machine count only when there are no others.
fn like_ones<'a>(baselines: &'a [Results], new: &Results) -> (Vec<&'a Results>, Vec<String>) {
    let (like, unlike): (Vec<_>, Vec<_>) = baselines.iter().partition(|baseline| baseline.is_like(new));
    let places: BTreeSet<_> = unlike.iter().map(|baseline| baseline.place()).collect();
    let places = list(&places.into_iter().collect::<Vec<_>>());
    match (like.len(), unlike.len()) {
        (_, 0) => (like, Vec::new()),
        (0, _) => {
            let warning = format!(
                "The backends or machines differ, which may explain any change: the baseline ran on {places}, and the new results on {}.",
                new.place()
            );
            (unlike, vec![warning])
        }
        (_, count) => (like, vec![format!("{count} of the baselines ran on {places}, and were left out.")]),
    }
}
