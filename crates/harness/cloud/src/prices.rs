//! On-demand list prices, in US dollars.

use quorumbench_spec::{Spec, quantity::Size};

use super::{Cloud, Cluster, Eks, Prices};

pub const SOURCES: &str = "Prices: AWS's list of spring 2026 for instances, and skyplane-project's of April 2023 for transfer.";

// From AWS's announcements and lists of 2022 to 2026. Those of a gateway and a disk vary a little
// by region.
const CLUSTER_HOUR: f64 = 0.10;
const EXTENDED_SUPPORT_CLUSTER_HOUR: f64 = 0.60;
const GATEWAY_HOUR: f64 = 0.045;
const ADDRESS_HOUR: f64 = 0.005;
const DISK_GIB_HOUR: f64 = 0.096 / 730.0;
/// What a T instance that runs flat out adds for each vCPU. This one is not confirmed.
const SURPLUS_CREDITS_HOUR: f64 = 0.05;
const SYSTEM_DISK_GIB: f64 = 30.0;
/// The day on which each version leaves standard support, from EKS's release calendar.
const STANDARD_SUPPORT: [(&str, &str); 3] = [
    ("1.33", "2026-07-29"),
    ("1.34", "2026-12-02"),
    (NEWEST_EKS, "2027-03-27"),
];
pub(super) const NEWEST_EKS: &str = "1.35";

#[derive(Clone, Copy)]
pub(super) struct Instance {
    pub vcpus: u64,
    pub memory: Size,
    usd_per_hour: f64,
}

fn rows(table: &'static str) -> impl Iterator<Item = Vec<&'static str>> {
    table
        .lines()
        .filter(|line| !line.starts_with('#'))
        .map(|line| line.split(' ').collect())
}

pub(super) fn instance(region: &str, name: &str) -> Option<Instance> {
    let row =
        rows(include_str!("instance-prices.txt")).find(|row| row.starts_with(&[region, name]))?;
    let [_, _, vcpus, gib, price] = row[..] else {
        return None;
    };
    let memory = Size(gib.parse::<u64>().ok()? << 30);
    Some(Instance {
        vcpus: vcpus.parse().ok()?,
        memory,
        usd_per_hour: price.parse().ok()?,
    })
}

/// The price of a GB that leaves `region` for another. A region without a price gets the highest
/// one.
fn transfer(region: &str) -> f64 {
    let prices = || {
        rows(include_str!("transfer-prices.txt"))
            .filter_map(|row| Some((row[0], row.get(1)?.parse().ok()?)))
    };
    let highest = || prices().map(|(_, price)| price).fold(0.0, f64::max);
    prices()
        .find(|(name, _)| *name == region)
        .map_or_else(highest, |(_, price)| price)
}

impl Eks {
    /// `today` starts with a date, as in `2027-01-31`.
    pub fn is_in_extended_support(&self, today: &str) -> bool {
        STANDARD_SUPPORT
            .iter()
            .any(|(version, end)| *version == self.version && today >= *end)
    }
}

impl Cluster {
    fn byte_price(&self) -> f64 {
        let listed = || self.eks.as_ref().map_or(0.0, |_| transfer(&self.site));
        self.prices.transfer_usd_per_gb.unwrap_or_else(listed) / f64::from(1 << 30)
    }

    fn standing_hourly(&self, today: &str) -> Option<f64> {
        if let Some(given) = self.prices.idle_usd_per_hour {
            return Some(given);
        }
        let eks = self.eks.as_ref()?;
        let control_plane = if eks.is_in_extended_support(today) {
            EXTENDED_SUPPORT_CLUSTER_HOUR
        } else {
            CLUSTER_HOUR
        };
        let machine = instance(&self.site, &eks.system_instance_type)?.usd_per_hour;
        let system_node = machine + ADDRESS_HOUR + DISK_GIB_HOUR * SYSTEM_DISK_GIB;
        Some(control_plane + system_node + eks.nat_gateways as f64 * (GATEWAY_HOUR + ADDRESS_HOUR))
    }
}

impl Cloud {
    /// Whether an experiment costs anything here, and so needs a ceiling.
    pub fn is_priced(&self) -> bool {
        let charges_runs = |prices: &Prices| {
            [prices.node_usd_per_hour, prices.transfer_usd_per_gb]
                .into_iter()
                .flatten()
                .any(|price| price > 0.0)
        };
        self.clusters
            .iter()
            .any(|cluster| cluster.eks.is_some() || charges_runs(&cluster.prices))
    }

    /// The hourly price of one validator's node, which on EKS includes its disk and its address.
    /// `None` when it is not known.
    pub(super) fn node_usd_per_hour(&self, cluster: &Cluster) -> Option<f64> {
        let given = cluster.prices.node_usd_per_hour;
        let Some(Eks { instance_type, .. }) = &cluster.eks else {
            return given;
        };
        let is_burstable = instance_type
            .strip_prefix('t')
            .is_some_and(|rest| rest.starts_with(char::is_numeric));
        let surplus = if is_burstable {
            SURPLUS_CREDITS_HOUR
        } else {
            0.0
        };
        let listed = || {
            instance(&cluster.site, instance_type)
                .map(|it| it.usd_per_hour + surplus * it.vcpus as f64)
        };
        Some(given.or_else(listed)? + ADDRESS_HOUR + DISK_GIB_HOUR * self.validators.disk_gib)
    }

    /// The hourly price of all validators' nodes. `nodes` has a count for each cluster.
    pub(super) fn nodes_usd_per_hour(&self, nodes: &[usize]) -> f64 {
        std::iter::zip(&self.clusters, nodes)
            .map(|(it, count)| *count as f64 * self.node_usd_per_hour(it).unwrap_or(0.0))
            .sum()
    }

    /// For each validator, the mean price of a byte that it sends. Its bytes go to all its peers
    /// alike, and only those to other clusters are billed.
    pub(super) fn byte_prices(&self, spec: &Spec) -> Vec<f64> {
        let nodes = self.node_counts(spec);
        let peers = (spec.validators - 1) as f64;
        let price_from = |(cluster, count): (&Cluster, &usize)| {
            (spec.validators - count) as f64 / peers * cluster.byte_price()
        };
        let prices: Vec<_> = std::iter::zip(&self.clusters, &nodes)
            .map(price_from)
            .collect();
        self.cluster_indices(spec)
            .into_iter()
            .map(|home| prices[home])
            .collect()
    }

    /// What the clusters cost by the hour for as long as they exist, where that is known of each.
    pub fn standing_hourly(&self, today: &str) -> Option<f64> {
        self.clusters
            .iter()
            .map(|cluster| cluster.standing_hourly(today))
            .sum()
    }
}
