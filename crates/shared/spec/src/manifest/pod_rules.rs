//! The limits on what goes into a validator's pod. Kubernetes would refuse the same, but only at
//! the run.

use std::collections::BTreeMap;

use super::problem::Finding;
use crate::{Operator, Spec, Toleration};

const MAX_ENTRIES: usize = 32;
const MAX_SETTINGS_BYTES: usize = 16 << 10;

fn is_label(text: &str) -> bool {
    let edges_are_plain = !text.starts_with(['-', '_', '.']) && !text.ends_with(['-', '_', '.']);
    text.len() <= 63
        && edges_are_plain
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

fn is_key(text: &str) -> bool {
    let (prefix, name) = text.split_once('/').unwrap_or(("", text));
    !name.is_empty() && is_label(name) && prefix.len() <= 253 && prefix.split('.').all(is_label)
}

pub fn is_image(text: &str) -> bool {
    let plain = |c: char| c.is_ascii_alphanumeric();
    text.len() <= 512
        && text.starts_with(plain)
        && text.chars().all(|c| plain(c) || "-_./:@".contains(c))
}

/// Each field that is wrong, and how to mend it.
pub fn placement_problems(
    selector: &BTreeMap<String, String>,
    tolerations: &[Toleration],
) -> impl Iterator<Item = (&'static str, String)> {
    const LABELS: &str = "letters, digits, `-`, `_` and `.`, up to 63 of them";
    let bad_toleration = tolerations
        .iter()
        .any(|toleration| match toleration.operator {
            Operator::Equal => !is_key(&toleration.key) || !is_label(&toleration.value),
            Operator::Exists => {
                !(toleration.key.is_empty() || is_key(&toleration.key))
                    || !toleration.value.is_empty()
            }
        });
    let bad_selector = selector
        .iter()
        .any(|(key, value)| !is_key(key) || !is_label(value));
    let mut problems = Vec::new();
    if selector.len() > MAX_ENTRIES || bad_selector {
        let advice =
            format!("give up to {MAX_ENTRIES} labels, whose keys and values have {LABELS}");
        problems.push(("nodeSelector", advice));
    }
    if tolerations.len() > MAX_ENTRIES || bad_toleration {
        let advice = format!(
            "give up to {MAX_ENTRIES}, with keys and values of {LABELS}; `Equal` needs a key, and `Exists` takes no value"
        );
        problems.push(("tolerations", advice));
    }
    problems.into_iter()
}

pub(super) fn check(spec: &Spec) -> Vec<Finding> {
    let mut findings = Vec::new();
    if spec.image.as_deref().is_some_and(|image| !is_image(image)) {
        findings.push(Finding::new(
            "image",
            "not an image reference; write it like `registry.example/validator:1.2`",
        ));
    }
    if serde_json::to_string(&spec.settings).is_ok_and(|json| json.len() > MAX_SETTINGS_BYTES) {
        findings.push(Finding::new("settings", "keep them under 16 KiB"));
    }
    for (field, advice) in
        placement_problems(&spec.placement.node_selector, &spec.placement.tolerations)
    {
        findings.push(Finding::new(format!("placement.{field}"), advice));
    }
    findings
}
