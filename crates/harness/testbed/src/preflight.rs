//! Checks what the account must allow before anything is made. AWS itself would refuse only half an
//! hour into the bill.

use std::collections::BTreeSet;

use anyhow::{Context, bail, ensure};
use serde::Deserialize;

use crate::{
    aws::{Aws, GLOBAL, TESTBED_TAG, none_on_error},
    terraform::Variables,
};

/// "Running On-Demand Standard (A, C, D, H, I, M, R, T, Z) instances", in vCPUs.
const STANDARD_QUOTA: &str = "L-1216C47A";

/// Gives the platforms to build images for, as in `linux/arm64`.
pub fn check(variables: &Variables) -> anyhow::Result<BTreeSet<&'static str>> {
    check_plan()?;
    check_regions(&variables.regions)?;
    let mut platforms = BTreeSet::new();
    let mut shortfalls = Vec::new();
    for region in &variables.regions {
        let aws = Aws { region };
        let is_hub = region == variables.hub();
        let system_type = if is_hub {
            &variables.hub_instance_type
        } else {
            &variables.system_instance_type
        };
        let system = InstanceType::describe(aws, system_type)?;
        let validator = InstanceType::describe(aws, &variables.validator_instance_type)?;
        platforms.extend([system.platform(), validator.platform()]);
        shortfalls.extend(quota_shortfall(aws, variables, &system, &validator)?);
    }
    ensure!(shortfalls.is_empty(), "{}", shortfalls.join("\n"));
    Ok(platforms)
}

fn check_plan() -> anyhow::Result<()> {
    let plan = GLOBAL.query::<String>("freetier get-account-plan-state", &[], "/accountPlanType");
    // An account from before there were plans has none, and pays for what it uses.
    let plan = none_on_error("ResourceNotFoundException", plan)
        .context("the account's plan, which needs AWS CLI 2.28 or later")?;
    ensure!(
        plan.as_deref() != Some("FREE"),
        "the account is on AWS's Free plan, which launches none of the testbed's instance types; upgrade it in the Billing console"
    );
    Ok(())
}

fn check_regions(wanted: &[String]) -> anyhow::Result<()> {
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Region {
        region_name: String,
        opt_in_status: String,
    }
    let known: Vec<Region> = GLOBAL.list("ec2 describe-regions", &["--all-regions"], "/Regions")?;
    for name in wanted {
        match known.iter().find(|region| region.region_name == *name) {
            None => bail!("regions: AWS has no region {name}"),
            Some(region) if region.opt_in_status == "not-opted-in" => {
                bail!(
                    "regions: {name} is not enabled; run `aws account enable-region --region-name {name}`, and wait for it"
                )
            }
            Some(_) => {}
        }
    }
    Ok(())
}

struct InstanceType {
    name: String,
    vcpus: u64,
    is_arm: bool,
}

impl InstanceType {
    fn describe(aws: Aws, name: &str) -> anyhow::Result<Self> {
        let answer = aws.query::<serde_json::Value>(
            "ec2 describe-instance-types",
            &["--instance-types", name],
            "/InstanceTypes/0",
        );
        let found = none_on_error("InvalidInstanceType", answer)?.unwrap_or_default();
        let vcpus = found["VCpuInfo"]["DefaultVCpus"].as_u64();
        let vcpus = vcpus.with_context(|| {
            format!(
                "{} has no instance type {name}; choose another in the settings",
                aws.region
            )
        })?;
        let architectures = found["ProcessorInfo"]["SupportedArchitectures"].as_array();
        Ok(Self {
            name: name.into(),
            vcpus,
            is_arm: architectures.is_some_and(|all| all.contains(&"arm64".into())),
        })
    }

    fn platform(&self) -> &'static str {
        if self.is_arm {
            "linux/arm64"
        } else {
            "linux/amd64"
        }
    }

    fn standard_vcpus(&self) -> u64 {
        if is_standard(&self.name) {
            self.vcpus
        } else {
            0
        }
    }
}

/// Accelerated and very large families have quotas of their own.
fn is_standard(instance_type: &str) -> bool {
    let has_own_quota = ["dl", "hpc", "inf", "mac", "trn"]
        .iter()
        .any(|family| instance_type.starts_with(family));
    instance_type.starts_with(['a', 'c', 'd', 'h', 'i', 'm', 'r', 't', 'z']) && !has_own_quota
}

/// What to tell the user if the region's vCPU quota is too small for the testbed.
fn quota_shortfall(
    aws: Aws,
    variables: &Variables,
    system: &InstanceType,
    validator: &InstanceType,
) -> anyhow::Result<Option<String>> {
    let region = aws.region;
    if !is_standard(&validator.name) {
        eprintln!(
            "{} has a quota of its own, which is not checked; see Service Quotas in {region}.",
            validator.name
        );
    }
    let code = ["--service-code", "ec2", "--quota-code", STANDARD_QUOTA];
    let quota = aws.query::<f64>("service-quotas get-service-quota", &code, "/Quota/Value")? as u64;
    let running = aws.instances(&["Name=instance-state-name,Values=pending,running"])?;
    let others = running
        .iter()
        .filter(|it| it.tags.get(TESTBED_TAG) != Some(&variables.name));
    let counted =
        others.filter(|it| it.instance_lifecycle.is_none() && is_standard(&it.instance_type));
    let taken: u64 = counted
        .map(|it| it.cpu_options.core_count * it.cpu_options.threads_per_core)
        .sum();

    let needed =
        system.standard_vcpus() + variables.max_validators_per_region * validator.standard_vcpus();
    if taken + needed <= quota {
        return Ok(None);
    }
    let smaller = match quota.saturating_sub(taken + system.standard_vcpus()) / validator.vcpus {
        0 => String::new(),
        room => format!(
            "\nor set `max_validators_per_region = {room}` in the settings, and run `make cloud-up`"
        ),
    };
    Ok(Some(format!(
        "the testbed needs {needed} vCPUs in {region}, where the quota is {quota} and other instances take {taken}; ask for more:\n  \
         aws service-quotas request-service-quota-increase {} --desired-value {} --region {region}{smaller}",
        code.join(" "),
        taken + needed
    )))
}
