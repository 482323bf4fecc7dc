//! Finds, for each setting of the new results, the like runs of each baseline.

use std::collections::{BTreeSet, HashMap, HashSet};

use quorumbench_results::{Results, Run, RunStatus};
use quorumbench_spec::{
    LeaderOrder, Spec,
    settings::{describe, varying},
    spelling,
};

use crate::format::list;

pub(super) struct Match<'a> {
    pub name: String,
    /// Only an unsafe setting is kept without any.
    pub baselines: Vec<Vec<&'a Run>>,
    pub new: Vec<&'a Run>,
    /// Whether the baselines were simulated with other costs.
    pub has_other_costs: bool,
    /// Whether they had the leaders in another order.
    pub has_other_order: bool,
}

pub(super) struct Matching<'a> {
    pub matches: Vec<Match<'a>>,
    /// The baselines that had a match.
    pub used: Vec<&'a Results>,
    pub notes: Vec<String>,
    /// Whether each side has all the settings of the other.
    pub is_whole: bool,
}

/// The runs of one setting in one baseline, with that baseline's index.
type Candidate<'a> = (usize, Vec<&'a Run>);

/// An image is what is being compared, and the costs' name and the leaders' order are weighed apart. Each belongs to
/// the setting only where the experiment has several.
fn settings(results: &Results) -> (Vec<String>, HashMap<String, Vec<&Run>>) {
    let varies = |of: fn(&Spec) -> String| {
        results
            .runs
            .iter()
            .map(|run| of(&run.parameters))
            .collect::<HashSet<_>>()
            .len()
            > 1
    };
    let has_images = varies(|spec| spelling(&spec.image));
    let has_costs = varies(|spec| spelling(&spec.simulation.costs));
    let has_orders = !has_images && varies(|spec| spelling(&spec.protocol.leader_order));
    let (mut order, mut groups) = (Vec::new(), HashMap::<_, Vec<_>>::new());
    for run in &results.runs {
        let mut setting = run.setting().without_goals();
        setting.image.take_if(|_| !has_images);
        setting.simulation.costs.take_if(|_| !has_costs);
        setting.protocol.leader_order.take_if(|_| !has_orders);
        let key = serde_json::to_string(&setting).unwrap_or_default();
        order.extend((!groups.contains_key(&key)).then(|| key.clone()));
        groups.entry(key).or_default().push(run);
    }
    (order, groups)
}

/// Keeps the candidates that are `alike` if there are any, and says whether there were none.
fn prefer(candidates: &mut Vec<Candidate>, alike: impl Fn(&Candidate) -> bool) -> bool {
    let has_alike = candidates.iter().any(&alike);
    candidates.retain(|candidate| !has_alike || alike(candidate));
    !has_alike && !candidates.is_empty()
}

impl<'a> Matching<'a> {
    pub fn new(baselines: &'a [Results], new: &'a Results) -> Self {
        let (baselines, mut notes) = like_ones(baselines, new);
        let earlier: Vec<_> = baselines
            .iter()
            .map(|baseline| settings(baseline).1)
            .collect();
        let (order, mut groups) = settings(new);
        let specs: Vec<_> = order
            .iter()
            .map(|key| groups[key][0].setting().without_goals())
            .collect();
        let paths = varying(&specs.iter().collect::<Vec<_>>());
        let mut matches = Vec::new();
        let mut used = BTreeSet::new();
        let mut unmatched = 0;
        let mut other_emulators = BTreeSet::new();
        for (key, spec) in std::iter::zip(&order, &specs) {
            let runs = groups.remove(key).unwrap_or_default();
            let ours = runs.iter().find_map(|run| run.emulator());
            let mut found: Vec<Candidate> = Vec::new();
            for (index, theirs) in earlier
                .iter()
                .enumerate()
                .filter_map(|(at, groups)| Some((at, groups.get(key)?)))
            {
                let (like, unlike): (Vec<_>, Vec<&Run>) = theirs.iter().partition(|run| {
                    run.emulator()
                        .zip(ours)
                        .is_none_or(|(theirs, ours)| theirs == ours)
                });
                other_emulators.extend(
                    unlike
                        .iter()
                        .filter_map(|run| run.emulator().as_ref().map(spelling)),
                );
                found.extend((!like.is_empty()).then_some((index, like)));
            }
            let has_other_costs = prefer(&mut found, |(at, theirs)| {
                new.charges_like(spec, baselines[*at], &theirs[0].parameters)
            });
            let has_other_order = prefer(&mut found, |(_, theirs)| {
                theirs[0].parameters.protocol.leader_order == spec.protocol.leader_order
            });
            // Simulations with one seed are no new data, so only the last counts.
            if found.iter().all(|(at, _)| baselines[*at].is_simulated()) {
                found.drain(..found.len().saturating_sub(1));
            }
            used.extend(found.iter().map(|(at, _)| *at));
            unmatched += usize::from(found.is_empty());
            if !found.is_empty()
                || runs
                    .iter()
                    .any(|run| run.measurement.status == RunStatus::Unsafe)
            {
                let name = Some(describe(spec, &paths))
                    .filter(|name| !name.is_empty())
                    .unwrap_or(new.experiment.clone());
                let baselines = found.into_iter().map(|(_, runs)| runs).collect();
                matches.push(Match {
                    name,
                    baselines,
                    new: runs,
                    has_other_costs,
                    has_other_order,
                });
            }
        }
        if !other_emulators.is_empty() {
            let names = Vec::from_iter(other_emulators).join(", ");
            notes.push(format!(
                "Baseline runs on another network emulator ({names}) were left out."
            ));
        }
        if unmatched > 0 {
            notes.push(format!(
                "{unmatched} of the {} new settings are in no baseline.",
                order.len()
            ));
        }
        let missing = earlier
            .last()
            .into_iter()
            .flat_map(HashMap::keys)
            .filter(|key| !order.contains(key))
            .count();
        if missing > 0 {
            notes.push(format!(
                "{missing} settings of the last baseline are not in the new results."
            ));
        }
        notes.extend(caveats(&matches));
        let used = used.into_iter().map(|index| baselines[index]).collect();
        Self {
            matches,
            used,
            notes,
            is_whole: unmatched + missing == 0,
        }
    }
}

fn caveats(matches: &[Match]) -> Vec<String> {
    let mut notes = Vec::new();
    if matches.iter().any(|found| found.has_other_costs) {
        notes.push(
            "The baseline was simulated with other costs, so a change need not come from the code. \
             Simulate again with its costs: quorumbench run FILE --backend sim --costs BASELINE/costs.json"
                .into(),
        );
    }
    if let Some(found) = matches.iter().find(|found| found.has_other_order) {
        let [theirs, ours] =
            [&found.baselines[0], &found.new].map(|runs| runs[0].parameters.protocol.leader_order);
        let [theirs, ours] =
            [theirs, ours].map(|order| spelling(&order.unwrap_or(LeaderOrder::Listed)));
        notes.push(format!(
            "The baseline has protocol.leaderOrder {theirs}, and the new results {ours}. \
             Between regions, the order alone moves latency."
        ));
    }
    if matches
        .iter()
        .flat_map(|found| &found.new)
        .any(|run| run.measurement.host_saturated == Some(true))
    {
        notes.push(
            "In some new runs the validators competed for cores, so those measure the host too."
                .into(),
        );
    }
    notes
}

/// Baselines from another backend or machine count only when there are no others.
fn like_ones<'a>(baselines: &'a [Results], new: &Results) -> (Vec<&'a Results>, Vec<String>) {
    let (like, unlike): (Vec<_>, Vec<_>) =
        baselines.iter().partition(|baseline| baseline.is_like(new));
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
        (_, count) => (
            like,
            vec![format!(
                "{count} of the baselines ran on {places}, and were left out."
            )],
        ),
    }
}
