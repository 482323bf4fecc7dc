//! Holds the shipped manifests against the testbeds that their headers name.
#![allow(clippy::unwrap_used)]

use std::{
    fs,
    path::{Path, PathBuf},
};

use quorumbench_cloud::Cloud;
use quorumbench_spec::{
    Spec,
    plan::Plan,
    quantity::{Cores, Size},
};
use serde_json::Value;

use crate::limits;

/// From aws/amazon-vpc-cni-k8s, misc/eni-max-pods.txt.
const MAX_PODS: [(&str, u64); 3] = [("t3.medium", 17), ("c6i.xlarge", 58), ("c6a.2xlarge", 58)];
/// The millicores and MiB of EKS's network plug-in, kube-proxy, its identity agent and Chaos Mesh's
/// daemon, rounded up.
const DAEMONS: [(u64, u64); 4] = [(50, 0), (100, 0), (0, 0), (100, 256)];

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../..")
}

fn chart_values(chart: &str) -> Value {
    serde_saphyr::from_str(
        &fs::read_to_string(root().join(format!("charts/{chart}/values.yaml"))).unwrap(),
    )
    .unwrap()
}

fn testbed(name: &str) -> Cloud {
    let text =
        fs::read_to_string(root().join(format!("terraform/testbeds/{name}.tfvars"))).unwrap();
    let variable = |name: &str| {
        let (_, value) = text
            .lines()
            .filter_map(|line| line.split_once('='))
            .find(|it| it.0.trim() == name)
            .unwrap();
        serde_json::from_str::<Value>(value).unwrap()
    };
    let regions: Vec<String> = serde_json::from_value(variable("regions")).unwrap();
    let mut cloud = Cloud::hypothetical(
        &regions,
        variable("validator_instance_type").as_str().unwrap(),
    );
    for cluster in &mut cloud.clusters {
        cluster.max_validators =
            serde_json::from_value(variable("max_validators_per_region")).unwrap();
    }
    cloud
}

/// What the scheduler may hand out on an EKS node, by the rules in awslabs/amazon-eks-ami:
/// millicores, MiB and pods.
fn allocatable(cloud: &Cloud) -> (u64, u64, u64) {
    let node = &cloud.clusters[0];
    let (_, pods) = MAX_PODS
        .iter()
        .find(|(name, _)| *name == node.eks.as_ref().unwrap().instance_type)
        .unwrap();
    let millicores = node.cpu.unwrap().0;
    let shares = [
        (0, 1_000, 600),
        (1_000, 2_000, 100),
        (2_000, 4_000, 50),
        (4_000, u64::MAX, 25),
    ];
    let reserved: u64 = shares
        .map(|(from, to, share)| (millicores.clamp(from, to) - from) * share / 10_000)
        .iter()
        .sum();
    // The kernel keeps up to a tenth, and the kubelet evicts below 100 MiB.
    let mebibytes = (node.memory.unwrap().0 >> 20) * 9 / 10 - (255 + 11 * pods) - 100;
    (millicores - reserved, mebibytes, *pods)
}

/// What the pods on one validator's node request.
fn requested(spec: &Spec, cloud: Option<&Cloud>) -> (u64, u64, u64) {
    let committee = chart_values("committee");
    let mut validator = committee["resources"].clone();
    for (name, amount) in super::of(spec, 0, cloud, 0)["requests"]
        .as_object()
        .into_iter()
        .flatten()
    {
        validator["requests"][name] = amount.clone();
    }
    let ours = [
        &validator,
        &committee["loadResources"],
        &chart_values("quorumbench")["shaper"]["resources"],
    ]
    .map(|it| {
        let cpu: Cores = serde_json::from_value(it["requests"]["cpu"].clone()).unwrap();
        let memory: Size = serde_json::from_value(it["requests"]["memory"].clone()).unwrap();
        (cpu.0, memory.0 >> 20)
    });
    let all = || ours.iter().chain(&DAEMONS);
    (
        all().map(|it| it.0).sum(),
        all().map(|it| it.1).sum(),
        2 + DAEMONS.len() as u64,
    )
}

fn manifests(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    paths
        .flat_map(|path| {
            if path.is_dir() {
                manifests(&path)
            } else {
                vec![path]
            }
        })
        .filter(|path| path.extension().is_some_and(|it| it == "yaml"))
        .collect()
}

#[test]
fn every_shipped_manifest_fits_the_testbed_that_it_names_and_one_that_names_none_fits_or_is_refused()
 {
    let mut named = 0;
    for path in manifests(&root().join("experiments")) {
        let text = fs::read_to_string(&path).unwrap();
        let read_beside = |name: &str| fs::read(path.with_file_name(name));
        let plan = Plan::all_from_yaml(&text, &[], Some(&read_beside))
            .unwrap()
            .remove(0);
        let header = text
            .lines()
            .find_map(|line| line.strip_prefix("# Testbed: ")?.split([' ', '.']).next());
        named += usize::from(header.is_some());
        for name in header.map_or(vec!["jumbo", "eddsa-vs-bls", "fixed-performance"], |name| {
            vec![name]
        }) {
            let cloud = testbed(name);
            if let Some(refusal) = limits::check_plan(&plan, &[])
                .err()
                .or(cloud.estimate(&plan, []).err())
            {
                assert!(header.is_none(), "{path:?} on {name}: {refusal:?}");
                continue;
            }
            let has = allocatable(&cloud);
            for needs in plan.cells.iter().map(|spec| requested(spec, Some(&cloud))) {
                assert!(
                    needs.0 <= has.0 && needs.1 <= has.1 && needs.2 <= has.2,
                    "{path:?}: {needs:?} of {has:?}"
                );
            }
        }
    }
    assert!(named >= 12, "{named}");
}

#[test]
fn a_whole_node_can_be_a_limit_and_never_a_request() {
    let cloud = testbed("jumbo");
    let spec: Spec =
        serde_json::from_str(r#"{"resources": {"cpu": 8, "memory": "16Gi"}}"#).unwrap();
    assert_eq!(allocatable(&cloud).0, 7_910);
    assert!(requested(&spec, None).0 > 7_910);
    let limits = serde_json::json!({"limits": {"cpu": "8", "memory": (16u64 << 30).to_string()}});
    assert_eq!(super::of(&spec, 0, Some(&cloud), 0), limits);
}

#[test]
fn each_pod_asks_for_its_own_members_cores() {
    let spec =
        r#"{"committee": {"members": [{"cpu": "250m"}, {"count": 3}]}, "resources": {"cpu": 2}}"#;
    let spec = serde_json::from_str::<Spec>(spec)
        .unwrap()
        .resolved()
        .unwrap();
    for (validator, cpu) in [(0, "250m"), (3, "2")] {
        let expected = serde_json::json!({"limits": {"cpu": cpu}, "requests": {"cpu": cpu}});
        assert_eq!(super::of(&spec, validator, None, 0), expected);
    }
}
