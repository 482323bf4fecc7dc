//! Stands in for any scheme: its signatures and certificates have the real sizes, a wrong one fails,
//! and every call adds up the real cost. There are no keys, since no simulated validator signs
//! in another's name.

use std::sync::atomic::{AtomicU64, Ordering};

use quorumbench_crypto::{
    Certificate, Committee, Digest, Group, Scheme, Signature, schemes::Sizes,
};
use quorumbench_spec::weights::CoinShares;

use crate::{Nanos, cost_model::OperationCosts};

/// Half of the digest of what was signed.
type Tag = [u8; 16];

pub(crate) struct SymbolicScheme<'a> {
    pub me: usize,
    pub committee: &'a Committee,
    pub sizes: Sizes,
    /// By the number of signers.
    pub costs: &'a [OperationCosts],
    /// For a coin whose shares follow stake. A signature is then one for each of its signer's shares.
    pub shares: Option<&'a CoinShares>,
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

impl SymbolicScheme<'_> {
    fn charge(&self, signers: usize, cost: impl Fn(&OperationCosts) -> Nanos) {
        let costs = &self.costs[signers.min(self.costs.len() - 1)];
        self.spent.fetch_add(cost(costs), Ordering::Relaxed);
    }

    /// How many keys `signer` signs with.
    fn keys_of(&self, signer: usize) -> usize {
        let held = self.shares.and_then(|shares| shares.of(signer));
        held.map_or(1, |held| held.len())
    }

    fn is_valid(&self, signer: usize, tag: Tag, signature: &Signature) -> bool {
        match self.keys_of(signer) {
            0 => signature.0.is_empty(),
            _ => decode(&signature.0) == Some((tag, signer)),
        }
    }

    fn is_signed(&self, group: &Group) -> bool {
        let tag = tag_of(&[group.message]);
        let mut signatures = group.signatures.iter();
        signatures.all(|signed| self.is_valid(signed.signer, tag, &signed.signature))
    }
}

impl Scheme for SymbolicScheme<'_> {
    fn sign(&self, message: &[u8]) -> Signature {
        let keys = self.keys_of(self.me);
        self.charge(1, |cost| keys as Nanos * cost.sign);
        Signature(encode(tag_of(&[message]), self.me, keys * self.sizes.signature).into())
    }

    fn verify(&self, signer: usize, message: &[u8], signature: &Signature) -> bool {
        self.charge(1, |cost| self.keys_of(signer) as Nanos * cost.verify);
        self.is_valid(signer, tag_of(&[message]), signature)
    }

    fn verify_sum(&self, group: Group) -> Option<bool> {
        // Only BLS, whose certificates do not grow with their signers, has sums.
        (self.sizes.per_signer == 0).then(|| {
            let keys = group.signatures.iter().map(|it| self.keys_of(it.signer));
            self.charge(keys.sum(), |cost| cost.combine + cost.verify);
            self.is_signed(&group)
        })
    }

    fn combine(&self, groups: &[Group]) -> Option<Certificate> {
        let mut signers: Vec<_> = groups
            .iter()
            .flat_map(|group| group.signatures)
            .map(|signed| signed.signer)
            .collect();
        let count = signers.len();
        let combined = self.shares.map_or(count, CoinShares::threshold);
        self.charge(combined, |cost| cost.combine);
        signers.sort_unstable();
        signers.dedup();
        let is_quorum =
            signers.len() == count && self.committee.stake_of(signers) >= self.committee.quorum();
        let messages: Vec<_> = groups.iter().map(|group| group.message).collect();
        let tag = if is_quorum && groups.iter().all(|group| self.is_signed(group)) {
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
    fn a_share_of_the_coin_has_the_real_size_and_costs_a_signature_for_each_key() {
        let committee = &Committee::new(&[1, 9, 1, 9, 1, 8, 1]);
        let shares = CoinShares::new(committee.weights());
        let real = schemes::coin::members(committee, &[1; 32]).unwrap();
        let cost = OperationCosts {
            sign: 1,
            ..OperationCosts::default()
        };
        for (me, real) in real.iter().enumerate() {
            let symbolic = SymbolicScheme {
                me,
                committee,
                sizes: schemes::sizes(&quorumbench_spec::Signatures::COIN),
                costs: &[cost; 8],
                shares: Some(&shares),
                spent: 0.into(),
            };
            let signature = symbolic.sign(b"m");
            assert!(symbolic.verify(me, b"m", &signature));
            assert_eq!(signature.0.len(), real.sign(b"m").0.len());
            assert_eq!(48 * symbolic.spent.into_inner() as usize, signature.0.len());
        }
    }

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
            shares: None,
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
