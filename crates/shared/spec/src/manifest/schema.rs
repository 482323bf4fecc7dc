//! The manifest's JSON Schema and reference table, both derived from the Rust types.

use std::{fmt::Write, sync::LazyLock};

use schemars::{JsonSchema, generate::SchemaSettings};
use serde_json::{Value, json};

use super::{API_VERSION, KIND};
use crate::{
    Spec,
    settings::{join, lookup},
};

pub(super) static SPEC: LazyLock<Value> = LazyLock::new(schema_of::<Spec>);

/// The JSON Schema of a type, without references, which a CRD may not have.
pub fn schema_of<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft07().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    settings
        .into_generator()
        .into_root_schema_for::<T>()
        .to_value()
}

/// The JSON Schema of a whole manifest.
pub fn json_schema() -> Value {
    let mut spec = SPEC.clone();
    spec["properties"]["matrix"] = json!({
        "description": "Dotted paths into `spec`, each with a list of values. Every combination runs.",
        "type": "object",
        "additionalProperties": {"type": "array", "minItems": 1},
    });
    spec["properties"]["cases"] = json!({
        "description": "Partial specs for values that go together. Each may have a `name`, and is crossed with the matrix.",
        "type": "array",
        "items": {"type": "object"},
    });
    spec["properties"]["maxCost"] = json!({
        "description": "The most US dollars that the whole experiment may cost. A cloud needs it; elsewhere a run is free.",
        "type": ["number", "string"],
    });
    spec["properties"]["simulate"] = json!({
        "description": "`true` simulates every run: on this machine, or on a cluster as Argo steps side by side.",
        "type": "boolean",
    });
    json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": KIND,
        "type": "object",
        "required": ["apiVersion", "kind", "metadata"],
        "additionalProperties": false,
        "properties": {
            "apiVersion": {"const": API_VERSION},
            "kind": {"const": KIND},
            "metadata": {"type": "object", "required": ["name"], "properties": {"name": {"type": "string"}}},
            "spec": spec,
        },
    })
}

/// The fields of an object's schema.
pub(super) fn fields(schema: &Value) -> Vec<(&str, &Value)> {
    let fields = schema["properties"].as_object().into_iter().flatten();
    fields.map(|(name, field)| (name.as_str(), field)).collect()
}

/// Every field below `schema`, nested ones too, with its dotted path.
pub(super) fn all_fields(schema: &Value) -> Vec<(String, &Value)> {
    let mut all = Vec::new();
    for (name, field) in fields(schema) {
        all.push((name.to_owned(), field));
        all.extend(
            all_fields(field)
                .into_iter()
                .map(|(path, inner)| (join(name, &path), inner)),
        );
    }
    all
}

/// The names that a field takes, which are none unless it is an enumeration.
pub(super) fn choices(schema: &Value) -> Vec<&str> {
    schema["enum"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_str)
        .collect()
}

/// A Markdown table of every field of `spec`.
pub fn reference_table() -> String {
    let mut table = String::from("| field | default | meaning |\n|---|---|---|\n");
    for (path, field) in all_fields(&json_schema()["properties"]["spec"]) {
        if !fields(field).is_empty() {
            continue;
        }
        let default =
            lookup(&Spec::default(), &path).map_or(String::new(), |value| format!("`{value}`"));
        let mut meaning = field["description"].as_str().unwrap_or_default().to_owned();
        if !choices(field).is_empty() {
            let _ = write!(meaning, " Values: `{}`.", choices(field).join("`, `"));
        }
        let _ = writeln!(table, "| `{path}` | {default} | {meaning} |");
    }
    table
}
