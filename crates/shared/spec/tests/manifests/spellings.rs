//! Other ways to write or save a manifest, which plan like the clean one.

use quorumbench_spec::plan::Plan;

use crate::{HEADER, values};

#[test]
fn common_spellings_are_understood() {
    for (spec, path, value) in [
        (
            "protocol: {batchSize: 500kb}",
            "protocol.batchSize",
            "500KB",
        ),
        (
            "protocol: {batchSize: 1.5MiB}",
            "protocol.batchSize",
            "1536KiB",
        ),
        (
            "network: {bandwidth: 100Mbps}",
            "network.bandwidth",
            "100Mbit",
        ),
        ("load: {rate: 10k}", "load.rate", "10000"),
        ("load:\n  rate: 10,000", "load.rate", "10000"),
        (
            "load: {transactionSize: 250}",
            "load.transactionSize",
            "250B",
        ),
        (
            "resources: {cpu: 0.5, memory: 4Gi}",
            "resources.cpu",
            "500m",
        ),
        (
            "resources: {cpu: 2, memory: 4Gi}",
            "resources.memory",
            "4GiB",
        ),
        ("duration: 0.5m", "duration", "30s"),
        ("network: {profile: global}", "network.rtt", "400ms"),
        (
            "network: {profile: regional, rtt: 10ms}",
            "network.bandwidth",
            "1Gbit",
        ),
        (
            "signatures: {scheme: bls-multi}",
            "signatures.keyAggregation",
            "cached",
        ),
    ] {
        assert_eq!(values(spec, &[], path), [value], "{spec}");
    }
}

#[test]
fn windows_line_ends_and_a_byte_order_mark_keep_their_line_numbers() {
    let windows =
        |field: &str| format!("\u{feff}{HEADER}  seed: 2\n  {field}: 7\n").replace('\n', "\r\n");
    assert_eq!(
        Plan::from_yaml(&windows("validators"), &[]).unwrap().cells[0].validators,
        7
    );
    assert!(
        Plan::from_yaml(&windows("validtors"), &[]).unwrap_err()[0]
            .render("m")
            .starts_with("m:6: spec.validtors")
    );
}

#[test]
fn manifests_as_kubernetes_users_keep_them_plan_like_clean_ones() {
    let experiment = |metadata: &str| {
        format!(
            "{{apiVersion: quorumbench.io/v1alpha1, kind: Experiment, metadata: {{{metadata}}}, spec: {{validators: 7}}}}"
        )
    };
    let clean = experiment("name: a");
    let from_kubectl =
        experiment("name: a, uid: x, generation: 1, resourceVersion: '9', managedFields: [{fieldsV1: {'f:spec': {}}}]")
            .replace("spec: {val", "status: {phase: Succeeded}, spec: {val");
    let expected = Plan::from_yaml(&clean, &[]).unwrap();
    for text in [
        format!("---\n{clean}\n---\n"),
        format!("{clean}\n---\n# nothing more\n...\n"),
        format!("{{apiVersion: v1, kind: Namespace, metadata: {{name: n}}}}\n---\n{clean}"),
        format!(
            "{{apiVersion: v1, kind: List, metadata: {{resourceVersion: ''}}, items: [{from_kubectl}]}}"
        ),
        from_kubectl.clone(),
        experiment("generateName: a-"),
    ] {
        let plan =
            Plan::from_yaml(&text, &[]).unwrap_or_else(|problems| panic!("{text}\n{problems:?}"));
        assert_eq!(
            (&plan.name, &plan.runs, &plan.warnings),
            (&expected.name, &expected.runs, &Vec::new()),
            "{text}"
        );
        assert_eq!(
            Plan::from_yaml(&plan.manifest, &[]).unwrap().runs,
            expected.runs
        );
    }

    let with_second = |second: &str| {
        Plan::all_from_yaml(&format!("{clean}\n---\n{second}"), &["seed=5".into()], None)
    };
    let plans = with_second(&experiment("name: b")).unwrap();
    assert_eq!(
        Vec::from_iter(plans.iter().map(|plan| (&*plan.name, plan.cells[0].seed))),
        [("a", 5), ("b", 5)]
    );
    for (second, complaint) in [
        (
            clean.clone(),
            "m:3: metadata.name: an earlier Experiment has this name",
        ),
        (
            experiment("name: b").replace("Experiment", "Expriment"),
            "m:3: kind",
        ),
        (
            experiment("name: b").replace('7', "3"),
            "m:3: spec.validators",
        ),
    ] {
        assert!(
            with_second(&second).unwrap_err()[0]
                .render("m")
                .starts_with(complaint),
            "{second}"
        );
    }
}

#[test]
fn many_cases_may_merge_one_anchor() {
    let cases: String = (2..=300)
        .map(|seed| format!("- {{<<: *a, seed: {seed}}}\n"))
        .collect();
    assert_eq!(
        values(
            &format!("cases:\n- &a {{validators: 7}}\n{cases}"),
            &[],
            "validators"
        ),
        ["7"; 300]
    );
}
