//! Finds, by bisection, the bad signatures that made a certificate invalid. Bad signers that take
//! turns force one search each, so finding one must cost far less than checking every signature.

use crate::{Group, Scheme};

/// With fewer signatures than this, bisection saves no check.
const FEWEST_TO_BISECT: usize = 5;

pub(crate) fn find(scheme: &(impl Scheme + ?Sized), groups: &[Group]) -> Vec<usize> {
    let mut search = Search {
        scheme,
        culprits: Vec::new(),
        unchecked: Vec::new(),
    };
    for group in groups {
        search.bisect(*group, groups.len() == 1);
    }
    if search.culprits.is_empty() {
        // Bad signatures can cancel in a sum, and still spoil a threshold signature.
        for group in std::mem::take(&mut search.unchecked) {
            search.check_each(group);
        }
    }
    search.culprits
}

struct Search<'a, S: ?Sized> {
    scheme: &'a S,
    culprits: Vec<usize>,
    /// The groups whose sum was valid, and whose signatures were therefore not checked one by one.
    unchecked: Vec<Group<'a>>,
}

impl<'a, S: Scheme + ?Sized> Search<'a, S> {
    /// `is_known_bad` says that the group's sum is known to be invalid, which saves checking it.
    fn bisect(&mut self, group: Group<'a>, is_known_bad: bool) {
        if group.signatures.len() < FEWEST_TO_BISECT {
            return self.check_each(group);
        }
        if !is_known_bad {
            match self.scheme.verify_sum(group) {
                None => return self.check_each(group),
                Some(true) => return self.unchecked.push(group),
                Some(false) => {}
            }
        }
        let (left, right) = group.signatures.split_at(group.signatures.len() / 2);
        let left = Group {
            signatures: left,
            ..group
        };
        let right = Group {
            signatures: right,
            ..group
        };
        let found_before = self.culprits.len();
        self.bisect(left, false);
        let left_is_clean = self.culprits.len() == found_before;
        self.bisect(right, left_is_clean);
    }

    fn check_each(&mut self, group: Group) {
        for signed in group.signatures {
            if !self
                .scheme
                .verify(signed.signer, group.message, &signed.signature)
            {
                self.culprits.push(signed.signer);
            }
        }
    }
}
