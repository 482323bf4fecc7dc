//! What a backend can carry out.
//!
//! A backend lists the fields that it honours, and a spec that sets any other is refused. A field
//! that is added to the manifest is therefore refused everywhere, until each backend has
//! implemented it and lists it.

use std::fmt;

use serde_json::{Value, json};

use crate::{
    Spec,
    settings::{below, join},
    spelling,
};

/// Why a spec that is valid cannot run in some place.
#[derive(Clone, Debug, PartialEq)]
pub struct Refusal {
    /// A dotted path below `spec`.
    pub field: String,
    /// What is wrong, and how to mend it.
    pub reason: String,
}

impl Refusal {
    pub fn new(field: impl Into<String>, reason: impl Into<String>) -> Self {
        Self {
            field: field.into(),
            reason: reason.into(),
        }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "spec.{}: {}", self.field, self.reason)
    }
}

impl std::error::Error for Refusal {}

/// A field that a backend honours. The fields of a list's items have no index, as in `faults.kind`.
#[derive(Clone, Copy)]
pub enum Field {
    Any(&'static str),
    /// With these values only, as a manifest spells them.
    Only(&'static str, &'static [&'static str]),
}

impl Field {
    pub fn path(self) -> &'static str {
        match self {
            Self::Any(path) | Self::Only(path, _) => path,
        }
    }

    fn allows(self, value: &Value) -> bool {
        match self {
            Self::Any(_) => true,
            Self::Only(_, values) => values.contains(&spelling(value).as_str()),
        }
    }
}

/// The fields that every backend honours, since code that all of them share carries them out.
pub const SHARED: &[Field] = {
    use Field::{Any, Only};
    &[
        // The plan and the analysis.
        Any("name"),
        Any("validators"),
        Any("stake"),
        Any("committee.name"),
        Any("committee.file"),
        Any("committee.top"),
        Any("committee.members.name"),
        Any("committee.members.count"),
        Any("committee.members.stake"),
        Any("committee.members.site"),
        Any("committee.members.coordinates"),
        Any("warmup"),
        Any("duration"),
        Any("repeats"),
        Any("seed"),
        Any("rankBy"),
        Any("require.p50"),
        Any("require.p99"),
        Any("require.throughput"),
        Any("require.longestGap"),
        Any("require.recovery"),
        // The load's accounting.
        Any("load.rate"),
        Any("load.maxP99"),
        Any("load.outstanding"),
        Any("load.transactionSize"),
        Any("load.sizes.size"),
        Any("load.sizes.share"),
        Any("load.arrivals"),
        Any("load.bursts.at"),
        Any("load.bursts.for"),
        Any("load.bursts.times"),
        Any("load.trace"),
        Any("load.ingress"),
        Any("load.failover"),
        // The protocols and their intake.
        Any("execution.perTransaction"),
        Any("execution.threads"),
        Any("execution.mode"),
        Any("protocol.name"),
        Any("protocol.timeout"),
        Any("protocol.timeoutBackoff"),
        Any("protocol.batchSize"),
        Any("protocol.batchTransactions"),
        Any("protocol.batchDelay"),
        Any("protocol.batchAcks"),
        Any("protocol.optimisticBatches"),
        Any("protocol.inlineBatches"),
        Any("protocol.headerBatches"),
        Any("protocol.headerDelay"),
        Any("protocol.coin"),
        Any("protocol.voteGrace"),
        Any("protocol.commitVotes"),
        Any("protocol.leader"),
        Any("protocol.leadersPerRound"),
        Any("protocol.leaderOrder"),
        Any("protocol.fairness"),
        Any("signatures.scheme"),
        Any("signatures.verify"),
        Any("signatures.group"),
        Any("signatures.keyAggregation"),
        Any("storage.retention"),
        Any("storage.sync"),
        // The model of links.
        Any("transport.noDelay"),
        Any("network.profile"),
        Any("network.rtt"),
        Any("network.jitter"),
        Any("network.bandwidth"),
        Any("network.linkBandwidth"),
        Any("committee.members.bandwidth"),
        Any("network.regions"),
        Any("network.roundTrips"),
        // Each backend bounds a validator's cores in its own way.
        Any("resources.cpu"),
        Any("committee.members.cpu"),
        // The schedule of faults.
        Only(
            "faults.kind",
            &[
                "crash",
                "partition",
                "slow",
                "network",
                "silent",
                "equivocate",
                "bad-signatures",
                "bad-signatures-in-turn",
                "withhold",
                "flood",
                "minimal-inputs",
            ],
        ),
        Any("faults.validators"),
        Any("faults.pick"),
        Any("faults.ids"),
        Any("faults.site"),
        Any("faults.stake"),
        Any("faults.at"),
        Any("faults.for"),
        Any("faults.every"),
        Any("faults.delay"),
        Any("faults.rtt"),
        Any("faults.bandwidth"),
    ]
};

/// The fields that our validator honours when it has real sockets.
pub const REAL_TRANSPORTS: &[Field] = &[
    Field::Any("transport.name"),
    Field::Any("transport.secure"),
    Field::Any("transport.congestionControl"),
    Field::Any("transport.timers"),
    Field::Any("transport.initialRto"),
    Field::Any("transport.minRto"),
    Field::Any("transport.maxRto"),
    Field::Any("transport.ackDelay"),
];

/// One backend's declaration.
pub struct Support {
    /// As `--backend` spells it.
    pub backend: &'static str,
    /// As a sentence names it: "the simulator".
    pub title: &'static str,
    pub fields: &'static [&'static [Field]],
    /// Refuses sizes and combinations of supported fields that are beyond this backend.
    pub limits: fn(&Spec) -> Result<(), Refusal>,
}

/// A value that a spec sets, and that differs from the default.
struct Setting {
    path: String,
    value: Value,
}

impl Support {
    /// A refusal names those of the `alternatives` that support the field.
    pub fn check(&self, spec: &Spec, alternatives: &[&Self]) -> Result<(), Refusal> {
        self.check_fields(&json!(spec), alternatives)?;
        (self.limits)(spec)
    }

    /// `spec` is a [`Spec`] as JSON, with its defaults filled in.
    pub fn check_fields(&self, spec: &Value, alternatives: &[&Self]) -> Result<(), Refusal> {
        let mut defaults = Spec::default();
        defaults.fill_defaults();
        match self.first_unsupported("", spec, &json!(defaults)) {
            None => Ok(()),
            Some(setting) => Err(self.refuse(&setting, alternatives)),
        }
    }

    pub fn declared(&self) -> impl Iterator<Item = Field> {
        self.fields.iter().copied().flatten().copied()
    }

    fn first_unsupported(&self, path: &str, value: &Value, default: &Value) -> Option<Setting> {
        let declared = self.declared().find(|field| field.path() == path);
        if value == default || declared.is_some_and(|field| field.allows(value)) {
            return None;
        }
        match value {
            Value::Object(fields) => fields.iter().find_map(|(name, field)| {
                self.first_unsupported(&join(path, name), field, &default[name])
            }),
            Value::Array(items) => items
                .iter()
                .find_map(|item| self.first_unsupported(path, item, &Value::Null)),
            _ => Some(Setting {
                path: path.into(),
                value: value.clone(),
            }),
        }
    }

    fn supports(&self, setting: &Setting) -> bool {
        // A field such as `settings` is declared as a whole, with anything in it.
        self.declared().any(|field| {
            below(&setting.path, field.path()).is_some() && field.allows(&setting.value)
        })
    }

    fn refuse(&self, setting: &Setting, alternatives: &[&Self]) -> Refusal {
        let field = self.widest_unsupported(&setting.path);
        let has_other_values = self.declared().any(|declared| declared.path() == field);
        let subject = if has_other_values {
            format!("`{}`", spelling(&setting.value))
        } else {
            "this".into()
        };
        let able = alternatives.iter().filter(|other| other.supports(setting));
        let flags: Vec<_> = able
            .map(|other| format!("`--backend {}`", other.backend))
            .collect();
        let elsewhere = if flags.is_empty() {
            "another backend".into()
        } else {
            flags.join(" or ")
        };
        let reason = format!(
            "{} does not support {subject}; use {elsewhere}, or `--set {field}=null`",
            self.title
        );
        Refusal::new(field, reason)
    }

    /// The shortest start of `path` in which nothing is supported, so that one `--set` removes all
    /// of it.
    fn widest_unsupported<'a>(&self, path: &'a str) -> &'a str {
        let mut ancestors = path.match_indices('.').map(|(end, _)| &path[..end]);
        let is_unsupported = |ancestor: &&str| {
            self.declared()
                .all(|field| below(field.path(), ancestor).is_none())
        };
        ancestors.find(is_unsupported).unwrap_or(path)
    }
}
