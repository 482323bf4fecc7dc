//! Planned faults: their fields, the validators that they affect, and when they are in force.

use std::{cmp::Reverse, collections::BTreeSet, time::Duration};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ProtocolName, Spec, spelling};
use crate::{
    Topology,
    quantity::{Bandwidth, Count, Percent, Span},
};

/// Something that goes wrong at a planned time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Fault {
    /// What goes wrong.
    pub kind: FaultKind,
    /// How many validators, or `f` for as many as the committee tolerates.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub validators: Option<Count>,
    /// In place of `validators`: as many as have at most this share of the stake, like `30%`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stake: Option<Percent>,
    /// The validators at this site: all of them, or as many as `validators` or `stake` says.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub site: Option<String>,
    /// With `validators` or `stake`: those at the `last` places of the leaders' order, which lead one after another, some `scattered` through it, or the `largest` by stake.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pick: Option<Pick>,
    /// Which validators, counted from 0, in place of `validators`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ids: Option<Vec<usize>>,
    /// When it begins, from the start of load; at once when left out.
    #[serde(default)]
    pub at: Span,
    /// How long it lasts; for good when left out.
    #[serde(default, rename = "for", skip_serializing_if = "Option::is_none")]
    pub length: Option<Span>,
    /// With `for`: it begins again at this interval, as long as it can end within the window.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub every: Option<Span>,
    /// `slow` only: added to every message to or from these validators, up to 5s.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub delay: Option<Span>,
    /// `network` only: the round trip between any two validators, up to 10s.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rtt: Option<Span>,
    /// `slow` and `network` only: each one's upload.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bandwidth: Option<Bandwidth>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum FaultKind {
    Crash,
    Partition,
    Slow,
    Network,
    Silent,
    Equivocate,
    BadSignatures,
    BadSignaturesInTurn,
    Withhold,
    Flood,
    MinimalInputs,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Pick {
    Last,
    Scattered,
    Largest,
}

impl FaultKind {
    pub const BYZANTINE: [Self; 7] = [
        Self::Silent,
        Self::Equivocate,
        Self::BadSignatures,
        Self::BadSignaturesInTurn,
        Self::Withhold,
        Self::Flood,
        Self::MinimalInputs,
    ];

    pub fn is_byzantine(self) -> bool {
        Self::BYZANTINE.contains(&self)
    }

    pub fn applies_to(self, protocol: ProtocolName) -> bool {
        match self {
            Self::Flood => protocol.traits().lanes_run_ahead,
            Self::MinimalInputs => protocol.traits().proposers_choose_inputs,
            _ => true,
        }
    }

    pub fn reshapes_links(self) -> bool {
        matches!(self, Self::Partition | Self::Slow | Self::Network)
    }

    /// Whether nobody hears its victims.
    pub fn silences(self) -> bool {
        self.isolates() || self == Self::Silent
    }

    /// Whether its victims are out of the committee's reach.
    pub fn isolates(self) -> bool {
        matches!(self, Self::Crash | Self::Partition)
    }
}

/// One time that a fault is in force.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Episode {
    /// An index into the spec's faults.
    pub fault: usize,
    pub start: Duration,
    pub end: Option<Duration>,
}

impl Fault {
    /// A fault of the validators `ids` that begins with the load and never ends.
    pub fn of(kind: FaultKind, ids: Vec<usize>) -> Self {
        Self {
            kind,
            validators: None,
            stake: None,
            site: None,
            pick: None,
            ids: Some(ids),
            at: Span::default(),
            length: None,
            every: None,
            delay: None,
            rtt: None,
            bandwidth: None,
        }
    }

    /// The validators that it names, or that it picks where the leaders' order is as listed.
    pub fn victims(&self, topology: Topology) -> Vec<usize> {
        if let Some(ids) = &self.ids {
            return ids.clone();
        }
        let mut victims = self.candidates(topology, &Vec::from_iter(topology.validators()));
        if let Some(Count::Exactly(count)) = self.validators {
            victims.truncate(count);
        } else if let Some(mut fits) = self.stake_limit(topology) {
            victims = victims.into_iter().take_while(&mut fits).collect();
        }
        victims.sort_unstable();
        victims
    }

    /// The validators that lose their part in the committee. A partition is the same from either
    /// side, and cuts off the lighter one.
    pub fn affected(&self, topology: Topology) -> Vec<usize> {
        let victims = self.victims(topology);
        if self.kind != FaultKind::Partition {
            return victims;
        }
        let others = (0..topology.size())
            .filter(|validator| !victims.contains(validator))
            .collect();
        let weight =
            |side: &Vec<usize>| (topology.stake_of(side.iter().copied()), side.contains(&0));
        std::cmp::min_by_key(victims, others, weight)
    }

    /// The validators that it may pick, in the order in which it does, for leaders in `order`.
    fn candidates(&self, topology: Topology, order: &[usize]) -> Vec<usize> {
        let mut places: Vec<usize> = topology.validators().rev().collect();
        if self.pick == Some(Pick::Scattered) {
            // Even spacing would be no kinder: it can leave no three correct leaders in a row.
            places.sort_by_cached_key(|place| {
                *blake3::hash(&(*place as u64).to_be_bytes()).as_bytes()
            });
        }
        let mut candidates: Vec<usize> = places.into_iter().map(|place| order[place]).collect();
        if self.pick == Some(Pick::Largest) {
            candidates.sort_by_key(|validator| (Reverse(topology.stake(*validator)), *validator));
        }
        if let Some(site) = &self.site {
            let there = BTreeSet::from_iter(topology.at_site(site));
            candidates.retain(|validator| there.contains(validator));
        }
        candidates
    }

    /// For `validators: f` and `stake`: a filter that accepts a validator while its stake, with that
    /// of those accepted before, stays within the limit.
    fn stake_limit(&self, topology: Topology) -> Option<impl FnMut(&usize) -> bool> {
        let mut left = match (self.validators, self.stake) {
            (Some(Count::Tolerated), _) => topology.tolerated_stake(),
            (_, Some(share)) => share.of(topology.stake_of(topology.validators())),
            _ => return None,
        };
        Some(move |validator: &usize| {
            let stake = topology.stake(*validator);
            let fits = stake <= left;
            if fits {
                left -= stake;
            }
            fits
        })
    }

    /// Whether the leaders' order decides whom it picks.
    fn follows_order(&self) -> bool {
        (self.validators.is_some() || self.stake.is_some()) && self.pick != Some(Pick::Largest)
    }

    /// The same fault with `ids`, for a shuffled `order`. Validators that other faults have `named`
    /// come last, so that two faults do not meet on one validator by chance.
    fn drawn(&self, topology: Topology, order: &[usize], named: &BTreeSet<usize>) -> Self {
        if !self.follows_order() {
            return self.clone();
        }
        let mut victims = self.candidates(topology, order);
        victims.sort_by_key(|validator| named.contains(validator));
        if let Some(Count::Exactly(count)) = self.validators {
            victims.truncate(count);
        } else if let Some(fits) = self.stake_limit(topology) {
            victims.retain(fits);
        }
        victims.sort_unstable();
        Self {
            validators: None,
            stake: None,
            site: None,
            pick: None,
            ids: Some(victims),
            ..self.clone()
        }
    }
}

impl Spec {
    /// The times at which the fault with this index is in force.
    pub fn episodes_of(&self, fault: usize) -> impl Iterator<Item = Episode> {
        let &Fault {
            at, length, every, ..
        } = &self.faults[fault];
        let load_end = self.warmup.0 + self.duration.0;
        let first = Episode {
            fault,
            start: at.0,
            end: length.map(|length| at.0 + length.0),
        };
        std::iter::successors(Some(first), move |last| {
            let start = last.start + every?.0;
            let end = last.end? + every?.0;
            (end <= load_end).then_some(Episode {
                fault,
                start,
                end: Some(end),
            })
        })
    }

    pub fn episodes(&self) -> Vec<Episode> {
        (0..self.faults.len())
            .flat_map(|fault| self.episodes_of(fault))
            .collect()
    }

    /// The faults of a repeat whose leaders are in `order`.
    pub fn drawn_faults(&self, order: &[usize]) -> Vec<Fault> {
        if !self.varies_leaders() {
            return self.faults.clone();
        }
        let topology = self.topology();
        let named = self
            .faults
            .iter()
            .filter(|fault| !fault.follows_order() && fault.kind != FaultKind::Network)
            .flat_map(|fault| fault.victims(topology))
            .collect();
        self.faults
            .iter()
            .map(|fault| fault.drawn(topology, order, &named))
            .collect()
    }

    /// The validators that any of the faults that are `wanted` affects.
    pub fn victims_of(&self, wanted: impl Fn(&Fault) -> bool) -> BTreeSet<usize> {
        let topology = self.topology();
        self.faults
            .iter()
            .filter(|fault| wanted(fault))
            .flat_map(|fault| fault.affected(topology))
            .collect()
    }

    /// The validators that misbehave at any time. Nothing that they say counts as evidence.
    pub fn byzantine(&self) -> BTreeSet<usize> {
        self.victims_of(|fault| fault.kind.is_byzantine())
    }

    pub fn has_fault(&self, kind: FaultKind) -> bool {
        self.faults.iter().any(|fault| fault.kind == kind)
    }

    /// The planned crashes of one validator.
    pub fn crashes_of(&self, validator: usize) -> Vec<&Fault> {
        let crashes = self
            .faults
            .iter()
            .filter(|fault| fault.kind == FaultKind::Crash);
        crashes
            .filter(|crash| crash.victims(self.topology()).contains(&validator))
            .collect()
    }
}

/// `crash validators=f at=10s for=5s`.
impl std::fmt::Display for Fault {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let fields = serde_json::to_value(self).unwrap_or_default();
        for (name, value) in fields.as_object().into_iter().flatten() {
            match name.as_str() {
                "kind" => f.write_str(&spelling(value))?,
                "at" if self.at.0.is_zero() => {}
                _ => write!(f, " {name}={}", spelling(value))?,
            }
        }
        Ok(())
    }
}
