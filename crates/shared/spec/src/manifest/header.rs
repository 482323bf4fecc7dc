//! Checks everything around `spec`.

use serde_json::Value;

use super::{
    API_VERSION, EXPERIMENT_FIELDS, KIND,
    problem::{Finding, suggest},
    schema::{SPEC, fields},
};

const TOP_LEVEL: [&str; 5] = ["apiVersion", "kind", "metadata", "spec", "status"];
const WRITTEN_BY_USERS: usize = 5;
/// After the first [`WRITTEN_BY_USERS`], these come with `kubectl get -o yaml`.
const METADATA: [&str; 15] = [
    "name",
    "namespace",
    "labels",
    "annotations",
    "generateName",
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "finalizers",
    "generation",
    "managedFields",
    "ownerReferences",
    "resourceVersion",
    "selfLink",
    "uid",
];

pub(super) fn name(document: &Value) -> &str {
    let metadata = &document["metadata"];
    let stem = metadata["generateName"]
        .as_str()
        .map(|stem| stem.trim_end_matches('-'));
    metadata["name"].as_str().or(stem).unwrap_or_default()
}

/// The metadata without what a cluster has added to it.
pub(super) fn own_metadata(document: &Value) -> Value {
    let mut metadata = document["metadata"]
        .as_object()
        .cloned()
        .unwrap_or_default();
    metadata.retain(|key, _| METADATA[..WRITTEN_BY_USERS].contains(&key.as_str()));
    if let Some(Value::Object(annotations)) = metadata.get_mut("annotations") {
        annotations.shift_remove("kubectl.kubernetes.io/last-applied-configuration");
    }
    metadata.into()
}

/// Whether this is some other Kubernetes object, as opposed to an Experiment with a mistake in it.
pub(super) fn is_foreign(document: &Value) -> bool {
    let contains = |key: &str, word: &str| {
        document[key]
            .as_str()
            .map(|text| text.to_lowercase().contains(word))
    };
    contains("apiVersion", "quorumbench") == Some(false)
        && contains("kind", "experiment") == Some(false)
}

pub(super) fn check(document: &Value) -> Vec<Finding> {
    let Some(top) = document.as_object() else {
        let message = format!(
            "expected a manifest that starts with `apiVersion: {API_VERSION}` and `kind: {KIND}`"
        );
        return vec![Finding::new("", message)];
    };
    let mut findings = Vec::new();
    for key in top.keys().filter(|key| !TOP_LEVEL.contains(&key.as_str())) {
        let in_spec = EXPERIMENT_FIELDS.contains(&key.as_str())
            || fields(&SPEC).iter().any(|(name, _)| name == key);
        let advice = if in_spec {
            "indent it under `spec`".into()
        } else {
            suggest(key, &TOP_LEVEL)
        };
        findings.push(Finding::new(key, format!("unknown field; {advice}")));
    }
    for (key, wanted) in [("apiVersion", API_VERSION), ("kind", KIND)] {
        if document[key] != wanted {
            findings.push(Finding::new(key, format!("must be `{wanted}`")));
        }
    }
    for key in document["metadata"]
        .as_object()
        .into_iter()
        .flat_map(|metadata| metadata.keys())
    {
        if !METADATA.contains(&key.as_str()) {
            findings.push(Finding::new(
                format!("metadata.{key}"),
                format!("unknown field; {}", suggest(key, &METADATA)),
            ));
        }
    }
    if !is_name(name(document)) {
        let message = "give a name of up to 63 lower-case letters, digits and inner hyphens, as in `eddsa-vs-bls`";
        findings.push(Finding::new("metadata.name", message));
    }
    if !document["spec"].is_object() && !document["spec"].is_null() {
        findings.push(Finding::new(
            "spec",
            "expected fields, as in `{validators: 4}`",
        ));
    }
    findings
}

/// A DNS label, which is safe as a folder's name and as a Kubernetes object's.
fn is_name(name: &str) -> bool {
    (1..=63).contains(&name.len())
        && name
            .bytes()
            .all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
        && !name.starts_with('-')
        && !name.ends_with('-')
}
