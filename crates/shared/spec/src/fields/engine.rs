//! The manifest's `engine` section.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::engines::OURS;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Engine {
    /// Our own `quorumbench`, `cometbft`, `commonware`, or a name for [your own](engines.md#your-own-engine): up to 40 lower-case letters, digits, `-`, `_` and `.`.
    pub name: String,
}

impl Default for Engine {
    fn default() -> Self {
        Self { name: OURS.into() }
    }
}
