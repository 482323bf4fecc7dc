//! Threshold BLS (Boldyreva, 2003), with keys from a trusted dealer. Validator i holds a
//! polynomial's value at i + 1, and a certificate is the one signature under its value at 0.
//!
//! Shares on different messages cannot be interpolated, so such a certificate is their
//! multi-signature.

use std::sync::Arc;

use blstrs::Scalar;
use group::ff::{BatchInvert, Field};
use quorumbench_spec::Signatures;

use super::{Keys, Setup, Sizes, bls_group::SignatureGroup, bls_multi::BlsMulti};
use crate::{Certificate, Committee, Group, KeyError, KeyPair, Scheme, Signature, signers};

pub(super) struct BlsThreshold<G: SignatureGroup> {
    shares: BlsMulti<G>,
    lagrange: Arc<Lagrange>,
    threshold: usize,
    /// The committee's one public key.
    key: G::Key,
}

fn threshold(validators: usize) -> usize {
    Committee::new(&vec![1; validators]).quorum() as usize
}

/// The weights that interpolate at 0. They start from those of the whole committee, so the work
/// grows with the absent third and not with the signers.
struct Lagrange {
    /// Each validator's weight when all of them sign.
    everyone: Vec<Scalar>,
}

/// Distances between validators are small, so many fit in a word before one field multiplication is
/// due.
fn product(factors: impl Iterator<Item = usize>) -> Scalar {
    let mut total = Scalar::ONE;
    let mut word = 1u64;
    for factor in factors {
        match word.checked_mul(factor as u64) {
            Some(larger) => word = larger,
            None => {
                total *= Scalar::from(word);
                word = factor as u64;
            }
        }
    }
    total * Scalar::from(word)
}

impl Lagrange {
    /// With all n points, the point at x has the weight (-1)^(x-1) times n choose x.
    fn new(validators: usize) -> Self {
        let mut inverses: Vec<_> = (1..=validators as u64).map(Scalar::from).collect();
        inverses.iter_mut().batch_invert();
        let mut everyone = Vec::with_capacity(validators);
        let mut weight = -Scalar::ONE;
        for (index, inverse) in inverses.iter().enumerate() {
            weight *= -Scalar::from((validators - index) as u64) * inverse;
            everyone.push(weight);
        }
        Self { everyone }
    }

    /// `signers` are in ascending order. Leaving out the point at y multiplies the weight at x by
    /// (y - x) / y.
    fn weights(&self, signers: &[usize]) -> Vec<Scalar> {
        let absent: Vec<_> = (0..self.everyone.len())
            .filter(|index| signers.binary_search(index).is_err())
            .collect();
        let scale = product(absent.iter().map(|index| index + 1))
            .invert()
            .unwrap_or(Scalar::ZERO);
        let weight = |signer: &usize| {
            let size = self.everyone[*signer]
                * scale
                * product(absent.iter().map(|index| index.abs_diff(*signer)));
            if absent.partition_point(|index| index < signer) % 2 == 0 {
                size
            } else {
                -size
            }
        };
        signers.iter().map(weight).collect()
    }
}

impl<G: SignatureGroup> Setup for BlsThreshold<G> {
    fn deal(seeds: &[[u8; 32]]) -> Option<Vec<KeyPair>> {
        let coefficient = |seed| Scalar::from_bytes_be(&G::generate(seed)?).into();
        let coefficients: Vec<Scalar> = seeds[..threshold(seeds.len())]
            .iter()
            .map(coefficient)
            .collect::<Option<_>>()?;
        let value_at = |x: Scalar| {
            coefficients
                .iter()
                .rfold(Scalar::ZERO, |sum, coefficient| sum * x + coefficient)
        };
        (1..=seeds.len() as u64)
            .map(|x| BlsMulti::<G>::key_pair(value_at(x.into()).to_bytes_be()))
            .collect()
    }

    fn load(settings: &Signatures, keys: &Keys) -> Result<Self, KeyError> {
        let shares = BlsMulti::<G>::load(settings, keys)?;
        let size = keys.committee.size();
        let lagrange = Lagrange::new(size);
        let threshold = threshold(size);
        // A key that the dealer did not deal makes the first and the last quorum disagree.
        let [key, key_of_last] = [0..threshold, size - threshold..size].map(|quorum| {
            G::weighted_key_sum(
                &shares.public[quorum.clone()],
                &lagrange.weights(&Vec::from_iter(quorum)),
            )
        });
        let has_equal_stake =
            (0..size).all(|validator| keys.committee.stake(validator) == keys.committee.stake(0));
        if key != key_of_last || !has_equal_stake {
            return Err(KeyError::Shares);
        }
        Ok(Self {
            shares,
            lagrange: lagrange.into(),
            threshold,
            key,
        })
    }

    fn with_secret(&self, secret: &[u8]) -> Option<Self> {
        Some(Self {
            shares: self.shares.with_secret(secret)?,
            lagrange: self.lagrange.clone(),
            ..*self
        })
    }

    fn sizes() -> Sizes {
        Sizes {
            is_anonymous: true,
            ..BlsMulti::<G>::sizes()
        }
    }
}

impl<G: SignatureGroup> Scheme for BlsThreshold<G> {
    fn sign(&self, message: &[u8]) -> Signature {
        self.shares.sign(message)
    }

    fn verify(&self, signer: usize, message: &[u8], signature: &Signature) -> bool {
        self.shares.verify(signer, message, signature)
    }

    fn verify_sum(&self, group: Group) -> Option<bool> {
        self.shares.verify_sum(group)
    }

    fn combine(&self, groups: &[Group]) -> Option<Certificate> {
        let [group] = groups else {
            return self.shares.combine(groups);
        };
        // The bitmap is not needed, but encoding it refuses unknown and repeated signers.
        signers::encode(&self.shares.committee, groups)?;
        let mut quorum: Vec<_> = group.signatures.get(..self.threshold)?.iter().collect();
        quorum.sort_unstable_by_key(|signed| signed.signer);
        let (signers, shares): (Vec<_>, Vec<_>) = quorum
            .iter()
            .map(|signed| (signed.signer, &signed.signature.0[..]))
            .unzip();
        Some(Certificate(
            G::weighted_signature_sum(&shares, &self.lagrange.weights(&signers))?.into(),
        ))
    }

    fn verify_certificate(&self, messages: &[&[u8]], certificate: &Certificate) -> bool {
        match messages {
            [_] => G::verify(&certificate.0, messages, &[&self.key], G::SIGNATURE_TAG),
            _ => self.shares.verify_certificate(messages, certificate),
        }
    }

    fn aggregate(&self, certificates: &[Certificate]) -> Option<Certificate> {
        Some(Certificate(
            G::add_signatures(certificates.iter().map(|part| &part.0[..]))?.into(),
        ))
    }

    fn verify_aggregate(&self, messages: &[&[u8]], aggregate: &Certificate) -> bool {
        G::verify_all(&aggregate.0, messages, &self.key)
    }
}
