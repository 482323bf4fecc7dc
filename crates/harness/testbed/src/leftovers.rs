//! Removes what Kubernetes has made in the account. Terraform does not know of it, and cannot
//! delete a network that holds it.

use std::time::Duration;

use serde_json::Value;

use crate::{
    inventory::{Footprint, LoadBalancer, strings},
    program,
};

/// A load balancer's interfaces, and a node's hold on a volume, outlast them by some minutes.
const TIMEOUT: Duration = Duration::from_secs(10 * 60);

/// Removes the detached network interfaces, which the network plug-in leaks when a node ends.
pub fn remove_loose_interfaces(footprint: Footprint, networks: &[String]) -> anyhow::Result<()> {
    for network in networks {
        let filters = [
            "--filters",
            &format!("Name=vpc-id,Values={network}"),
            "Name=status,Values=available",
        ];
        let loose: Vec<Value> = footprint.aws.list(
            "ec2 describe-network-interfaces",
            &filters,
            "/NetworkInterfaces",
        )?;
        for id in strings(loose.iter(), "NetworkInterfaceId") {
            footprint.aws.call(
                "ec2 delete-network-interface",
                &["--network-interface-id", &id],
            )?;
            eprintln!("Removed network interface {id}.");
        }
    }
    Ok(())
}

/// Call this once the cluster has gone, so that nothing is made again. Volumes of other namespaces
/// are not ours, and stay.
pub fn remove_all(footprint: Footprint, namespace: &str) -> anyhow::Result<()> {
    let networks = footprint.networks()?;
    for balancer in footprint.load_balancers(&networks)? {
        let (call, flag, id) = match &balancer {
            LoadBalancer::Classic { name } => {
                ("elb delete-load-balancer", "--load-balancer-name", name)
            }
            LoadBalancer::Current { arn } => {
                ("elbv2 delete-load-balancer", "--load-balancer-arn", arn)
            }
        };
        footprint.aws.call(call, &[flag, id])?;
        eprintln!("Removed load balancer {id}.");
    }
    program::retry(TIMEOUT, || {
        for volume in footprint
            .volumes()?
            .iter()
            .filter(|volume| volume.namespace() == Some(namespace))
        {
            footprint
                .aws
                .call("ec2 delete-volume", &["--volume-id", &volume.volume_id])?;
            eprintln!("Removed volume {}.", volume.volume_id);
        }
        remove_loose_interfaces(footprint, &networks)?;
        remove_security_groups(footprint, &networks)
    })
}

/// One group may refer to another and block its deletion, so each is tried even after a failure.
fn remove_security_groups(footprint: Footprint, networks: &[String]) -> anyhow::Result<()> {
    let owned_by_terraform = [
        "default".to_owned(),
        format!("{}-peers", footprint.cluster()),
    ];
    let mut outcome = Ok(());
    for network in networks {
        let filters = ["--filters", &format!("Name=vpc-id,Values={network}")];
        let groups: Vec<Value> =
            footprint
                .aws
                .list("ec2 describe-security-groups", &filters, "/SecurityGroups")?;
        let left = groups.iter().filter(|group| {
            !owned_by_terraform
                .iter()
                .any(|name| group["GroupName"] == *name)
        });
        for id in strings(left, "GroupId") {
            outcome = outcome.and(
                footprint
                    .aws
                    .call("ec2 delete-security-group", &["--group-id", &id]),
            );
        }
    }
    outcome
}
