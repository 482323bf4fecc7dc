//! Finds who spoiled a certificate. Bad signers that take turns make a collector do this for each of them, so one
//! culprit must cost far less than checking every signature.

use crate::{Group, Scheme};

/// Below this, halving saves no check.
const FEWEST_TO_HALVE: usize = 5;

pub(crate) fn find(scheme: &(impl Scheme + ?Sized), groups: &[Group]) -> Vec<usize> {
    let mut search = Search {
        scheme,
        culprits: Vec::new(),
        passed_over: Vec::new(),
    };
    groups
        .iter()
        .for_each(|group| search.halve(*group, groups.len() == 1));
    if search.culprits.is_empty() {
        // Bad signatures can cancel in a sum, and still spoil a threshold signature.
        std::mem::take(&mut search.passed_over)
            .into_iter()
            .for_each(|group| search.check_each(group));
    }
    search.culprits
}

struct Search<'a, S: ?Sized> {
    scheme: &'a S,
    culprits: Vec<usize>,
    /// Those whose sum was right.
    passed_over: Vec<Group<'a>>,
}

impl<'a, S: Scheme + ?Sized> Search<'a, S> {
    /// `is_spoiled` spares the check of a sum that is known to be wrong.
    fn halve(&mut self, group: Group<'a>, is_spoiled: bool) {
        if group.signatures.len() < FEWEST_TO_HALVE {
            return self.check_each(group);
        }
        if !is_spoiled {
            match self.scheme.verify_sum(group) {
                None => return self.check_each(group),
                Some(true) => return self.passed_over.push(group),
                Some(false) => {}
            }
        }
        let (left, right) = group.signatures.split_at(group.signatures.len() / 2);
        let found_before = self.culprits.len();
        self.halve(
            Group {
                signatures: left,
                ..group
            },
            false,
        );
        self.halve(
            Group {
                signatures: right,
                ..group
            },
            self.culprits.len() == found_before,
        );
    }

    fn check_each(&mut self, group: Group) {
        let bad = group
            .signatures
            .iter()
            .filter(|it| !self.scheme.verify(it.signer, group.message, &it.signature));
        self.culprits.extend(bad.map(|signed| signed.signer));
    }
}
