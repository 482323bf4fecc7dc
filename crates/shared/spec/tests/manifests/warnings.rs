//! Manifests that are planned with a warning.

use crate::plan_with;

fn warnings(spec: &str) -> String {
    plan_with(spec, &[])
        .unwrap()
        .warnings
        .iter()
        .map(ToString::to_string)
        .collect()
}

#[test]
fn only_a_number_that_may_be_misread_is_questioned() {
    for spec in [
        "matrix: {validators: [40,100]}",
        "matrix: {load.rate: [100,200,400]}",
        "resources: {cpu: 2.000}",
    ] {
        assert_eq!(warnings(spec), "", "{spec}");
    }
    for spec in [
        "matrix: {load.rate: [2,500]}",
        "matrix: {load.rate: [12,500, 17,500]}",
    ] {
        assert!(warnings(spec).contains("as two numbers"), "{spec}");
    }
    assert!(
        plan_with("seed: 1", &["load.rate=10.000"])
            .unwrap_err()
            .contains("ambiguous")
    );
}

#[test]
fn the_plan_warns_of_faults_whose_figures_would_mislead() {
    let dead = "validators: 160\nnetwork: {rtt: 400ms}\nfaults: [{kind: crash, validators: f}]";
    assert!(warnings(dead).contains("cannot hold the turns of 53 dead leaders among 160"));
    assert_eq!(warnings(&format!("{dead}\nduration: 573s")), "");
    assert_eq!(
        warnings(&format!("{dead}\nprotocol: {{name: tusk}}\nwarmup: 10s")),
        ""
    );
    for fault in [
        "{kind: network, rtt: 2500ms}",
        "{kind: slow, validators: 1, delay: 400ms}",
    ] {
        assert!(
            warnings(&format!("protocol: {{timeout: 1s}}\nfaults: [{fault}]"))
                .contains("passes protocol.timeout")
        );
        assert_eq!(warnings(&format!("faults: [{fault}]")), "");
    }
}
