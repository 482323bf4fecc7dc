//! The rules on load and execution, and what a valid load comes to.
#![allow(clippy::unwrap_used)]

use std::time::Duration;

use quorumbench_spec::{
    Spec,
    plan::Plan,
    quantity::{Cores, Rate, Span},
    settings::lookup,
};

const SITES: &str = "network: {regions: [us-east-1, eu-central-1]}";

/// `spec` is the inside of a flow map.
fn plan(spec: &str) -> Result<Plan, String> {
    let header = "apiVersion: quorumbench.io/v1alpha1\nkind: Experiment\nmetadata: {name: test}";
    Plan::from_yaml(&format!("{header}\nspec: {{{spec}}}"), &[])
        .map_err(|problems| problems.iter().map(ToString::to_string).collect())
}

fn resolved(spec: &str) -> Spec {
    plan(spec).unwrap().cells.remove(0)
}

fn warnings(spec: &str) -> String {
    let warnings = plan(spec).unwrap().warnings;
    warnings.iter().map(ToString::to_string).collect()
}

/// The rate in each of the first `seconds`.
fn rates(spec: &Spec, seconds: u64) -> Vec<f64> {
    let profile = spec.rate_profile().unwrap();
    let mean =
        |second| profile.mean(&(Duration::from_secs(second)..Duration::from_secs(second + 1)));
    (0..seconds).map(mean).collect()
}

#[test]
fn a_mistake_names_its_field_and_the_fix() {
    let burst = "{at: 10s, for: 5s, times: 2}";
    let cases = [
        (
            "load: {arrivals: poison}".into(),
            "load.arrivals: unknown value `poison`; did you mean `poisson`",
        ),
        (
            "load: {rate: closed-loop, arrivals: poisson}".into(),
            "load.arrivals: applies only with",
        ),
        (
            "load: {rate: closed-loop, failover: 1s}".into(),
            "load.failover: applies only with",
        ),
        (
            "load: {rate: closed-loop, trace: [1]}".into(),
            "load.trace: applies only with",
        ),
        (
            format!("load: {{rate: closed-loop, bursts: [{burst}]}}"),
            "load.bursts: applies only with",
        ),
        (
            format!("load: {{bursts: [{burst}, {burst}]}}"),
            "load.bursts[1].at: this overlaps bursts[0]",
        ),
        (
            format!("load: {{bursts: [{burst}]}}, duration: 9s"),
            "load.bursts[0].at: the burst ends at 15s, and the window at 14s",
        ),
        (
            format!("load: {{bursts: [{burst}], rate: 60M}}"),
            "load.bursts[0].times: this makes over",
        ),
        (
            format!("load: {{bursts: [{burst}], trace: [1]}}"),
            "load.bursts: `trace` also gives",
        ),
        (
            "load: {bursts: [{at: 9s, for: 1s, times: -1}]}".into(),
            "load.bursts[0].times: -1 is out of range",
        ),
        (
            "load: {bursts: [{at: 9s, for: 1s}]}".into(),
            "load.bursts[0]: missing field `times`",
        ),
        ("load: {trace: []}".into(), "load.trace: it has no load"),
        (
            "load: {trace: [0, 0, 5]}, duration: 2s".into(),
            "load.trace: it has no load in the window of 2s",
        ),
        (
            "load: {trace: [18446744073709551615]}".into(),
            "load.trace: it peaks above",
        ),
        ("load: {trace: [5, -1]}".into(), "load.trace[1]: "),
        (
            "load: {trace: [5]}, duration: 0s".into(),
            "duration: 0ms is out of range",
        ),
        (
            "load: {sizes: [{size: 1KB, share: 60%}]}".into(),
            "load.sizes: the shares add up to 60%",
        ),
        (
            "load: {sizes: [{size: 2MB, share: 100%}]}".into(),
            "load.sizes[0].size: 2MB is out of range",
        ),
        (
            "load: {sizes: [1KB]}".into(),
            "as in `{size: 200B, share: 90%}`",
        ),
        (
            "load: {sizes: [{size: 1KB, share: 100%}], transactionSize: 1KB}".into(),
            "load.transactionSize: applies only with",
        ),
        (
            "load: {ingress: us-east-1}".into(),
            "load.ingress: use `even`, `stake`, or a list of sites",
        ),
        ("load: {ingress: []}".into(), "load.ingress: list 1 to"),
        (
            "load: {ingress: [tokyo]}".into(),
            "load.ingress[0]: no validator has a site",
        ),
        (
            format!("{SITES}, load: {{ingress: [us-east-1, tokyo]}}"),
            "load.ingress[1]: no validator is at `tokyo`",
        ),
        (
            "load: {failover: 0s}".into(),
            "load.failover: 0ms is out of range",
        ),
        (
            "load: {arrivals: poisson, rate: 1M}, duration: 2h".into(),
            "load.arrivals: `poisson` takes up to",
        ),
        (
            "execution: {threads: 4}".into(),
            "execution.threads: applies only with a `perTransaction`",
        ),
        (
            "execution: {perTransaction: 50}".into(),
            "execution.perTransaction: `50` has no unit",
        ),
        (
            "execution: {perTransaction: 1us, threads: 0}".into(),
            "execution.threads: 0 is out of range",
        ),
    ];
    for (spec, expected) in &cases {
        let error = plan(spec).unwrap_err();
        assert!(error.contains(expected), "{spec}: {error}");
    }
}

#[test]
fn a_default_that_is_spelt_out_leaves_a_runs_id_as_it_was() {
    let id = |spec| plan(spec).unwrap().runs.remove(0).id;
    let defaults = "load: {arrivals: even, ingress: even, bursts: [], sizes: []}, execution: {perTransaction: 0s, threads: 1}";
    assert_eq!(id(defaults), id(""));
}

#[test]
fn bursts_multiply_the_rate_in_whatever_order_they_are_listed() {
    let bursts = "[{at: 3s, for: 500ms, times: 0}, {at: 1s, for: 2s, times: 2.5}]";
    let spec = resolved(&format!(
        "load: {{rate: 100, bursts: {bursts}}}, warmup: 1s, duration: 4s"
    ));
    assert_eq!(rates(&spec, 6), [100.0, 250.0, 250.0, 50.0, 100.0, 100.0]);
    assert_eq!(spec.mean_rate(), Some(162.5));
    assert_eq!(
        lookup(&spec, "load.bursts").unwrap(),
        "[0x at 3s for 500ms, 2.5x at 1s for 2s]"
    );
}

#[test]
fn a_trace_fills_the_window_with_its_mean_on_either_side() {
    let as_it_is = "load: {trace: [10, 0, 51]}, warmup: 1s";
    let spec = resolved(as_it_is);
    assert_eq!(
        (spec.duration, spec.load.rate),
        (Span::secs(3), Rate::Fixed(20))
    );
    assert_eq!(rates(&spec, 5), [20.0, 10.0, 0.0, 51.0, 20.0]);
    assert_eq!(warnings(as_it_is), "");

    let scaled = "load: {trace: [10, 30], rate: 200}, warmup: 1s, duration: 4s";
    assert_eq!(
        rates(&resolved(scaled), 6),
        [200.0, 100.0, 300.0, 100.0, 300.0, 200.0]
    );
    assert!(warnings(scaled).contains("repeats") && warnings(scaled).contains("scales it"));
    assert!(warnings("load: {trace: [1, 1, 9]}, duration: 2s").contains("only the first 2s"));
}

#[test]
fn a_rendered_manifest_has_the_same_load() {
    let original = plan(&format!(
        "{SITES}, load: {{trace: [3, 4], arrivals: poisson, failover: 2s, sizes: [{{size: 1KB, share: 100%}}]}}, \
         execution: {{perTransaction: 5us}}, matrix: {{load.ingress: [even, stake, [us-east-1]]}}"
    ))
    .unwrap();
    let rendered = Plan::from_yaml(&original.resolved_manifest(), &[]).unwrap();
    assert_eq!(rendered.runs, original.runs);
}

#[test]
fn shares_follow_the_ingress() {
    let shares = |ingress: &str| {
        resolved(&format!(
            "{SITES}, stake: [4, 2, 1, 1], load: {{ingress: {ingress}}}"
        ))
        .load_shares()
    };
    assert_eq!(shares("even"), [0.25; 4]);
    assert_eq!(shares("stake"), [0.5, 0.25, 0.125, 0.125]);
    assert_eq!(shares("[EU-Central-1]"), [0.0, 0.5, 0.0, 0.5]);
}

#[test]
fn the_capacity_follows_shares_sizes_uploads_links_and_execution() {
    let sizes = "sizes: [{size: 500B, share: 75%}, {size: 2500B, share: 25%}]";
    let members =
        "committee: {members: [{stake: 4}, {stake: 2}, {stake: 1}, {stake: 1, bandwidth: 6Mbit}]}";
    let cases = [
        // 8,000 bits to three peers, for a quarter of the load.
        (
            format!("network: {{bandwidth: 24Mbit}}, load: {{{sizes}}}"),
            "24Mbit carries at most 4000 tx/s",
        ),
        (
            format!("network: {{linkBandwidth: 4Mbit}}, load: {{{sizes}}}"),
            "4Mbit carries at most 2000 tx/s",
        ),
        (
            format!("{members}, load: {{{sizes}, ingress: stake}}"),
            "6Mbit carries at most 2000 tx/s",
        ),
        (
            format!("{members}, network: {{bandwidth: 12Mbit}}, load: {{{sizes}, ingress: stake}}"),
            "12Mbit carries at most 1000 tx/s",
        ),
        (
            "execution: {perTransaction: 500us, threads: 4}".into(),
            "execution carries at most 8000 tx/s",
        ),
        (
            "execution: {perTransaction: 500us, threads: 4}, resources: {cpu: 2}".into(),
            "execution carries at most 4000 tx/s",
        ),
        (
            "execution: {perTransaction: 50us}, load: {bursts: [{at: 5s, for: 15s, times: 4}]}"
                .into(),
            "the window's mean is 25000",
        ),
    ];
    for (spec, expected) in &cases {
        assert!(
            warnings(spec).contains(expected),
            "{spec}: {}",
            warnings(spec)
        );
    }
    let drains = "execution: {perTransaction: 50us}, load: {bursts: [{at: 5s, for: 5s, times: 4}]}";
    assert_eq!(warnings(drains), "");
}

#[test]
fn executors_wait_by_default_only_where_they_would_crowd_a_shared_machine() {
    let waits = |settings: &str, validators, cores: u64| {
        let spec = resolved(&format!("execution: {{perTransaction: 50us, {settings}}}"));
        spec.execution.waits_on(validators, Cores(1_000 * cores))
    };
    assert!(waits("threads: 1", 4, 2) && waits("threads: 2", 4, 8) && waits("mode: wait", 1, 64));
    assert!(!waits("threads: 1", 4, 8) && !waits("threads: 8", 1, 2) && !waits("mode: spin", 4, 2));
}
