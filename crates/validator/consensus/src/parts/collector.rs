//! Turns signatures into certificates, for every protocol and scheme.

use std::{collections::BTreeMap, time::Duration};

use quorumbench_crypto::{BadSigners, Certificate, Committee, Signature, Signed};

use crate::core::{
    Effects, Kind, Observation, Round, Setup, Statement, Task, TaskId, TaskResult, Time,
};

/// How many of each signer's commit votes are kept. They outlive their round, and a near
/// validator's come several rounds before a far one's.
const COMMIT_VOTES_KEPT: usize = 8;

/// Collects signatures by stake until they make a quorum, and blocklists those who send bad ones.
pub(crate) struct Collector {
    me: usize,
    committee: Committee,
    verifies_each: bool,
    grace: Duration,
    round: Round,
    decided: Round,
    /// By subject, which is a statement without the detail in which timeouts may differ.
    tallies: BTreeMap<Statement, Tally>,
    /// For each signer, the subjects on which [`Self::add`] holds its signature.
    latest: Vec<Vec<Statement>>,
    tasks: BTreeMap<TaskId, Pending>,
    blocklist: Vec<bool>,
    /// The stake that is not blocklisted.
    trusted_stake: u128,
}

/// A new certificate, and the statements that it proves.
pub(crate) struct Formed {
    /// One for each group of signers, by rising detail.
    pub statements: Vec<Statement>,
    pub certificate: Certificate,
}

#[derive(Default)]
struct Tally {
    ballots: BTreeMap<usize, Ballot>,
    /// The stake of the ballots in each state of [`Check`].
    stake: [u128; 3],
    grace_ends: Option<Time>,
    assembling: bool,
    /// An assembly has failed. Further ballots are checked one by one, or bad signers could take
    /// turns to spoil it.
    was_spoiled: bool,
}

struct Ballot {
    detail: u64,
    signature: Signature,
    check: Check,
}

#[derive(Clone, Copy, PartialEq)]
enum Check {
    Unchecked,
    Running,
    Passed,
}

enum Pending {
    Check {
        subject: Statement,
        signer: usize,
    },
    Assembly {
        subject: Statement,
        statements: Vec<Statement>,
        signers: Vec<usize>,
    },
}

impl Tally {
    fn insert(&mut self, committee: &Committee, signer: usize, ballot: Ballot) {
        self.stake[ballot.check as usize] += committee.stake(signer);
        self.ballots.insert(signer, ballot);
    }

    fn remove(&mut self, committee: &Committee, signer: usize) -> Option<Ballot> {
        let ballot = self.ballots.remove(&signer)?;
        self.stake[ballot.check as usize] -= committee.stake(signer);
        Some(ballot)
    }

    fn mark(&mut self, committee: &Committee, signer: usize, check: Check) {
        if let Some(ballot) = self.remove(committee, signer) {
            self.insert(committee, signer, Ballot { check, ..ballot });
        }
    }

    fn total(&self) -> u128 {
        self.stake.iter().sum()
    }
}

fn is_open(subject: &Statement, round: Round, decided: Round) -> bool {
    if subject.kind == Kind::CommitVote {
        subject.round > decided
    } else {
        subject.round >= round
    }
}

impl Collector {
    pub fn new(setup: &Setup) -> Self {
        Self {
            me: setup.me,
            committee: setup.committee.clone(),
            verifies_each: setup.spec.signatures.verifies_each(),
            grace: setup.spec.protocol.vote_grace.0,
            round: 0,
            decided: 0,
            tallies: BTreeMap::new(),
            latest: vec![Vec::new(); setup.committee.size()],
            tasks: BTreeMap::new(),
            blocklist: vec![false; setup.committee.size()],
            trusted_stake: setup.committee.total(),
        }
    }

    /// Adds a signature in a protocol with rounds. Only a signer's latest of each kind is kept, so
    /// memory is linear in the committee. `signer` must be the authenticated sender, since a bad
    /// signature is held against it.
    pub fn add(
        &mut self,
        signer: usize,
        statement: Statement,
        signature: Signature,
        fx: &mut Effects,
    ) {
        let subject = match statement.kind {
            Kind::Timeout => Statement {
                detail: 0,
                ..statement
            },
            _ => statement,
        };
        let earlier = || {
            self.latest[signer]
                .iter()
                .enumerate()
                .filter(|(_, other)| other.kind == subject.kind)
        };
        let limit = if subject.kind == Kind::CommitVote {
            COMMIT_VOTES_KEPT
        } else {
            1
        };
        let oldest = earlier()
            .min_by_key(|(_, other)| other.round)
            .filter(|_| earlier().count() == limit);
        if self.blocklist[signer]
            || !is_open(&subject, self.round, self.decided)
            || earlier().any(|(_, other)| other.round == subject.round)
            || oldest.is_some_and(|(_, oldest)| oldest.round > subject.round)
        {
            return;
        }
        match oldest.map(|(place, _)| place) {
            Some(place) => {
                let displaced = std::mem::replace(&mut self.latest[signer][place], subject);
                self.withdraw(displaced, signer);
            }
            None => self.latest[signer].push(subject),
        }
        self.cast(subject, signer, statement, signature, fx);
    }

    /// Adds a signature and displaces none, so the caller must bound how many statements are open.
    pub fn count(
        &mut self,
        signer: usize,
        statement: Statement,
        signature: Signature,
        fx: &mut Effects,
    ) {
        if !self.blocklist[signer]
            && self
                .tallies
                .get(&statement)
                .is_none_or(|it| !it.ballots.contains_key(&signer))
        {
            self.cast(statement, signer, statement, signature, fx);
        }
    }

    pub fn retain(&mut self, is_needed: impl Fn(&Statement) -> bool) {
        self.tallies.retain(|subject, _| is_needed(subject));
    }

    fn cast(
        &mut self,
        subject: Statement,
        signer: usize,
        statement: Statement,
        signature: Signature,
        fx: &mut Effects,
    ) {
        let check = if signer == self.me {
            Check::Passed
        } else {
            Check::Unchecked
        };
        let ballot = Ballot {
            detail: statement.detail,
            signature,
            check,
        };
        self.tallies
            .entry(subject)
            .or_default()
            .insert(&self.committee, signer, ballot);
        self.advance(subject, fx);
    }

    /// Forgets earlier rounds.
    pub fn enter(&mut self, round: Round, fx: &mut Effects) {
        self.round = round;
        self.on_decided(self.decided);
        for subject in self.tallies.keys().copied().collect::<Vec<_>>() {
            self.advance(subject, fx);
        }
    }

    pub fn on_decided(&mut self, decided: Round) {
        self.decided = decided;
        self.tallies
            .retain(|subject, _| is_open(subject, self.round, decided));
    }

    /// Ends the grace periods that are over.
    pub fn tick(&mut self, fx: &mut Effects) {
        let is_over =
            |tally: &Tally| !tally.assembling && tally.grace_ends.is_some_and(|end| end <= fx.now);
        let over = self
            .tallies
            .iter()
            .filter(|(_, tally)| is_over(tally))
            .map(|(subject, _)| *subject);
        for subject in over.collect::<Vec<_>>() {
            self.advance(subject, fx);
        }
    }

    /// The stake of those who sent a signature on `subject`, whatever its detail, that is not known
    /// to be bad.
    pub fn stake_behind(&self, subject: Statement) -> u128 {
        self.tallies.get(&subject).map_or(0, Tally::total)
    }

    pub fn deadline(&self, now: Time) -> Option<Time> {
        let waiting = self.tallies.values().filter(|tally| !tally.assembling);
        waiting
            .filter_map(|tally| tally.grace_ends)
            .filter(|end| *end > now)
            .min()
    }

    /// Returns the certificate, if `task` formed one.
    pub fn on_computed(
        &mut self,
        task: TaskId,
        result: &TaskResult,
        fx: &mut Effects,
    ) -> Option<Formed> {
        match (self.tasks.remove(&task)?, result) {
            (Pending::Check { subject, signer }, TaskResult::Verified(true)) => {
                self.tallies
                    .get_mut(&subject)?
                    .mark(&self.committee, signer, Check::Passed);
                self.advance(subject, fx);
            }
            (Pending::Check { subject, signer }, _) => {
                self.withdraw(subject, signer);
                if !self.verifies_each(subject) {
                    self.block(signer, fx);
                }
                self.advance(subject, fx);
            }
            (Pending::Assembly { statements, .. }, TaskResult::Assembled(Ok(certificate))) => {
                return Some(Formed {
                    statements,
                    certificate: certificate.clone(),
                });
            }
            (
                Pending::Assembly {
                    subject, signers, ..
                },
                TaskResult::Assembled(Err(BadSigners(bad))),
            ) => {
                for signer in bad {
                    self.withdraw(subject, *signer);
                    self.block(*signer, fx);
                }
                let tally = self.tallies.get_mut(&subject)?;
                tally.assembling = false;
                tally.was_spoiled = true;
                // The others may have passed only together, so the next assembly is verified again.
                for signer in signers {
                    tally.mark(&self.committee, signer, Check::Passed);
                }
                if !bad.is_empty() {
                    self.advance(subject, fx);
                }
            }
            (Pending::Assembly { .. }, _) => {}
        }
        None
    }

    fn block(&mut self, signer: usize, fx: &mut Effects) {
        if !self.blocklist[signer] {
            self.blocklist[signer] = true;
            self.trusted_stake -= self.committee.stake(signer);
            fx.observe(Observation::Blocklisted(signer));
        }
    }

    fn withdraw(&mut self, subject: Statement, signer: usize) {
        if let Some(tally) = self.tallies.get_mut(&subject) {
            tally.remove(&self.committee, signer);
            if tally.ballots.is_empty() {
                self.tallies.remove(&subject);
            }
        }
    }

    fn grace_for(&self, subject: Statement) -> Duration {
        if matches!(subject.kind, Kind::Timeout | Kind::CommitVote) {
            Duration::ZERO
        } else {
            self.grace
        }
    }

    fn verifies_each(&self, subject: Statement) -> bool {
        self.verifies_each && subject.kind != Kind::Coin
    }

    /// Starts the checks or the assembly that the tally of `subject` is ready for.
    fn advance(&mut self, subject: Statement, fx: &mut Effects) {
        let verified = self.verifies_each(subject);
        let grace = self.grace_for(subject);
        let checks_each = verified
            || self
                .tallies
                .get(&subject)
                .is_some_and(|tally| tally.was_spoiled);
        if checks_each {
            self.start_checks(subject, fx);
        }
        let Some(tally) = self
            .tallies
            .get_mut(&subject)
            .filter(|tally| !tally.assembling)
        else {
            return;
        };
        let usable = if checks_each {
            tally.stake[Check::Passed as usize]
        } else {
            tally.total()
        };
        if usable < self.committee.quorum() {
            return;
        }
        let grace_ends = *tally.grace_ends.get_or_insert(fx.now + grace);
        // There is no point in waiting once everyone who is not blocklisted has signed.
        if grace_ends > fx.now && usable < self.trusted_stake {
            return;
        }
        let mut groups: BTreeMap<Statement, Vec<Signed>> = BTreeMap::new();
        for (signer, ballot) in tally
            .ballots
            .iter()
            .filter(|(_, ballot)| !checks_each || ballot.check == Check::Passed)
        {
            let signed = Signed {
                signer: *signer,
                signature: ballot.signature.clone(),
            };
            groups
                .entry(Statement {
                    detail: ballot.detail,
                    ..subject
                })
                .or_default()
                .push(signed);
        }
        tally.assembling = true;
        let statements = groups.keys().copied().collect();
        let signers = groups
            .values()
            .flatten()
            .map(|signed| signed.signer)
            .collect();
        let task = fx.compute(Task::Assemble {
            groups: groups.into_iter().collect(),
            verified,
        });
        self.tasks.insert(
            task,
            Pending::Assembly {
                subject,
                statements,
                signers,
            },
        );
    }

    /// Checks no more signatures than the certificate will hold.
    fn start_checks(&mut self, subject: Statement, fx: &mut Effects) {
        let wanted = if self.grace_for(subject).is_zero() {
            self.committee.quorum()
        } else {
            u128::MAX
        };
        let Some(tally) = self
            .tallies
            .get_mut(&subject)
            .filter(|tally| !tally.assembling)
        else {
            return;
        };
        // Faulty validators alone must not be able to order work for rounds that may never come.
        if subject.round > self.round
            && !tally.was_spoiled
            && tally.total() <= self.committee.tolerated()
        {
            return;
        }
        while tally.total() - tally.stake[Check::Unchecked as usize] < wanted {
            let Some((&signer, ballot)) = tally
                .ballots
                .iter()
                .find(|(_, ballot)| ballot.check == Check::Unchecked)
            else {
                return;
            };
            let signed = Signed {
                signer,
                signature: ballot.signature.clone(),
            };
            let task = fx.compute(Task::Verify(
                Statement {
                    detail: ballot.detail,
                    ..subject
                },
                signed,
            ));
            self.tasks.insert(task, Pending::Check { subject, signer });
            tally.mark(&self.committee, signer, Check::Running);
        }
    }
}
