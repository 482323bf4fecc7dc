//! Stands in for any scheme: its signatures and certificates have the real sizes, a wrong one fails,
//! and every call adds up the real cost. There are no keys, since no simulated validator signs
//! in another's name.

use std::sync::atomic::{AtomicU64, Ordering};

use quorumbench_crypto::{
    Certificate, Committee, Digest, Group, Scheme, Signature, schemes::Sizes,
};

use crate::{Nanos, cost_model::OperationCosts};

/// Half of the digest of what was signed.
type Tag = [u8; 16];

pub(crate) struct SymbolicScheme<'a> {
    pub me: usize,
    pub committee: &'a Committee,
    pub sizes: Sizes,
    /// By the number of signers.
    pub costs: &'a [OperationCosts],
    /// The cost of the calls so far. It is atomic only because a `Scheme` must be `Sync`.
    pub spent: AtomicU64,
}

fn tag_of(messages: &[&[u8]]) -> Tag {
    let digest = Digest::of(&messages.concat());
    std::array::from_fn(|at| digest.0[at])
}

/// A tag and a number: the signer of a signature, or how many signed a certificate.
fn encode(tag: Tag, number: usize, size: usize) -> Vec<u8> {
    let mut bytes = [&tag[..], &(number as u32).to_be_bytes()].concat();
    bytes.resize(size, 0);
    bytes
}

fn decode(bytes: &[u8]) -> Option<(Tag, usize)> {
    let (tag, rest) = bytes.split_first_chunk()?;
    Some((*tag, u32::from_be_bytes(*rest.first_chunk()?) as usize))
}

fn is_signed(group: &Group) -> bool {
    let tag = tag_of(&[group.message]);
    group
        .signatures
        .iter()
        .all(|signed| decode(&signed.signature.0) == Some((tag, signed.signer)))
}

impl SymbolicScheme<'_> {
    fn charge(&self, signers: usize, cost: impl Fn(&OperationCosts) -> Nanos) {
        let costs = &self.costs[signers.min(self.committee.size())];
        self.spent.fetch_add(cost(costs), Ordering::Relaxed);
    }
}

impl Scheme for SymbolicScheme<'_> {
    fn sign(&self, message: &[u8]) -> Signature {
        self.charge(1, |cost| cost.sign);
        Signature(encode(tag_of(&[message]), self.me, self.sizes.signature).into())
    }

    fn verify(&self, signer: usize, message: &[u8], signature: &Signature) -> bool {
        self.charge(1, |cost| cost.verify);
        decode(&signature.0) == Some((tag_of(&[message]), signer))
    }

    fn verify_sum(&self, group: Group) -> Option<bool> {
        // Only BLS, whose certificates do not grow with their signers, has sums.
        (self.sizes.per_signer == 0).then(|| {
            self.charge(group.signatures.len(), |cost| cost.combine + cost.verify);
            is_signed(&group)
        })
    }

    fn combine(&self, groups: &[Group]) -> Option<Certificate> {
        let mut signers: Vec<_> = groups
            .iter()
            .flat_map(|group| group.signatures)
            .map(|signed| signed.signer)
            .collect();
        let count = signers.len();
        self.charge(count, |cost| cost.combine);
        signers.sort_unstable();
        signers.dedup();
        let is_quorum =
            signers.len() == count && self.committee.stake_of(signers) >= self.committee.quorum();
        let messages: Vec<_> = groups.iter().map(|group| group.message).collect();
        let tag = if is_quorum && groups.iter().all(is_signed) {
            tag_of(&messages)
        } else {
            Tag::default()
        };
        // A threshold signature is the same whoever made it, which the coin relies on.
        let count = if self.sizes.is_anonymous {
            self.committee.size()
        } else {
            count
        };
        let size = self
            .sizes
            .certificate(self.committee.size(), groups.len(), count);
        Some(Certificate(encode(tag, count, size).into()))
    }

    fn verify_certificate(&self, messages: &[&[u8]], certificate: &Certificate) -> bool {
        let Some((tag, signers)) = decode(&certificate.0) else {
            return false;
        };
        let further = messages.len().saturating_sub(1) as Nanos;
        self.charge(signers, |cost| {
            cost.verify_certificate + further * cost.further_message
        });
        tag == tag_of(messages)
    }

    fn aggregate(&self, certificates: &[Certificate]) -> Option<Certificate> {
        let (tags, signers): (Vec<_>, Vec<_>) = certificates
            .iter()
            .map(|certificate| decode(&certificate.0))
            .collect::<Option<_>>()?;
        let parts = certificates.len();
        let signers = signers.into_iter().max()?;
        self.charge(signers, |cost| parts as Nanos * cost.aggregate);
        let size = self.sizes.aggregate(self.committee.size(), parts, signers);
        let tag = tag_of(&[tags.as_flattened()]);
        Some(Certificate(encode(tag, signers, size).into()))
    }

    fn verify_aggregate(&self, messages: &[&[u8]], aggregate: &Certificate) -> bool {
        let Some((tag, signers)) = decode(&aggregate.0) else {
            return false;
        };
        let further = messages.len().saturating_sub(1) as Nanos;
        self.charge(signers, |cost| {
            cost.verify_certificate + further * cost.further_certificate
        });
        let tags: Vec<_> = messages.iter().map(|message| tag_of(&[message])).collect();
        tag == tag_of(&[tags.as_flattened()])
    }
}

#[cfg(test)]
mod tests {
    use quorumbench_crypto::{BadSigners, Signed, schemes};

    use super::*;

    #[test]
    fn a_forged_signature_or_a_short_quorum_fails_and_costs() {
        let committee = &Committee::new(&[1; 4]);
        let sizes = schemes::sizes(&Default::default());
        let cost = OperationCosts {
            verify: 1,
            combine: 10,
            verify_certificate: 100,
            ..OperationCosts::default()
        };
        let costs = &[cost; 5];
        let member = |me| SymbolicScheme {
            me,
            committee,
            sizes,
            costs,
            spent: 0.into(),
        };
        let assemble = |signed: &[(usize, usize, &[u8])]| {
            let sign = |(signer, by, message): &(usize, usize, &[u8])| Signed {
                signer: *signer,
                signature: member(*by).sign(message),
            };
            let leader = member(0);
            let formed = leader.assemble(&[Group {
                message: b"m",
                signatures: &signed.iter().map(sign).collect::<Vec<_>>(),
            }]);
            (formed, leader.spent.into_inner())
        };
        let (good, cost) = assemble(&[(0, 0, b"m"), (1, 1, b"m"), (3, 3, b"m")]);
        assert_eq!(good.as_ref().unwrap().0.len(), 1 + 3 * 64);
        assert_eq!(cost, 110);
        assert!(!member(2).verify_certificate(&[b"other"], &good.unwrap()));
        assert_eq!(
            assemble(&[(0, 0, b"m"), (1, 1, b"x"), (3, 2, b"m")]),
            (Err(BadSigners(vec![1, 3])), 113)
        );
        assert_eq!(
            assemble(&[(0, 0, b"m"), (1, 1, b"m"), (1, 1, b"m")]).0,
            Err(BadSigners(vec![]))
        );
        assert_eq!(
            assemble(&[(0, 0, b"m"), (1, 1, b"m")]).0,
            Err(BadSigners(vec![]))
        );
    }
}
