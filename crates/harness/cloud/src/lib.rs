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
    pub fn hypothetical(regions: &[String], instance_type: &str) -> Self {
        let cluster = |(index, region): (usize, &String)| {
            let instance = prices::instance(region, instance_type);
            let eks = Eks {
                version: prices::NEWEST_EKS.into(),
                instance_type: instance_type.into(),
                system_instance_type: if index == 0 { "m6i.large" } else { "t3.medium" }.into(),
                nat_gateways: usize::from(index == 0 && regions.len() > 1),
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

    fn cluster_at(&self, region: &str) -> Option<usize> {
        self.clusters
            .iter()
            .position(|cluster| cluster.site == region)
    }

    /// Whether validators go to their real regions. Otherwise they are all in the hub, which
    /// emulates the network.
    pub fn uses_real_regions(&self, spec: &Spec) -> bool {
        let sites = spec.topology().sites();
        let has_all_sites = sites.iter().all(|site| self.cluster_at(site).is_some());
        // Under `auto`, a single cluster emulates regions that it lacks. A cloud of several exists
        // to be used, so it refuses a region that it lacks.
        let is_meant = !sites.is_empty() && (self.clusters.len() > 1 || has_all_sites);
        spec.topology().needs_real_regions()
            || (spec.network.emulator == Emulator::Auto && is_meant)
    }

    /// For each validator, the index of its cluster in `clusters`.
    pub fn cluster_indices(&self, spec: &Spec) -> Vec<usize> {
        if !self.uses_real_regions(spec) {
            return vec![0; spec.validators];
        }
        let home = |validator| self.cluster_at(spec.topology().site(validator)?);
        (0..spec.validators)
            .map(|validator| home(validator).unwrap_or(0))
            .collect()
    }

    /// How many validators each cluster gets.
    fn node_counts(&self, spec: &Spec) -> Vec<usize> {
        let homes = self.cluster_indices(spec);
        (0..self.clusters.len())
            .map(|index| homes.iter().filter(|home| **home == index).count())
            .collect()
    }

    fn refusal(&self, spec: &Spec) -> Option<Refusal> {
        const EMULATE: &str =
            "or set `network.emulator: builtin` to emulate the whole network in the hub";
        if self.uses_real_regions(spec) {
            let sites = spec.topology().sites();
            if let Some(missing) = sites.into_iter().find(|it| self.cluster_at(it).is_none()) {
                let known: Vec<_> = self
                    .clusters
                    .iter()
                    .map(|cluster| cluster.site.as_str())
                    .collect();
                return Some(Refusal::new(
                    spec.topology().site_field(),
                    format!(
                        "{missing} has no cluster; use {}, {EMULATE}",
                        known.join(", ")
                    ),
                ));
            }
            let network_fault = spec.has_fault(FaultKind::Network).then_some("faults");
            if let Some(field) = spec.topology().beyond_regions().or(network_fault) {
                return Some(Refusal::new(
                    field,
                    format!("real regions are not shaped; remove it, {EMULATE}"),
                ));
            }
        }
        let homes = self.cluster_indices(spec);
        self.clusters
            .iter()
            .enumerate()
            .find_map(|(index, cluster)| {
                let here = (0..spec.validators).filter(|validator| homes[*validator] == index);
                cluster.refusal(spec, &here.collect::<Vec<_>>())
            })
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
            if let Some(Eks { instance_type, .. }) = &cluster.eks
                && self.node_usd_per_hour(cluster).is_none()
            {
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
    /// Why it cannot take these `validators` of `spec`.
    fn refusal(&self, spec: &Spec, validators: &[usize]) -> Option<Refusal> {
        let topology = spec.topology();
        let largest = *validators.iter().max_by_key(|it| topology.cores(**it))?;
        let count = validators.len();
        let site = &self.site;
        if let Some(room) = self.max_validators.filter(|room| count > *room) {
            let limit = if self.eks.is_some() {
                "Terraform's max_validators_per_region"
            } else {
                "its maxValidators"
            };
            let field = match spec.committee.members {
                Some(_) => "committee",
                None => "validators",
            };
            let problem = format!(
                "{count} would go to {site}, which has room for {room}; use fewer, or raise {limit}"
            );
            return Some(Refusal::new(field, problem));
        }
        const ADVICE: &str = "ask for less, or use larger nodes";
        if let Some(asked) = topology.cores(largest)
            && let Some(whole) = self.cpu
            && asked > whole
        {
            return Some(Refusal::new(
                topology.cores_field(largest),
                format!("a node in {site} has {whole} cores, not {asked}; {ADVICE}"),
            ));
        }
        if let Some(asked) = spec.resources.memory
            && let Some(whole) = self.memory
            && asked > whole
        {
            return Some(Refusal::new(
                "resources.memory",
                format!("a node in {site} has {whole}, not {asked}; {ADVICE}"),
            ));
        }
        None
    }
}
