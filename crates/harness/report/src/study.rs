//! Groups runs into cells of repeats, and tells the contenders from the conditions that they meet.

use std::collections::{BTreeSet, HashMap};

use quorumbench_results::{Results, Run, RunStatus, Series, figures::Figure};
use quorumbench_spec::{
    Spec,
    settings::{flatten, short_name, varying},
    spelling,
};
use quorumbench_stats::Estimate;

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
    /// The choices that a team would ship: scheme, protocol and transport.
    pub(crate) contenders: Vec<String>,
    /// How many simulations were left out, since they repeat the draws of another.
    pub(crate) repeated_simulations: usize,
}

/// The repeats of one setting in one place.
pub(crate) struct Cell<'a> {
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
fn split(spec: &Spec) -> (Spec, Spec) {
    let mut contender = Spec::default();
    let mut conditions = Spec {
        repeats: 1,
        ..spec.clone()
    };
    conditions.require = Default::default();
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
    (contender, conditions)
}

fn values(spec: &Spec, paths: &[String]) -> Vec<String> {
    let settings: HashMap<_, _> = flatten(spec).into_iter().collect();
    paths
        .iter()
        .map(|path| settings.get(path).cloned().unwrap_or_default())
        .collect()
}

fn contender_name(spec: &Spec, paths: &[String]) -> String {
    let has_scheme = spec.protocol.name.traits().has_certificates;
    let words = std::iter::zip(paths, values(spec, paths)).filter_map(|(path, value)| match value
        .as_str()
    {
        _ if path.starts_with("signatures.") && !has_scheme => None,
        "" => None,
        _ if path == "protocol.fairness" => Some(format!("β={value}")),
        "false" => None,
        "true" => Some(short_name(path).to_owned()),
        _ => Some(value),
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
            let key = (flatten(&run.setting()), place.clone());
            let index = *indices.entry(key).or_insert(groups.len());
            if index == groups.len() {
                groups.push(Repeats {
                    source,
                    place,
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

impl<'a> Study<'a> {
    pub fn new(sources: &'a [Source]) -> Self {
        let (groups, repeated_simulations) = group_repeats(sources);
        let (contender_specs, condition_specs): (Vec<_>, Vec<_>) = groups
            .iter()
            .map(|group| split(&group.runs[0].parameters))
            .unzip();
        let contender_paths = varying(&contender_specs.iter().collect::<Vec<_>>());
        let condition_paths = varying(&condition_specs.iter().collect::<Vec<_>>());
        let conditions: Vec<_> = condition_specs
            .iter()
            .map(|spec| values(spec, &condition_paths))
            .collect();
        let places = varying_place_parts(sources, &groups, &conditions);
        let mut contenders: Vec<String> = Vec::new();
        let mut cells = Vec::new();
        for (group, mut conditions) in std::iter::zip(groups, conditions) {
            let name = contender_name(&group.runs[0].parameters, &contender_paths);
            let contender = match contenders.iter().position(|known| *known == name) {
                Some(index) => index,
                None => {
                    contenders.push(name);
                    contenders.len() - 1
                }
            };
            conditions.extend(places.iter().map(|part| group.place[*part].clone()));
            cells.push(Cell {
                source: group.source,
                runs: group.runs,
                contender,
                conditions,
            });
        }
        let names = condition_paths
            .iter()
            .map(|path| short_name(path))
            .chain(places.iter().map(|part| PLACE[*part]));
        Self {
            sources,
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

    pub(crate) fn describe(&self, cell: &Cell, except: Option<usize>) -> String {
        let conditions = std::iter::zip(&self.conditions, &cell.conditions).enumerate();
        let shown =
            conditions.filter(|(index, (_, value))| Some(*index) != except && !value.is_empty());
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

    /// The time series of the first repeat that has one.
    pub fn series(&self) -> Option<&Series> {
        self.runs
            .iter()
            .find_map(|run| self.source.series.get(&run.id))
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
