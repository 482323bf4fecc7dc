//! Backends refuse whatever they have not declared.
#![allow(clippy::unwrap_used)]

use std::collections::BTreeSet;

use quorumbench_spec::{Spec, manifest::json_schema, support::Support};
use serde_json::{Value, json};

const BACKENDS: [&Support; 3] = [
    &quorumbench_backend_local::SUPPORT,
    &quorumbench_backend_sim::SUPPORT,
    &quorumbench_backend_kubernetes::limits::SUPPORT,
];

fn resolved(spec: Value) -> Spec {
    serde_json::from_value::<Spec>(spec)
        .unwrap()
        .resolved()
        .unwrap()
}

#[test]
fn a_new_field_is_refused_by_every_backend_wherever_it_is_added() {
    let known = json!(resolved(
        json!({"faults": [{"kind": "crash", "validators": 1}]})
    ));
    for (parent, path) in [
        ("", "novel"),
        ("/protocol", "protocol.novel"),
        ("/load", "load.novel"),
        ("/faults/0", "faults.novel"),
    ] {
        let mut spec = known.clone();
        spec.pointer_mut(parent).unwrap()["novel"] = json!(false);
        for backend in BACKENDS {
            assert_eq!(backend.check_fields(&known, &BACKENDS), Ok(()));
            let refusal = backend.check_fields(&spec, &BACKENDS).unwrap_err();
            assert_eq!(refusal.field, path);
            assert!(refusal.reason.starts_with(backend.title), "{refusal}");
        }
    }
}

#[test]
fn a_new_kind_of_fault_is_refused_too() {
    let mut spec = json!(resolved(
        json!({"faults": [{"kind": "crash", "validators": 1}]})
    ));
    spec["faults"][0]["kind"] = json!("clock-skew");
    for backend in BACKENDS {
        assert!(
            backend
                .check_fields(&spec, &[])
                .unwrap_err()
                .reason
                .contains("`clock-skew`")
        );
    }
}

#[test]
fn a_refusal_names_what_to_remove_and_the_backends_that_can_do_it() {
    let [local, sim, kubernetes] = BACKENDS;
    let cases = [
        (
            local,
            json!({"placement": {"nodeSelector": {"a": "b"}}}),
            "placement",
            "`--backend kubernetes`,",
        ),
        (
            local,
            json!({"network": {"emulator": "chaos-mesh"}}),
            "network.emulator",
            "`--backend kubernetes`,",
        ),
        (
            sim,
            json!({"transport": {"name": "rudp"}}),
            "transport.name",
            "`--backend local` or `--backend kubernetes`,",
        ),
        (
            sim,
            json!({"resources": {"cpu": 2, "memory": "1Gi"}}),
            "resources.memory",
            "`--backend kubernetes`,",
        ),
        (
            kubernetes,
            json!({"network": {"emulator": "packets"}}),
            "network.emulator",
            "`--backend local` or `--backend sim`,",
        ),
    ];
    for (backend, spec, field, advice) in cases {
        let refusal = backend.check(&resolved(spec), &BACKENDS).unwrap_err();
        assert_eq!(refusal.field, field);
        assert!(
            refusal.reason.contains(&format!("use {advice}")),
            "{refusal}"
        );
    }
    assert_eq!(
        sim.check(&resolved(json!({"network": {"loss": "1%"}})), &[]),
        Ok(())
    );
}

#[test]
fn kubernetes_refuses_failover_from_a_pod_that_is_cut_off() {
    let with = |kind| {
        resolved(json!({"load": {"failover": "2s"}, "faults": [{"kind": kind, "validators": 1}]}))
    };
    let [local, _, kubernetes] = BACKENDS;
    let refusal = kubernetes.check(&with("partition"), &[]).unwrap_err();
    assert_eq!(refusal.field, "load.failover");
    assert_eq!(kubernetes.check(&with("crash"), &[]), Ok(()));
    assert_eq!(local.check(&with("partition"), &[]), Ok(()));
}

/// The paths of the schema's innermost fields.
fn leaves(path: &str, schema: &Value) -> Vec<String> {
    // A toleration is Kubernetes's own type, and goes into the pod whole.
    let item = if path == "placement.tolerations" {
        None
    } else {
        schema.get("items")
    };
    let Some(fields) = item.unwrap_or(schema)["properties"].as_object() else {
        return vec![path.into()];
    };
    let below = |(name, field)| leaves(format!("{path}.{name}").trim_start_matches('.'), field);
    fields.iter().flat_map(below).collect()
}

/// A declared parent would let a new field below it through.
#[test]
fn backends_declare_single_fields_and_every_field_has_a_backend() {
    let mut fields = BTreeSet::from_iter(leaves("", &json_schema()["properties"]["spec"]));
    fields.retain(|field| !["matrix", "cases", "maxCost", "simulate"].contains(&field.as_str()));
    let declared = BACKENDS.iter().flat_map(|backend| backend.declared());
    assert_eq!(
        BTreeSet::from_iter(declared.map(|field| field.path().to_owned())),
        fields
    );
}
