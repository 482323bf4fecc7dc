//! The `Experiment` CRD, from the same types as the parser.

use quorumbench_experiment::manifest::json_schema;
use serde_json::{Value, json};

use crate::kinds::EXPERIMENT;

pub fn crd() -> Value {
    let mut spec = json_schema()["properties"]["spec"].take();
    make_structural(&mut spec);
    let text = |description: &str| json!({"type": "string", "description": description});
    let condition = json!({
        "type": "object",
        "required": ["type", "status"],
        "properties": {"type": {"type": "string"}, "status": {"type": "string"}, "reason": {"type": "string"}, "message": {"type": "string"}, "lastTransitionTime": {"type": "string"}},
    });
    let link = json!({"type": "object", "properties": {"run": {"type": "string"}, "url": {"type": "string"}}});
    let status = json!({
        "type": "object",
        "description": "What the controller reports.",
        "properties": {
            "phase": text("Invalid, Queued, Running, Succeeded or Failed."),
            "runs": text("Runs done, of those planned."),
            "result": text("The verdict so far."),
            "message": text("What is wrong, or the run in hand."),
            "summary": text("In one line: the verdict once every run is measured, and else the message."),
            "warnings": {"type": "array", "items": {"type": "string"}, "description": "Doubts about the manifest."},
            "workflow": text("The Argo Workflow, and the name of the results."),
            "dashboards": {"type": "array", "items": link, "description": "The newest runs in Grafana, each over its own time."},
            "idle": text("On a cloud, how long it had been idle before, and what that had cost."),
            "cost": text("On a cloud, what it has cost so far by list prices."),
            "observedGeneration": {"type": "integer", "description": "The generation that this status is about."},
            "conditions": {"type": "array", "items": condition, "description": "Finished, Complete and Failed; Measured, which holds only when every run measured something; and RequirementsMet."},
        },
    });
    let column = |name: &str, path: &str, priority: u8| json!({"name": name, "type": "string", "jsonPath": path, "priority": priority});
    let version = json!({
        "name": EXPERIMENT.version,
        "served": true,
        "storage": true,
        "subresources": {"status": {}},
        "additionalPrinterColumns": [
            column("Phase", ".status.phase", 0),
            column("Runs", ".status.runs", 0),
            {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"},
            column("Workflow", ".status.workflow", 1),
            column("Cost", ".status.cost", 1),
            column("Result", ".status.result", 1),
            column("Summary", ".status.summary", 0),
        ],
        "schema": {"openAPIV3Schema": {
            "type": "object",
            "description": "A benchmark of BFT consensus. Changing its spec starts it again; earlier results stay.",
            "properties": {"spec": spec, "status": status},
        }},
    });
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{}.{}", EXPERIMENT.plural, EXPERIMENT.group)},
        "spec": {
            "group": EXPERIMENT.group,
            "scope": "Namespaced",
            "names": {"kind": EXPERIMENT.name, "plural": EXPERIMENT.plural, "singular": "experiment"},
            "versions": [version],
        },
    })
}

/// Keeps names and types. Defaults and ranges stay in Rust, which explains a mistake better.
fn make_structural(schema: &mut Value) {
    let mut old = schema.take();
    let types: Vec<&str> = match &old["type"] {
        Value::Array(types) => types.iter().filter_map(Value::as_str).filter(|name| *name != "null").collect(),
        single => single.as_str().into_iter().collect(),
    };
    *schema = match types.as_slice() {
        [only] => json!({"type": only}),
        _ => json!({"x-kubernetes-int-or-string": true}),
    };
    let choices: Vec<_> = old["enum"].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
    if let Some(description) = old["description"].as_str() {
        let values = if choices.is_empty() { String::new() } else { format!(" Values: {}.", choices.join(", ")) };
        schema["description"] = format!("{description}{values}").into();
    }
    if let Some(fields) = old["properties"].as_object_mut() {
        fields.values_mut().for_each(make_structural);
        schema["properties"] = old["properties"].take();
    } else if old["additionalProperties"]["type"] == "string" {
        schema["additionalProperties"] = json!({"type": "string"});
    } else if schema["type"] == "object" {
        schema["x-kubernetes-preserve-unknown-fields"] = true.into();
    } else if schema["type"] == "array" {
        make_structural(&mut old["items"]);
        schema["items"] = old["items"].take();
    }
}
