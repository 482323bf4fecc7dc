//! Settings as JSON values addressed by dotted paths.

use serde_json::{Map, Value};

use crate::{Spec, manifest::rules, spelling};

/// The fields that hold a file's content, and what they have many of.
const LONG_FIELDS: [(&str, &str); 3] = [
    ("/committee/members", "members"),
    ("/network/roundTrips", "sites"),
    ("/load/trace", "seconds"),
];

pub(crate) fn join(parent: &str, child: &str) -> String {
    match (parent, child) {
        ("", path) | (path, "") => path.to_owned(),
        _ => format!("{parent}.{child}"),
    }
}

/// What is left of `path` below `ancestor`, with its leading separator; empty for the same path.
pub(crate) fn below<'a>(path: &'a str, ancestor: &str) -> Option<&'a str> {
    path.strip_prefix(ancestor)
        .filter(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
}

/// Whether writing one path changes the other.
pub(crate) fn overlap(a: &str, b: &str) -> bool {
    below(a, b).or(below(b, a)).is_some()
}

/// The object that holds `value` at `path`.
pub(crate) fn nest(path: &str, value: Value) -> Value {
    path.rsplit('.').fold(value, |inner, key| {
        Value::Object(Map::from_iter([(key.to_owned(), inner)]))
    })
}

/// Objects merge, null resets, and anything else replaces.
pub(crate) fn merge(base: &mut Value, overlay: &Value) {
    let Value::Object(entries) = overlay else {
        *base = overlay.clone();
        return;
    };
    if !base.is_object() {
        *base = Value::Object(Map::new());
    }
    if let Value::Object(fields) = base {
        for (key, value) in entries {
            if value.is_null() {
                fields.shift_remove(key);
            } else {
                merge(fields.entry(key).or_insert(Value::Null), value);
            }
        }
    }
}

/// Every value that is not an object, with its path, in the order written.
pub(crate) fn leaves(value: &Value) -> Vec<(String, &Value)> {
    match value {
        Value::Object(fields) => fields
            .iter()
            .flat_map(|(key, field)| {
                leaves(field)
                    .into_iter()
                    .map(move |(path, leaf)| (join(key, &path), leaf))
            })
            .collect(),
        leaf => vec![(String::new(), leaf)],
    }
}

/// `106-members-3fa9c1`, which is short enough for a label and still tells two contents apart.
fn summary(content: &Value, noun: &str) -> String {
    let count = match content {
        Value::Array(items) => items.len(),
        table => spelling(table).lines().skip(1).count(),
    };
    let hash = blake3::hash(content.to_string().as_bytes()).to_hex();
    format!("{count}-{noun}-{}", &hash[..8])
}

fn listed(items: &[impl ToString]) -> Value {
    let items: Vec<_> = items.iter().map(ToString::to_string).collect();
    format!("[{}]", items.join(", ")).into()
}

/// A spec's settings as (path, value) in a manifest's spelling, with a summary for a file's content.
pub fn flatten(spec: &Spec) -> Vec<(String, String)> {
    let mut value = serde_json::to_value(spec).unwrap_or_default();
    if !spec.faults.is_empty() {
        value["faults"] = listed(&spec.faults);
    }
    if !spec.load.bursts.is_empty() {
        value["load"]["bursts"] = listed(&spec.load.bursts);
    }
    if !spec.load.sizes.is_empty() {
        value["load"]["sizes"] = listed(&spec.load.sizes);
        if let Some(load) = value["load"].as_object_mut() {
            load.shift_remove("transactionSize");
        }
    }
    for (pointer, noun) in LONG_FIELDS {
        if let Some(field) = value.pointer_mut(pointer) {
            *field = summary(field, noun).into();
        }
    }
    let mut settings = leaves(&value)
        .into_iter()
        .map(|(path, leaf)| (path, spelling(leaf)))
        .collect();
    spec.hide_unused_settings(&mut settings);
    settings
}

/// The value of one setting, if the spec has it.
pub fn lookup(spec: &Spec, path: &str) -> Option<String> {
    flatten(spec)
        .into_iter()
        .find(|(known, _)| known == path)
        .map(|(_, value)| value)
}

/// Every path that any spec has. A new one goes after the path that precedes it in its own spec.
fn all_paths(flat: &[Vec<(String, String)>]) -> Vec<&String> {
    let mut paths: Vec<&String> = Vec::new();
    for settings in flat {
        let mut next = 0;
        for (path, _) in settings {
            let known = paths.iter().position(|known| *known == path);
            if known.is_none() {
                paths.insert(next, path);
            }
            next = known.unwrap_or(next) + 1;
        }
    }
    paths
}

/// The fewest paths, earliest first, that tell `specs` apart. A setting that follows from those
/// before it, as a round trip follows from its profile, is left out.
pub fn varying(specs: &[&Spec]) -> Vec<String> {
    let flat: Vec<_> = specs.iter().map(|spec| flatten(spec)).collect();
    let count_distinct = |paths: &[String]| {
        let keys = flat.iter().map(|settings| {
            settings
                .iter()
                .filter(|(path, _)| paths.contains(path))
                .collect::<Vec<_>>()
        });
        keys.collect::<std::collections::HashSet<_>>().len()
    };
    let mut chosen: Vec<String> = Vec::new();
    for path in all_paths(&flat) {
        let before = count_distinct(&chosen);
        chosen.push(path.clone());
        if count_distinct(&chosen) == before {
            chosen.pop();
        }
    }
    chosen
}

/// The paths of [`varying`], and all others in which `specs` differ by their author's choice. A
/// default that follows from another setting is still left out.
pub fn differing(specs: &[&Spec]) -> Vec<String> {
    let needed = varying(specs);
    let flat: Vec<_> = specs.iter().map(|spec| flatten(spec)).collect();
    let is_chosen = |path: &String| {
        let values: Vec<_> = flat
            .iter()
            .map(|settings| settings.iter().find(|(known, _)| known == path))
            .map(|setting| setting.map(|(_, value)| value.clone()))
            .collect();
        let differs = values.iter().any(|value| *value != values[0]);
        differs
            && std::iter::zip(specs, values).any(|(spec, value)| default_of(spec, path) != value)
    };
    all_paths(&flat)
        .into_iter()
        .filter(|path| needed.contains(path) || is_chosen(path))
        .cloned()
        .collect()
}

/// The value that `path` would have if `spec` left it out.
fn default_of(spec: &Spec, path: &str) -> Option<String> {
    let mut written = serde_json::to_value(spec).ok()?;
    merge(&mut written, &nest(path, Value::Null));
    let mut spec: Spec = serde_json::from_value(written).ok()?;
    rules::resolve(&mut spec, &Value::Null);
    lookup(&spec, path)
}

/// `validators=4 scheme=ed25519`: a spec's values for `paths`.
pub fn describe(spec: &Spec, paths: &[String]) -> String {
    // A spec leaves our own engine out.
    let ours =
        (!spec.has_foreign_engine()).then(|| ("engine.name".into(), spec.engine_name().into()));
    let described: Vec<_> = (ours.into_iter().chain(flatten(spec)))
        .filter(|(path, _)| paths.contains(path))
        .map(|(path, value)| format!("{}={value}", short_name(&path)))
        .collect();
    described.join(" ")
}

/// The last part of a path, or the part before it where that is just `name`.
pub fn short_name(path: &str) -> &str {
    let path = path.strip_suffix(".name").unwrap_or(path);
    path.rsplit('.').next().unwrap_or(path)
}
