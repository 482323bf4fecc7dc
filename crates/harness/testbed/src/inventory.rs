//! What AWS bills for a testbed, asked of AWS itself since Terraform's state may be incomplete.

use std::collections::BTreeSet;

use anyhow::anyhow;
use serde::Deserialize;
use serde_json::Value;

use crate::{
    aws::{Aws, TESTBED_TAG, Tags},
    program,
};

/// What one testbed has in one region.
#[derive(Clone, Copy)]
pub struct Footprint<'a> {
    pub aws: Aws<'a>,
    pub testbed: &'a str,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Volume {
    pub volume_id: String,
    #[serde(default)]
    tags: Tags,
}

impl Volume {
    /// The namespace of the claim that Kubernetes made it for. `None` for a node's own disk.
    pub fn namespace(&self) -> Option<&str> {
        self.tags.get("kubernetes.io/created-for/pvc/namespace")
    }
}

pub enum LoadBalancer {
    Classic { name: String },
    Current { arn: String },
}

impl Footprint<'_> {
    pub fn cluster(self) -> String {
        format!("{}-{}", self.testbed, self.aws.region)
    }

    pub fn has_cluster(self) -> anyhow::Result<bool> {
        Ok(self
            .aws
            .list("eks list-clusters", &[], "/clusters")?
            .contains(&self.cluster()))
    }

    pub fn volumes(self) -> anyhow::Result<Vec<Volume>> {
        let billed = "Name=status,Values=creating,available,in-use,error";
        self.aws.list(
            "ec2 describe-volumes",
            &["--filters", &self.tag_filter(), billed],
            "/Volumes",
        )
    }

    /// Whether any volume belongs to a PersistentVolumeClaim, and so may hold results.
    pub fn has_claimed_volumes(self) -> anyhow::Result<bool> {
        let volumes = self.volumes()?;
        Ok(volumes.iter().any(|volume| volume.namespace().is_some()))
    }

    /// The ids of the testbed's VPCs.
    pub fn networks(self) -> anyhow::Result<Vec<String>> {
        let networks = self.aws.list(
            "ec2 describe-vpcs",
            &["--filters", &self.tag_filter()],
            "/Vpcs",
        )?;
        Ok(strings(networks.iter(), "VpcId").collect())
    }

    /// They are found by their networks, since Kubernetes makes them without the testbed's tag.
    pub fn load_balancers(self, networks: &[String]) -> anyhow::Result<Vec<LoadBalancer>> {
        if networks.is_empty() {
            return Ok(Vec::new());
        }
        let is_ours = |network: &Value| networks.iter().any(|ours| network == ours);
        let classic: Vec<Value> = self.aws.list(
            "elb describe-load-balancers",
            &[],
            "/LoadBalancerDescriptions",
        )?;
        let current: Vec<Value> =
            self.aws
                .list("elbv2 describe-load-balancers", &[], "/LoadBalancers")?;
        let classic = strings(
            classic.iter().filter(|it| is_ours(&it["VPCId"])),
            "LoadBalancerName",
        );
        let current = strings(
            current.iter().filter(|it| is_ours(&it["VpcId"])),
            "LoadBalancerArn",
        );
        Ok(classic
            .map(|name| LoadBalancer::Classic { name })
            .chain(current.map(|arn| LoadBalancer::Current { arn }))
            .collect())
    }

    fn tag_filter(self) -> String {
        format!("Name=tag:{TESTBED_TAG},Values={}", self.testbed)
    }

    /// As in `1 cluster, 2 instances`; empty when nothing is billed.
    fn billed(self) -> anyhow::Result<String> {
        let ours = self.tag_filter();
        let instances = self.aws.instances(&[
            &ours,
            "Name=instance-state-name,Values=pending,running,stopping,stopped",
        ])?;
        let working = ["--filter", &ours, "Name=state,Values=pending,available"];
        let gateways: Vec<Value> =
            self.aws
                .list("ec2 describe-nat-gateways", &working, "/NatGateways")?;
        let addresses: Vec<Value> = self.aws.list(
            "ec2 describe-addresses",
            &["--filters", &ours],
            "/Addresses",
        )?;
        let volumes = self.volumes()?;
        let counts = [
            (usize::from(self.has_cluster()?), "cluster", "clusters"),
            (instances.len(), "instance", "instances"),
            (gateways.len(), "NAT gateway", "NAT gateways"),
            (addresses.len(), "fixed address", "fixed addresses"),
            (
                self.load_balancers(&self.networks()?)?.len(),
                "load balancer",
                "load balancers",
            ),
            (volumes.len(), "volume", "volumes"),
        ];
        let present = counts.into_iter().filter(|(count, ..)| *count > 0);
        let mut text = present
            .map(|(count, one, many)| format!("{count} {}", if count == 1 { one } else { many }))
            .collect::<Vec<_>>()
            .join(", ");
        // With no machine left, a volume must be removed by its id.
        if instances.is_empty() && !volumes.is_empty() {
            let ids: Vec<_> = volumes.iter().map(|it| it.volume_id.as_str()).collect();
            text += &format!(" ({})", ids.join(" "));
        }
        Ok(text)
    }
}

/// The string `field` of each object that has one.
pub fn strings<'a>(
    objects: impl Iterator<Item = &'a Value>,
    field: &'a str,
) -> impl Iterator<Item = String> {
    objects.filter_map(move |object| object[field].as_str().map(String::from))
}

/// A line for each region in which anything is billed, or in which AWS would not say.
pub fn billed(testbed: &str, regions: &BTreeSet<String>) -> Vec<String> {
    std::thread::scope(|scope| {
        let ask = |region| {
            scope.spawn(move || {
                Footprint {
                    aws: Aws { region },
                    testbed,
                }
                .billed()
            })
        };
        let asked: Vec<_> = regions
            .iter()
            .map(|region| (region, ask(region.as_str())))
            .collect();
        let mut lines = Vec::new();
        for (region, thread) in asked {
            match thread.join().unwrap_or(Err(anyhow!("no answer"))) {
                Ok(billed) if billed.is_empty() => {}
                Ok(billed) => lines.push(format!("  {region}: {billed}")),
                Err(error) => lines.push(format!("  {region}: not known, since {error:#}")),
            }
        }
        lines
    })
}

/// Prints what is still billed, as both commands do however they end. Returns whether anything is.
pub fn print_billed(testbed: &str, regions: &BTreeSet<String>) -> bool {
    program::forget_interruption();
    let lines = billed(testbed, regions);
    if lines.is_empty() {
        eprintln!("Nothing of testbed {testbed} is billed by the hour.");
    } else {
        eprintln!(
            "Billed until `make cloud-down` has removed it:\n{}",
            lines.join("\n")
        );
    }
    !lines.is_empty()
}
