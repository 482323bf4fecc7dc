//! Where each validator is, and what stake, cores, upload and round trips it has.
//!
//! Other code asks a [`Topology`] and does not read those fields of a [`Spec`], so that only this
//! module knows how a manifest describes its committee.

pub mod regions;

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
    time::Duration,
};

use crate::{
    Spec,
    quantity::{Bandwidth, Cores},
};

/// A view that borrows a spec, so it costs nothing to make. Validators are counted from 0.
#[derive(Clone, Copy)]
pub struct Topology<'a> {
    spec: &'a Spec,
}

impl<'a> Topology<'a> {
    pub(crate) fn of(spec: &'a Spec) -> Self {
        Self { spec }
    }

    pub fn size(self) -> usize {
        self.spec.validators
    }

    pub fn validators(self) -> Range<usize> {
        0..self.size()
    }

    pub fn stake(self, validator: usize) -> u64 {
        self.spec.stake.as_ref().map_or(1, |stake| stake[validator])
    }

    pub fn stakes(self) -> Vec<u64> {
        self.validators()
            .map(|validator| self.stake(validator))
            .collect()
    }

    pub fn stake_of(self, validators: impl IntoIterator<Item = usize>) -> u64 {
        validators
            .into_iter()
            .map(|validator| self.stake(validator))
            .sum()
    }

    pub fn has_equal_stake(self) -> bool {
        self.spec
            .stake
            .as_ref()
            .is_none_or(|stake| stake.windows(2).all(|pair| pair[0] == pair[1]))
    }

    /// f: the most stake that may be faulty, which is just under a third.
    pub fn tolerated_stake(self) -> u64 {
        self.stake_of(self.validators()).saturating_sub(1) / 3
    }

    pub fn exceeds_f(self, validators: &BTreeSet<usize>) -> bool {
        self.stake_of(validators.iter().copied()) > self.tolerated_stake()
    }

    /// The validator's region, or the name of its cluster. `None` when the manifest names no sites.
    pub fn site(self, validator: usize) -> Option<&'a str> {
        let sites = self.spec.network.regions.as_ref()?;
        Some(&sites[validator.checked_rem(sites.len())?])
    }

    /// Each site once, in the order of its first validator.
    pub fn sites(self) -> Vec<&'a str> {
        let mut seen = BTreeSet::new();
        let all = self
            .spec
            .network
            .regions
            .iter()
            .flatten()
            .map(String::as_str);
        all.filter(|site| seen.insert(*site)).collect()
    }

    /// The validators of each site. Without sites, all are in the one group `None`.
    pub fn by_site(self) -> BTreeMap<Option<&'a str>, Vec<usize>> {
        let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for validator in self.validators() {
            groups
                .entry(self.site(validator))
                .or_default()
                .push(validator);
        }
        groups
    }

    /// `None` when the manifest leaves that to the backend.
    pub fn cores(self, _validator: usize) -> Option<Cores> {
        self.spec.resources.cpu
    }

    /// The most cores that any validator asks for.
    pub fn most_cores(self) -> Option<Cores> {
        self.validators()
            .filter_map(|validator| self.cores(validator))
            .max()
    }

    /// The rate that all of a validator's links share. `None` when it has no limit.
    pub fn upload(self, _validator: usize) -> Option<Bandwidth> {
        self.spec.network.bandwidth
    }

    /// The lowest limit on any validator's upload.
    pub fn slowest_upload(self) -> Option<Bandwidth> {
        self.validators()
            .filter_map(|validator| self.upload(validator))
            .min()
    }

    /// The round trip that the manifest asks for between two different validators.
    pub fn round_trip(self, from: usize, to: usize) -> Duration {
        match (self.spec.network.rtt, self.site(from).zip(self.site(to))) {
            (Some(uniform), _) => uniform.0,
            (None, Some((from, to))) => regions::round_trip(from, to).unwrap_or_default(),
            (None, None) => Duration::ZERO,
        }
    }

    pub fn shortest_round_trip(self) -> Duration {
        self.distinct_round_trips().min().unwrap_or_default()
    }

    pub fn longest_round_trip(self) -> Duration {
        self.distinct_round_trips().max().unwrap_or_default()
    }

    /// How many validators, counted from the first, have every kind of link between them.
    pub fn representative_count(self) -> usize {
        // Sites take validators in turn, and a link within a site needs two turns.
        let sites_in_a_turn = self.spec.network.regions.as_ref().map_or(1, Vec::len);
        self.size().min(2 * sites_in_a_turn)
    }

    fn distinct_round_trips(self) -> impl Iterator<Item = Duration> {
        (0..self.representative_count())
            .flat_map(move |from| (0..from).map(move |to| self.round_trip(from, to)))
    }
}
