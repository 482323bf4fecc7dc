//! What a validator's container asks of its node.

use quorumbench_cloud::Cloud;
use quorumbench_spec::Spec;
use serde_json::{Value, json};

/// Values for the committee chart, in the cluster at `place`.
///
/// A validator that has a node to itself gets limits alone, where the plan could check them against the node. To request
/// all its cores would never be scheduled, since the system reserves some, and nearly all would starve the load generator.
pub(super) fn of(spec: &Spec, cloud: Option<&Cloud>, place: usize) -> Value {
    let dedicated = cloud
        .filter(|cloud| cloud.validators.one_per_node)
        .map(|cloud| &cloud.clusters[place]);
    let amounts = [
        (
            "cpu",
            spec.topology().most_cores().map(|cpu| cpu.to_string()),
            dedicated.is_some_and(|node| node.cpu.is_some()),
        ),
        (
            "memory",
            spec.resources.memory.map(|it| it.0.to_string()),
            dedicated.is_some_and(|it| it.memory.is_some()),
        ),
    ];
    let mut resources = json!({});
    for (name, amount, has_the_node) in amounts {
        let Some(amount) = amount else { continue };
        resources["limits"][name] = amount.as_str().into();
        if !has_the_node {
            resources["requests"][name] = amount.into();
        }
    }
    resources
}

#[cfg(test)]
mod tests;
