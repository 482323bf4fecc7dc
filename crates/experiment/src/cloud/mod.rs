//! The clusters that `terraform/` makes, where a committee goes in them, and what that costs.

mod estimate;
mod meter;
mod prices;

pub use estimate::Estimate;
pub use meter::Meter;
pub use prices::SOURCES;
use serde::Deserialize;

use crate::{
    plan::{Plan, Refusal},
    spec::{Emulator, FaultKind, Spec},
};

/// Terraform's `platform` output.
#[derive(Clone, Debug, Deserialize)]
pub struct Cloud {
    /// The hub first.
    pub clusters: Vec<Region>,
    pub validators: Nodes,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Region {
    pub region: String,
    pub endpoint: String,
    pub certificate_authority: String,
    pub cidr: String,
    pub mtu: u32,
    pub instance_type: String,
    pub max_validators: usize,
    system_instance_type: String,
    system_nodes: usize,
    nat_gateways: usize,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Nodes {
    #[serde(rename = "diskGiB")]
    disk_gib: f64,
    #[serde(rename = "diskMiBPerSecond")]
    disk_mib_per_second: f64,
    /// In place of the list price.
    #[serde(rename = "usdPerHour")]
    usd_per_hour: Option<f64>,
}

impl Cloud {
    /// What Terraform would make by default in `regions`, with room for any committee.
    pub fn imagined(regions: &[String], instance_type: &str) -> Self {
        let region = |(place, region): (usize, &String)| Region {
            region: region.clone(),
            instance_type: instance_type.into(),
            max_validators: usize::MAX,
            system_instance_type: if place == 0 { "m6i.large" } else { "t3.medium" }.into(),
            system_nodes: 1,
            nat_gateways: usize::from(place == 0 && regions.len() > 1),
            ..Region::default()
        };
        let validators = Nodes { disk_gib: 64.0, disk_mib_per_second: 125.0, usd_per_hour: None };
        Self { clusters: regions.iter().enumerate().map(region).collect(), validators }
    }

    fn place_of(&self, region: &str) -> Option<usize> {
        self.clusters.iter().position(|cluster| cluster.region == region)
    }

    /// Whether validators go to their real regions. Otherwise they are all in the hub, which emulates the network.
    pub fn spreads(&self, spec: &Spec) -> bool {
        let has_all = |regions: &Vec<String>| regions.iter().all(|region| self.place_of(region).is_some());
        // One cluster emulates the regions that it lacks. Several were made to be used.
        let is_meant = |regions: &Vec<String>| self.clusters.len() > 1 || has_all(regions);
        spec.network.needs_real_regions()
            || (spec.network.emulator == Emulator::Auto && spec.network.regions.as_ref().is_some_and(is_meant))
    }

    /// Each validator's place in `clusters`.
    pub fn homes(&self, spec: &Spec) -> Vec<usize> {
        let spreads = self.spreads(spec);
        let home = |validator| self.place_of(spec.network.region_of(validator).filter(|_| spreads)?);
        (0..spec.validators).map(|validator| home(validator).unwrap_or(0)).collect()
    }

    /// How many validators each cluster gets.
    fn nodes(&self, spec: &Spec) -> Vec<usize> {
        let homes = self.homes(spec);
        (0..self.clusters.len()).map(|place| homes.iter().filter(|home| **home == place).count()).collect()
    }

    fn refusal(&self, spec: &Spec) -> Option<Refusal> {
        const EMULATE: &str = "or set `network.emulator: builtin` to emulate the whole network in the hub";
        if self.spreads(spec) {
            if let Some(missing) = spec.network.regions.iter().flatten().find(|it| self.place_of(it).is_none()) {
                let known: Vec<_> = self.clusters.iter().map(|cluster| cluster.region.as_str()).collect();
                return Some((
                    "network.regions",
                    format!("{missing} has no cluster; use {}, {EMULATE}", known.join(", ")),
                ));
            }
            if let Some(field) =
                spec.network.beyond_regions().or(spec.has_fault(FaultKind::Network).then_some("faults"))
            {
                return Some((field, format!("real regions are not shaped; remove it, {EMULATE}")));
            }
        }
        let (Region { region, max_validators, .. }, count) = std::iter::zip(&self.clusters, self.nodes(spec))
            .find(|(cluster, count)| *count > cluster.max_validators)?;
        let advice = "use fewer, or raise Terraform's max_validators_per_region";
        Some(("validators", format!("{count} would go to {region}, which has room for {max_validators}; {advice}")))
    }

    /// What the runs numbered `runs` may cost, unless this cloud cannot carry them out.
    pub fn estimate(&self, plan: &Plan, runs: impl IntoIterator<Item = usize>) -> Result<Estimate, Refusal> {
        if let Some(refusal) = plan.cells.iter().find_map(|spec| self.refusal(spec)) {
            return Err(refusal);
        }
        if let Some(Region { instance_type, region, .. }) = self.clusters.iter().find(|it| self.hourly(it).is_none()) {
            let advice = "give one in Terraform's validator_usd_per_hour";
            return Err(("maxCost", format!("the price of {instance_type} in {region} is not known; {advice}")));
        }
        Ok(Estimate::of(self, runs.into_iter().map(|run| &plan.runs[run].parameters)))
    }
}
