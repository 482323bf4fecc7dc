//! The `Experiment` CRD, from the same types as the parser.

use quorumbench_spec::manifest::{json_schema, schema_of};
use serde_json::{Value, json};

use crate::{controller::status::ExperimentStatus, kinds::EXPERIMENT};

pub fn crd() -> Value {
    let mut spec = json_schema()["properties"]["spec"].take();
    make_structural(&mut spec);
    let mut status = schema_of::<ExperimentStatus>();
    make_structural(&mut status);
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

/// Reduces a JSON Schema to the structural kind that a CRD needs, keeping names, types and
/// descriptions. Defaults and ranges are left to the parser, which explains a mistake better.
fn make_structural(schema: &mut Value) {
    let mut old = schema.take();
    let types: Vec<&str> = match &old["type"] {
        Value::Array(types) => types
            .iter()
            .filter_map(Value::as_str)
            .filter(|name| *name != "null")
            .collect(),
        single => single.as_str().into_iter().collect(),
    };
    *schema = match types.as_slice() {
        [only] => json!({"type": only}),
        ["integer", "string"] => json!({"x-kubernetes-int-or-string": true}),
        // A structural schema has no other union, so the field takes anything, and the parser checks it.
        _ => json!({"x-kubernetes-preserve-unknown-fields": true}),
    };
    let choices: Vec<_> = old["enum"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_str)
        .collect();
    if let Some(description) = old["description"].as_str() {
        let values = if choices.is_empty() {
            String::new()
        } else {
            format!(" Values: {}.", choices.join(", "))
        };
        schema["description"] = format!("{description}{values}").into();
    }
    if let Some(fields) = old["properties"].as_object_mut() {
        for field in fields.values_mut() {
            make_structural(field);
        }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_field_of_several_types_takes_them_all() {
        let anything = json!({"x-kubernetes-preserve-unknown-fields": true});
        for mut union in [
            json!({"type": ["number", "string", "null"]}),
            json!({"type": ["string", "array"], "items": {"type": "integer"}}),
            json!({"anyOf": [{"type": "string"}, {"type": "array"}]}),
        ] {
            make_structural(&mut union);
            assert_eq!(union, anything);
        }
        let crd = crd();
        let spec = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"];
        let members = &spec["properties"]["committee"]["properties"]["members"];
        let member = &members["items"]["properties"];
        assert_eq!(
            member["stake"]["x-kubernetes-preserve-unknown-fields"],
            true
        );
        assert_eq!(member["cpu"]["x-kubernetes-int-or-string"], true);
        assert_eq!(member["coordinates"]["type"], "string");
    }
}
