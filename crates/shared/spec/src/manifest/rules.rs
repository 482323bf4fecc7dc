//! The limits on a whole spec, and the defaults that depend on other fields.

use std::fmt::Display;

use serde_json::Value;

use super::{
    committee_rules, engine_rules, fault_rules, load_rules, pod_rules, problem::Finding,
    protocol_rules, simulation_rules, site_rules, transport_rules,
};
use crate::{
    Emulator, LeaderOrder, RankBy, SchemeName, Spec, VALIDATORS, Verify,
    limits::LONGEST_WINDOW,
    quantity::{Bandwidth, Cores, Percent, Rate, Size, Span},
};

pub(super) const MIN_BANDWIDTH: Bandwidth = Bandwidth(100_000);
pub(super) const MAX_BANDWIDTH: Bandwidth = Bandwidth(1_000_000_000_000);
pub(super) const MIN_CORES: Cores = Cores(10);
pub(super) const MAX_CORES: Cores = Cores(256_000);
const MAX_NAME_CHARACTERS: usize = 40;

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
        let review = resolve(&mut self, &Value::Null);
        match review.errors.iter().chain(&review.dropped).next() {
            Some(finding) => Err(format!("{}: {}", finding.path, finding.message)),
            None => Ok(self),
        }
    }

    /// Fills in the defaults that depend on other fields.
    pub fn fill_defaults(&mut self) {
        self.signatures.fill_defaults();
        protocol_rules::fill_defaults(self);
        // Another validator may have an order of its own.
        let order = if self.image.is_some() || self.has_foreign_engine() {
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
        self.network.apply_profile(self.committee.has_sites());
    }
}

/// Takes out what does not apply, fills in the defaults, and checks every rule. `written` is the
/// spec as its manifest has it, which shows what was left out.
pub(crate) fn resolve(spec: &mut Spec, written: &Value) -> Review {
    let mut review = Review::default();
    committee_rules::resolve(spec, written["validators"].as_u64(), &mut review);
    if !review.errors.is_empty() {
        // Everything else depends on the committee's size.
        return review;
    }
    engine_rules::drop_inapplicable(spec, &mut review);
    protocol_rules::drop_inapplicable(spec, &mut review);
    review.drop_inapplicable(spec);
    load_rules::drop_inapplicable(spec, &mut review);
    transport_rules::drop_inapplicable(&mut spec.transport, &mut review);
    spec.fill_defaults();
    review.check_name(spec);
    review.check_ranges(spec);
    transport_rules::check(&spec.transport, &mut review);
    // The remaining rules do arithmetic that is only safe within the ranges.
    if review.errors.is_empty() {
        site_rules::resolve(spec, &mut review);
        if written["storage"]["retention"].is_null() && !spec.has_foreign_engine() {
            spec.storage.retention = spec
                .storage
                .retention
                .max(load_rules::least_retention(spec));
        }
    }
    if review.errors.is_empty() {
        engine_rules::check(spec, &mut review);
        review.check_network(spec);
        review.check_timing(spec);
        load_rules::check(spec, &mut review);
        protocol_rules::check(spec, &mut review);
        simulation_rules::check(spec, &mut review);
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

    pub(super) fn warn(&mut self, path: &str, message: impl Into<String>) {
        self.warnings.push(Finding::new(path, message));
    }

    fn check_name(&mut self, spec: &Spec) {
        let Some(name) = &spec.name else {
            return;
        };
        let fits = !name.trim().is_empty() && name.chars().count() <= MAX_NAME_CHARACTERS;
        if !fits || name.contains(char::is_control) {
            let message = format!("use 1 to {MAX_NAME_CHARACTERS} characters, on one line");
            self.refuse("name", message);
        }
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
        if spec.image.is_none() && !spec.has_foreign_engine() {
            self.drop_field(
                &mut spec.settings,
                "settings",
                "`image` or another `engine`",
            );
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
        load_rules::check_ranges(spec, self);
        protocol_rules::check_ranges(spec, self);
        if let Some(count) = protocol.batch_transactions {
            self.within("protocol.batchTransactions", count, 1, 1_000_000);
        }
        self.within("warmup", spec.warmup, zero, Span::secs(3_600));
        self.within("duration", spec.duration, Span::secs(1), LONGEST_WINDOW);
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
            self.within("resources.cpu", cpu, MIN_CORES, MAX_CORES);
        }
        if let Some(memory) = spec.resources.memory {
            self.within("resources.memory", memory, Size(16 << 20), Size(1 << 40));
        }
        if let Some(bandwidth) = spec.network.bandwidth {
            self.within("network.bandwidth", bandwidth, MIN_BANDWIDTH, MAX_BANDWIDTH);
        }
        if let Some(bandwidth) = spec.network.link_bandwidth {
            self.within(
                "network.linkBandwidth",
                bandwidth,
                MIN_BANDWIDTH,
                MAX_BANDWIDTH,
            );
        }
    }

    fn check_network(&mut self, spec: &Spec) {
        let network = &spec.network;
        if network.emulator == Emulator::None && spec.topology().beyond_regions().is_some() {
            self.refuse(
                "network.emulator",
                "`none` cannot give the delay, loss or bandwidth asked for; use `auto`",
            );
        }
        if network.emulator == Emulator::Builtin
            && let Some(field) = spec.needs_packets()
        {
            self.refuse(
                field,
                "the built-in emulator drops no packets, and hides the network from TCP; use `emulator: auto`",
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
        let mut round = 3 * delay + protocol.vote_grace.0;
        let mut wait = "voteGrace";
        let traits = protocol.name.traits();
        if traits.has_leaders && traits.has_dag() {
            round += protocol.header_wait().unwrap_or_default();
            wait = "headerDelay";
        }
        if protocol.longest_timeout() <= round {
            self.refuse(
                "protocol.timeout",
                format!(
                    "{} would end healthy rounds, which take up to {} here (three one-way delays and {wait}); \
                     use {} or more",
                    protocol.timeout,
                    Span(round),
                    Span(2 * round),
                ),
            );
        } else if protocol.timeout.0 <= round {
            self.warn(
                "protocol.timeout",
                "ends healthy rounds, so each commit waits for timeoutBackoff to lengthen it",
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
        let first_commit = 2 * traits.round_trips_to_first_commit * delay
            + 3 * protocol.vote_grace.0
            + protocol.batch_delay.0
            + 2 * u32::from(protocol.batch_acks) * delay
            + protocol.waits_for_batches(delay);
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

    fn check_goals(&mut self, spec: &Spec) {
        // Only a valid load has a mean.
        let offered = self.errors.is_empty().then(|| spec.mean_rate()).flatten();
        match (spec.require.throughput, offered) {
            (Some(Rate::Search | Rate::ClosedLoop), _) => {
                self.refuse(
                    "require.throughput",
                    "write whole transactions a second, like `9500`",
                );
            }
            (Some(Rate::Fixed(least)), Some(offered)) if least as f64 > offered.round() => {
                self.warn(
                    "require.throughput",
                    format!("is more than the {offered:.0} tx/s that are offered, so the run will miss it"),
                );
            }
            _ => {}
        }
    }
}
