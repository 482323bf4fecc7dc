//! Reads an `Experiment` manifest into layers of settings, each of which knows where it was
//! written.

mod committee_rules;
mod engine_rules;
mod fault_rules;
mod header;
mod inline;
pub(crate) mod load_rules;
pub mod pod_rules;
mod problem;
mod protocol_rules;
pub(crate) mod rules;
mod schema;
mod separators;
mod shape;
mod simulation_rules;
mod site_rules;
mod source;
mod transport_rules;
pub(crate) mod whole;

use inline::Inliner;
pub use inline::ReadFile;
pub(crate) use problem::Finding;
pub use problem::{Place, Problem, suggest};
pub use schema::{json_schema, reference_table, schema_of};
use serde_json::{Map, Value};
use source::{Lines, Source};

use crate::{
    quantity::Dollars,
    settings::{below, join, leaves, nest, overlap},
};

pub const API_VERSION: &str = "quorumbench.io/v1alpha1";
pub const KIND: &str = "Experiment";
pub const MAX_MANIFEST_BYTES: usize = 1 << 20;
const MAX_EXPERIMENTS: usize = 100;
/// Keeps a list readable when thousands of cases share a mistake.
pub(crate) const MAX_PROBLEMS: usize = 50;
/// The fields of `spec` that are about the whole experiment, and are not settings of a run.
const EXPERIMENT_FIELDS: [&str; 4] = ["matrix", "cases", "maxCost", "simulate"];

pub(crate) fn document(name: &str, spec: &Value) -> Value {
    serde_json::json!({"apiVersion": API_VERSION, "kind": KIND, "metadata": {"name": name}, "spec": spec})
}

/// A whole manifest around `spec`, as YAML.
pub fn write(name: &str, spec: &Value) -> String {
    to_yaml(&document(name, spec))
}

pub(crate) fn to_yaml(document: &Value) -> String {
    serde_saphyr::to_string(document).unwrap_or_else(|_| document.to_string())
}

/// A manifest whose names and types are right. [`crate::plan::Plan`] checks the values together.
pub struct Manifest {
    pub name: String,
    pub max_cost: Option<Dollars>,
    pub is_simulated: bool,
    /// This Experiment alone, as JSON, without what a cluster has added to it.
    pub(crate) text: String,
    /// The part of `metadata` that a user writes.
    pub(crate) metadata: Value,
    /// The file's own settings, then each `--set`.
    pub(crate) base: Vec<Layer>,
    pub(crate) cases: Vec<Layer>,
    /// The matrix in sorted path order, with a layer for each value.
    pub(crate) axes: Vec<Vec<Layer>>,
    pub(crate) warnings: Vec<Problem>,
    lines: Lines,
}

/// A value written at one path of the spec.
pub(crate) struct Layer {
    /// The path in the spec; empty for a whole partial spec.
    pub path: String,
    /// The value, nested from the root of the spec.
    pub partial: Value,
    /// The path in the manifest.
    written_at: String,
    pub from_command_line: bool,
    /// The size of the files whose content it holds.
    pub file_bytes: usize,
    has_members_from_file: bool,
}

impl Layer {
    fn new(path: &str, value: Value, written_at: String, from_command_line: bool) -> Self {
        Self {
            path: path.to_owned(),
            partial: if path.is_empty() {
                value
            } else {
                nest(path, value)
            },
            written_at,
            from_command_line,
            file_bytes: 0,
            has_members_from_file: false,
        }
    }

    /// Whether this layer sets `path`, a part of it, or something that contains it.
    pub fn writes(&self, path: &str) -> bool {
        leaves(&self.partial)
            .iter()
            .any(|(leaf, _)| overlap(leaf, path))
    }

    /// Whether this layer sets the whole of `path`.
    fn replaces(&self, path: &str) -> bool {
        leaves(&self.partial)
            .iter()
            .any(|(leaf, _)| below(path, leaf).is_some())
    }

    fn locate(&self, finding: Finding, lines: &Lines) -> Problem {
        let is_in_file =
            self.has_members_from_file && below(&finding.path, committee_rules::MEMBERS).is_some();
        let path = if is_in_file {
            "committee.file"
        } else {
            &finding.path
        };
        let field = match below(path, &self.path) {
            _ if self.path.is_empty() => join(&self.written_at, path),
            Some(rest) => format!("{}{rest}", self.written_at),
            // The path itself is wrong, whichever value of the axis it comes with.
            None => self
                .written_at
                .split('[')
                .next()
                .unwrap_or_default()
                .to_owned(),
        };
        lines.problem(self.from_command_line, Finding::new(field, finding.message))
    }
}

impl Manifest {
    /// Reads every Experiment in `text`, with `sets`, each a `path=value`, applied over it.
    pub fn parse_all(
        text: &str,
        sets: &[String],
        read: Option<ReadFile>,
    ) -> Result<Vec<Self>, Vec<Problem>> {
        if text.len() > MAX_MANIFEST_BYTES {
            return Err(vec![Problem::of_file(
                "the file is over 1 MiB; split the experiment, or move the committee to a file",
            )]);
        }
        let documents = source::documents(text).map_err(|problem| vec![problem])?;
        let (mut foreign, mut own): (Vec<_>, Vec<_>) = documents
            .into_iter()
            .partition(|it| header::is_foreign(&it.value));
        if own.is_empty() {
            // The header's check then says what is expected.
            own.push(foreign.pop().unwrap_or_default());
        }
        if own.len() > MAX_EXPERIMENTS {
            return Err(vec![Problem::of_file(format!(
                "a file may have {MAX_EXPERIMENTS} Experiments; split it"
            ))]);
        }
        let mut manifests: Vec<Self> = Vec::new();
        let mut inliner = Inliner::new(read);
        for source in own {
            let manifest = Self::parse(source, sets, &mut inliner)?;
            if manifests
                .iter()
                .any(|earlier| earlier.name == manifest.name)
            {
                let finding = Finding::new(
                    "metadata.name",
                    "an earlier Experiment has this name; give each its own",
                );
                return Err(vec![manifest.problem(false, finding)]);
            }
            manifests.push(manifest);
        }
        Ok(manifests)
    }

    fn parse(source: Source, sets: &[String], inliner: &mut Inliner) -> Result<Self, Vec<Problem>> {
        let name = header::name(&source.value);
        let mut manifest = Self {
            name: name.into(),
            max_cost: None,
            is_simulated: false,
            text: document(name, &source.value["spec"]).to_string(),
            metadata: header::own_metadata(&source.value),
            base: Vec::new(),
            cases: Vec::new(),
            axes: Vec::new(),
            warnings: source.warnings,
            lines: source.lines,
        };
        let header = header::check(&source.value);
        if !header.is_empty() {
            return Err(header
                .into_iter()
                .map(|found| manifest.problem(false, found))
                .collect());
        }
        let mut problems = Vec::new();
        let mut spec = source.value["spec"]
            .as_object()
            .cloned()
            .unwrap_or_default();
        let [matrix, cases, max_cost, simulate] =
            EXPERIMENT_FIELDS.map(|field| spec.shift_remove(field).unwrap_or_default());
        manifest
            .base
            .push(Layer::new("", spec.into(), "spec".into(), false));
        let mut results = vec![
            manifest.set_cases(cases, false),
            manifest.set_matrix(matrix, false),
            manifest.set_max_cost(max_cost, false),
            manifest.set_simulate(simulate, false),
        ];
        for set in sets {
            results.push(manifest.apply_set(set));
        }
        problems.extend(results.into_iter().filter_map(Result::err));
        manifest.axes.sort_by(|a, b| a[0].path.cmp(&b[0].path));

        if let Err(problem) = manifest.inline_files(inliner) {
            problems.push(problem);
            return Err(problems);
        }

        let layers = manifest.layers();
        for layer in layers {
            for finding in shape::check(&layer.partial) {
                problems.push(manifest.locate(layer, finding));
            }
        }
        problems.extend(manifest.clashing_axes());
        problems.dedup();
        problems.truncate(MAX_PROBLEMS);
        if problems.is_empty() {
            Ok(manifest)
        } else {
            Err(problems)
        }
    }

    pub(crate) fn layers(&self) -> impl Iterator<Item = &Layer> {
        self.base
            .iter()
            .chain(&self.cases)
            .chain(self.axes.iter().flatten())
    }

    fn inline_files(&mut self, inliner: &mut Inliner) -> Result<(), Problem> {
        let layers = self
            .base
            .iter_mut()
            .chain(&mut self.cases)
            .chain(self.axes.iter_mut().flatten());
        for layer in layers {
            if let Err(finding) = inliner.inline(layer) {
                return Err(layer.locate(finding, &self.lines));
            }
            let warnings = inliner.warnings.drain(..);
            self.warnings
                .extend(warnings.map(|finding| layer.locate(finding, &self.lines)));
        }
        Ok(())
    }

    /// Applies one `--set path=value`.
    fn apply_set(&mut self, set: &str) -> Result<(), Problem> {
        let refuse = |field: &str, message: String| Problem {
            place: Place::CommandLine,
            field: field.into(),
            message,
        };
        let Some((path, text)) = set
            .split_once('=')
            .filter(|(path, text)| is_path(path) && !text.trim().is_empty())
        else {
            return Err(refuse(
                set,
                "write `path=value`, as in `load.rate=20000`; the value `null` resets".into(),
            ));
        };
        let path = path.strip_prefix("spec.").unwrap_or(path);
        let source = source::value(text, path).map_err(|problem| refuse(path, problem.message))?;
        self.warnings.extend(
            source
                .warnings
                .into_iter()
                .map(|warning| refuse(path, warning.message)),
        );
        match (path, path.strip_prefix("matrix.")) {
            ("cases", _) => self.set_cases(source.value, true),
            ("matrix", _) => self.set_matrix(source.value, true),
            ("maxCost", _) => self.set_max_cost(source.value, true),
            ("simulate", _) => self.set_simulate(source.value, true),
            (_, Some(axis)) => self.set_axis(axis, source.value, true),
            (_, None) => {
                let layer = Layer::new(path, source.value, join("spec", path), true);
                self.axes
                    .retain(|axis| axis[0].path != path && !layer.replaces(&axis[0].path));
                self.base.push(layer);
                Ok(())
            }
        }
    }

    fn set_max_cost(&mut self, amount: Value, from_command_line: bool) -> Result<(), Problem> {
        let refuse = |error: serde_json::Error| Finding::new("spec.maxCost", error.to_string());
        self.max_cost = serde_json::from_value(amount)
            .map_err(|error| self.problem(from_command_line, refuse(error)))?;
        Ok(())
    }

    fn set_simulate(&mut self, value: Value, from_command_line: bool) -> Result<(), Problem> {
        if !value.is_boolean() && !value.is_null() {
            let finding = Finding::new("spec.simulate", "use `true` or `false`");
            return Err(self.problem(from_command_line, finding));
        }
        self.is_simulated = value == true;
        Ok(())
    }

    fn set_cases(&mut self, cases: Value, from_command_line: bool) -> Result<(), Problem> {
        self.cases.clear();
        match cases {
            Value::Null => {}
            Value::Array(cases) if !cases.is_empty() && cases.iter().all(Value::is_object) => {
                for (index, case) in cases.into_iter().enumerate() {
                    self.cases.push(Layer::new(
                        "",
                        case,
                        format!("spec.cases[{index}]"),
                        from_command_line,
                    ));
                }
            }
            _ => {
                let message =
                    "expected a list of partial specs, as in `[{validators: 4}, {validators: 10}]`";
                return Err(self.problem(from_command_line, Finding::new("spec.cases", message)));
            }
        }
        Ok(())
    }

    fn set_matrix(&mut self, matrix: Value, from_command_line: bool) -> Result<(), Problem> {
        self.axes.clear();
        let axes = match matrix {
            Value::Null => Map::new(),
            Value::Object(axes) => axes,
            _ => {
                let message = "expected paths with lists of values, as in `{validators: [4, 10]}`";
                return Err(self.problem(from_command_line, Finding::new("spec.matrix", message)));
            }
        };
        for (path, values) in axes {
            self.set_axis(&path, values, from_command_line)?;
        }
        Ok(())
    }

    fn set_axis(
        &mut self,
        path: &str,
        values: Value,
        from_command_line: bool,
    ) -> Result<(), Problem> {
        let written_at = format!("spec.matrix.{path}");
        self.axes.retain(|axis| axis[0].path != path);
        let message = match values {
            _ if !is_path(path) => "expected a dotted path into spec, as in `load.rate`".into(),
            Value::Null if from_command_line => return Ok(()),
            Value::Array(values) if !values.is_empty() => {
                let layer = |(index, value)| {
                    Layer::new(
                        path,
                        value,
                        format!("{written_at}[{index}]"),
                        from_command_line,
                    )
                };
                self.axes
                    .push(values.into_iter().enumerate().map(layer).collect());
                return Ok(());
            }
            Value::Object(inner) if !inner.is_empty() => {
                let first = inner.keys().next().map_or("", String::as_str);
                format!(
                    "expected a list; a nested field is written as a dotted path, `{path}.{first}: […]`"
                )
            }
            _ => "expected a list of one or more values, as in `[4, 10]`".into(),
        };
        Err(self.problem(from_command_line, Finding::new(written_at, message)))
    }

    /// Finds axes of the matrix that set the same field.
    fn clashing_axes(&self) -> Vec<Problem> {
        let written = |axis: &[Layer]| -> std::collections::BTreeSet<String> {
            axis.iter()
                .flat_map(|layer| leaves(&layer.partial))
                .map(|(path, _)| path)
                .collect()
        };
        let mut problems = Vec::new();
        for (index, axis) in self.axes.iter().enumerate() {
            for earlier in self.axes[..index]
                .iter()
                .filter(|earlier| overlap(&earlier[0].path, &axis[0].path))
            {
                let taken = written(earlier);
                if let Some(path) = written(axis)
                    .iter()
                    .find(|path| taken.iter().any(|other| overlap(path, other)))
                {
                    let message = format!(
                        "the axis `{}` sets `{path}` too; keep it in one",
                        earlier[0].path
                    );
                    let finding = Finding::new(format!("spec.matrix.{}", axis[0].path), message);
                    problems.push(self.problem(axis[0].from_command_line, finding));
                }
            }
        }
        problems
    }

    /// Traces a finding about a path of the spec to where `layer` wrote it.
    pub(crate) fn locate(&self, layer: &Layer, finding: Finding) -> Problem {
        layer.locate(finding, &self.lines)
    }

    /// Places a finding about a path of the manifest.
    pub(crate) fn problem(&self, from_command_line: bool, finding: Finding) -> Problem {
        self.lines.problem(from_command_line, finding)
    }
}

fn is_path(path: &str) -> bool {
    path.split('.').count() <= 8 && path.split('.').all(|part| !part.is_empty())
}
