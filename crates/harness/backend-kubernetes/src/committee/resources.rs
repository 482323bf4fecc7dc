//! What a validator's container asks of its node.

use quorumbench_cloud::Cloud;
use quorumbench_spec::Spec;
use serde_json::{Value, json};

/// Values for the committee chart, for a validator in the cluster at `cluster_index`.
///
/// A validator that has a node to itself gets limits alone, where the plan could check them against
/// the node. To request all its cores would never be scheduled, since the system reserves some, and
/// nearly all would starve the load generator.
pub(super) fn of(
    spec: &Spec,
    validator: usize,
    cloud: Option<&Cloud>,
    cluster_index: usize,
) -> Value {
    let dedicated = cloud
        .filter(|cloud| cloud.validators.one_per_node)
        .map(|cloud| &cloud.clusters[cluster_index]);
    let mut resources = json!({});
    let mut set = |name: &str, amount: String, has_own_node: bool| {
        resources["limits"][name] = amount.as_str().into();
        if !has_own_node {
            resources["requests"][name] = amount.into();
        }
    };
    if let Some(cpu) = spec.topology().cores(validator) {
        let has_own_node = dedicated.is_some_and(|node| node.cpu.is_some());
        set("cpu", cpu.to_string(), has_own_node);
    }
    if let Some(memory) = spec.resources.memory {
        let has_own_node = dedicated.is_some_and(|node| node.memory.is_some());
        set("memory", memory.0.to_string(), has_own_node);
    }
    resources
}

#[cfg(test)]
mod tests;
