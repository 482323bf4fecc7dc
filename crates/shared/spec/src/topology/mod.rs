//! Where each validator is, and what stake, cores, upload and round trips it has.
//!
//! Other code asks a [`Topology`] and does not read those fields of a [`Spec`], so that only this
//! module knows how a manifest describes its committee.

pub mod distance;
pub mod machines;
pub mod regions;
mod round_trips;

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
    time::Duration,
};

use machines::Machine;
pub use round_trips::RoundTrips;

use crate::{
    Disk, Emulator, Member, Spec,
    quantity::{Bandwidth, Coordinates, Cores, Stake},
};

/// Where the round trip between two validators comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// `network.rtt`, or no delay where the manifest has neither that nor sites.
    Uniform,
    Table,
    AwsRegions,
    /// Their distance.
    Estimate,
    /// Only real clusters know it.
    Unknown,
}

/// `New York`, `new_york` and `NewYork` are one site. Hyphens count, since `us-east1` is Google's
/// and not `us-east-1`.
pub fn site_key(site: &str) -> String {
    let significant = site.chars().filter(|c| !c.is_whitespace() && *c != '_');
    significant.flat_map(char::to_lowercase).collect()
}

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

    fn member(self, validator: usize) -> Option<&'a Member> {
        self.spec.committee.members().get(validator)
    }

    /// `None` unless the committee names it.
    pub fn name(self, validator: usize) -> Option<&'a str> {
        self.member(validator)?.name.as_deref()
    }

    pub fn stake(self, validator: usize) -> u128 {
        let listed = self.spec.stake.as_ref().map(|stakes| stakes[validator]);
        let stake = listed.or_else(|| self.member(validator)?.stake);
        stake.map_or(1, Stake::units)
    }

    pub fn stakes(self) -> Vec<u128> {
        self.validators()
            .map(|validator| self.stake(validator))
            .collect()
    }

    pub fn stake_of(self, validators: impl IntoIterator<Item = usize>) -> u128 {
        validators
            .into_iter()
            .map(|validator| self.stake(validator))
            .sum()
    }

    pub fn has_equal_stake(self) -> bool {
        self.validators()
            .all(|validator| self.stake(validator) == self.stake(0))
    }

    /// The field in which the manifest gives the stake.
    pub fn stake_field(self) -> &'static str {
        if self.member(0).is_some() {
            "committee.members"
        } else {
            "stake"
        }
    }

    /// f: the most stake that may be faulty, which is just under a third.
    pub fn tolerated_stake(self) -> u128 {
        self.stake_of(self.validators()).saturating_sub(1) / 3
    }

    pub fn exceeds_f(self, validators: &BTreeSet<usize>) -> bool {
        self.stake_of(validators.iter().copied()) > self.tolerated_stake()
    }

    /// `None` when the manifest names no sites. A name is a user's text, of any characters.
    pub fn site(self, validator: usize) -> Option<&'a str> {
        match &self.spec.network.regions {
            Some(sites) => Some(&sites[validator.checked_rem(sites.len())?]),
            None => self.member(validator)?.site.as_deref(),
        }
    }

    pub fn has_sites(self) -> bool {
        self.site(0).is_some()
    }

    /// The field in which the manifest gives the sites.
    pub fn site_field(self) -> &'static str {
        if self.spec.committee.has_sites() {
            "committee.members"
        } else {
            "network.regions"
        }
    }

    /// Each site once, in the order of its first validator.
    pub fn sites(self) -> Vec<&'a str> {
        self.first_of_each_site()
            .filter_map(|validator| self.site(validator))
            .collect()
    }

    pub fn first_of_each_site(self) -> impl Iterator<Item = usize> {
        let mut seen = BTreeSet::new();
        self.validators()
            .filter(move |validator| self.site(*validator).is_some_and(|site| seen.insert(site)))
    }

    /// The validators at `site`, in any spelling of it.
    pub fn at_site(self, site: &str) -> Vec<usize> {
        let wanted = site_key(site);
        self.validators()
            .filter(|validator| {
                self.site(*validator)
                    .is_some_and(|site| site_key(site) == wanted)
            })
            .collect()
    }

    pub fn coordinates(self, validator: usize) -> Option<Coordinates> {
        let given = self.member(validator).and_then(|member| member.coordinates);
        given.or_else(|| regions::coordinates(self.site(validator)?))
    }

    /// The validators of each site. Without sites, all are in the one group `None`.
    pub fn by_site(self) -> BTreeMap<Option<&'a str>, Vec<usize>> {
        self.grouped_by(|validator| self.site(validator))
    }

    /// The groups that an emulator must tell apart: the sites, unless all links have one delay.
    pub fn by_delay(self) -> BTreeMap<Option<&'a str>, Vec<usize>> {
        let has_one_delay = self.spec.network.rtt.is_some();
        self.grouped_by(|validator| self.site(validator).filter(|_| !has_one_delay))
    }

    fn grouped_by<K: Ord>(self, key: impl Fn(usize) -> K) -> BTreeMap<K, Vec<usize>> {
        let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for validator in self.validators() {
            groups.entry(key(validator)).or_default().push(validator);
        }
        groups
    }

    /// Whether validators differ in nothing, so that it cannot matter which of them leads when.
    pub fn is_uniform(self) -> bool {
        let hardware = |it| {
            (
                self.cores(it),
                self.upload(it),
                self.download(it),
                self.disk(it),
            )
        };
        let are_alike = self.validators().all(|it| hardware(it) == hardware(0));
        !self.has_sites() && self.has_equal_stake() && are_alike
    }

    /// The named machine that gives a simulated validator what the manifest leaves out.
    pub fn machine(self, validator: usize) -> Option<&'static Machine> {
        let own = self.member(validator).and_then(|it| it.machine.as_deref());
        machines::named(own.or(self.spec.simulation.machine.as_deref())?)
    }

    pub fn disk(self, validator: usize) -> Disk {
        let own = self.member(validator).map(|it| it.disk).unwrap_or_default();
        let common = self.spec.simulation.disk;
        let of_machine = || self.machine(validator)?.disk_speed;
        Disk {
            speed: own.speed.or(common.speed).or_else(of_machine),
            sync: own.sync.or(common.sync),
        }
    }

    /// The rate that all links to a validator share. `None` when it has no limit.
    pub fn download(self, validator: usize) -> Option<Bandwidth> {
        let of_machine = || Some(self.machine(validator)?.bandwidth);
        self.spec.simulation.download.or_else(of_machine)
    }

    /// `None` when the manifest leaves that to the backend.
    pub fn cores(self, validator: usize) -> Option<Cores> {
        let own = self.member(validator).and_then(|member| member.cpu);
        let of_machine = || Some(self.machine(validator)?.cores);
        own.or(self.spec.resources.cpu).or_else(of_machine)
    }

    /// The field in which the manifest gives this validator its cores.
    pub fn cores_field(self, validator: usize) -> &'static str {
        match self.member(validator).and_then(|member| member.cpu) {
            Some(_) => "committee.members",
            None => "resources.cpu",
        }
    }

    /// The most cores that any validator asks for.
    pub fn most_cores(self) -> Option<Cores> {
        self.validators()
            .filter_map(|validator| self.cores(validator))
            .max()
    }

    /// The rate that all of a validator's links share. `None` when it has no limit.
    pub fn upload(self, validator: usize) -> Option<Bandwidth> {
        let given = self.own_upload(validator).or(self.spec.network.bandwidth);
        given.or_else(|| Some(self.machine(validator)?.bandwidth))
    }

    /// The upload that the committee gives this validator in place of `network.bandwidth`.
    pub fn own_upload(self, validator: usize) -> Option<Bandwidth> {
        self.member(validator)?.bandwidth
    }

    /// The validators of each kind of upload, which is `None` for those without a limit.
    pub fn by_upload(self) -> BTreeMap<Option<Bandwidth>, Vec<usize>> {
        self.grouped_by(|validator| self.upload(validator))
    }

    /// The most that any validator can send to one other.
    pub fn link_bandwidth(self) -> Option<Bandwidth> {
        self.spec.network.link_bandwidth
    }

    /// The most that `validator` can send to `peers` others at once, given its upload and its links.
    pub fn sending_limit(self, validator: usize, peers: usize) -> Option<Bandwidth> {
        let links = self
            .link_bandwidth()
            .map(|link| Bandwidth(link.0 * peers as u64));
        links.into_iter().chain(self.upload(validator)).min()
    }

    /// The lowest limit on any validator's upload.
    pub fn slowest_upload(self) -> Option<Bandwidth> {
        self.validators()
            .filter_map(|validator| self.upload(validator))
            .min()
    }

    /// The round trip that the manifest asks for between two different validators. A table may give
    /// the two directions different ones, and a message from `from` then takes half of this.
    pub fn round_trip(self, from: usize, to: usize) -> Duration {
        self.look_up(from, to).1
    }

    /// What a ping shows: the way there and the way back.
    pub fn there_and_back(self, from: usize, to: usize) -> Duration {
        (self.round_trip(from, to) + self.round_trip(to, from)) / 2
    }

    pub fn origin(self, from: usize, to: usize) -> Origin {
        self.look_up(from, to).0
    }

    fn look_up(self, from: usize, to: usize) -> (Origin, Duration) {
        let network = &self.spec.network;
        let (None, Some(source), Some(target)) = (network.rtt, self.site(from), self.site(to))
        else {
            return (Origin::Uniform, network.rtt.unwrap_or_default().0);
        };
        if let Some(listed) = network
            .round_trips
            .as_ref()
            .and_then(|table| table.get(source, target))
        {
            (Origin::Table, listed)
        } else if let Some(measured) = regions::round_trip(source, target) {
            (Origin::AwsRegions, measured)
        } else if let Some((here, there)) = self.coordinates(from).zip(self.coordinates(to)) {
            (Origin::Estimate, distance::round_trip(here, there))
        } else {
            (Origin::Unknown, Duration::ZERO)
        }
    }

    /// A remark for wherever figures are shown, if any round trip is only an estimate.
    pub fn estimates(self) -> Option<String> {
        let links = self.distinct_links();
        let is_estimate =
            |(from, to): &&(usize, usize)| self.origin(*from, *to) == Origin::Estimate;
        match links.iter().filter(is_estimate).count() {
            0 => None,
            all if all == links.len() => {
                Some("all round trips are estimated from coordinates".into())
            }
            some => Some(format!(
                "{some} of {} round trips between sites are estimated from coordinates",
                links.len()
            )),
        }
    }

    pub fn shortest_round_trip(self) -> Duration {
        self.distinct_round_trips().min().unwrap_or_default()
    }

    pub fn longest_round_trip(self) -> Duration {
        self.distinct_round_trips().max().unwrap_or_default()
    }

    fn distinct_round_trips(self) -> impl Iterator<Item = Duration> {
        let links = self.distinct_links().into_iter();
        links.map(move |(from, to)| self.round_trip(from, to))
    }

    /// One sender and receiver for each ordered pair of sites, and for each site that has two
    /// validators.
    pub fn distinct_links(self) -> Vec<(usize, usize)> {
        let groups: Vec<Vec<usize>> = self.by_delay().into_values().collect();
        let mut links = Vec::new();
        for senders in &groups {
            for receivers in &groups {
                let receiver = receivers.iter().find(|receiver| **receiver != senders[0]);
                links.extend(receiver.map(|receiver| (senders[0], *receiver)));
            }
        }
        links
    }

    pub fn is_delayed(self) -> bool {
        self.spec
            .network
            .rtt
            .map_or(self.has_sites(), |rtt| !rtt.0.is_zero())
    }

    /// Whether any link is to differ from what the machines give.
    pub fn is_shaped(self) -> bool {
        let network = &self.spec.network;
        self.is_delayed()
            || network.is_lossy()
            || self.slowest_upload().or(network.link_bandwidth).is_some()
    }

    /// The first field that asks for what real regions cannot give.
    pub fn beyond_regions(self) -> Option<&'static str> {
        let network = &self.spec.network;
        let asked = [
            (
                "network.rtt",
                network.rtt.is_some_and(|rtt| !rtt.0.is_zero()),
            ),
            ("network.roundTrips", network.round_trips.is_some()),
            ("network.jitter", !network.jitter.0.is_zero()),
            ("network.loss", network.is_lossy()),
            ("network.bandwidth", network.bandwidth.is_some()),
            ("network.linkBandwidth", network.link_bandwidth.is_some()),
            ("simulation.machine", self.spec.simulation.machine.is_some()),
            (
                "simulation.download",
                self.spec.simulation.download.is_some(),
            ),
            ("committee.members", self.slowest_upload().is_some()),
        ];
        asked
            .into_iter()
            .find_map(|(field, is_asked)| is_asked.then_some(field))
    }

    /// Whether only a cloud can carry it out.
    pub fn needs_real_regions(self) -> bool {
        self.spec.network.emulator == Emulator::None && self.has_sites()
    }
}
