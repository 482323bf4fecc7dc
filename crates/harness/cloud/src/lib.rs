//! Clusters that together hold a committee: where its validators go in them, and what that costs.

mod description;
mod estimate;
mod meter;
mod prices;

pub use description::{Bucket, Cloud, Cluster, Eks, Nodes, Prices};
pub use estimate::Estimate;
pub use meter::Meter;
pub use prices::SOURCES;
use quorumbench_spec::{Emulator, FaultKind, Spec, plan::Plan, quantity::Cores, support::Refusal};

impl Cloud {
    /// What Terraform would make by default in `regions`, with room for any committee.
    pub fn imagined(regions: &[String], instance_type: &str) -> Self {
        let cluster = |(place, region): (usize, &String)| {
            let instance = prices::instance(region, instance_type);
            let eks = Eks {
                version: prices::NEWEST_EKS.into(),
                instance_type: instance_type.into(),
                system_instance_type: if place == 0 { "m6i.large" } else { "t3.medium" }.into(),
                nat_gateways: usize::from(place == 0 && regions.len() > 1),
            };
            Cluster {
                site: region.clone(),
                cpu: instance.map(|it| Cores(it.vcpus * 1_000)),
                memory: instance.map(|it| it.memory),
                eks: Some(eks),
                ..Cluster::default()
            }
        };
        let validators = Nodes {
            one_per_node: true,
            ..Nodes::default()
        };
        Self {
            clusters: regions.iter().enumerate().map(cluster).collect(),
            validators,
            ..Self::default()
        }
    }

    fn place_of(&self, region: &str) -> Option<usize> {
        self.clusters
            .iter()
            .position(|cluster| cluster.site == region)
    }

    /// Whether validators go to their real regions. Otherwise they are all in the hub, which emulates the network.
    pub fn spreads(&self, spec: &Spec) -> bool {
        let sites = spec.topology().sites();
        let has_all_sites = sites.iter().all(|site| self.place_of(site).is_some());
        // One cluster emulates the regions that it lacks. Several were made to be used.
        let is_meant = !sites.is_empty() && (self.clusters.len() > 1 || has_all_sites);
        spec.network.needs_real_regions() || (spec.network.emulator == Emulator::Auto && is_meant)
    }

    /// Each validator's place in `clusters`.
    pub fn homes(&self, spec: &Spec) -> Vec<usize> {
        let spreads = self.spreads(spec);
        let home = |validator| self.place_of(spec.topology().site(validator).filter(|_| spreads)?);
        (0..spec.validators)
            .map(|validator| home(validator).unwrap_or(0))
            .collect()
    }

    /// How many validators each cluster gets.
    fn nodes(&self, spec: &Spec) -> Vec<usize> {
        let homes = self.homes(spec);
        (0..self.clusters.len())
            .map(|place| homes.iter().filter(|home| **home == place).count())
            .collect()
    }

    fn refusal(&self, spec: &Spec) -> Option<Refusal> {
        const EMULATE: &str =
            "or set `network.emulator: builtin` to emulate the whole network in the hub";
        if self.spreads(spec) {
            if let Some(missing) = spec
                .topology()
                .sites()
                .into_iter()
                .find(|it| self.place_of(it).is_none())
            {
                let known: Vec<_> = self
                    .clusters
                    .iter()
                    .map(|cluster| cluster.site.as_str())
                    .collect();
                return Some(Refusal::new(
                    "network.regions",
                    format!(
                        "{missing} has no cluster; use {}, {EMULATE}",
                        known.join(", ")
                    ),
                ));
            }
            if let Some(field) = spec
                .network
                .beyond_regions()
                .or(spec.has_fault(FaultKind::Network).then_some("faults"))
            {
                return Some(Refusal::new(
                    field,
                    format!("real regions are not shaped; remove it, {EMULATE}"),
                ));
            }
        }
        let mut used =
            std::iter::zip(&self.clusters, self.nodes(spec)).filter(|(_, count)| *count > 0);
        used.find_map(|(cluster, count)| cluster.refusal(spec, count))
    }

    /// What the runs numbered `runs` may cost, unless this cloud cannot carry them out.
    pub fn estimate(
        &self,
        plan: &Plan,
        runs: impl IntoIterator<Item = usize>,
    ) -> Result<Estimate, Refusal> {
        if let Some(refusal) = plan.cells.iter().find_map(|spec| self.refusal(spec)) {
            return Err(refusal);
        }
        for cluster in &self.clusters {
            if let (None, Some(Eks { instance_type, .. })) = (self.hourly(cluster), &cluster.eks) {
                let advice = "give one in Terraform's validator_usd_per_hour";
                return Err(Refusal::new(
                    "maxCost",
                    format!(
                        "the price of {instance_type} in {} is not known; {advice}",
                        cluster.site
                    ),
                ));
            }
        }
        Ok(Estimate::of(
            self,
            runs.into_iter().map(|run| &plan.runs[run].parameters),
        ))
    }
}

impl Cluster {
    /// Why it cannot take `count` validators of `spec`.
    fn refusal(&self, spec: &Spec, count: usize) -> Option<Refusal> {
        let site = &self.site;
        if let Some(room) = self.max_validators.filter(|room| count > *room) {
            let limit = if self.eks.is_some() {
                "Terraform's max_validators_per_region"
            } else {
                "its maxValidators"
            };
            let problem = format!(
                "{count} would go to {site}, which has room for {room}; use fewer, or raise {limit}"
            );
            return Some(Refusal::new("validators", problem));
        }
        const ADVICE: &str = "ask for less, or use larger nodes";
        if let Some((asked, whole)) = spec
            .topology()
            .most_cores()
            .zip(self.cpu)
            .filter(|(asked, whole)| asked > whole)
        {
            return Some(Refusal::new(
                "resources.cpu",
                format!("a node in {site} has {whole} cores, not {asked}; {ADVICE}"),
            ));
        }
        let (asked, whole) = spec
            .resources
            .memory
            .zip(self.memory)
            .filter(|(asked, whole)| asked > whole)?;
        Some(Refusal::new(
            "resources.memory",
            format!("a node in {site} has {whole}, not {asked}; {ADVICE}"),
        ))
    }
}
