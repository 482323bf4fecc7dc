//! The settings of a validator's pod.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::quantity::{Cores, Size};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Resources {
    /// Each validator's cores, like `2` or `500m`: 2 in the simulator when left out. On Kubernetes it is the limit, and also the request unless a cloud gives each validator a node.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cpu: Option<Cores>,
    /// Kubernetes only: each validator's memory, as limit and request in the same way.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory: Option<Size>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Placement {
    /// Kubernetes only: whether every validator must have a node to itself.
    pub one_per_node: bool,
    /// Kubernetes only: labels that a validator's node must have.
    pub node_selector: BTreeMap<String, String>,
    /// Kubernetes only: taints that validators put up with, as in a pod.
    pub tolerations: Vec<Toleration>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Toleration {
    /// The taint's key; empty for all.
    pub key: String,
    /// Whether the taint's value must equal `value`.
    pub operator: Operator,
    /// The taint's value.
    pub value: String,
    /// The taint's effect; all when left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub effect: Option<Effect>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Operator {
    #[default]
    Equal,
    Exists,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Effect {
    NoSchedule,
    PreferNoSchedule,
    NoExecute,
}
