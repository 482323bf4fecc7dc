//! Turns the settings that differ into the short columns that tables, plots and verdicts name.

use std::collections::{BTreeSet, HashMap};

use quorumbench_spec::{
    Spec,
    settings::{differing, flatten, short_name},
    spelling,
};

/// The axis that holds the names of cases.
pub(crate) const CASE: &str = "case";
/// A longer value is abbreviated, and spelt out once below the table.
const MAX_VALUE_CHARACTERS: usize = 28;

/// One thing that differs, with its value in each setting.
pub(crate) struct Axis {
    pub path: String,
    pub values: Vec<String>,
}

impl Axis {
    pub fn name(&self) -> &str {
        short_name(&self.path)
    }
}

/// An axis for each setting in which `specs` differ.
pub(crate) fn of(specs: &[Spec]) -> Vec<Axis> {
    let settings: Vec<HashMap<_, _>> = specs
        .iter()
        .map(|spec| flatten(spec).into_iter().collect())
        .collect();
    let axis = |path: String| Axis {
        values: settings
            .iter()
            .map(|own| own.get(&path).cloned().unwrap_or_default())
            .collect(),
        path,
    };
    let paths = differing(&Vec::from_iter(specs));
    paths.into_iter().map(axis).collect()
}

/// Whether no key comes with two different values.
pub(crate) fn determines<'a>(pairs: impl IntoIterator<Item = (&'a String, &'a String)>) -> bool {
    let mut seen = HashMap::new();
    pairs
        .into_iter()
        .all(|(key, value)| *seen.entry(key).or_insert(value) == value)
}

/// Replaces the axes that the cases set by one axis of their `names`, and returns what each name
/// stands for. Cases that agree on those axes share a value, so that names never part two rivals.
pub(crate) fn name_cases(axes: &mut Vec<Axis>, names: &[Option<String>]) -> Vec<String> {
    if names.iter().all(Option::is_none) {
        return Vec::new();
    }
    let follows_the_name = |axis: &mut Axis| {
        let pairs = std::iter::zip(names, &axis.values);
        determines(pairs.filter_map(|(name, value)| Some((name.as_ref()?, value))))
    };
    let replaced: Vec<_> = axes.extract_if(.., follows_the_name).collect();
    if replaced.is_empty() {
        return Vec::new();
    }
    let meaning = |setting: usize| {
        let set = replaced.iter().filter(|it| !it.values[setting].is_empty());
        let words = set.map(|axis| format!("{}={}", axis.name(), axis.values[setting]));
        words.collect::<Vec<_>>().join(" ")
    };
    let meanings: Vec<_> = (0..names.len()).map(meaning).collect();
    let mut names_by_meaning: HashMap<&String, BTreeSet<&str>> = HashMap::new();
    for (meaning, name) in std::iter::zip(&meanings, names) {
        let known = names_by_meaning.entry(meaning).or_default();
        known.extend(name.as_deref());
    }
    let mut values = Vec::new();
    let mut notes = Vec::new();
    for meaning in &meanings {
        let name = Vec::from_iter(names_by_meaning[meaning].iter().copied()).join(" / ");
        let meaning = if meaning.is_empty() {
            "defaults"
        } else {
            meaning
        };
        if name.is_empty() {
            values.push(meaning.to_owned());
            continue;
        }
        let note = format!("{name}: {meaning}");
        if !notes.contains(&note) {
            notes.push(note);
        }
        values.push(name);
    }
    let path = CASE.to_owned();
    axes.insert(0, Axis { path, values });
    notes
}

/// Shortens the long values of `axis`, and returns what each short form stands for.
pub(crate) fn abbreviate(axis: &mut Axis, specs: &[Spec]) -> Vec<String> {
    let mut distinct: Vec<(String, &Spec)> = Vec::new();
    for (value, spec) in std::iter::zip(&axis.values, specs) {
        if distinct.iter().all(|(known, _)| known != value) {
            distinct.push((value.clone(), spec));
        }
    }
    let short = |(value, spec): &(String, &Spec)| match axis.path.as_str() {
        "faults" => faults(spec, &distinct),
        CASE if spec.name.is_some() => value.clone(),
        _ if value.chars().count() <= MAX_VALUE_CHARACTERS => value.clone(),
        _ => format!("{value:.MAX_VALUE_CHARACTERS$}…"),
    };
    let shorts: Vec<_> = distinct.iter().map(short).collect();
    let mut notes = Vec::new();
    let mut replacements = HashMap::new();
    for (index, ((value, _), short)) in std::iter::zip(&distinct, &shorts).enumerate() {
        let is_ambiguous = shorts.iter().filter(|other| *other == short).count() > 1;
        let short = if is_ambiguous {
            format!("{short} #{}", index + 1)
        } else {
            short.clone()
        };
        if short != *value && value != "[]" {
            notes.push(format!("{}={short}: {value:.1000}", axis.name()));
        }
        replacements.insert(value, short);
    }
    for value in &mut axis.values {
        *value = replacements[value].clone();
    }
    notes
}

/// The kinds of `spec`'s faults, with the fields that tell them from `all` others of those kinds.
fn faults(spec: &Spec, all: &[(String, &Spec)]) -> String {
    let kinds = |spec: &Spec| {
        let mut kinds: Vec<_> = spec.faults.iter().map(|it| spelling(&it.kind)).collect();
        kinds.dedup();
        kinds.join("+")
    };
    let fields = |spec: &Spec| -> Vec<String> {
        let text = Vec::from_iter(spec.faults.iter().map(ToString::to_string)).join(" ");
        text.split(' ').map(String::from).collect()
    };
    if spec.faults.is_empty() {
        return "none".into();
    }
    let alike = all.iter().filter(|(_, other)| kinds(other) == kinds(spec));
    let alike: Vec<_> = alike.map(|(_, other)| fields(other)).collect();
    let mut own = fields(spec);
    own.retain(|field| !alike.iter().all(|other| other.contains(field)));
    let own = own.join(" ");
    if own.is_empty() || own.chars().count() > MAX_VALUE_CHARACTERS {
        kinds(spec)
    } else {
        format!("{}({own})", kinds(spec))
    }
}
