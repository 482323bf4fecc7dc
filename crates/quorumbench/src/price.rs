//! What `plan` says about money.

use std::{fmt, path::Path};

use anyhow::anyhow;
use quorumbench_cloud::{Cloud, Estimate, SOURCES};
use quorumbench_results::time;
use quorumbench_spec::{
    Emulator, plan::Plan, quantity::Dollars, support::Refusal, topology::regions::is_region,
};
use serde_json::{Value, json};

use crate::{
    exit::{CommandResult, Failure, note},
    manifest,
};

pub fn read_cloud(file: &Path) -> CommandResult<Cloud> {
    let cloud = Cloud::parse(&manifest::read(file)?);
    cloud.map_err(|problem| {
        Failure::BadCall(anyhow!(
            "{}: {problem} (see docs/clusters.md)",
            file.display()
        ))
    })
}

/// A cloud of `instance_type` in the plan's real regions, for pricing a testbed that does not
/// exist.
pub fn hypothetical_cloud(plan: &Plan, instance_type: &str) -> Cloud {
    // Other sites than AWS's regions can only be emulated there.
    let real = plan
        .cells
        .iter()
        .filter(|spec| match spec.network.emulator {
            Emulator::Auto => spec.topology().sites().into_iter().all(is_region),
            named => named == Emulator::None,
        });
    let mut regions: Vec<String> = Vec::new();
    for site in real.flat_map(|spec| spec.topology().sites()) {
        if !regions.iter().any(|known| known == site) {
            regions.push(site.into());
        }
    }
    if regions.is_empty() {
        regions.push("us-east-1".into());
    }
    Cloud::hypothetical(&regions, instance_type)
}

pub struct Cost {
    estimate: Estimate,
    standing_hourly: Option<f64>,
    has_list_prices: bool,
    is_in_extended_support: bool,
}

impl Cost {
    /// `None` for a cloud without prices. Even such a cloud may refuse the plan.
    pub fn of(cloud: &Cloud, plan: &Plan, file: &Path) -> CommandResult<Option<Self>> {
        let explain = |refusal: Refusal| format!("{}: {refusal}", file.display());
        let estimate = cloud
            .estimate(plan, 0..plan.runs.len())
            .map_err(|it| Failure::BadCall(anyhow!(explain(it))))?;
        if !cloud.is_priced() {
            return Ok(None);
        }
        if let Err(refusal) = estimate.check(plan.max_cost) {
            note(&format!("warning: {}", explain(refusal)));
        }
        let today = time::now();
        let on_eks = || {
            cloud
                .clusters
                .iter()
                .filter_map(|cluster| cluster.eks.as_ref())
        };
        Ok(Some(Self {
            estimate,
            standing_hourly: cloud.standing_hourly(&today),
            has_list_prices: on_eks().next().is_some(),
            is_in_extended_support: on_eks().any(|eks| eks.is_in_extended_support(&today)),
        }))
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
        let Estimate {
            instances_usd,
            transfer_usd,
            hours,
            vcpus,
        } = self.estimate;
        let total = self.estimate.total();
        let instances = Dollars(instances_usd);
        let transfer = Dollars(transfer_usd);
        write!(
            f,
            "On the cloud, up to {total} and {hours:.1} h: {instances} for instances and {transfer} for transfer."
        )?;
        if let Some(vcpus) = vcpus {
            write!(
                f,
                "\nValidators take up to {vcpus} vCPUs of a region's quota."
            )?;
        }
        if let Some(hourly) = self.standing_hourly {
            write!(
                f,
                "\nThe clusters add {} an hour for as long as they exist.",
                Dollars(hourly)
            )?;
        }
        if self.is_in_extended_support {
            write!(
                f,
                "\nTheir Kubernetes has left EKS's standard support, so each costs $0.50 an hour more than a newer one."
            )?;
        }
        if self.has_list_prices {
            write!(f, "\n{SOURCES}")?;
        }
        Ok(())
    }
}
