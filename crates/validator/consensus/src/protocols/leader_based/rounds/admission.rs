//! What a message must prove before it may change anything.

use quorumbench_crypto::Signed;

use super::{
    Rounds, Rules,
    messages::{Entry, Message, Tc, verify_qc, verify_tc},
};
use crate::{
    core::{FamilyMessage, Round, Task},
    protocols::leader_based::chain::Block,
};

impl<R: Rules> Rounds<R> {
    /// The checks that `message` must pass. `None` when it is malformed or of no use.
    pub(super) fn round_checks(&self, from: usize, message: &Message) -> Option<Vec<Task>> {
        let (mut checks, block, signature) = match message {
            Message::Proposal {
                block,
                entry,
                signature,
            } => (self.proposal_checks(block, entry)?, block, signature),
            Message::OptimisticProposal { block, signature } => {
                if !self.rules.wants_optimistic(&self.state, block) {
                    return None;
                }
                (Vec::new(), block, signature)
            }
            Message::Timeout { round, .. } if *round < self.state.round() => return None,
            Message::Timeout { round, entry, .. } | Message::Advance { round, entry } => {
                return self.entry_checks(*round, entry);
            }
            Message::Vote { .. } => return None,
        };
        checks.push(Task::Verify(
            message.statement()?,
            Signed {
                signer: from,
                signature: signature.clone(),
            },
        ));
        (from == self.state.chain.leader(block.round)).then_some(checks)
    }

    /// Rule 3 (vote), as far as it concerns certificates. A vote relies on the proposal's own
    /// certificates, so a check is skipped only when the same statement is known to hold.
    fn proposal_checks(&self, block: &Block, entry: &Entry) -> Option<Vec<Task>> {
        // Only a leader's first proposal counts.
        let is_awaited = if self.state.proposal.is_some() {
            block.round > self.state.round()
        } else {
            block.round >= self.state.round()
        };
        if !is_awaited || block.parent != entry.qc.block || !self.is_well_formed(block.round, entry)
        {
            return None;
        }
        let known = self.state.voter.entry();
        let known_tc = known.tc.as_ref().map(|tc| (tc.round, &tc.reported));
        let is_genesis = entry.qc.block == Default::default();
        let qc = (entry.qc.block != known.qc.block && !is_genesis).then(|| verify_qc(&entry.qc));
        let tc = entry
            .tc
            .as_ref()
            .filter(|tc| known_tc != Some((tc.round, &tc.reported)));
        Some(qc.into_iter().chain(tc.map(verify_tc)).collect())
    }

    /// Certificates that would change nothing are not checked, and will not be kept.
    fn entry_checks(&self, round: Round, entry: &Entry) -> Option<Vec<Task>> {
        let qc = self.wants(&entry.qc).then(|| verify_qc(&entry.qc));
        let tc = entry
            .tc
            .as_ref()
            .filter(|tc| tc.leads_to > self.state.round());
        self.is_well_formed(round, entry)
            .then(|| qc.into_iter().chain(tc.map(verify_tc)).collect())
    }

    /// Whether `entry` would justify entering `round`, provided that its certificates are valid.
    fn is_well_formed(&self, round: Round, entry: &Entry) -> bool {
        let is_plausible = |tc: &Tc| {
            tc.reported.len() <= self.state.committee.size()
                && tc.leads_to == self.state.leaders.after_timeout(tc.round)
        };
        entry.tc.as_ref().is_none_or(is_plausible)
            && entry.leads_into(round)
            && (!R::EXTENDS_HIGHEST_REPORTED || entry.has_highest_reported())
    }
}
