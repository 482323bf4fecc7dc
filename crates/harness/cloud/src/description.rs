//! `platform.json`: the clusters that a committee may span. Terraform writes one, and so may
//! anyone.

use std::collections::BTreeMap;

use ipnet::IpNet;
use quorumbench_spec::{
    Toleration,
    manifest::pod_rules,
    quantity::{Cores, Size},
    topology::regions::{SITE_NAMES, is_site_name},
};
use serde::{Deserialize, Serialize};

const MAX_CLUSTERS: usize = 32;
const MAX_PRICE: f64 = 10_000.0;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Cloud {
    /// The first is the hub, where the platform is installed. The others are spokes.
    pub clusters: Vec<Cluster>,
    pub validators: Nodes,
    /// Where the images are, unless `make install` is told.
    pub registry: Option<String>,
    /// The prefix that spokes put before the names of the hub's service accounts, where they trust
    /// the hub as an OIDC provider.
    pub user_prefix: Option<String>,
    pub bucket: Option<Bucket>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Cluster {
    pub context: String,
    /// Its name in a manifest's `network.regions`.
    pub site: String,
    /// The range of its pods' addresses.
    pub cidr: Option<String>,
    /// How the hub's pods reach its API. Both come from the context when left out.
    pub endpoint: Option<String>,
    pub certificate_authority: Option<String>,
    pub max_validators: Option<usize>,
    /// The cores and the memory of a whole validator node.
    pub cpu: Option<Cores>,
    pub memory: Option<Size>,
    pub mtu: Option<u32>,
    pub prices: Prices,
    pub eks: Option<Eks>,
}

/// A price that is left out is AWS's list price on EKS, and zero elsewhere.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Prices {
    pub node_usd_per_hour: Option<f64>,
    #[serde(rename = "transferUsdPerGB")]
    pub transfer_usd_per_gb: Option<f64>,
    pub idle_usd_per_hour: Option<f64>,
}

/// A cluster that `terraform/` has made, whose site is an AWS region.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Eks {
    pub version: String,
    pub instance_type: String,
    pub system_instance_type: String,
    pub nat_gateways: usize,
}

/// The validators' nodes, in every cluster.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Nodes {
    pub node_selector: BTreeMap<String, String>,
    pub tolerations: Vec<Toleration>,
    pub one_per_node: bool,
    #[serde(rename = "diskGiB")]
    pub disk_gib: f64,
    #[serde(rename = "diskMiBPerSecond")]
    pub disk_mib_per_second: f64,
}

impl Default for Nodes {
    fn default() -> Self {
        Self {
            node_selector: BTreeMap::new(),
            tolerations: Vec::new(),
            one_per_node: false,
            disk_gib: 64.0,
            disk_mib_per_second: 125.0,
        }
    }
}

/// Where each finished run is copied.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Bucket {
    pub name: String,
    pub folder: String,
    pub region: Option<String>,
    /// The URL of a store other than AWS's.
    pub endpoint: Option<String>,
    /// A Secret with `accessKey` and `secretKey`. Without it, the steps' own identity is used.
    pub secret: Option<String>,
}

impl Cloud {
    /// An error names the field that is wrong, and says how to mend it.
    pub fn parse(text: &str) -> Result<Self, String> {
        // JSON is YAML, whose parser also takes the comments and trailing commas that people type.
        let document: serde_json::Value = serde_saphyr::from_str(text)
            .map_err(|error| format!("not JSON: {}", error.without_snippet()))?;
        if !document.is_object() {
            return Err(
                r#"write an object, as in {"clusters": [{"context": "kind-a", "site": "paris"}]}"#
                    .into(),
            );
        }
        let cloud: Self =
            serde_path_to_error::deserialize(document).map_err(|error| error.to_string())?;
        cloud.check()?;
        Ok(cloud)
    }

    fn check(&self) -> Result<(), String> {
        if !(1..=MAX_CLUSTERS).contains(&self.clusters.len()) {
            return Err(format!(
                "clusters: list 1 to {MAX_CLUSTERS}, with the hub first"
            ));
        }
        for (index, cluster) in self.clusters.iter().enumerate() {
            let is_alone = self.clusters.len() == 1;
            cluster
                .check(&self.clusters[..index], is_alone)
                .map_err(|problem| format!("clusters[{index}].{problem}"))?;
        }
        let Nodes {
            node_selector,
            tolerations,
            disk_gib,
            disk_mib_per_second,
            ..
        } = &self.validators;
        if let Some((field, advice)) =
            pod_rules::placement_problems(node_selector, tolerations).next()
        {
            return Err(format!("validators.{field}: {advice}"));
        }
        require(
            *disk_gib >= 0.0,
            "validators.diskGiB: give a size of 0 or more",
        )?;
        require(
            *disk_mib_per_second > 0.0,
            "validators.diskMiBPerSecond: give a speed above 0",
        )?;
        let has_registry_name = self.registry.as_deref().is_none_or(pod_rules::is_image);
        require(
            has_registry_name,
            "registry: write it like `registry.example/bench`",
        )?;
        self.bucket.as_ref().map_or(Ok(()), Bucket::check)
    }
}

impl Cluster {
    fn check(&self, earlier: &[Self], is_alone: bool) -> Result<(), String> {
        let is_context = !self.context.is_empty() && !self.context.contains(char::is_control);
        require(
            is_context,
            "context: give a name from `kubectl config get-contexts`",
        )?;
        require(
            earlier.iter().all(|other| other.context != self.context),
            "context: list each cluster once",
        )?;
        require(
            is_site_name(&self.site),
            &format!("site: give the cluster a name of {SITE_NAMES}"),
        )?;
        require(
            earlier.iter().all(|other| other.site != self.site),
            "site: give each cluster a name of its own",
        )?;
        if self.cidr.is_some() || !is_alone {
            let range = self
                .range()
                .ok_or("cidr: give the range of its pods' addresses, as in `10.1.0.0/16`")?;
            let overlaps = |other: IpNet| other.contains(&range) || range.contains(&other);
            if let Some(other) = earlier
                .iter()
                .find(|other| other.range().is_some_and(overlaps))
            {
                return Err(format!(
                    "cidr: it overlaps that of {}; pods need addresses of their own",
                    other.site
                ));
            }
        }
        let is_secure = self
            .endpoint
            .as_deref()
            .is_none_or(|url| url.starts_with("https://"));
        require(is_secure, "endpoint: write it like `https://10.1.0.1:6443`")?;
        let Prices {
            node_usd_per_hour,
            transfer_usd_per_gb,
            idle_usd_per_hour,
        } = self.prices;
        let mut prices = [node_usd_per_hour, transfer_usd_per_gb, idle_usd_per_hour]
            .into_iter()
            .flatten();
        let are_plausible = prices.all(|price| (0.0..=MAX_PRICE).contains(&price));
        require(
            are_plausible,
            &format!("prices: give US dollars, from 0 to {MAX_PRICE}"),
        )
    }

    fn range(&self) -> Option<IpNet> {
        self.cidr
            .as_ref()?
            .parse()
            .ok()
            .filter(|range: &IpNet| *range == range.trunc())
    }
}

impl Bucket {
    fn check(&self) -> Result<(), String> {
        let is_plain = |text: &str| {
            text.chars()
                .all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c))
        };
        let is_name = |text: &str| !text.is_empty() && is_plain(text) && !text.contains('/');
        require(
            is_name(&self.name),
            "bucket.name: give the bucket's name alone, without `s3://`",
        )?;
        require(
            is_plain(&self.folder),
            "bucket.folder: use letters, digits and `-_./`",
        )?;
        require(
            self.region.as_deref().is_none_or(is_name),
            "bucket.region: write it like `us-east-1`",
        )?;
        require(
            self.secret.as_deref().is_none_or(is_name),
            "bucket.secret: give the name of a Secret",
        )?;
        let is_url = |url: &str| {
            let host = url.strip_prefix("https://").or(url.strip_prefix("http://"));
            host.is_some_and(|host| is_name(&host.replace(':', "")))
        };
        require(
            self.endpoint.as_deref().is_none_or(is_url),
            "bucket.endpoint: write it like `https://s3.example:9000`",
        )
    }
}

fn require(holds: bool, problem: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(problem.into()) }
}
