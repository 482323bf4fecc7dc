//! A BLS key in shares (Shamir, 1979), from a trusted dealer. Share i is a polynomial's value at
//! i + 1, and the key is its value at 0.

use blstrs::Scalar;
use group::ff::{BatchInvert, Field};

use super::{bls_group::SignatureGroup, bls_multi::BlsMulti};
use crate::{Certificate, KeyError, KeyPair};

/// One share for each seed, of which any `threshold` sign for the key.
pub(super) fn deal<G: SignatureGroup>(
    seeds: &[[u8; 32]],
    threshold: usize,
) -> Option<Vec<KeyPair>> {
    let coefficient = |seed| Scalar::from_bytes_be(&G::generate(seed)?).into();
    let coefficients: Vec<Scalar> = seeds[..threshold]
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

/// The public side of a shared key.
pub(super) struct SharedKey<G: SignatureGroup> {
    lagrange: Lagrange,
    threshold: usize,
    pub key: G::Key,
}

impl<G: SignatureGroup> SharedKey<G> {
    /// `threshold` must be over half of the shares.
    pub fn new(shares: &[G::Key], threshold: usize) -> Result<Self, KeyError> {
        let size = shares.len();
        let lagrange = Lagrange::new(size);
        // A share that the dealer did not deal makes the first and the last ones disagree.
        let [key, key_of_last] = [0..threshold, size - threshold..size].map(|enough| {
            G::weighted_key_sum(
                &shares[enough.clone()],
                &lagrange.weights(&Vec::from_iter(enough)),
            )
        });
        if key != key_of_last {
            return Err(KeyError::Shares);
        }
        Ok(Self {
            lagrange,
            threshold,
            key,
        })
    }

    /// The signature under the key, from the first `threshold` of `signed`. Each is the number of a
    /// share and its signature, and no share may appear twice.
    pub fn interpolate<'a>(
        &self,
        signed: impl Iterator<Item = (usize, &'a [u8])>,
    ) -> Option<Certificate> {
        let mut enough: Vec<_> = signed.take(self.threshold).collect();
        if enough.len() < self.threshold {
            return None;
        }
        enough.sort_unstable_by_key(|(share, _)| *share);
        let (shares, signatures): (Vec<_>, Vec<_>) = enough.into_iter().unzip();
        let signature = G::weighted_signature_sum(&signatures, &self.lagrange.weights(&shares))?;
        Some(Certificate(signature.into()))
    }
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
