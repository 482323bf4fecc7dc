//! Renders the committee chart, the only definition of a validator's pod.

use std::{process::Command, time::Duration};

use anyhow::{Context, ensure};
use include_dir::{Dir, include_dir};
use quorumbench_runner::RunRecord;
use quorumbench_spec::Emulator;
use serde_json::{Value, json};

use super::{Part, resources};
use crate::{
    Site,
    chaos::{self, Objects},
};

static CHART: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../../charts/committee");
const SPARE: Duration = Duration::from_secs(15 * 60);

fn values(part: &Part, record: &RunRecord, site: &Site) -> Value {
    let spec = &record.run.parameters;
    let identity = &part.identity;
    let validator = |index: &usize| {
        let region = spec.topology().site(*index);
        let labels = record.labels.of_validator(spec, *index);
        json!({"index": index, "region": region.unwrap_or_default(), "metricLabels": labels})
    };
    let spanned = site
        .cloud
        .iter()
        .filter(|cloud| cloud.spreads(spec))
        .flat_map(|cloud| cloud.clusters.iter().enumerate());
    let others = spanned
        .filter(|(place, _)| *place != part.place)
        .map(|(_, cluster)| &cluster.cidr);
    // Pods end by themselves when their run should long have, whatever else has failed.
    let set_up = 2 * site.deploy_timeout() + 2 * chaos::patience(spec.validators);
    let mut values = json!({
        "validators": part.members.iter().map(validator).collect::<Vec<_>>(),
        "token": record.token(),
        "labels": identity.metadata("")["labels"],
        "placement": spec.placement,
        "resources": resources::of(spec, site.cloud.as_ref(), part.place),
        "peerNetworks": others.collect::<Vec<_>>(),
        "crashes": Objects { identity, spec }.crashes(),
        "deadlineSeconds": (set_up + spec.warmup.0 + spec.duration.0 + spec.longest_extension() + SPARE).as_secs(),
    });
    if let Some(needs) =
        chaos::shaper_needs(spec).filter(|_| record.emulation.emulator == Emulator::ChaosMesh)
    {
        values["shaping"] = json!(needs).to_string().into();
    }
    if let Some(image) = &spec.image {
        values["image"] = image.as_str().into();
    }
    values
}

/// The installation's own values go under those of the run. Helm reads both as data.
pub(super) fn render(part: &Part, record: &RunRecord, site: &Site) -> anyhow::Result<Vec<Value>> {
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
        ("site.json", &site.committee),
        ("run.json", &values(part, record, site)),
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
    // One at a time, since a large committee is over the parser's budget for one input.
    let documents = std::str::from_utf8(&output.stdout)?
        .split("---\n# Source: ")
        .skip(1);
    documents
        .map(|document| Ok(serde_saphyr::from_str(&format!("#{document}"))?))
        .collect()
}
