//! Turns signatures into certificates, for every protocol and scheme.

use std::{collections::BTreeMap, time::Duration};

use quorumbench_crypto::{BadSigners, Certificate, Committee, Signature, Signed};
use quorumbench_experiment::spec::Verify;

use crate::{Effects, Kind, Observation, Outcome, Round, Setup, Statement, Task, TaskId, Time};

/// Keeps each validator's latest signature of each kind, so its memory is linear in the committee.
pub(crate) struct Collector {
    me: usize,
    committee: Committee,
    verify: Verify,
    grace: Duration,
    round: Round,
    /// By statement, without its detail.
    tallies: BTreeMap<Statement, Tally>,
    latest: BTreeMap<(Kind, usize), Statement>,
    tasks: BTreeMap<TaskId, Pending>,
    blocklist: Vec<bool>,
    /// The stake that is not blocklisted.
    trusted_stake: u64,
}

pub(crate) struct Formed {
    /// One for each group of signers, by rising detail.
    pub statements: Vec<Statement>,
    pub certificate: Certificate,
}

#[derive(Default)]
struct Tally {
    ballots: BTreeMap<usize, Ballot>,
    /// By [`Check`].
    stake: [u64; 3],
    grace_ends: Option<Time>,
    assembling: bool,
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
    Check { subject: Statement, signer: usize },
    Assembly { subject: Statement, statements: Vec<Statement> },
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

    fn total(&self) -> u64 {
        self.stake.iter().sum()
    }
}

impl Collector {
    pub fn new(setup: &Setup) -> Self {
        Self {
            me: setup.me,
            committee: setup.committee.clone(),
            verify: setup.spec.signatures.verify,
            grace: setup.spec.protocol.vote_grace.0,
            round: 0,
            tallies: BTreeMap::new(),
            latest: BTreeMap::new(),
            tasks: BTreeMap::new(),
            blocklist: vec![false; setup.committee.size()],
            trusted_stake: setup.committee.total(),
        }
    }

    /// `signer` must be the authenticated sender, since a bad signature is held against it.
    pub fn add(&mut self, signer: usize, statement: Statement, signature: Signature, fx: &mut Effects) {
        let earlier = self.latest.get(&(statement.kind, signer)).copied();
        if self.blocklist[signer]
            || statement.round < self.round
            || earlier.is_some_and(|earlier| earlier.round >= statement.round)
        {
            return;
        }
        if let Some(earlier) = earlier {
            self.withdraw(earlier, signer);
        }
        let subject = Statement { detail: 0, ..statement };
        self.latest.insert((statement.kind, signer), subject);
        let check = if signer == self.me { Check::Passed } else { Check::Unchecked };
        let ballot = Ballot { detail: statement.detail, signature, check };
        self.tallies.entry(subject).or_default().insert(&self.committee, signer, ballot);
        self.advance(subject, fx);
    }

    /// Forgets earlier rounds.
    pub fn enter(&mut self, round: Round, fx: &mut Effects) {
        self.round = round;
        self.tallies.retain(|subject, _| subject.round >= round);
        self.tick(fx);
    }

    pub fn tick(&mut self, fx: &mut Effects) {
        for subject in self.tallies.keys().copied().collect::<Vec<_>>() {
            self.advance(subject, fx);
        }
    }

    pub fn deadline(&self, now: Time) -> Option<Time> {
        let waiting = self.tallies.values().filter(|tally| !tally.assembling);
        waiting.filter_map(|tally| tally.grace_ends).filter(|end| *end > now).min()
    }

    pub fn on_computed(&mut self, task: TaskId, outcome: &Outcome, fx: &mut Effects) -> Option<Formed> {
        match (self.tasks.remove(&task)?, outcome) {
            (Pending::Check { subject, signer }, Outcome::Verified(true)) => {
                self.tallies.get_mut(&subject)?.mark(&self.committee, signer, Check::Passed);
                self.advance(subject, fx);
            }
            (Pending::Check { subject, signer }, _) => {
                self.withdraw(subject, signer);
                self.advance(subject, fx);
            }
            (Pending::Assembly { statements, .. }, Outcome::Assembled(Ok(certificate))) => {
                return Some(Formed { statements, certificate: certificate.clone() });
            }
            (Pending::Assembly { subject, .. }, Outcome::Assembled(Err(BadSigners(bad)))) => {
                for signer in bad {
                    self.withdraw(subject, *signer);
                    self.block(*signer, fx);
                }
                self.tallies.get_mut(&subject)?.assembling = false;
                if !bad.is_empty() {
                    self.advance(subject, fx);
                }
            }
            (Pending::Assembly { .. }, _) => {}
        }
        None
    }

    fn block(&mut self, signer: usize, fx: &mut Effects) {
        if !std::mem::replace(&mut self.blocklist[signer], true) {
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
        if subject.kind == Kind::Timeout { Duration::ZERO } else { self.grace }
    }

    fn advance(&mut self, subject: Statement, fx: &mut Effects) {
        let (each, grace) = (self.verify == Verify::Each, self.grace_for(subject));
        if each {
            self.start_checks(subject, fx);
        }
        let Some(tally) = self.tallies.get_mut(&subject).filter(|tally| !tally.assembling) else {
            return;
        };
        let usable = if each { tally.stake[Check::Passed as usize] } else { tally.total() };
        if usable < self.committee.quorum() {
            return;
        }
        if *tally.grace_ends.get_or_insert(fx.now + grace) > fx.now && usable < self.trusted_stake {
            return;
        }
        let mut groups: BTreeMap<Statement, Vec<Signed>> = BTreeMap::new();
        for (signer, ballot) in tally.ballots.iter().filter(|(_, ballot)| !each || ballot.check == Check::Passed) {
            let signed = Signed { signer: *signer, signature: ballot.signature.clone() };
            groups.entry(Statement { detail: ballot.detail, ..subject }).or_default().push(signed);
        }
        tally.assembling = true;
        let statements = groups.keys().copied().collect();
        let task = fx.compute(Task::Assemble { groups: groups.into_iter().collect(), verified: each });
        self.tasks.insert(task, Pending::Assembly { subject, statements });
    }

    /// Checks no more signatures than the certificate will hold.
    fn start_checks(&mut self, subject: Statement, fx: &mut Effects) {
        let wanted = if self.grace_for(subject).is_zero() { self.committee.quorum() } else { u64::MAX };
        let Some(tally) = self.tallies.get_mut(&subject).filter(|tally| !tally.assembling) else {
            return;
        };
        // Faulty validators alone must not be able to order work for rounds that may never come.
        if subject.round > self.round && tally.total() <= self.committee.tolerated() {
            return;
        }
        while tally.total() - tally.stake[Check::Unchecked as usize] < wanted {
            let Some((&signer, ballot)) = tally.ballots.iter().find(|(_, ballot)| ballot.check == Check::Unchecked)
            else {
                return;
            };
            let signed = Signed { signer, signature: ballot.signature.clone() };
            let task = fx.compute(Task::Verify(Statement { detail: ballot.detail, ..subject }, signed));
            self.tasks.insert(task, Pending::Check { subject, signer });
            tally.mark(&self.committee, signer, Check::Running);
        }
    }
}
