//! Holds a spec to what its engine has. An engine that we do not ship is asked when it has started.

use serde_json::json;

use super::{problem::suggest, rules::Review};
use crate::{
    Spec,
    engines::{INNER_SECTIONS, ShippedEngine, covers},
    settings::{leaves, merge, nest},
    spelling,
};

const MAX_NAME_CHARACTERS: usize = 40;

/// Takes out the settings that this engine does not have, and notes them in `review`.
pub(super) fn drop_inapplicable(spec: &mut Spec, review: &mut Review) {
    let Some(engine) = spec.shipped_engine() else {
        return;
    };
    let needs = format!("an engine other than `{}`", engine.name);
    for path in spec.changed_inner_settings() {
        if !covers(engine.honours, &path) {
            review.note_dropped(&path, &needs);
        }
    }
    let mut kept = json!({});
    for (path, value) in leaves(&json!(spec)) {
        if covers(&INNER_SECTIONS, &path) && covers(engine.honours, &path) {
            merge(&mut kept, &nest(&path, value.clone()));
        }
    }
    match serde_json::from_value(kept) {
        Ok(kept) => spec.copy_inner_settings(&kept),
        Err(error) => review.refuse("engine.name", error.to_string()),
    }
    match engine.presets.first() {
        Some(default) => {
            let settings = spec.settings.get_or_insert_default();
            settings.entry("preset").or_insert(json!(default));
        }
        None => review.drop_field(&mut spec.settings, "settings", &needs),
    }
}

pub(super) fn check(spec: &Spec, review: &mut Review) {
    let name = &spec.engine.name;
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_valid = name.len() <= MAX_NAME_CHARACTERS
        && name.starts_with(is_plain)
        && name.chars().all(|c| is_plain(c) || "-_.".contains(c));
    if !is_valid {
        let message = format!(
            "use 1 to {MAX_NAME_CHARACTERS} lower-case letters, digits, `-`, `_` and `.`, as in `cometbft`"
        );
        review.refuse("engine.name", message);
    }
    if let Some(engine) = spec.shipped_engine() {
        check_conditions(spec, engine, review);
        check_settings(spec, engine, review);
    }
}

/// These are never dropped, since the engines of one experiment must meet the same conditions.
fn check_conditions(spec: &Spec, engine: &ShippedEngine, review: &mut Review) {
    let name = engine.name;
    let scheme = spec.signatures.scheme;
    if !engine.schemes.contains(&scheme) {
        let schemes: Vec<_> = engine.schemes.iter().map(spelling).collect();
        let message = format!(
            "`{name}` has no `{}`; use `{}`",
            spelling(&scheme),
            schemes.join("` or `")
        );
        review.refuse("signatures.scheme", message);
    }
    let topology = spec.topology();
    if !topology.has_equal_stake() && !covers(engine.honours, "stake") {
        let message =
            format!("`{name}` counts validators and cannot weigh them; make the stake equal");
        review.refuse(topology.stake_field(), message);
    }
    if spec.execution.takes_time() {
        let message = format!("`{name}` cannot spend this time on its transactions; remove it");
        review.refuse("execution", message);
    }
    for (index, fault) in spec.faults.iter().enumerate() {
        if fault.kind.is_byzantine() {
            let message = format!(
                "`{name}` cannot be made to misbehave; use `crash`, `partition`, `slow` or `network`"
            );
            review.refuse(&format!("faults[{index}].kind"), message);
        }
    }
}

fn check_settings(spec: &Spec, engine: &ShippedEngine, review: &mut Review) {
    for (key, value) in spec.settings.iter().flatten() {
        let value = spelling(value);
        if key != "preset" {
            let message = format!("`{}` takes only `preset`; remove this", engine.name);
            review.refuse(&format!("settings.{key}"), message);
        } else if !engine.presets.contains(&value.as_str()) {
            let message = format!(
                "unknown value `{value}`; {}",
                suggest(&value, engine.presets)
            );
            review.refuse("settings.preset", message);
        }
    }
}
