//! The parts of the mean latency that a setting could remove. Each is measured where validators
//! report their stages, and otherwise worked out from the manifest and their counters.

use std::time::Duration;

use quorumbench_contract::SIGNATURE_ACTIVITIES;
use quorumbench_results::{Bottleneck, Resource, tally::Tally};
use quorumbench_spec::{Batching, Durability, Protocol, Verify, quantity::Span, trial::Timing};
use quorumbench_stats::median;

use super::{Clues, DOMINANT_SHARE, Remedy, bottleneck, millis};

/// A batch can be ordered once it has gone to a quorum, which is this share of the peers.
const QUORUM_SHARE: f64 = 2.0 / 3.0;

pub(super) struct Part {
    pub ms: f64,
    /// Its reason is still only the subject of a sentence.
    pub bottleneck: Bottleneck,
}

impl Part {
    pub fn new(
        ms: f64,
        resource: Resource,
        validators: Vec<usize>,
        subject: &str,
        remedy: Remedy,
    ) -> Self {
        let bottleneck = bottleneck(resource, validators, subject.into(), remedy);
        Self { ms, bottleneck }
    }

    pub fn named(self, mean_ms: f64) -> Bottleneck {
        let reason = format!(
            "{} took about {} of the mean latency of {}.",
            self.bottleneck.reason,
            millis(self.ms.min(mean_ms)),
            millis(mean_ms)
        );
        Bottleneck {
            reason,
            ..self.bottleneck
        }
    }
}

fn in_ms(time: Duration) -> f64 {
    1e3 * time.as_secs_f64()
}

impl Clues<'_> {
    pub(super) fn parts(&self) -> Vec<Part> {
        let parts = [
            Some(self.batching()),
            self.header_delay(),
            self.batch_acks(),
            self.execution(),
            self.timeouts(),
            self.stranded_load(),
            self.signatures(),
            self.storing_votes(),
            self.vote_grace(),
            self.sending(Resource::Upload),
            self.sending(Resource::Link),
        ];
        parts.into_iter().flatten().collect()
    }

    /// The transactions a second that fall due at a validator.
    pub(super) fn rate_at(&self, id: usize) -> f64 {
        self.measurement.offered_tps as f64 * self.load_shares[id]
    }

    pub(super) fn batch_size_setting(&self) -> &'static str {
        if self.spec.batch_bytes() < self.spec.protocol.batch_size.0 {
            "protocol.batchTransactions"
        } else {
            "protocol.batchSize"
        }
    }

    /// How long a validator's batch is open, in milliseconds, and the setting that closes it.
    pub(super) fn batch_time(&self, id: usize) -> (f64, &'static str) {
        let delay = in_ms(self.spec.protocol.batch_delay.0);
        let transactions = self.spec.batch_bytes() as f64 / self.spec.load.mean_bytes();
        let filling = 1e3 * transactions / self.rate_at(id);
        if filling < delay {
            (filling, self.batch_size_setting())
        } else {
            (delay, "protocol.batchDelay")
        }
    }

    fn with_clients(&self) -> Vec<usize> {
        let ids = self.correct();
        ids.filter(|id| self.load_shares[*id] > 0.0).collect()
    }

    /// The mean of a time at each validator, by its share of the load.
    fn by_load(&self, ms_at: impl Fn(usize) -> f64) -> f64 {
        let ids = self.with_clients().into_iter();
        ids.map(|id| self.load_shares[id] * ms_at(id)).sum()
    }

    /// The round trips of a commit, in each of which a quorum votes.
    fn voting_steps(&self) -> f64 {
        f64::from(self.spec.protocol.name.traits().round_trips_to_first_commit - 1)
    }

    /// How long a batch must wait for its turn anyway, in milliseconds.
    fn slot_ms(&self) -> f64 {
        match self.spec.protocol.batching() {
            Batching::ClosesWhenDue => 0.0,
            Batching::FillsUntilTaken => self.quorum_round_trip_ms,
        }
    }

    fn batching(&self) -> Part {
        let expected = self.by_load(|id| {
            let (open_ms, _) = self.batch_time(id);
            // The first transaction waits for all of that time, and the others for half.
            let transactions = 1.0 + self.rate_at(id) * open_ms / 1e3;
            open_ms / 2.0 * (1.0 + 1.0 / transactions)
        });
        let delay = in_ms(self.spec.protocol.batch_delay.0);
        let ms = match self.measurement.stages_ms {
            _ if delay < self.slot_ms() => 0.0,
            Some(stages) => stages.batching.min(delay),
            None => expected,
        };
        let validators = self.with_clients();
        let busiest = (validators.iter().copied())
            .max_by(|a, b| self.load_shares[*a].total_cmp(&self.load_shares[*b]));
        let (_, setting) = self.batch_time(busiest.unwrap_or(0));
        let remedy = Remedy(setting, format!("Lower {setting}."));
        let subject = "Waiting for batches to close";
        Part::new(ms, Resource::Batching, validators, subject, remedy)
    }

    /// The rounds of a DAG last longer than their messages take while vertices wait for batches.
    fn header_delay(&self) -> Option<Part> {
        let protocol = &self.spec.protocol;
        let header_delay = protocol.header_delay?;
        let filling_ms = self.by_load(|id| self.batch_time(id).0) * protocol.full_vertex() as f64;
        let filling = Duration::try_from_secs_f64(filling_ms / 1e3).ok()?;
        let as_run = Protocol {
            header_delay: Some(header_delay.min(Span(filling))),
            ..protocol.clone()
        };
        let delay = Duration::try_from_secs_f64(self.quorum_round_trip_ms / 2e3).ok()?;
        let ms = in_ms(as_run.waits_for_batches(delay));
        let remedy = Remedy("protocol.headerDelay", "Lower protocol.headerDelay.".into());
        let subject = "Vertices' waits for batches";
        (ms > 0.0).then(|| Part::new(ms, Resource::Batching, self.everyone(), subject, remedy))
    }

    /// With `optimisticBatches`, only the few batches that their own authors propose wait.
    fn batch_acks(&self) -> Option<Part> {
        let protocol = &self.spec.protocol;
        let advice = "Set protocol.batchAcks to false.";
        let remedy = Remedy("protocol.batchAcks", advice.into());
        let subject = "Waiting for a quorum to acknowledge each batch";
        let ms = self.quorum_round_trip_ms;
        (protocol.batch_acks && !protocol.optimistic_batches)
            .then(|| Part::new(ms, Resource::Batching, self.everyone(), subject, remedy))
    }

    fn execution(&self) -> Option<Part> {
        let spec = self.spec;
        let cores = |id: usize| spec.execution_cores(id);
        let with_clients = self.with_clients();
        let slowest = *(with_clients.iter()).min_by(|a, b| cores(**a).total_cmp(&cores(**b)))?;
        let per_transaction = in_ms(spec.execution.per_transaction.0);
        // A transaction waits for about half of what commits with it.
        let expected = self.by_load(|id| {
            let commit_ms = self.batch_time(id).0.max(self.quorum_round_trip_ms);
            let transactions = self.measurement.offered_tps as f64 * commit_ms / 1e3;
            per_transaction * (transactions / 2.0 / cores(id)).max(1.0)
        });
        let stages = self.measurement.stages_ms;
        let ms = stages.map_or(expected, |stages| stages.execution);
        let validators = with_clients.into_iter();
        let validators = validators
            .filter(|id| cores(*id) == cores(slowest))
            .collect();
        let remedy = self.relieve(Resource::Execution, slowest, &self.uses.in_window[slowest]);
        (spec.execution.takes_time())
            .then(|| Part::new(ms, Resource::Execution, validators, "Execution", remedy))
    }

    fn timeouts(&self) -> Option<Part> {
        let spec = self.spec;
        let has_leaders = spec.protocol.name.traits().has_leaders;
        let count = (self.measurement.timeouts).filter(|count| *count > 0 && has_leaders)?;
        let window = Timing::of(spec).window;
        let travel_ms = self.travel().expected_ms;
        let gaps = self.observed.tally.gaps(self.observed.now);
        let outages = gaps.filter(|gap| gap.end - gap.start >= spec.protocol.timeout.0);
        // The load that falls due in a gap waits for half of it, and what was under way for all.
        let waits = outages.map(|gap| {
            let length = in_ms(
                gap.end
                    .min(window.end)
                    .saturating_sub(gap.start.max(window.start)),
            );
            length * (length / 2.0 + travel_ms)
        });
        let ms = waits.sum::<f64>() / in_ms(spec.duration.0);
        let (validators, remedy) = self.timeout_remedy();
        let subject = match count {
            1 => "The round that timed out".into(),
            _ => format!("The {count} rounds that timed out"),
        };
        Some(Part::new(
            ms,
            Resource::Timeouts,
            validators,
            &subject,
            remedy,
        ))
    }

    /// What the load at validators that were down or cut off waited for longer than the rest.
    fn stranded_load(&self) -> Option<Part> {
        let silenced = self.spec.victims_of(|fault| fault.kind.silences());
        if silenced.is_empty() {
            return None;
        }
        let theirs = Tally::sum(silenced.iter().map(|id| &self.tallies[*id]));
        let all = self.observed.tally;
        let share = theirs.transactions.committed as f64 / all.transactions.committed as f64;
        let excess = theirs.latency_ms()?.mean - self.measurement.latency_ms?.mean;
        let ms = Some(excess * share / (1.0 - share)).filter(|ms| ms.is_finite() && *ms > 0.0)?;
        let (resource, subject, advice) = match self.spec.load.failover {
            Some(_) => (
                Resource::Timeouts,
                "Clients' waits before they failed over",
                "Lower load.failover.",
            ),
            None => (
                Resource::Link,
                "The waits of load at validators that were cut off",
                "Set load.failover, so that their clients try another validator.",
            ),
        };
        let remedy = Remedy("load.failover", advice.into());
        let validators = silenced.into_iter().collect();
        Some(Part::new(ms, resource, validators, subject, remedy))
    }

    fn signatures(&self) -> Option<Part> {
        let spec = self.spec;
        let measured = self
            .measurement
            .signatures_ms
            .zip(self.measurement.stages_ms);
        let ms = match measured {
            Some((signatures, stages)) if stages.agreement > 0.0 => {
                // Inclusion waits for a round or a slot too, with the same signatures in it.
                let share = (signatures.signing + signatures.verifying) / stages.agreement;
                share * (stages.agreement + stages.inclusion.min(stages.agreement / 2.0))
            }
            _ => self.signature_ms_per_round()? * self.voting_steps(),
        };
        let throttled: Vec<_> = self.correct().filter(|id| self.speed(*id) < 1.0).collect();
        let verifies_each = spec.signatures.verify == Some(Verify::Each);
        let remedy = match throttled.first() {
            Some(id) => {
                let setting = spec.topology().cores_field(*id);
                let advice = format!("Give each validator at least one whole core in {setting}.");
                Remedy(setting, advice)
            }
            None if verifies_each && spec.signatures.scheme.checks_at_once() => Remedy(
                "signatures.verify",
                "Set signatures.verify to optimistic.".into(),
            ),
            None => Remedy(
                "signatures.scheme",
                "Use a faster signatures.scheme.".into(),
            ),
        };
        let validators = if throttled.is_empty() {
            self.everyone()
        } else {
            throttled
        };
        let subject = "Signing and verifying";
        Some(Part::new(ms, Resource::Cpu, validators, subject, remedy))
    }

    /// How fast one of a validator's threads runs, where 1 is a whole core.
    fn speed(&self, id: usize) -> f64 {
        let cores = self.spec.topology().cores(id);
        cores.map_or(1.0, |cores| (cores.0 as f64 / 1e3).min(1.0))
    }

    /// From CPU times: the leader certifies, and then a voter checks the proposal and signs.
    fn signature_ms_per_round(&self) -> Option<f64> {
        const CERTIFYING: [&str; 2] = ["verify_vote", "assemble"];
        if !self.spec.protocol.name.traits().has_chain() {
            return None;
        }
        let round_ms = self.measurement.round_ms?;
        let voting = median(self.correct().map(|id| {
            let activities = self.uses.in_window[id].cores_by_activity.iter();
            let of_a_voter = activities.filter(|(name, _)| {
                SIGNATURE_ACTIVITIES.contains(&name.as_str())
                    && !CERTIFYING.contains(&name.as_str())
            });
            of_a_voter.map(|(_, cores)| cores).sum::<f64>() * round_ms / self.speed(id)
        }))?;
        let slowness: f64 = self.everyone().iter().map(|id| 1.0 / self.speed(*id)).sum();
        let certifying = self.measurement.certify_ms? * slowness / self.spec.validators as f64;
        Some(certifying + voting)
    }

    /// For a run that fell behind although no resource was full.
    pub(super) fn slow_signatures(&self) -> Option<Bottleneck> {
        let time = self.measurement.signatures_ms?;
        let share = (time.signing + time.verifying) / self.measurement.stages_ms?.agreement;
        let reason = format!(
            "Signing and verifying took {:.0}% of the time of agreement.",
            100.0 * share
        );
        let found = self.signatures()?.bottleneck;
        (share >= DOMINANT_SHARE).then_some(Bottleneck { reason, ..found })
    }

    fn storing_votes(&self) -> Option<Part> {
        // A thread that waits for a core seems to wait for the disk.
        if self.measurement.host_saturated == Some(true) {
            return None;
        }
        let uses = &self.uses.in_window;
        let timed = |id: usize| Some((id, uses[id].vote_write_ms?));
        let mut writes: Vec<_> = self.correct().filter_map(timed).collect();
        writes.sort_by(|a, b| b.1.total_cmp(&a.1));
        // A quorum can do without the slowest, as long as they have at most f.
        let topology = self.spec.topology();
        let mut slowest_stake = 0;
        let (_, write_ms) = *writes.iter().find(|(id, _)| {
            slowest_stake += topology.stake(*id);
            slowest_stake > topology.tolerated_stake()
        })?;
        let slow = writes.iter().filter(|(_, ms)| *ms >= write_ms / 2.0);
        let mut validators: Vec<_> = slow.map(|(id, _)| *id).collect();
        validators.sort_unstable();
        let (syncs, advice) = match self.spec.storage.sync {
            Durability::All => (2.0, "Use a faster disk, or set storage.sync to votes."),
            Durability::Votes => (
                1.0,
                "Use a faster disk; storage.sync: none shows what that gains.",
            ),
            Durability::None => (1.0, "Use a faster disk: storage.sync is off already."),
        };
        let ms = write_ms * syncs * self.voting_steps();
        let remedy = Remedy("storage.sync", advice.into());
        let subject = "Storing votes before they left";
        Some(Part::new(ms, Resource::Disk, validators, subject, remedy))
    }

    /// A leader waits out the grace only for votes that never come.
    fn vote_grace(&self) -> Option<Part> {
        let spec = self.spec;
        let silenced = spec.victims_of(|fault| fault.kind.silences() && fault.length.is_none());
        let ms = in_ms(spec.protocol.vote_grace.0) * self.voting_steps();
        let remedy = Remedy("protocol.voteGrace", "Lower protocol.voteGrace.".into());
        let subject = "Waiting for the votes beyond a quorum";
        let validators = Vec::from_iter(silenced);
        (ms > 0.0 && !validators.is_empty())
            .then(|| Part::new(ms, Resource::Timeouts, validators, subject, remedy))
    }

    /// The time that a batch needs on an upload or a link, even with no queue before it.
    fn sending(&self, resource: Resource) -> Option<Part> {
        let uses = &self.uses.in_window;
        let percent = |id: usize| uses[id].percent.of(resource).unwrap_or(0.0);
        let slot_ms = self.slot_ms();
        let ms_at = |id: usize| {
            let between_batches = self.batch_time(id).0.max(slot_ms);
            between_batches * percent(id) / 100.0
        };
        let with_clients = self.with_clients();
        let slowest = *(with_clients.iter()).max_by(|a, b| ms_at(**a).total_cmp(&ms_at(**b)))?;
        let validators = with_clients.into_iter();
        let validators = validators.filter(|id| ms_at(*id) >= ms_at(slowest) / 2.0);
        let (share, subject) = match resource {
            Resource::Upload => (QUORUM_SHARE, "Sending each batch through the upload"),
            _ => (1.0, "Sending each batch over a link"),
        };
        let ms = share * self.by_load(ms_at);
        let remedy = self.relieve(resource, slowest, &uses[slowest]);
        (ms > 0.0).then(|| Part::new(ms, resource, validators.collect(), subject, remedy))
    }

    pub(super) fn unexplained(&self, mean_ms: f64, explained_ms: f64) -> Bottleneck {
        self.protocol_itself(format!(
            "No measured resource was busy, and batches and round trips explain only about {} of the mean \
             latency of {}. The rest is in the protocol's own steps.",
            millis(explained_ms),
            millis(mean_ms)
        ))
    }
}
