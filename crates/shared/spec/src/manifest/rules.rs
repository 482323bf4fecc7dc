//! The limits on a whole spec, and the defaults that depend on other fields.

use std::{fmt::Display, time::Duration};

use super::{
    fault_rules, pod_rules,
    problem::{Finding, suggest},
    protocol_rules, transport_rules,
};
use crate::{
    CostSource, Emulator, Fault, FaultKind, LeaderOrder, RankBy, SchemeName, Spec, VALIDATORS,
    Verify,
    limits::{MAX_TRANSACTION_BYTES, MIN_TRANSACTION_BYTES},
    quantity::{Bandwidth, Cores, Percent, Rate, Size, Span},
    topology::regions,
};

pub(super) const MIN_BANDWIDTH: Bandwidth = Bandwidth(100_000);
pub(super) const MAX_BANDWIDTH: Bandwidth = Bandwidth(1_000_000_000_000);

/// What the rules found in one spec.
#[derive(Default)]
pub(crate) struct Review {
    pub errors: Vec<Finding>,
    pub warnings: Vec<Finding>,
    /// Settings that mean nothing beside the others, and were taken out.
    pub dropped: Vec<Finding>,
}

impl Spec {
    /// This spec with every default filled in, or the first reason that it cannot run.
    pub fn resolved(mut self) -> Result<Self, String> {
        let review = resolve(&mut self);
        match review.errors.iter().chain(&review.dropped).next() {
            Some(finding) => Err(format!("{}: {}", finding.path, finding.message)),
            None => Ok(self),
        }
    }

    /// Fills in the defaults that depend on other fields.
    pub fn fill_defaults(&mut self) {
        self.signatures.fill_defaults();
        protocol_rules::fill_defaults(&mut self.protocol);
        // Another image may have an order of its own.
        let order = if self.image.is_some() {
            LeaderOrder::Listed
        } else {
            LeaderOrder::Shuffled
        };
        self.protocol.leader_order.get_or_insert(order);
        self.transport.fill_defaults();
        if self.load.rate == Rate::ClosedLoop {
            self.load
                .outstanding
                .get_or_insert(25u64.saturating_mul(self.validators as u64));
        }
        self.network.apply_profile();
    }
}

/// Takes out what does not apply, fills in the defaults, and checks every rule.
pub(crate) fn resolve(spec: &mut Spec) -> Review {
    let mut review = Review::default();
    protocol_rules::drop_inapplicable(spec, &mut review);
    review.drop_inapplicable(spec);
    transport_rules::drop_inapplicable(&mut spec.transport, &mut review);
    spec.fill_defaults();
    review.check_ranges(spec);
    transport_rules::check(&spec.transport, &mut review);
    // The remaining rules do arithmetic that is only safe within the ranges.
    if review.errors.is_empty() {
        review.check_network(spec);
        review.check_timing(spec);
        review.check_capacity(spec);
        protocol_rules::check(spec, &mut review);
        review.check_simulation(spec);
        review.check_goals(spec);
        review.errors.extend(fault_rules::check(spec));
        review.errors.extend(pod_rules::check(spec));
    }
    if review.errors.is_empty() {
        review.warnings.extend(fault_rules::warnings(spec));
    }
    review
}

impl Review {
    pub(super) fn refuse(&mut self, path: &str, message: impl Into<String>) {
        self.errors.push(Finding::new(path, message));
    }

    fn warn(&mut self, path: &str, message: impl Into<String>) {
        self.warnings.push(Finding::new(path, message));
    }

    pub(super) fn within<T: PartialOrd + Display>(
        &mut self,
        path: &str,
        value: T,
        low: T,
        high: T,
    ) {
        if value < low || value > high {
            self.refuse(
                path,
                format!("{value} is out of range; use {low} to {high}"),
            );
        }
    }

    /// Resets a field that applies only with `needs`, and notes it if it was set.
    pub(super) fn drop_field<T: Default + PartialEq>(
        &mut self,
        field: &mut T,
        path: &str,
        needs: &str,
    ) {
        if *field != T::default() {
            *field = T::default();
            self.note_dropped(path, needs);
        }
    }

    pub(super) fn note_dropped(&mut self, path: &str, needs: &str) {
        self.dropped
            .push(Finding::new(path, format!("applies only with {needs}")));
    }

    fn drop_inapplicable(&mut self, spec: &mut Spec) {
        let signatures = &mut spec.signatures;
        let scheme = signatures.scheme;
        if signatures.verify == Some(Verify::Optimistic) && !scheme.checks_at_once() {
            let needs = "a scheme that checks many signatures at once";
            self.drop_field(&mut signatures.verify, "signatures.verify", needs);
        }
        if !scheme.is_bls() {
            let needs = "`scheme: bls-multi` or `bls-threshold`";
            self.drop_field(&mut signatures.group, "signatures.group", needs);
        }
        if scheme != SchemeName::BlsMulti {
            self.drop_field(
                &mut signatures.key_aggregation,
                "signatures.keyAggregation",
                "`scheme: bls-multi`",
            );
        }
        if spec.load.rate != Rate::ClosedLoop {
            self.drop_field(
                &mut spec.load.outstanding,
                "load.outstanding",
                "`rate: closed-loop`",
            );
        }
        if spec.image.is_none() {
            self.drop_field(&mut spec.settings, "settings", "`image`");
        }
        if spec.load.rate != Rate::Search {
            self.drop_field(&mut spec.load.max_p99, "load.maxP99", "`rate: search`");
        }
        if spec.faults.is_empty() {
            self.drop_field(&mut spec.require.recovery, "require.recovery", "`faults`");
            if spec.rank_by == Some(RankBy::Recovery) {
                self.drop_field(&mut spec.rank_by, "rankBy", "`faults`, for `recovery`");
            }
        }
    }

    fn check_ranges(&mut self, spec: &Spec) {
        let zero = Span::default();
        let protocol = &spec.protocol;
        self.within(
            "validators",
            spec.validators,
            *VALIDATORS.start(),
            *VALIDATORS.end(),
        );
        if let Some(stake) = &spec.stake {
            if stake.len() != spec.validators {
                let weights = stake.len();
                let validators = spec.validators;
                self.refuse(
                    "stake",
                    format!("{weights} weights for {validators} validators; give one for each"),
                );
            }
            if spec.signatures.scheme.needs_equal_stake()
                && stake.iter().any(|weight| *weight != stake[0])
            {
                self.refuse(
                    "stake",
                    "`bls-threshold` counts signers and cannot weigh them; make it equal, or use `bls-multi`",
                );
            }
            for (index, weight) in stake.iter().enumerate() {
                self.within(&format!("stake[{index}]"), *weight, 1, 1_000_000_000);
            }
        }
        self.within(
            "protocol.timeout",
            protocol.timeout,
            Span::millis(10),
            Span::secs(600),
        );
        self.within(
            "protocol.batchSize",
            protocol.batch_size,
            Size(1),
            Size(16_000_000),
        );
        self.within(
            "protocol.batchDelay",
            protocol.batch_delay,
            zero,
            Span::secs(5),
        );
        self.within(
            "protocol.voteGrace",
            protocol.vote_grace,
            zero,
            Span::secs(600),
        );
        self.within(
            "storage.retention",
            spec.storage.retention,
            Size(16 << 20),
            Size(1 << 40),
        );
        let smallest = MIN_TRANSACTION_BYTES as u64;
        let largest = MAX_TRANSACTION_BYTES as u64;
        self.within(
            "load.transactionSize",
            spec.load.transaction_size,
            Size(smallest),
            Size(largest),
        );
        if let Rate::Fixed(rate) = spec.load.rate {
            self.within("load.rate", rate, 1, 100_000_000);
        }
        if let Some(count) = spec.load.outstanding {
            self.within(
                "load.outstanding",
                count,
                spec.validators as u64,
                10_000_000,
            );
        }
        if let Some(count) = protocol.batch_transactions {
            self.within("protocol.batchTransactions", count, 1, 1_000_000);
        }
        if let Some(limit) = spec.load.max_p99 {
            self.within("load.maxP99", limit, Span::millis(1), Span::secs(3_600));
        }
        self.within("warmup", spec.warmup, zero, Span::secs(3_600));
        self.within(
            "duration",
            spec.duration,
            Span::secs(1),
            Span::secs(6 * 3_600),
        );
        self.within("repeats", spec.repeats, 1, 100);
        self.within(
            "network.rtt",
            spec.network.rtt.unwrap_or(zero),
            zero,
            Span::secs(10),
        );
        self.within("network.jitter", spec.network.jitter, zero, Span::secs(5));
        self.within(
            "network.loss",
            spec.network.loss.unwrap_or_default(),
            Percent(0),
            Percent(500_000),
        );
        if let Some(cpu) = spec.resources.cpu {
            self.within("resources.cpu", cpu, Cores(10), Cores(256_000));
        }
        if let Some(memory) = spec.resources.memory {
            self.within("resources.memory", memory, Size(16 << 20), Size(1 << 40));
        }
        if let Some(bandwidth) = spec.network.bandwidth {
            self.within("network.bandwidth", bandwidth, MIN_BANDWIDTH, MAX_BANDWIDTH);
        }
        self.check_regions(spec);
    }

    fn check_regions(&mut self, spec: &Spec) {
        let Some(listed) = &spec.network.regions else {
            return;
        };
        let most = spec.validators.min(64);
        if listed.is_empty() || listed.len() > most {
            self.refuse(
                "network.regions",
                format!("list 1 to {most} regions, so that each gets a validator"),
            );
        }
        let known = regions::names();
        for (index, region) in listed
            .iter()
            .enumerate()
            .filter(|(_, name)| !known.contains(&name.as_str()))
        {
            let message = match spec.network.emulator {
                Emulator::None if regions::is_site_name(region) => continue,
                Emulator::None => format!("name a site with {}", regions::SITE_NAMES),
                _ => format!(
                    "unknown region `{region}`; {} (a site of your own clusters needs `emulator: none`)",
                    suggest(region, &known)
                ),
            };
            self.refuse(&format!("network.regions[{index}]"), message);
        }
    }

    fn check_network(&mut self, spec: &Spec) {
        let network = &spec.network;
        if network.rtt.is_some() && network.regions.is_some() {
            self.refuse(
                "network.rtt",
                "`regions` already gives every round trip; remove one of the two",
            );
        }
        if network.emulator == Emulator::None && network.beyond_regions().is_some() {
            self.refuse(
                "network.emulator",
                "`none` cannot give the delay, loss or bandwidth asked for; use `auto`",
            );
        }
        if network.emulator == Emulator::Builtin && network.is_lossy() {
            self.refuse(
                "network.loss",
                "the built-in emulator drops no packets; use `emulator: auto`",
            );
        }
        let shortest = spec.topology().shortest_round_trip();
        if network.jitter.0 > shortest / 2 {
            let limit = Span(shortest / 2);
            self.refuse(
                "network.jitter",
                format!(
                    "{} is more than the shortest one-way delay, {limit}; lower it or raise `rtt`",
                    network.jitter
                ),
            );
        }
    }

    fn check_timing(&mut self, spec: &Spec) {
        let protocol = &spec.protocol;
        let longest = spec.topology().longest_round_trip();
        let delay = longest / 2 + spec.network.jitter.0;
        // A leader enters its round one delay before the others, and learns that it ended last.
        let round = 3 * delay + protocol.vote_grace.0;
        if protocol.timeout.0 <= round {
            self.refuse(
                "protocol.timeout",
                format!(
                    "{} would end healthy rounds, which take up to {} here (three one-way delays and voteGrace); \
                     use {} or more",
                    protocol.timeout,
                    Span(round),
                    Span(2 * round),
                ),
            );
        } else if protocol.timeout.0 < 2 * round {
            self.warn(
                "protocol.timeout",
                format!(
                    "leaves a round little slack; use {} or more",
                    Span(2 * round)
                ),
            );
        }
        let round_trips = protocol.name.traits().round_trips_to_first_commit;
        let first_commit =
            2 * round_trips * delay + 3 * protocol.vote_grace.0 + protocol.batch_delay.0;
        if spec.warmup.0 < first_commit {
            self.warn(
                "warmup",
                format!(
                    "ends before the first commit, so the window has the start of load in it; use {} or more",
                    Span(first_commit)
                ),
            );
        }
        if spec
            .load
            .max_p99
            .is_some_and(|limit| limit.0 <= 3 * spec.topology().shortest_round_trip() / 2)
        {
            self.refuse(
                "load.maxP99",
                "no commit is that fast on this network; raise it above 1.5 round trips",
            );
        }
    }

    fn check_simulation(&mut self, spec: &Spec) {
        if let Some(cores) = spec.simulation.shared_cores {
            self.within("simulation.sharedCores", cores, Cores(10), Cores(256_000));
            if spec.resources.cpu.is_some() {
                self.refuse(
                    "simulation.sharedCores",
                    "resources.cpu gives each validator its own; remove one of the two",
                );
            }
        }
        if let CostSource::File(path) = CostSource::of(spec)
            && (!path.ends_with(".json") || path.len() > 512)
        {
            let advice = suggest(path, &CostSource::PROFILES);
            self.refuse(
                "simulation.costs",
                format!("neither a profile nor a `.json` file of up to 512 characters; {advice}"),
            );
        }
    }

    fn check_goals(&mut self, spec: &Spec) {
        match (spec.require.throughput, spec.load.rate) {
            (Some(Rate::Search | Rate::ClosedLoop), _) => {
                self.refuse(
                    "require.throughput",
                    "write whole transactions a second, like `9500`",
                );
            }
            (Some(Rate::Fixed(least)), Rate::Fixed(offered)) if least > offered => {
                self.warn(
                    "require.throughput",
                    format!("is more than load.rate, {offered}, so the run will miss it"),
                );
            }
            _ => {}
        }
    }

    fn check_capacity(&mut self, spec: &Spec) {
        let batch = spec.protocol.batch_size.0.max(spec.load.transaction_size.0);
        if spec.mempool_window() < batch {
            let needed = (4 * batch * spec.validators as u64).div_ceil(1 << 20);
            self.refuse(
                "storage.retention",
                format!("must hold four batches of every validator; use {needed}MiB or more, or lower batchSize"),
            );
        }
        let (Rate::Fixed(rate), Some(bandwidth)) =
            (spec.load.rate, spec.topology().slowest_upload())
        else {
            return;
        };
        let is_down_throughout = |fault: &Fault| {
            fault.kind == FaultKind::Crash && fault.at.0.is_zero() && fault.length.is_none()
        };
        let down = spec.victims_of(is_down_throughout).len();
        // A validator takes in one transaction in n, and sends each of those to every live peer.
        let copies = (spec.validators - 1).saturating_sub(down) as f64 / spec.validators as f64;
        let ceiling = bandwidth.0 as f64 / (8.0 * copies * spec.load.transaction_size.0 as f64);
        if rate as f64 > ceiling {
            self.warn(
                "load.rate",
                format!("{bandwidth} carries at most {ceiling:.0} tx/s; expect `saturated`"),
            );
        }
        let broadcast_time = Duration::from_secs_f64(
            8.0 * batch as f64 * (spec.validators - 1) as f64 / bandwidth.0 as f64,
        );
        if rate as f64 > ceiling && broadcast_time > spec.protocol.timeout.0 / 2 {
            self.warn(
                "protocol.batchSize",
                "a full batch takes over half a timeout to send to everyone; lower it",
            );
        }
    }
}
