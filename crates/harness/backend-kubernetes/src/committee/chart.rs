//! Renders the committee chart, the only definition of a validator's pod.

use std::{process::Command, time::Duration};

use anyhow::{Context, ensure};
use include_dir::{Dir, include_dir};
use quorumbench_runner::RunRecord;
use quorumbench_spec::Emulator;
use serde_json::{Value, json};

use super::{Part, resources};
use crate::{
    Installation,
    chaos::{self, Objects},
    kinds::region_label,
};

static CHART: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../../charts/committee");
const DEADLINE_MARGIN: Duration = Duration::from_secs(15 * 60);

fn values(part: &Part, record: &RunRecord, installation: &Installation) -> Value {
    let spec = &record.run.parameters;
    let identity = &part.identity;
    let validator = |index: &usize| {
        json!({
            "index": index,
            "region": region_label(spec.topology(), *index),
            "metricLabels": record.labels.of_validator(spec, *index),
            "resources": resources::of(spec, *index, installation.cloud.as_ref(), part.cluster_index),
        })
    };
    // The address ranges of the committee's other clusters, which the NetworkPolicy must admit.
    let mut peer_networks = Vec::new();
    if let Some(cloud) = &installation.cloud
        && cloud.uses_real_regions(spec)
    {
        for (cluster_index, cluster) in cloud.clusters.iter().enumerate() {
            if cluster_index != part.cluster_index {
                peer_networks.push(&cluster.cidr);
            }
        }
    }
    // Pods get a deadline, so that they end by themselves even if all clean-up has failed.
    let set_up = 2 * installation.deploy_timeout() + 2 * chaos::injection_timeout(spec.validators);
    let mut values = json!({
        "validators": part.members.iter().map(validator).collect::<Vec<_>>(),
        "token": record.token(),
        "labels": identity.metadata("")["labels"],
        "placement": spec.placement,
        "peerNetworks": peer_networks,
        "crashes": Objects { identity, spec }.crashes(),
        "deadlineSeconds": (set_up + spec.warmup.0 + spec.duration.0 + spec.longest_extension() + DEADLINE_MARGIN).as_secs(),
    });
    if record.emulation.emulator == Emulator::ChaosMesh
        && let Some(needs) = chaos::shaper_needs(spec)
    {
        values["shaping"] = json!(needs).to_string().into();
    }
    if let Some(image) = &spec.image {
        values["image"] = image.as_str().into();
    } else if let Some(image) = installation.engine_images.get(&spec.engine.name) {
        values["image"] = image.as_str().into();
    }
    values
}

/// The objects of `part`. The run's values override the installation's. Both reach Helm in files,
/// so that it reads them as data.
pub(super) fn render(
    part: &Part,
    record: &RunRecord,
    installation: &Installation,
) -> anyhow::Result<Vec<Value>> {
    let identity = &part.identity;
    let folder = tempfile::tempdir()?;
    CHART.extract(folder.path())?;
    let mut helm = Command::new("helm");
    helm.args([
        "template",
        &identity.name,
        ".",
        "--namespace",
        &identity.namespace,
    ])
    .current_dir(folder.path());
    for (file, values) in [
        ("site.json", &installation.committee),
        ("run.json", &values(part, record, installation)),
    ] {
        std::fs::write(folder.path().join(file), values.to_string())?;
        helm.args(["--values", file]);
    }
    let output = helm
        .env("HOME", folder.path())
        .output()
        .context("running helm")?;
    ensure!(
        output.status.success(),
        "the committee chart failed: {}",
        String::from_utf8_lossy(&output.stderr).trim()
    );
    // Documents are parsed one at a time, since a large committee is over the parser's budget for
    // one input.
    let documents = std::str::from_utf8(&output.stdout)?
        .split("---\n# Source: ")
        .skip(1);
    documents
        .map(|document| Ok(serde_saphyr::from_str(&format!("#{document}"))?))
        .collect()
}
