//! Checks the names and types in a partial spec, and explains each mistake.

use serde_json::{Map, Value};

use super::{
    EXPERIMENT_FIELDS,
    problem::{Finding, suggest},
    schema::{SPEC, all_fields, choices, fields},
};
use crate::{
    Spec,
    settings::{join, merge, nest},
    spelling,
};

pub(super) fn check(partial: &Value) -> Vec<Finding> {
    let mut findings = Vec::new();
    walk("", partial, &SPEC, &mut findings);
    findings
}

fn walk(path: &str, value: &Value, schema: &Value, findings: &mut Vec<Finding>) {
    let known = fields(schema);
    match value {
        Value::Null => {}
        Value::Object(entries) if !known.is_empty() => {
            for (key, entry) in entries {
                let inner = join(path, key);
                match known.iter().find(|(name, _)| name == key) {
                    Some((_, field)) => walk(&inner, entry, field, findings),
                    None => findings.push(Finding::new(&inner, unknown_field(path, key, &known))),
                }
            }
        }
        _ if !known.is_empty() => {
            let example = match value {
                Value::String(text) => text,
                _ => "…",
            };
            let message = format!("expected fields, as in `{{{}: {example}}}`", known[0].0);
            findings.push(Finding::new(path, message));
        }
        _ => findings.extend(check_leaf(path, value, schema)),
    }
}

fn unknown_field(parent: &str, key: &str, known: &[(&str, &Value)]) -> String {
    if key.len() == 3 && key.bytes().all(|byte| byte.is_ascii_digit()) {
        return format!(
            "YAML ends a value at a comma inside braces; remove the comma before `{key}`"
        );
    }
    if let Some((first, rest)) = key.split_once('.') {
        return format!("only matrix keys are dotted paths; write `{first}: {{{rest}: …}}`");
    }
    let mut names: Vec<&str> = known.iter().map(|(name, _)| *name).collect();
    if parent.is_empty() {
        if EXPERIMENT_FIELDS.contains(&key) {
            return format!("`{key}` belongs directly under `spec`");
        }
        names.extend(EXPERIMENT_FIELDS);
    }
    let elsewhere = all_fields(&SPEC)
        .into_iter()
        .find(|(path, _)| path != "name" && path.rsplit('.').next() == Some(key));
    match elsewhere {
        Some((path, _)) => format!("unknown field here; did you mean `spec.{path}`?"),
        None => format!("unknown field; {}", suggest(key, &names)),
    }
}

/// Whether a field that takes a list also takes a string.
fn takes_a_word(schema: &Value) -> bool {
    let types = schema["type"].as_array();
    types.is_some_and(|types| types.contains(&"string".into()))
}

fn check_leaf(path: &str, value: &Value, schema: &Value) -> Option<Finding> {
    let names = choices(schema);
    // Parsing a spec that has only this value gives the error that concerns it.
    let mut alone = Value::Object(Map::new());
    merge(&mut alone, &nest(path, value.clone()));
    let error = serde_path_to_error::deserialize::<_, Spec>(alone).err()?;
    let written = spelling(value);
    let is_list = schema.get("items").is_some();
    let message = if value.is_array() && !is_list {
        format!(
            "expected one value; to run several, list them under `matrix` as `{path}: {written}`"
        )
    } else if !names.is_empty() {
        format!("unknown value `{written}`; {}", suggest(&written, &names))
    } else if is_list && !value.is_array() && !takes_a_word(schema) {
        format!("expected a list, as in `[{written}]`")
    } else {
        let mut text = error.inner().to_string();
        for rust_type in ["usize", "u64", "u32"] {
            text = text.replace(
                &format!("expected {rust_type}"),
                "expected a whole number, 0 or more",
            );
        }
        text
    };
    Some(Finding::new(error.path().to_string(), message))
}
