//! What a message must prove before it may change anything.

use quorumbench_crypto::Signed;

use super::{
    Jolteon,
    messages::{self, Entry, Message, verify_qc, verify_tc},
};
use crate::{
    Round, Task,
    chain::{Block, Checkpoint},
};

impl Jolteon {
    /// The checks that `message` must pass, or nothing if it is malformed or of no use.
    pub(super) fn checks(&self, from: usize, message: &crate::Message) -> Option<Vec<Task>> {
        match message {
            crate::Message::Pruned { item, checkpoint } => {
                let useful = self.chain.could_skip(item, checkpoint) && proves_commit(checkpoint);
                useful.then(|| vec![verify_qc(&checkpoint.proof.qc)])
            }
            crate::Message::Jolteon(message) => match &**message {
                Message::Proposal { block, entry, signature } => {
                    let mut checks = self.proposal_checks(from, block, entry)?;
                    let signed = Signed { signer: from, signature: signature.clone() };
                    checks.push(Task::Verify(messages::proposal(block.reference()), signed));
                    Some(checks)
                }
                Message::Timeout { round, entry, .. } | Message::Advance { round, entry } => {
                    self.entry_checks(*round, entry)
                }
                Message::Vote { .. } => None,
            },
            _ => None,
        }
    }

    /// A vote relies on the proposal's own certificates, so only known statements go unchecked.
    fn proposal_checks(&self, from: usize, block: &Block, entry: &Entry) -> Option<Vec<Task>> {
        let expected = from == self.leaders.of(block.round) && block.round > self.last_proposal_round;
        if !expected || block.parent != entry.qc.block || !self.is_current(block.round, entry) {
            return None;
        }
        let known = self.voter.entry();
        let known_tc = known.tc.as_ref().map(|tc| (tc.round, &tc.reported));
        let is_genesis = entry.qc.block == Default::default();
        let qc = (entry.qc.block != known.qc.block && !is_genesis).then(|| verify_qc(&entry.qc));
        let tc = entry.tc.as_ref().filter(|tc| known_tc != Some((tc.round, &tc.reported)));
        Some(qc.into_iter().chain(tc.map(verify_tc)).collect())
    }

    /// Certificates that would change nothing are not checked, and will not be kept.
    fn entry_checks(&self, round: Round, entry: &Entry) -> Option<Vec<Task>> {
        let qc = (entry.qc.block.round > self.voter.high_qc().block.round).then(|| verify_qc(&entry.qc));
        let tc = entry.tc.as_ref().filter(|tc| tc.round >= self.voter.round());
        self.is_current(round, entry).then(|| qc.into_iter().chain(tc.map(verify_tc)).collect())
    }

    fn is_current(&self, round: Round, entry: &Entry) -> bool {
        let small = entry.tc.as_ref().is_none_or(|tc| tc.reported.len() <= self.validators);
        round >= self.voter.round() && small && entry.justifies(round)
    }
}

/// The commit rule, on a checkpoint: its block has a certified child in the very next round.
fn proves_commit(checkpoint: &Checkpoint) -> bool {
    let follows = |child: &Block| checkpoint.block.round.checked_add(1) == Some(child.round);
    matches!(checkpoint.proof.descendants.as_slice(), [child] if follows(child)) && checkpoint.is_linked()
}
