//! What `plan` says about money.

use std::{fmt, path::Path};

use anyhow::{Context, anyhow};
use quorumbench_experiment::{
    cloud::{Cloud, Estimate, SOURCES},
    plan::Plan,
    quantity::Dollars,
    spec::Emulator,
};
use serde_json::{Value, json};

use crate::{
    exit::{Failure, Outcome, note},
    manifest,
};

pub fn read_cloud(file: &Path) -> Outcome<Cloud> {
    let cloud = serde_json::from_str::<Cloud>(&manifest::read(file)?).map_err(anyhow::Error::new);
    let cloud = cloud.and_then(|cloud| if cloud.clusters.is_empty() { Err(anyhow!("no clusters")) } else { Ok(cloud) });
    cloud.context("--cloud: give what `terraform output -json platform` prints").map_err(Failure::BadCall)
}

pub fn imagine_cloud(plan: &Plan, instance_type: &str) -> Cloud {
    let real = plan.cells.iter().filter(|spec| matches!(spec.network.emulator, Emulator::Auto | Emulator::None));
    let mut regions: Vec<String> = Vec::new();
    for region in real.flat_map(|spec| spec.network.regions.iter().flatten()) {
        regions.extend((!regions.contains(region)).then(|| region.clone()));
    }
    regions.extend(regions.is_empty().then(|| "us-east-1".into()));
    Cloud::imagined(&regions, instance_type)
}

pub struct Cost {
    estimate: Estimate,
    standing_hourly: Option<f64>,
}

impl Cost {
    pub fn of(cloud: &Cloud, plan: &Plan, file: &Path) -> Outcome<Self> {
        let explain = |(field, reason)| format!("{}: spec.{field}: {reason}", file.display());
        let estimate = cloud.estimate(plan, 0..plan.runs.len()).map_err(|it| Failure::BadCall(anyhow!(explain(it))))?;
        if let Err(refusal) = estimate.check(plan.max_cost) {
            note(&format!("warning: {}", explain(refusal)));
        }
        Ok(Self { estimate, standing_hourly: cloud.standing_hourly() })
    }

    pub fn into_json(self) -> Value {
        let mut cost = json!(self.estimate);
        cost["totalUsd"] = self.estimate.total().0.into();
        cost["standingUsdPerHour"] = self.standing_hourly.into();
        cost
    }
}

impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Estimate { instances_usd, transfer_usd, hours, vcpus } = self.estimate;
        let (total, instances, transfer) = (self.estimate.total(), Dollars(instances_usd), Dollars(transfer_usd));
        writeln!(
            f,
            "On the cloud, up to {total} and {hours:.1} h: {instances} for instances and {transfer} for transfer."
        )?;
        if let Some(vcpus) = vcpus {
            writeln!(f, "Validators take up to {vcpus} vCPUs of a region's quota.")?;
        }
        if let Some(hourly) = self.standing_hourly {
            writeln!(f, "The clusters add {} an hour for as long as they exist.", Dollars(hourly))?;
        }
        f.write_str(SOURCES)
    }
}
