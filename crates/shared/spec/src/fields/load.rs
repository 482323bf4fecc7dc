//! The manifest's `load` section.

use std::{borrow::Cow, fmt, ops::Range, time::Duration};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};
use serde_json::Value;

use super::{Spec, is_default};
use crate::quantity::{Percent, Rate, Size, Span};

/// With `ingress: stake`, the validators' weights add up to about this.
const TOTAL_STAKE_WEIGHT: f64 = (1u64 << 32) as f64;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Load {
    /// Transactions a second over all validators, up to 100,000,000; `search` for the highest rate that stays `ok`; or `closed-loop` for a new one as each commits.
    pub rate: Rate,
    /// With `rate: search`: the 99th percentile of latency that a rate must stay under.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_p99: Option<Span>,
    /// With `rate: closed-loop`: how many transactions wait at once over all validators, from one for each to 10,000,000; 25 for each when left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outstanding: Option<u64>,
    /// The size of each transaction, from 8B to 1MiB.
    pub transaction_size: Size,
    /// Up to 32 sizes in place of `transactionSize`, as in `[{size: 200B, share: 90%}, {size: 20KB, share: 10%}]`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sizes: Vec<SizeShare>,
    /// Whether transactions fall due at even intervals, as they do when this is left out, or independently of each other.
    #[serde(skip_serializing_if = "is_default")]
    pub arrivals: Arrivals,
    /// Up to 100 times at which `rate` is multiplied, as in `[{at: 20s, for: 5s, times: 4}]`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub bursts: Vec<Burst>,
    /// A rate for each second of the window, for up to 6h: a list, or a file relative to the manifest. `duration` and `rate` default to its length and its mean, and another `rate` scales it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trace: Option<Trace>,
    /// Which validators clients send to: all alike (`even`, when left out), by `stake`, or those at a list of sites.
    #[serde(skip_serializing_if = "is_default")]
    pub ingress: Ingress,
    /// How long a client waits for a commit before it also tries another validator, from 100ms to 10m. It never does when this is left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failover: Option<Span>,
}

impl Default for Load {
    fn default() -> Self {
        Self {
            rate: Rate::Fixed(10_000),
            max_p99: None,
            outstanding: None,
            transaction_size: Size(512),
            sizes: Vec::new(),
            arrivals: Arrivals::Even,
            bursts: Vec::new(),
            trace: None,
            ingress: Ingress::Even,
            failover: None,
        }
    }
}

impl Load {
    /// Whether the rate changes during a run.
    pub fn varies(&self) -> bool {
        self.trace.is_some() || !self.bursts.is_empty()
    }

    /// `sizes`, or else the one `transactionSize`.
    pub fn size_mix(&self) -> Vec<SizeShare> {
        if self.sizes.is_empty() {
            vec![SizeShare {
                size: self.transaction_size,
                share: Percent::ALL,
            }]
        } else {
            self.sizes.clone()
        }
    }

    pub fn mean_bytes(&self) -> f64 {
        let mix = self.size_mix();
        let bytes: u64 = mix.iter().map(|part| part.size.0 * part.share.0).sum();
        let shares: u64 = mix.iter().map(|part| part.share.0).sum();
        bytes as f64 / shares as f64
    }

    pub fn largest_size(&self) -> Size {
        let sizes = self.sizes.iter().map(|part| part.size);
        sizes.max().unwrap_or(self.transaction_size)
    }
}

impl Spec {
    /// The proportions in which the validators are offered load. At least one is not 0.
    pub fn ingress_weights(&self) -> Vec<u64> {
        let topology = self.topology();
        match &self.load.ingress {
            Ingress::Stake if !topology.has_equal_stake() => {
                let total = topology.stake_of(topology.validators()) as f64;
                let weight = |stake: u128| (stake as f64 / total * TOTAL_STAKE_WEIGHT).round();
                let stakes = topology.stakes().into_iter();
                stakes.map(|stake| weight(stake) as u64).collect()
            }
            Ingress::Even | Ingress::Stake => vec![1; self.validators],
            Ingress::Sites(sites) => {
                let mut weights = vec![0; self.validators];
                for validator in sites.iter().flat_map(|site| topology.at_site(site)) {
                    weights[validator] = 1;
                }
                weights
            }
        }
    }

    /// The part of the load that each validator is offered while all are up.
    pub fn load_shares(&self) -> Vec<f64> {
        let weights = self.ingress_weights();
        let total: u64 = weights.iter().sum();
        let share = |weight: u64| weight as f64 / total as f64;
        weights.into_iter().map(share).collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    expecting = "fields, as in `{size: 200B, share: 90%}`"
)]
pub struct SizeShare {
    /// From 8B to 1MiB.
    pub size: Size,
    /// The part of the transactions that have this size. The shares add up to 100%.
    pub share: Percent,
}

impl fmt::Display for SizeShare {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {}", self.share, self.size)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Arrivals {
    #[default]
    Even,
    Poisson,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    expecting = "fields, as in `{at: 20s, for: 5s, times: 4}`"
)]
pub struct Burst {
    /// When it begins, counted like a fault from the start of load, with the warm-up.
    pub at: Span,
    /// How long it lasts. It must end within the window.
    #[serde(rename = "for")]
    pub length: Span,
    /// The factor on `rate`, from 0 to 1,000.
    pub times: f64,
}

impl Burst {
    pub fn during(&self) -> Range<Duration> {
        self.at.0..self.at.0 + self.length.0
    }
}

impl fmt::Display for Burst {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}x at {} for {}", self.times, self.at, self.length)
    }
}

/// Transactions a second, for each second.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trace(pub Vec<u64>);

impl JsonSchema for Trace {
    fn schema_name() -> Cow<'static, str> {
        "Trace".into()
    }

    /// A file's name is replaced by its rates before the field is parsed.
    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": ["string", "array"], "items": {"type": "integer"}})
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Ingress {
    #[default]
    Even,
    Stake,
    /// All the validators at these sites alike.
    Sites(Vec<String>),
}

impl Serialize for Ingress {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Even => output.serialize_str("even"),
            Self::Stake => output.serialize_str("stake"),
            Self::Sites(sites) => sites.serialize(output),
        }
    }
}

impl<'de> Deserialize<'de> for Ingress {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let value = Value::deserialize(input)?;
        match value.as_str() {
            Some("even") => Ok(Self::Even),
            Some("stake") => Ok(Self::Stake),
            _ => serde_json::from_value(value).map(Self::Sites).map_err(|_| {
                Error::custom("use `even`, `stake`, or a list of sites, as in `[us-east-1]`")
            }),
        }
    }
}

impl JsonSchema for Ingress {
    fn schema_name() -> Cow<'static, str> {
        "Ingress".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": ["string", "array"], "items": {"type": "string"}})
    }
}
