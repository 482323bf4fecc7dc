//! Removes what Kubernetes has made in the account. Terraform does not know of it, and cannot delete a network that holds it.

use std::time::Duration;

use serde_json::Value;

use crate::{
    inventory::{LoadBalancer, Place, strings},
    program,
};

/// A load balancer's interfaces, and a node's hold on a volume, outlast them by some minutes.
const PATIENCE: Duration = Duration::from_secs(10 * 60);

/// The network plug-in leaks them when a node ends.
pub fn remove_loose_interfaces(place: Place, networks: &[String]) -> anyhow::Result<()> {
    for network in networks {
        let filters = [
            "--filters",
            &format!("Name=vpc-id,Values={network}"),
            "Name=status,Values=available",
        ];
        let loose: Vec<Value> = place.aws.list(
            "ec2 describe-network-interfaces",
            &filters,
            "/NetworkInterfaces",
        )?;
        for id in strings(loose.iter(), "NetworkInterfaceId") {
            place.aws.act(
                "ec2 delete-network-interface",
                &["--network-interface-id", &id],
            )?;
            eprintln!("Removed network interface {id}.");
        }
    }
    Ok(())
}

/// Once the cluster has gone, so that nothing makes them again. Volumes of other namespaces are not ours, and stay.
pub fn remove_all(place: Place, namespace: &str) -> anyhow::Result<()> {
    let networks = place.networks()?;
    for balancer in place.load_balancers(&networks)? {
        let (call, flag, id) = match &balancer {
            LoadBalancer::Classic { name } => {
                ("elb delete-load-balancer", "--load-balancer-name", name)
            }
            LoadBalancer::Current { arn } => {
                ("elbv2 delete-load-balancer", "--load-balancer-arn", arn)
            }
        };
        place.aws.act(call, &[flag, id])?;
        eprintln!("Removed load balancer {id}.");
    }
    program::retry(PATIENCE, || {
        for volume in place
            .volumes()?
            .iter()
            .filter(|volume| volume.namespace() == Some(namespace))
        {
            place
                .aws
                .act("ec2 delete-volume", &["--volume-id", &volume.volume_id])?;
            eprintln!("Removed volume {}.", volume.volume_id);
        }
        remove_loose_interfaces(place, &networks)?;
        remove_security_groups(place, &networks)
    })
}

/// One may name another, so each is tried even after a failure.
fn remove_security_groups(place: Place, networks: &[String]) -> anyhow::Result<()> {
    let terraforms = ["default".to_owned(), format!("{}-peers", place.cluster())];
    let mut outcome = Ok(());
    for network in networks {
        let filters = ["--filters", &format!("Name=vpc-id,Values={network}")];
        let groups: Vec<Value> =
            place
                .aws
                .list("ec2 describe-security-groups", &filters, "/SecurityGroups")?;
        let left = groups
            .iter()
            .filter(|group| !terraforms.iter().any(|name| group["GroupName"] == *name));
        for id in strings(left, "GroupId") {
            outcome = outcome.and(
                place
                    .aws
                    .act("ec2 delete-security-group", &["--group-id", &id]),
            );
        }
    }
    outcome
}
