//! Finds, for each setting of the new results, the comparable runs of each baseline.

use std::collections::{BTreeSet, HashMap, HashSet};

use quorumbench_results::{Results, Run, RunStatus};
use quorumbench_spec::{
    LeaderOrder, Spec,
    settings::{describe, varying},
    spelling,
};

use crate::format::list;

/// One setting, with its new runs and its runs in each baseline.
pub(super) struct Match<'a> {
    pub name: String,
    /// Empty only for an unsafe setting, which is reported even without a baseline.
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
    pub is_complete: bool,
}

/// The runs of one setting in one baseline, with that baseline's index.
type Candidate<'a> = (usize, Vec<&'a Run>);

/// Groups runs by their setting. Returns the settings' keys in order, and the runs for each key.
///
/// The image is what is being compared, and the costs' name and the leaders' order are checked
/// separately. So each of them belongs to the setting only where the experiment has several.
fn group_by_setting(results: &Results) -> (Vec<String>, HashMap<String, Vec<&Run>>) {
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
    let mut order = Vec::new();
    let mut groups: HashMap<String, Vec<&Run>> = HashMap::new();
    for run in &results.runs {
        let mut setting = run.setting().without_goals();
        if !has_images {
            setting.image = None;
        }
        if !has_costs {
            setting.simulation.costs = None;
        }
        if !has_orders {
            setting.protocol.leader_order = None;
        }
        let key = serde_json::to_string(&setting).unwrap_or_default();
        if !groups.contains_key(&key) {
            order.push(key.clone());
        }
        groups.entry(key).or_default().push(run);
    }
    (order, groups)
}

/// Keeps only the candidates that are `alike`, if any are. Returns true if unlike ones had to be
/// kept instead.
fn prefer(candidates: &mut Vec<Candidate>, alike: impl Fn(&Candidate) -> bool) -> bool {
    if candidates.iter().any(&alike) {
        candidates.retain(alike);
        return false;
    }
    !candidates.is_empty()
}

impl<'a> Matching<'a> {
    pub fn new(baselines: &'a [Results], new: &'a Results) -> Self {
        let (baselines, mut notes) = comparable_baselines(baselines, new);
        let earlier: Vec<_> = baselines
            .iter()
            .map(|baseline| group_by_setting(baseline).1)
            .collect();
        let (order, mut groups) = group_by_setting(new);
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
            for (index, baseline_groups) in earlier.iter().enumerate() {
                let Some(theirs) = baseline_groups.get(key) else {
                    continue;
                };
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
                if !like.is_empty() {
                    found.push((index, like));
                }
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
            if found.is_empty() {
                unmatched += 1;
            }
            let is_unsafe = runs
                .iter()
                .any(|run| run.measurement.status == RunStatus::Unsafe);
            if !found.is_empty() || is_unsafe {
                let mut name = describe(spec, &paths);
                if name.is_empty() {
                    name = new.experiment.clone();
                }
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
            is_complete: unmatched + missing == 0,
        }
    }
}

fn caveats(matches: &[Match]) -> Vec<String> {
    let mut notes = Vec::new();
    let mut new_runs = matches.iter().flat_map(|found| &found.new);
    if new_runs.any(|run| run.estimates().is_some()) {
        notes.push("Some runs have round trips that are estimated from coordinates.".into());
    }
    notes.extend(BTreeSet::from_iter(matches.iter().filter_map(new_version)));
    if matches.iter().any(|found| found.has_other_costs) {
        notes.push(
            "The baseline was simulated with other costs, so a change need not come from the code. \
             Simulate again with its costs: quorumbench run FILE --backend sim --costs BASELINE/costs.json"
                .into(),
        );
    }
    if let Some(found) = matches.iter().find(|found| found.has_other_order) {
        let order_of = |run: &Run| {
            spelling(
                &run.parameters
                    .protocol
                    .leader_order
                    .unwrap_or(LeaderOrder::Listed),
            )
        };
        let theirs = order_of(found.baselines[0][0]);
        let ours = order_of(found.new[0]);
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

/// Says so if another engine than ours has another version than in the last baseline.
fn new_version(found: &Match) -> Option<String> {
    let engine_of = |runs: &[&Run]| {
        let mut foreign = runs
            .iter()
            .filter(|run| run.parameters.has_foreign_engine());
        foreign.find_map(|run| run.measurement.engine.clone())
    };
    let old = engine_of(found.baselines.last()?)?;
    let new = engine_of(&found.new)?;
    (old != new).then(|| {
        format!(
            "The baseline has {} {}, and the new results {}.",
            old.name, old.version, new.version
        )
    })
}

/// Baselines from another backend or machine count only when there are no others.
fn comparable_baselines<'a>(
    baselines: &'a [Results],
    new: &Results,
) -> (Vec<&'a Results>, Vec<String>) {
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
