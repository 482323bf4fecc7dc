//! The manifest's `signatures` section.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::spelling;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Signatures {
    /// The signature scheme.
    pub scheme: SchemeName,
    /// `optimistic`, the default, checks a whole quorum at once and blocklists bad signers; `each` checks every vote on arrival, as `ecdsa` and `ml-dsa` must.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verify: Option<Verify>,
    /// BLS only: the group that holds signatures, `g1` when left out. Keys are in the other.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<Group>,
    /// `bls-multi` only: `cached`, the default, subtracts absent keys from the committee's sum; `recompute` adds the signers' keys.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key_aggregation: Option<KeyAggregation>,
}

impl Signatures {
    /// The scheme of the common coin, whatever the certificates use.
    pub const COIN: Self = Self {
        scheme: SchemeName::BlsThreshold,
        verify: None,
        group: Some(Group::G1),
        key_aggregation: None,
    };

    /// Every [`Self::variant`].
    pub fn variants() -> Vec<Self> {
        let mut all = Vec::new();
        for scheme in SchemeName::ALL {
            for group in [Group::G1, Group::G2] {
                for keys in [KeyAggregation::Cached, KeyAggregation::Recompute] {
                    all.push(Self {
                        scheme,
                        verify: None,
                        group: scheme.is_bls().then_some(group),
                        key_aggregation: (scheme == SchemeName::BlsMulti).then_some(keys),
                    });
                }
            }
        }
        all.dedup();
        all
    }

    /// These settings with their defaults and without `verify`: all that decides the keys and the
    /// cost of each operation.
    pub fn variant(mut self) -> Self {
        self.fill_defaults();
        Self {
            verify: None,
            ..self
        }
    }

    pub fn verifies_each(&self) -> bool {
        self.verify == Some(Verify::Each) || !self.scheme.checks_at_once()
    }

    pub(crate) fn fill_defaults(&mut self) {
        self.verify = Some(if self.verifies_each() {
            Verify::Each
        } else {
            Verify::Optimistic
        });
        if self.scheme.is_bls() {
            self.group.get_or_insert_default();
        }
        if self.scheme == SchemeName::BlsMulti {
            self.key_aggregation.get_or_insert_default();
        }
    }
}

/// `bls-multi g1 cached`.
impl std::fmt::Display for Signatures {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let fields = serde_json::to_value(self).unwrap_or_default();
        let fields = fields.as_object().into_iter().flatten();
        let words: Vec<_> = fields.map(|(_, value)| spelling(value)).collect();
        f.pad(&words.join(" "))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum SchemeName {
    #[default]
    Ed25519,
    Ecdsa,
    SchnorrHalf,
    BlsMulti,
    BlsThreshold,
    MlDsa,
}

impl SchemeName {
    pub const ALL: [Self; 6] = [
        Self::Ed25519,
        Self::Ecdsa,
        Self::SchnorrHalf,
        Self::BlsMulti,
        Self::BlsThreshold,
        Self::MlDsa,
    ];

    pub fn is_bls(self) -> bool {
        matches!(self, Self::BlsMulti | Self::BlsThreshold)
    }

    /// Whether it has a way to check many signatures other than one by one.
    pub fn checks_at_once(self) -> bool {
        !matches!(self, Self::Ecdsa | Self::MlDsa)
    }

    /// What each signer adds to a certificate.
    pub fn bytes_per_signer(self) -> usize {
        match self {
            Self::Ed25519 | Self::Ecdsa => 64,
            Self::SchnorrHalf => 32,
            Self::BlsMulti | Self::BlsThreshold => 0,
            Self::MlDsa => 2_420,
        }
    }

    pub fn needs_equal_stake(self) -> bool {
        self == Self::BlsThreshold
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Verify {
    Each,
    Optimistic,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Group {
    #[default]
    G1,
    G2,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum KeyAggregation {
    #[default]
    Cached,
    Recompute,
}
