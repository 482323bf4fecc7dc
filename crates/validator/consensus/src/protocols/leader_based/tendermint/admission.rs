//! What a message must prove before it may change anything.

use quorumbench_crypto::Signed;

use super::{
    Tendermint,
    messages::{Certified, Evidence, Message},
    view::View,
};
use crate::{
    core::{FamilyMessage, Task},
    protocols::leader_based::chain::Block,
};

/// A proposal may come before its round starts here, so those of a few rounds are held.
const ROUNDS_HELD: u64 = 4;

impl Tendermint {
    /// `None` when the message is malformed or of no use.
    pub(super) fn checks_of(&self, from: usize, message: &Message) -> Option<Vec<Task>> {
        match message {
            Message::Proposal {
                view,
                block,
                evidence,
                signature,
            } => {
                if !self.awaits(*view)
                    || !is_justified(*view, block, evidence)
                    || from != self.chain.leader(view.turn())
                {
                    return None;
                }
                let signed = Signed {
                    signer: from,
                    signature: signature.clone(),
                };
                // A prevote relies on the proposal's own polka, even if a higher one is known.
                let polka = evidence.polka.iter();
                let polka = polka.filter(|it| Some(it.ballot) != self.voter.valid());
                let mut checks = self.commit_check(evidence);
                checks.extend(polka.map(Certified::check));
                checks.push(Task::Verify(message.statement()?, signed));
                Some(checks)
            }
            Message::Evidence(evidence) if evidence.is_well_formed() => {
                let polka = evidence.polka.iter();
                let polka = polka.filter(|it| self.voter.lacks_polka(it.ballot));
                let mut checks = self.commit_check(evidence);
                checks.extend(polka.map(Certified::check));
                Some(checks)
            }
            Message::Evidence(_) | Message::Vote { .. } => None,
        }
    }

    fn commit_check(&self, evidence: &Evidence) -> Vec<Task> {
        let commit = evidence.commit.iter();
        let news = commit.filter(|it| self.voter.lacks_commit(it.ballot));
        news.map(Certified::check).collect()
    }

    /// Only a proposer's first proposal counts. One for a later height brings its own commit.
    pub(super) fn awaits(&self, view: View) -> bool {
        let earliest = self.voter.view().max(view.first());
        view >= earliest
            && (view.height() > self.voter.view().height() || view.0 - earliest.0 <= ROUNDS_HELD)
            && !self.proposals.contains_key(&view)
    }
}

/// Lines 22 and 28: a block is either built for this turn, or has a polka from an earlier round.
fn is_justified(view: View, block: &Block, evidence: &Evidence) -> bool {
    let has_its_place = match &evidence.polka {
        None => block.round == view.turn(),
        Some(Certified { ballot, .. }) => {
            ballot.block == block.reference() && (view.first()..view).contains(&ballot.view)
        }
    };
    has_its_place
        && evidence.is_well_formed()
        && block.parent == evidence.decided()
        && View::after(block.parent) == view.first()
}
