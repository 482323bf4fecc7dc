//! Expands a manifest into the runs that it asks for.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::{
    Spec,
    manifest::{self, Finding, Layer, Manifest, Problem, ReadFile, load_rules, rules, whole},
    notes,
    quantity::{Dollars, Rate, Span},
    rotation::Rotation,
    settings::{describe, leaves, merge, varying},
    trial::{self, Trial},
};

pub const MAX_RUNS: usize = 10_000;
/// Every run stores its committee, and every setting reads its files anew.
const MAX_MEMBERS_IN_ALL_RUNS: usize = 2_000_000;
const MAX_FILE_BYTES_IN_ALL_SETTINGS: usize = 256 << 20;

/// The runs of an experiment, in the order in which they are carried out.
#[derive(Clone, Debug)]
pub struct Plan {
    pub name: String,
    pub max_cost: Option<Dollars>,
    /// Whether the manifest itself asks for the simulator, with `simulate`.
    pub is_simulated: bool,
    /// A manifest of this Experiment alone that needs no other file.
    pub manifest: String,
    /// Each `--set` that `manifest` does not yet hold.
    pub sets: Vec<String>,
    metadata: Value,
    /// Each distinct setting once, with defaults filled in.
    pub cells: Vec<Spec>,
    /// Repeats are interleaved, so that a drifting machine touches every setting alike.
    pub runs: Vec<PlannedRun>,
    pub warnings: Vec<Problem>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PlannedRun {
    pub id: String,
    pub repeat: u32,
    pub parameters: Spec,
}

impl PlannedRun {
    pub fn new(parameters: Spec, repeat: u32) -> Self {
        Self {
            id: format!("{}-{repeat}", fingerprint(&parameters)),
            repeat,
            parameters,
        }
    }

    /// The seed of this repeat: the same for every setting, so that they meet the same load and the
    /// same leaders.
    pub fn seed(&self) -> u64 {
        Self::seed_of(&self.parameters, self.repeat)
    }

    pub(crate) fn seed_of(spec: &Spec, repeat: u32) -> u64 {
        spec.seed.wrapping_mul(1_000).wrapping_add(repeat.into())
    }

    /// The validator at each place of the leaders' rotation.
    pub fn leader_order(&self) -> Vec<usize> {
        self.parameters.leader_order(self.seed())
    }

    pub fn rotation(&self) -> Rotation {
        self.parameters.rotation(self.seed())
    }

    /// This run as one trial carries it out: with that rate and window, and with the victims that
    /// this repeat draws.
    pub fn for_trial(&self, trial: Trial) -> Self {
        let faults = self.parameters.drawn_faults(&self.leader_order());
        let mut parameters = Spec {
            faults,
            duration: trial.window,
            ..self.parameters.clone()
        };
        if parameters.load.rate != Rate::ClosedLoop {
            parameters.load.rate = Rate::Fixed(trial.rate);
            parameters.load.max_p99 = None;
        }
        Self {
            parameters: parameters.without_goals(),
            ..self.clone()
        }
    }

    /// An estimate for a run that does not saturate, with its set-up.
    pub fn expected_time(&self) -> Duration {
        let spec = &self.parameters;
        let rtt = spec.topology().longest_round_trip();
        let overhead = Duration::from_millis(700 + 30 * spec.validators as u64) + 8 * rtt;
        let with_window = |window: Span| spec.warmup.0 + window.0 + overhead;
        match spec.load.rate {
            Rate::Fixed(_) | Rate::ClosedLoop => with_window(spec.duration),
            Rate::Search => {
                with_window(spec.duration) * trial::TYPICAL_SEARCH_TRIALS
                    + with_window(trial::confirmation_window(spec))
            }
        }
    }
}

/// Names a setting. The number of repeats and the case's name are left out, so that stored results
/// can get more repeats, and their cases a name.
fn fingerprint(spec: &Spec) -> String {
    let json = json!(Spec {
        repeats: 0,
        ..spec.setting()
    })
    .to_string();
    blake3::hash(json.as_bytes()).to_hex()[..10].to_owned()
}

impl Plan {
    /// Plans every Experiment in `text`, with `sets`, each a `path=value`, applied over it.
    /// Without `read`, a manifest that names a file is refused.
    pub fn all_from_yaml(
        text: &str,
        sets: &[String],
        read: Option<ReadFile>,
    ) -> Result<Vec<Self>, Vec<Problem>> {
        let mut plans: Vec<Self> = Vec::new();
        let mut has_files = false;
        for manifest in Manifest::parse_all(text, sets, read)? {
            has_files |= manifest.layers().any(|layer| layer.file_bytes > 0);
            plans.push(Self::new(manifest, sets)?);
            if plans.iter().map(|plan| plan.runs.len()).sum::<usize>() > MAX_RUNS {
                return Err(vec![Problem::of_file(format!(
                    "its Experiments make over {MAX_RUNS} runs; split the file"
                ))]);
            }
        }
        if has_files {
            for plan in &mut plans {
                plan.manifest = plan.resolved_document().to_string();
                plan.sets.clear();
            }
        } else if let [only] = plans.as_mut_slice()
            && text.len() < only.manifest.len()
        {
            // The text as written keeps its YAML anchors, and so may be far shorter than the JSON.
            only.manifest = text.into();
        }
        Ok(plans)
    }

    /// Like [`Self::all_from_yaml`], for a text that must hold exactly one Experiment and name no file.
    pub fn from_yaml(text: &str, sets: &[String]) -> Result<Self, Vec<Problem>> {
        let several = |plans: Vec<Self>| {
            vec![Problem::of_file(format!(
                "this has {} Experiments; give one",
                plans.len()
            ))]
        };
        let [plan] = Self::all_from_yaml(text, sets, None)?
            .try_into()
            .map_err(several)?;
        Ok(plan)
    }

    fn new(manifest: Manifest, sets: &[String]) -> Result<Self, Vec<Problem>> {
        let combinations = combinations(&manifest).map_err(|problem| vec![problem])?;
        let mut errors = Vec::new();
        let mut warnings = manifest.warnings.clone();
        check_sets(&manifest, &combinations, &mut errors, &mut warnings);

        let mut seen = HashMap::new();
        let mut cells: Vec<Spec> = Vec::new();
        let mut members = 0;
        for layers in &combinations {
            let cell = resolve(&manifest, layers, &mut errors, &mut warnings);
            if let Some(spec) = cell
                && errors.is_empty()
            {
                let first = *seen.entry(fingerprint(&spec)).or_insert(cells.len());
                if first == cells.len() {
                    members += spec.committee.members().len() * spec.repeats as usize;
                    cells.push(spec);
                } else if let Some(name) = &spec.name
                    && spec.name != cells[first].name
                {
                    let message = format!(
                        "`{name}` repeats the settings of an earlier case, so they run once, as that case"
                    );
                    let finding = Finding::new("spec.cases", message);
                    note_once(&mut warnings, manifest.problem(false, finding));
                }
            }
            if members > MAX_MEMBERS_IN_ALL_RUNS {
                let message = format!(
                    "the runs have over {MAX_MEMBERS_IN_ALL_RUNS} members in all; split the experiment"
                );
                return Err(vec![
                    manifest.problem(false, Finding::new("spec.committee", message)),
                ]);
            }
        }
        if !errors.is_empty() {
            return Err(errors);
        }
        let count: usize = cells.iter().map(|spec| spec.repeats as usize).sum();
        if count > MAX_RUNS {
            return Err(vec![too_many(&manifest, "spec.repeats", count as f64)]);
        }
        let repeats = cells.iter().map(|spec| spec.repeats).max().unwrap_or(0);
        let mut runs = Vec::new();
        for repeat in 0..repeats {
            for spec in cells.iter().filter(|spec| repeat < spec.repeats) {
                runs.push(PlannedRun::new(spec.clone(), repeat));
            }
        }
        Ok(Self {
            name: manifest.name,
            max_cost: manifest.max_cost,
            is_simulated: manifest.is_simulated,
            manifest: manifest.text,
            sets: sets.into(),
            metadata: manifest.metadata,
            cells,
            runs,
            warnings,
        })
    }

    pub fn expected_time(&self) -> Duration {
        self.runs.iter().map(PlannedRun::expected_time).sum()
    }

    /// What tells each run from the others, as in `validators=4 scheme=ed25519 repeat=0`.
    pub fn labels(&self) -> Vec<String> {
        let paths = varying(&self.cells.iter().collect::<Vec<_>>());
        let label = |run: &PlannedRun| {
            format!(
                "{} repeat={}",
                describe(&run.parameters, &paths),
                run.repeat
            )
        };
        self.runs
            .iter()
            .map(|run| label(run).trim_start().to_owned())
            .collect()
    }

    /// What the committees and faults come to, each sentence once.
    pub fn notes(&self) -> Vec<String> {
        let mut seen = HashSet::new();
        let all = self.cells.iter().flat_map(notes::of);
        all.filter(|note| seen.insert(note.clone()))
            .take(manifest::MAX_PROBLEMS)
            .collect()
    }

    /// A manifest that plans exactly these runs, with every value spelt out and every file's
    /// content in it.
    pub fn resolved_document(&self) -> Value {
        let mut spec = whole::spec_of(&self.cells);
        if let Some(ceiling) = self.max_cost {
            spec["maxCost"] = ceiling.0.to_string().into();
        }
        if self.is_simulated {
            spec["simulate"] = true.into();
        }
        let mut document = manifest::document(&self.name, &spec);
        document["metadata"] = self.metadata.clone();
        document
    }

    /// [`Self::resolved_document`] as YAML.
    pub fn resolved_manifest(&self) -> String {
        manifest::to_yaml(&self.resolved_document())
    }
}

fn too_many(manifest: &Manifest, field: &str, count: f64) -> Problem {
    let message = format!(
        "this makes {count:.0} runs or more, and the limit is {MAX_RUNS}; shorten the lists or split the experiment"
    );
    manifest.problem(false, Finding::new(field, message))
}

/// The layers of every cell, in the order in which they apply.
fn combinations(manifest: &Manifest) -> Result<Vec<Vec<&Layer>>, Problem> {
    let choices = || {
        std::iter::once(&manifest.cases)
            .chain(&manifest.axes)
            .filter(|layers| !layers.is_empty())
    };
    let count: f64 = choices().map(|layers| layers.len() as f64).product();
    if count > MAX_RUNS as f64 {
        return Err(too_many(manifest, "spec.matrix", count));
    }
    let mut cells: Vec<Vec<&Layer>> = vec![manifest.base.iter().collect()];
    for layers in choices() {
        let mut extended = Vec::new();
        for cell in &cells {
            for layer in layers {
                extended.push([cell.as_slice(), &[layer]].concat());
            }
        }
        cells = extended;
    }
    let file_bytes: usize = cells.iter().flatten().map(|layer| layer.file_bytes).sum();
    if file_bytes > MAX_FILE_BYTES_IN_ALL_SETTINGS {
        let message = format!(
            "its {count} settings would read over {} MiB of files in all; shorten the files or split the experiment",
            MAX_FILE_BYTES_IN_ALL_SETTINGS >> 20
        );
        return Err(manifest.problem(false, Finding::new("spec.matrix", message)));
    }
    Ok(cells)
}

/// Merges the layers of one cell into a spec, and traces each finding to the layer that set its
/// field.
fn resolve(
    manifest: &Manifest,
    layers: &[&Layer],
    errors: &mut Vec<Problem>,
    warnings: &mut Vec<Problem>,
) -> Option<Spec> {
    let note = |list: &mut Vec<Problem>, finding: Finding| {
        let writer = layers
            .iter()
            .rev()
            .find(|layer| layer.writes(&finding.path));
        note_once(list, manifest.locate(writer.unwrap_or(&layers[0]), finding));
    };
    let mut merged = Value::Object(Map::new());
    for layer in layers {
        merge(&mut merged, &layer.partial);
    }
    let mut spec: Spec = match Spec::deserialize(&merged) {
        Ok(spec) => spec,
        Err(error) => {
            note(errors, Finding::new("", error.to_string()));
            return None;
        }
    };
    let has_duration = !merged["duration"].is_null();
    let has_rate = !merged["load"]["rate"].is_null();
    load_rules::follow_trace(&mut spec, has_duration, has_rate);
    let review = rules::resolve(&mut spec, &merged);
    let in_matrix = layers.len() > manifest.base.len();
    for Finding { path, message } in review.dropped {
        if in_matrix {
            note(
                warnings,
                Finding::new(
                    path,
                    format!("{message}, so it is dropped from the other runs"),
                ),
            );
        } else {
            note(errors, Finding::new(path, format!("{message}; remove it")));
        }
    }
    for finding in review.warnings {
        note(warnings, finding);
    }
    for finding in review.errors {
        note(errors, finding);
    }
    Some(spec)
}

fn note_once(list: &mut Vec<Problem>, problem: Problem) {
    if list.len() < manifest::MAX_PROBLEMS && !list.contains(&problem) {
        list.push(problem);
    }
}

/// Cases and axes apply after `--set`, so this reports each `--set` that they override.
fn check_sets(
    manifest: &Manifest,
    cells: &[Vec<&Layer>],
    errors: &mut Vec<Problem>,
    warnings: &mut Vec<Problem>,
) {
    for set in manifest.base.iter().filter(|layer| layer.from_command_line) {
        for (path, _) in leaves(&set.partial) {
            let overrides = |cell: &&Vec<&Layer>| {
                cell[manifest.base.len()..]
                    .iter()
                    .any(|layer| layer.writes(&path))
            };
            let overridden = cells.iter().filter(overrides).count();
            if overridden == cells.len() {
                let message = "the matrix or the cases override this in every run; \
                               set the whole axis, or remove it with `matrix.AXIS=null` or `cases=null`";
                errors.push(manifest.locate(set, Finding::new(path, message)));
            } else if overridden > 0 {
                let message = format!(
                    "the matrix or the cases override this in {overridden} of {} settings",
                    cells.len()
                );
                warnings.push(manifest.locate(set, Finding::new(path, message)));
            }
        }
    }
}
