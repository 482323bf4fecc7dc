//! The certificates from the last finalization on. They say which view a validator is in, and which
//! blocks a proposal may extend.

use std::collections::BTreeMap;

use super::messages::{Ballot, Certified};
use crate::core::{BlockRef, Round};

/// Limits on one answer to a request. The asker repeats it for the rest.
pub(super) const MAX_IN_A_MESSAGE: usize = 64;
const ANSWER_BYTES: usize = 1 << 20;

#[derive(Default)]
pub(super) struct Certificates {
    finalization: Option<Certified>,
    /// By view. A view can be in both.
    notarizations: BTreeMap<Round, Certified>,
    nullifications: BTreeMap<Round, Certified>,
}

impl Certificates {
    /// Genesis counts as finalized.
    pub fn finalized(&self) -> BlockRef {
        let block = self.finalization.as_ref().and_then(|it| it.ballot.block());
        block.unwrap_or_default()
    }

    /// The certificate of the highest block that has one.
    fn highest(&self) -> Option<&Certified> {
        let notarization = self.notarizations.values().next_back();
        notarization.or(self.finalization.as_ref())
    }

    pub fn highest_block(&self) -> BlockRef {
        let block = self.highest().and_then(|it| it.ballot.block());
        block.unwrap_or_default()
    }

    /// The certificate that opened the present view.
    pub fn entry(&self) -> Option<&Certified> {
        let nullification = self.nullifications.values().next_back();
        let candidates = nullification.into_iter().chain(self.highest());
        candidates.max_by_key(|it| it.ballot.view())
    }

    /// Rules 5 and 6: any certificate opens the view after its own.
    pub fn view(&self) -> Round {
        self.entry().map_or(1, |it| it.ballot.view() + 1)
    }

    /// Whether a certificate for `ballot` would be news. Once it is not, it never is again.
    pub fn lacks(&self, ballot: Ballot) -> bool {
        let view = ballot.view();
        view > self.finalized().round
            && match ballot {
                Ballot::Notarize(_) => !self.notarizations.contains_key(&view),
                Ballot::Nullify(_) => !self.nullifications.contains_key(&view),
                Ballot::Finalize(_) => true,
            }
    }

    /// `certified` must be one that this [lacks](Self::lacks).
    pub fn insert(&mut self, certified: Certified) {
        let view = certified.ballot.view();
        match certified.ballot {
            Ballot::Notarize(_) => _ = self.notarizations.insert(view, certified),
            Ballot::Nullify(_) => _ = self.nullifications.insert(view, certified),
            Ballot::Finalize(_) => {
                self.notarizations = self.notarizations.split_off(&(view + 1));
                self.nullifications = self.nullifications.split_off(&(view + 1));
                self.finalization = Some(certified);
            }
        }
    }

    /// Rule 2: a block of `view` may extend `parent` if that is notarized, and every view between
    /// them is nullified. Otherwise this is the highest view whose certificate is missing.
    pub fn missing_for(&self, parent: BlockRef, view: Round) -> Option<Round> {
        let mut between = (parent.round + 1..view).rev();
        let not_nullified = between.find(|it| !self.nullifications.contains_key(it));
        let notarization = self.notarizations.get(&parent.round);
        let is_notarized = parent == self.finalized()
            || notarization.is_some_and(|it| it.ballot.block() == Some(parent));
        not_nullified.or((!is_notarized).then_some(parent.round))
    }

    /// What a restart must keep, or a whole committee could lose every parent that it may extend.
    pub fn to_store(&self) -> Vec<Certified> {
        let after = self.highest_block().round + 1;
        let nullifications = self.nullifications.range(after..).map(|(_, it)| it);
        let all = self.highest().into_iter().chain(nullifications);
        all.cloned().collect()
    }

    /// The answer to a request: the finalization if it is news, and then the highest views first.
    pub fn answer(&self, above: Round, highest: Round) -> Vec<Certified> {
        let mut asked: Vec<_> = [&self.notarizations, &self.nullifications]
            .into_iter()
            .flat_map(|by_view| by_view.range(..=highest).rev().take(MAX_IN_A_MESSAGE))
            .map(|(_, certified)| certified)
            .collect();
        asked.sort_by_key(|it| std::cmp::Reverse(it.ballot.view()));
        let mut answer = Vec::new();
        let mut bytes = 0;
        for certified in self.finalization.iter().chain(asked) {
            let is_full =
                answer.len() == MAX_IN_A_MESSAGE || (answer.len() > 1 && bytes > ANSWER_BYTES);
            if certified.ballot.view() > above && !is_full {
                bytes += certified.certificate.0.len();
                answer.push(certified.clone());
            }
        }
        answer
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn block(round: Round) -> BlockRef {
        BlockRef {
            round,
            ..BlockRef::default()
        }
    }

    #[test]
    fn a_view_with_both_certificates_allows_either_parent_until_it_is_finalized() {
        let mut held = Certificates::default();
        let add = |held: &mut Certificates, ballot| {
            let certificate = Default::default();
            held.insert(Certified {
                ballot,
                certificate,
            });
        };
        add(&mut held, Ballot::Notarize(block(1)));
        add(&mut held, Ballot::Nullify(3));
        assert_eq!(held.view(), 4);
        assert_eq!(held.missing_for(block(1), 4), Some(2));
        assert_eq!(held.missing_for(block(2), 4), Some(2));
        add(&mut held, Ballot::Nullify(2));
        add(&mut held, Ballot::Notarize(block(2)));
        assert_eq!(held.missing_for(block(1), 4), None);
        assert_eq!(held.missing_for(block(2), 4), None);
        add(&mut held, Ballot::Finalize(block(2)));
        assert!(held.missing_for(block(1), 4).is_some());
        assert_eq!(held.missing_for(block(2), 4), None);
    }
}
