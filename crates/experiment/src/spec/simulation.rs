use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::quantity::Cores;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Simulation {
    /// Simulator only: `calibrated` on this machine (the default), `slow-bls`, `free-crypto`, or a `.json` file of costs, relative to the manifest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub costs: Option<String>,
    /// Simulator only: all validators and the load generator share this many cores, as on the local backend.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shared_cores: Option<Cores>,
}
