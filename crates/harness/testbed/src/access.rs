//! Gives the caller access to an EKS cluster, whoever made it and whatever the caller's address.

use std::time::Duration;

use anyhow::ensure;

use crate::{
    aws::{Aws, Caller, GLOBAL},
    program,
};

const ADMIN_POLICY: &str = "arn:aws:eks::aws:cluster-access-policy/AmazonEKSClusterAdminPolicy";
const UPDATE_TIMEOUT: Duration = Duration::from_secs(20 * 60);

/// Makes the caller an admin of the cluster, and switches the kubeconfig to a context of the same
/// name.
pub fn connect(aws: Aws, cluster: &str, caller: &Caller) -> anyhow::Result<()> {
    let principal = principal(caller)?;
    let entry = ["--cluster-name", cluster, "--principal-arn", &principal];
    let admitted: Vec<String> =
        aws.list("eks list-access-entries", &entry[..2], "/accessEntries")?;
    if !admitted.contains(&principal) {
        eprintln!("Making {principal} an admin of {cluster}.");
        aws.call("eks create-access-entry", &entry)?;
    }
    let policy = [
        "--policy-arn",
        ADMIN_POLICY,
        "--access-scope",
        "type=cluster",
    ];
    aws.call("eks associate-access-policy", &[entry, policy].concat())?;
    aws.call(
        "eks update-kubeconfig",
        &["--name", cluster, "--alias", cluster],
    )
}

/// The ARN to grant access to. For an assumed role it is the role's, whose full path only IAM
/// knows.
fn principal(caller: &Caller) -> anyhow::Result<String> {
    let Some((_, session)) = caller.arn.split_once(":assumed-role/") else {
        return Ok(caller.arn.clone());
    };
    let role = session.split('/').next().unwrap_or_default();
    GLOBAL.query("iam get-role", &["--role-name", role], "/Role/Arn")
}

/// Adds to the addresses that may reach the cluster's API.
pub fn admit(aws: Aws, cluster: &str, ranges: &[String]) -> anyhow::Result<()> {
    let name = ["--name", cluster];
    let mut admitted: Vec<String> = aws.list(
        "eks describe-cluster",
        &name,
        "/cluster/resourcesVpcConfig/publicAccessCidrs",
    )?;
    let new: Vec<_> = ranges
        .iter()
        .filter(|range| !admitted.contains(range))
        .cloned()
        .collect();
    if new.is_empty() {
        return Ok(());
    }
    eprintln!(
        "Admitting {} to {cluster}, which takes some minutes.",
        new.join(", ")
    );
    admitted.extend(new);
    let config = serde_json::json!({"publicAccessCidrs": admitted}).to_string();
    let update: String = aws.query(
        "eks update-cluster-config",
        &["--name", cluster, "--resources-vpc-config", &config],
        "/update/id",
    )?;
    let status = program::retry(UPDATE_TIMEOUT, || {
        let status: String = aws.query(
            "eks describe-update",
            &["--name", cluster, "--update-id", &update],
            "/update/status",
        )?;
        ensure!(
            status != "InProgress",
            "EKS has not yet admitted the address"
        );
        Ok(status)
    })?;
    ensure!(
        status == "Successful",
        "EKS's update {update} of {cluster} ended as {status}"
    );
    Ok(())
}
