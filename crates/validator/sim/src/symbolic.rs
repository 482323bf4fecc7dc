//! Stands in for any scheme: its signatures and certificates have the real sizes, a wrong one fails,
//! and every call adds the real cost to a bill. It keeps no secret, since no simulated validator steals.

use std::sync::atomic::{AtomicU64, Ordering};

use quorumbench_crypto::{
    Certificate, Committee, Digest, Group, Scheme, Signature, schemes::Sizes,
};

use crate::{Nanos, prices::Operations};

type Tag = [u8; 16];

pub(crate) struct Symbolic<'a> {
    pub me: usize,
    pub committee: &'a Committee,
    pub sizes: Sizes,
    /// By the number of signers.
    pub prices: &'a [Operations],
    pub bill: AtomicU64,
}

fn subject(messages: &[&[u8]]) -> Tag {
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
    let tag = subject(&[group.message]);
    group
        .signatures
        .iter()
        .all(|signed| decode(&signed.signature.0) == Some((tag, signed.signer)))
}

impl Symbolic<'_> {
    fn charge(&self, signers: usize, cost: impl Fn(&Operations) -> Nanos) {
        self.bill.fetch_add(
            cost(&self.prices[signers.min(self.committee.size())]),
            Ordering::Relaxed,
        );
    }
}

impl Scheme for Symbolic<'_> {
    fn sign(&self, message: &[u8]) -> Signature {
        self.charge(1, |price| price.sign);
        Signature(encode(subject(&[message]), self.me, self.sizes.signature).into())
    }

    fn verify(&self, signer: usize, message: &[u8], signature: &Signature) -> bool {
        self.charge(1, |price| price.verify);
        decode(&signature.0) == Some((subject(&[message]), signer))
    }

    fn verify_sum(&self, group: Group) -> Option<bool> {
        // Only BLS, whose certificates do not grow with their signers, has sums.
        (self.sizes.per_signer == 0).then(|| {
            self.charge(group.signatures.len(), |price| price.combine + price.verify);
            is_signed(&group)
        })
    }

    fn combine(&self, groups: &[Group]) -> Option<Certificate> {
        let mut signers: Vec<_> = groups
            .iter()
            .flat_map(|group| group.signatures)
            .map(|it| it.signer)
            .collect();
        let count = signers.len();
        self.charge(count, |price| price.combine);
        signers.sort_unstable();
        signers.dedup();
        let is_quorum =
            signers.len() == count && self.committee.stake_of(signers) >= self.committee.quorum();
        let messages: Vec<_> = groups.iter().map(|group| group.message).collect();
        let tag = if is_quorum && groups.iter().all(is_signed) {
            subject(&messages)
        } else {
            Tag::default()
        };
        // A threshold signature is the same whoever made it, which the coin relies on.
        let count = if self.sizes.is_anonymous {
            self.committee.size()
        } else {
            count
        };
        Some(Certificate(
            encode(
                tag,
                count,
                self.sizes
                    .certificate(self.committee.size(), groups.len(), count),
            )
            .into(),
        ))
    }

    fn verify_certificate(&self, messages: &[&[u8]], certificate: &Certificate) -> bool {
        let Some((tag, signers)) = decode(&certificate.0) else {
            return false;
        };
        let further = messages.len().saturating_sub(1) as Nanos;
        self.charge(signers, |price| {
            price.verify_certificate + further * price.further_message
        });
        tag == subject(messages)
    }

    fn aggregate(&self, certificates: &[Certificate]) -> Option<Certificate> {
        let (tags, signers): (Vec<_>, Vec<_>) = certificates
            .iter()
            .map(|it| decode(&it.0))
            .collect::<Option<_>>()?;
        let parts = certificates.len();
        let signers = signers.into_iter().max()?;
        self.charge(signers, |price| parts as Nanos * price.aggregate);
        let size = self.sizes.aggregate(self.committee.size(), parts, signers);
        Some(Certificate(
            encode(subject(&[tags.as_flattened()]), signers, size).into(),
        ))
    }

    fn verify_aggregate(&self, messages: &[&[u8]], aggregate: &Certificate) -> bool {
        let Some((tag, signers)) = decode(&aggregate.0) else {
            return false;
        };
        let further = messages.len().saturating_sub(1) as Nanos;
        self.charge(signers, |price| {
            price.verify_certificate + further * price.further_certificate
        });
        tag == subject(&[messages
            .iter()
            .map(|message| subject(&[message]))
            .collect::<Vec<_>>()
            .as_flattened()])
    }
}

#[cfg(test)]
mod tests {
    use quorumbench_crypto::{BadSigners, Signed, schemes};

    use super::*;

    #[test]
    fn a_forged_signature_or_a_short_quorum_fails_and_costs() {
        let (committee, sizes) = (
            &Committee::new(&[1; 4]),
            schemes::sizes(&Default::default()),
        );
        let price = Operations {
            verify: 1,
            combine: 10,
            verify_certificate: 100,
            ..Operations::default()
        };
        let prices = &[price; 5];
        let member = |me| Symbolic {
            me,
            committee,
            sizes,
            prices,
            bill: 0.into(),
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
            (formed, leader.bill.into_inner())
        };
        let (good, cost) = assemble(&[(0, 0, b"m"), (1, 1, b"m"), (3, 3, b"m")]);
        assert_eq!((good.as_ref().unwrap().0.len(), cost), (1 + 3 * 64, 110));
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
