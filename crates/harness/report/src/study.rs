//! Groups runs into cells of repeats, and tells the contenders from the conditions that they meet.

use std::collections::{BTreeSet, HashMap};

use quorumbench_results::{Bottleneck, Results, Run, RunStatus, Series, figures::Figure};
use quorumbench_spec::{LeaderOrder, Spec, settings::flatten, spelling};
use quorumbench_stats::Estimate;

use crate::{
    axes::{self, Axis},
    engines,
};

/// One results folder.
pub struct Source {
    pub results: Results,
    /// By the id of the run.
    pub series: HashMap<String, Series>,
}

/// Runs from one or more results folders, arranged for tables, plots and verdicts.
pub struct Study<'a> {
    pub(crate) sources: &'a [Source],
    pub(crate) cells: Vec<Cell<'a>>,
    /// The names of what varies besides the contenders.
    pub(crate) conditions: Vec<String>,
    /// The choices that a team would ship: engine, scheme, protocol and transport.
    pub(crate) contenders: Vec<String>,
    /// What the names of cases and the shortened values stand for.
    pub(crate) abbreviations: Vec<String>,
    /// For each condition, the later ones that only change along with it.
    companions: Vec<Vec<usize>>,
    /// How many simulations were left out, since they repeat the draws of another.
    pub(crate) repeated_simulations: usize,
}

/// The repeats of one setting in one place.
pub(crate) struct Cell<'a> {
    /// Its place in [`Study::cells`].
    pub index: usize,
    pub source: &'a Source,
    pub runs: Vec<&'a Run>,
    /// An index into [`Study::contenders`].
    pub contender: usize,
    /// A value for each of [`Study::conditions`].
    pub conditions: Vec<String>,
}

/// The parts of a place. Runs that differ in any of these are never pooled.
const PLACE: [&str; 4] = ["backend", "emulator", "machine", "build"];

fn place(source: &Source, run: &Run) -> [String; 4] {
    let environment = &source.results.environment;
    // A run that failed before the probe belongs with the other repeats of its setting.
    let repeats = source
        .results
        .runs
        .iter()
        .filter(|other| other.setting() == run.setting());
    let emulator = std::iter::once(run).chain(repeats).find_map(Run::emulator);
    [
        source.results.backend.clone(),
        emulator.as_ref().map(spelling).unwrap_or_default(),
        environment.machine(),
        environment
            .commit
            .clone()
            .unwrap_or_else(|| environment.version.clone()),
    ]
}

/// A spec's contender, and its conditions, each with the other left at the defaults.
fn split(spec: &Spec, among_engines: bool) -> (Spec, Spec) {
    let mut contender = Spec::default();
    let mut conditions = spec.setting();
    conditions.require = Default::default();
    std::mem::swap(&mut contender.engine, &mut conditions.engine);
    std::mem::swap(&mut contender.image, &mut conditions.image);
    std::mem::swap(&mut contender.settings, &mut conditions.settings);
    if among_engines {
        // Engines have different settings, so none of those can be a condition that all meet.
        contender.copy_inner_settings(spec);
        conditions.copy_inner_settings(&Spec::default());
        return (contender, conditions);
    }
    std::mem::swap(&mut contender.signatures, &mut conditions.signatures);
    std::mem::swap(&mut contender.transport, &mut conditions.transport);
    std::mem::swap(&mut contender.protocol.name, &mut conditions.protocol.name);
    std::mem::swap(
        &mut contender.protocol.commit_votes,
        &mut conditions.protocol.commit_votes,
    );
    std::mem::swap(
        &mut contender.protocol.leader,
        &mut conditions.protocol.leader,
    );
    std::mem::swap(
        &mut contender.protocol.fairness,
        &mut conditions.protocol.fairness,
    );
    // Only some protocols have these, so as conditions they would part those from the rest.
    contender.protocol.timeout_backoff = conditions.protocol.timeout_backoff.take();
    let shared = &mut conditions.protocol;
    contender.protocol.batch_acks = std::mem::take(&mut shared.batch_acks);
    contender.protocol.optimistic_batches = std::mem::take(&mut shared.optimistic_batches);
    contender.protocol.inline_batches = std::mem::take(&mut shared.inline_batches);
    contender.protocol.header_batches = shared.header_batches.take();
    contender.protocol.coin = shared.coin.take();
    let mut usual = spec.clone();
    usual.protocol.header_delay = None;
    usual.protocol.leaders_per_round = None;
    usual.fill_defaults();
    let header_delay = conditions.protocol.header_delay.take();
    if header_delay != usual.protocol.header_delay {
        contender.protocol.header_delay = header_delay;
    }
    let leaders = conditions.protocol.leaders_per_round.take();
    if leaders != usual.protocol.leaders_per_round {
        contender.protocol.leaders_per_round = leaders;
    }
    if spec.protocol.has_reputation() {
        let order = &mut conditions.protocol.leader_order;
        contender.protocol.leader_order = order.replace(LeaderOrder::Shuffled);
    }
    (contender, conditions)
}

/// The settings whose values say nothing by themselves.
const NAMED_WITH_VALUES: [&str; 4] = [
    "protocol.headerBatches",
    "protocol.timeoutBackoff",
    "protocol.headerDelay",
    "protocol.leadersPerRound",
];

/// The name of the contender `spec`, whose values are at `index` in `axes`.
fn contender_name(spec: &Spec, axes: &[Axis], index: usize) -> String {
    let has_scheme = spec.protocol.name.traits().has_signatures;
    let words = axes
        .iter()
        .filter_map(|axis| match axis.values[index].as_str() {
            _ if axis.path.starts_with("signatures.") && !has_scheme => None,
            "" if axis.path == "protocol.leaderOrder" && axes.len() == 1 => {
                Some("no reputation".into())
            }
            "" => None,
            name if axis.path == axes::CASE => Some(name.to_owned()),
            value if axis.path == "protocol.fairness" => Some(format!("β={value}")),
            value if axis.path.starts_with("settings.") && spec.shipped_engine().is_none() => {
                Some(format!("{}={value:.40}", axis.name()))
            }
            value if NAMED_WITH_VALUES.contains(&axis.path.as_str()) => {
                Some(format!("{}={value}", axis.name()))
            }
            "false" => None,
            "true" => Some(axis.name().to_owned()),
            value => Some(value.to_owned()),
        });
    let name = words.collect::<Vec<_>>().join(" ");
    match (name.is_empty(), has_scheme) {
        (false, _) => name,
        (true, true) => spelling(&spec.signatures.scheme),
        (true, false) => spelling(&spec.protocol.name),
    }
}

/// The repeats of one setting in one place, before they become a [`Cell`].
struct Repeats<'a> {
    source: &'a Source,
    place: [String; 4],
    /// Of an engine other than ours.
    version: Option<&'a str>,
    runs: Vec<&'a Run>,
}

/// Also returns how many simulations were left out, since they repeat the draws of another.
fn group_repeats(sources: &[Source]) -> (Vec<Repeats<'_>>, usize) {
    let mut groups: Vec<Repeats> = Vec::new();
    let mut indices = HashMap::new();
    let mut repeated_simulations = 0;
    for source in sources {
        for run in &source.results.runs {
            let place = place(source, run);
            let version = engines::foreign_version(source, run);
            let key = (flatten(&run.setting()), place.clone(), version);
            let index = *indices.entry(key).or_insert(groups.len());
            if index == groups.len() {
                groups.push(Repeats {
                    source,
                    place,
                    version,
                    runs: Vec::new(),
                });
            }
            let runs = &mut groups[index].runs;
            if source.results.is_simulated()
                && runs.iter().any(|earlier| earlier.repeat == run.repeat)
            {
                repeated_simulations += 1;
            } else {
                runs.push(run);
            }
        }
    }
    (groups, repeated_simulations)
}

/// The parts of the place that count as conditions, as indices into [`PLACE`]. A backend or an
/// emulator that follows from the other conditions does not count, or it would cut the plots' lines
/// apart.
fn varying_place_parts(
    sources: &[Source],
    groups: &[Repeats],
    conditions: &[Vec<String>],
) -> Vec<usize> {
    // Simulated rows are marked as such anyway.
    let real_backends: BTreeSet<_> = sources
        .iter()
        .filter(|source| !source.results.is_simulated())
        .map(|source| &source.results.backend)
        .collect();
    let varies = |part: usize| {
        let mut first_values = HashMap::new();
        for (group, conditions) in std::iter::zip(groups, conditions) {
            let value = &group.place[part];
            let backend = &group.place[0];
            // Groups are compared only with those that have the same key.
            let key = match PLACE[part] {
                "backend" if real_backends.len() == 1 => Some((conditions, None)),
                "emulator" => Some((conditions, Some(backend))),
                _ => None,
            };
            if !value.is_empty() && *first_values.entry(key).or_insert(value) != value {
                return true;
            }
        }
        false
    };
    (0..PLACE.len()).filter(|part| varies(*part)).collect()
}

/// For each condition, the later ones whose values follow from it, as when cases raise the rate
/// with the size of the committee.
fn companions(cells: &[Cell]) -> Vec<Vec<usize>> {
    let count = cells.first().map_or(0, |cell| cell.conditions.len());
    let follows = |axis: usize, later: usize| {
        axes::determines(
            cells
                .iter()
                .map(|it| (&it.conditions[axis], &it.conditions[later])),
        )
    };
    (0..count)
        .map(|axis| (axis + 1..count).filter(|it| follows(axis, *it)).collect())
        .collect()
}

impl<'a> Study<'a> {
    pub fn new(sources: &'a [Source]) -> Self {
        let (groups, repeated_simulations) = group_repeats(sources);
        let among_engines = engines::differ(groups.iter().map(|it| &it.runs[0].parameters));
        let (contender_specs, mut condition_specs): (Vec<_>, Vec<_>) = groups
            .iter()
            .map(|group| split(&group.runs[0].parameters, among_engines))
            .unzip();
        let mut contender_axes = axes::of(&contender_specs);
        let versions: Vec<_> = groups.iter().map(|group| group.version).collect();
        engines::name_contenders(&mut contender_axes, &contender_specs, &versions);
        let mut condition_axes = axes::of(&condition_specs);
        // A case that was named after its first runs has the name only in the later ones.
        let case_name = |group: &Repeats| {
            let mut runs = group.runs.iter().rev();
            runs.find_map(|run| run.parameters.name.clone())
        };
        let case_names: Vec<_> = groups.iter().map(case_name).collect();
        let mut abbreviations = axes::name_cases(&mut condition_axes, &case_names);
        if abbreviations.is_empty() {
            abbreviations = axes::name_cases(&mut contender_axes, &case_names);
        }
        for (spec, name) in condition_specs.iter_mut().zip(case_names) {
            spec.name = name;
        }
        for axis in &mut condition_axes {
            abbreviations.extend(axes::abbreviate(axis, &condition_specs));
        }
        let conditions: Vec<Vec<_>> = (0..groups.len())
            .map(|at| {
                condition_axes
                    .iter()
                    .map(|it| it.values[at].clone())
                    .collect()
            })
            .collect();
        let places = varying_place_parts(sources, &groups, &conditions);
        let mut contenders: Vec<String> = Vec::new();
        let mut cells = Vec::new();
        for (group, mut conditions) in std::iter::zip(groups, conditions) {
            let name = contender_name(&group.runs[0].parameters, &contender_axes, cells.len());
            let contender = match contenders.iter().position(|known| *known == name) {
                Some(index) => index,
                None => {
                    contenders.push(name);
                    contenders.len() - 1
                }
            };
            conditions.extend(places.iter().map(|part| group.place[*part].clone()));
            cells.push(Cell {
                index: cells.len(),
                source: group.source,
                runs: group.runs,
                contender,
                conditions,
            });
        }
        let names = condition_axes
            .iter()
            .map(Axis::name)
            .chain(places.iter().map(|part| PLACE[*part]));
        Self {
            sources,
            abbreviations,
            companions: companions(&cells),
            cells,
            conditions: names.map(String::from).collect(),
            contenders,
            repeated_simulations,
        }
    }

    /// The cells that share every condition but `except`, each group with a name such as
    /// `validators=4`.
    pub(crate) fn groups(&self, except: Option<usize>) -> Vec<(String, Vec<&Cell<'a>>)> {
        let mut groups: Vec<(String, Vec<&Cell>)> = Vec::new();
        for cell in &self.cells {
            let name = self.describe(cell, except);
            match groups.iter_mut().find(|(known, _)| *known == name) {
                Some((_, cells)) => cells.push(cell),
                None => groups.push((name, vec![cell])),
            }
        }
        groups
    }

    /// The conditions that do not merely follow another.
    pub(crate) fn swept_axes(&self) -> Vec<usize> {
        let is_companion = |axis: &usize| self.companions.iter().any(|it| it.contains(axis));
        (0..self.conditions.len())
            .filter(|it| !is_companion(it))
            .collect()
    }

    /// The groups in which `axis` takes several values while the other conditions stay.
    pub(crate) fn sweeps(&self, axis: usize) -> Vec<(String, Vec<&Cell<'a>>)> {
        let mut groups = self.groups(Some(axis));
        groups.retain(|(_, cells)| {
            let first = &cells[0].conditions[axis];
            cells.iter().any(|cell| cell.conditions[axis] != *first)
        });
        groups
    }

    pub(crate) fn run_count(&self) -> usize {
        self.cells.iter().map(|cell| cell.runs.len()).sum()
    }

    pub(crate) fn describe(&self, cell: &Cell, except: Option<usize>) -> String {
        let conditions = std::iter::zip(&self.conditions, &cell.conditions).enumerate();
        let is_excepted = |index: usize| {
            except.is_some_and(|axis| axis == index || self.companions[axis].contains(&index))
        };
        let shown =
            conditions.filter(|(index, (_, value))| !is_excepted(*index) && !value.is_empty());
        shown
            .map(|(_, (name, value))| format!("{name}={value}"))
            .collect::<Vec<_>>()
            .join(" ")
    }

    pub(crate) fn label(&self, cell: &Cell) -> String {
        format!(
            "{} {}{}",
            self.describe(cell, None),
            self.contenders[cell.contender],
            cell.origin()
        )
        .trim()
        .into()
    }

    pub(crate) fn has_faults(&self) -> bool {
        self.cells.iter().any(|cell| !cell.spec().faults.is_empty())
    }

    /// All cells, with those of the same conditions next to each other.
    pub(crate) fn all_ordered(&self) -> Vec<&Cell<'a>> {
        self.groups(None)
            .into_iter()
            .flat_map(|(_, cells)| cells)
            .collect()
    }
}

pub(crate) fn emulators<'a>(cells: impl IntoIterator<Item = &'a Cell<'a>>) -> BTreeSet<String> {
    cells.into_iter().filter_map(Cell::emulator).collect()
}

impl<'a> Cell<'a> {
    pub fn spec(&self) -> &Spec {
        &self.runs[0].parameters
    }

    /// The runs whose numbers say something about the committee.
    pub fn measured(&self) -> impl Iterator<Item = &'a Run> {
        self.runs
            .iter()
            .copied()
            .filter(|run| run.measurement.status.is_measured())
    }

    /// The worst status among the measured runs, or among all if none was measured. An unsafe run
    /// outweighs the rest.
    pub fn status(&self) -> RunStatus {
        let worst = self
            .runs
            .iter()
            .map(|run| run.measurement.status)
            .min()
            .unwrap_or_default();
        let measured = self.measured().map(|run| run.measurement.status).min();
        measured
            .filter(|_| worst != RunStatus::Unsafe)
            .unwrap_or(worst)
    }

    pub fn estimate(&self, figure: Figure) -> Option<Estimate> {
        Estimate::of(self.measured().filter_map(|run| figure.of(run)))
    }

    pub fn is_lower_bound(&self, figure: Figure) -> bool {
        figure.is_latency
            && !self
                .measured()
                .all(|run| run.measurement.has_whole_latency())
    }

    /// This setting with other runs, such as a single one.
    pub fn with_runs<'b>(&self, runs: Vec<&'b Run>) -> Cell<'b>
    where
        'a: 'b,
    {
        Cell {
            index: self.index,
            source: self.source,
            runs,
            contender: self.contender,
            conditions: self.conditions.clone(),
        }
    }

    /// The first repeat that has a time series.
    pub fn run_with_series(&self) -> Option<&'a Run> {
        let mut runs = self.runs.iter().copied();
        runs.find(|run| self.source.series.contains_key(&run.id))
    }

    pub fn series(&self) -> Option<&Series> {
        self.source.series.get(&self.run_with_series()?.id)
    }

    /// The first bottleneck of each kind among the measured runs, the most frequent kind first.
    pub fn bottlenecks(&self) -> Vec<&'a Bottleneck> {
        let mut kinds: Vec<(&Bottleneck, usize)> = Vec::new();
        for found in self.measured().flat_map(|run| &run.measurement.bottleneck) {
            match kinds
                .iter_mut()
                .find(|(it, _)| it.resource == found.resource)
            {
                Some((_, count)) => *count += 1,
                None => kinds.push((found, 1)),
            }
        }
        kinds.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
        kinds.into_iter().map(|(first, _)| first).collect()
    }

    /// `upload`, or `upload/cpu` where the repeats disagree.
    pub fn bottleneck_names(&self) -> String {
        let all = self.bottlenecks();
        Vec::from_iter(all.iter().map(|it| spelling(&it.resource))).join("/")
    }

    /// With a mark where it delays by estimates. `None` when every run failed before its network
    /// was set up.
    pub fn emulator(&self) -> Option<String> {
        let run = self.runs.iter().find(|run| run.emulator().is_some())?;
        let mark = run.estimates().map_or("", |_| " (estimated round trips)");
        Some(spelling(&run.emulator()?) + mark)
    }

    pub fn is_simulated(&self) -> bool {
        self.source.results.is_simulated()
    }

    /// The note that follows the name or status of a simulated cell.
    pub fn origin(&self) -> &'static str {
        if self.is_simulated() {
            " (simulated)"
        } else {
            ""
        }
    }

    pub fn host_saturated(&self) -> bool {
        self.measured()
            .any(|run| run.measurement.host_saturated == Some(true))
    }
}
