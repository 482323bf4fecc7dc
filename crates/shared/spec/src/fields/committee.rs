//! A committee whose validators differ. [`crate::Topology`] says what that means for each of them.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Disk, is_default};
use crate::quantity::{Bandwidth, Coordinates, Cores, Stake};

/// Once planned, it has no `file` and no `top`, and one member for each validator.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Committee {
    /// What tables and plots call this committee; its file's name when left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// A [file of members](committees.md#files), relative to the manifest: a CSV, a column of stakes, or the JSON of `solana validators` or of CometBFT's `/validators`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// Only this many validators, the largest by stake.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub top: Option<usize>,
    /// The [members](committees.md#members), in place of `file`, as in `{name: big, count: 10, stake: 500, site: eu-central-1, cpu: 16, bandwidth: 10Gbit}`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub members: Option<Arc<Vec<Member>>>,
}

/// One validator, or several that are alike.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Member {
    /// Any text of up to 100 characters.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// How many validators are like this; one when left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub count: Option<usize>,
    /// The stake of each, in any unit. Give it for all members or for none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stake: Option<Stake>,
    /// An AWS region, a site of `network.roundTrips`, coordinates, or a name for the place that `coordinates` gives.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub site: Option<String>,
    /// The latitude and longitude, like "50.11,8.68", from which round trips are estimated.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub coordinates: Option<Coordinates>,
    /// The cores of each; `resources.cpu` when left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cpu: Option<Cores>,
    /// The upload of each; `network.bandwidth` when left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bandwidth: Option<Bandwidth>,
    /// Simulator only: the instance type of each; `simulation.machine` when left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub machine: Option<String>,
    /// Simulator only: the disk of each; `simulation.disk` gives what is left out.
    #[serde(skip_serializing_if = "is_default")]
    pub disk: Disk,
}

impl Committee {
    pub(crate) fn members(&self) -> &[Member] {
        self.members.as_deref().map_or(&[], Vec::as_slice)
    }

    pub(crate) fn has_sites(&self) -> bool {
        let is_placed = |member: &Member| member.site.is_some() || member.coordinates.is_some();
        self.members().iter().any(is_placed)
    }
}

impl Member {
    /// How a message names the member at `index`.
    pub(crate) fn title(&self, index: usize) -> String {
        match &self.name {
            Some(name) => format!("member {index} (`{name:.40}`)"),
            None => format!("member {index}"),
        }
    }
}
