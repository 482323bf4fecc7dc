//! BIP-340 Schnorr signatures on a message's BLAKE3 hash, with the half-aggregation of Blockstream
//! Research's draft BIP: a certificate has every signer's commitment, and one weighted sum of their
//! responses.
//!
//! libsecp256k1 signs and verifies. It offers no multi-scalar multiplication, so k256 checks
//! aggregates.

use k256::{
    AffinePoint, FieldBytes, ProjectivePoint, Scalar,
    elliptic_curve::{
        Group, PrimeField,
        ops::{LinearCombination, Reduce},
        point::DecompressPoint,
    },
};
use secp256k1::{Keypair, XOnlyPublicKey, schnorr};
use sha2::{Digest as _, Sha256};

use super::listed::{Claim, Primitive};
use crate::Digest;

pub(super) struct SchnorrHalf;

pub(super) struct Key {
    bytes: [u8; 32],
    single: XOnlyPublicKey,
    point: ProjectivePoint,
}

/// A key, the 32 bytes that it signed, and the signature's commitment.
type Entry<'a> = (&'a Key, [u8; 32], &'a [u8]);

/// The start of BIP-340's tagged hash.
fn tagged(tag: &str) -> Sha256 {
    let tag = Sha256::digest(tag);
    Sha256::new().chain_update(tag).chain_update(tag)
}

fn absorb(hash: Sha256, (key, message, commitment): &Entry) -> Sha256 {
    hash.chain_update(commitment)
        .chain_update(key.bytes)
        .chain_update(message)
}

fn to_scalar(hash: Sha256) -> Scalar {
    <Scalar as Reduce<FieldBytes>>::reduce(&hash.finalize())
}

fn parse_scalar(bytes: &[u8]) -> Option<Scalar> {
    Scalar::from_repr(bytes.try_into().ok()?).into()
}

/// The point with this x and an even y.
fn lift(x: &[u8]) -> Option<ProjectivePoint> {
    Option::<AffinePoint>::from(AffinePoint::decompress(&x.try_into().ok()?, 0.into()))
        .map(ProjectivePoint::from)
}

/// The entries' weights in the sum. The first is 1, and each later one hashes all the entries up to
/// its own.
fn weights(entries: &[Entry]) -> impl Iterator<Item = Scalar> {
    entries
        .iter()
        .enumerate()
        .scan(tagged("HalfAgg/randomizer"), |hash, (position, entry)| {
            *hash = absorb(hash.clone(), entry);
            Some(if position == 0 {
                Scalar::ONE
            } else {
                to_scalar(hash.clone())
            })
        })
}

/// `Some` if the aggregate is valid.
fn verify_aggregate(entries: &[Entry], response: &[u8]) -> Option<()> {
    let challenge = tagged("BIP0340/challenge");
    let mut terms = vec![(ProjectivePoint::GENERATOR, -parse_scalar(response)?)];
    for (entry @ (key, _, commitment), weight) in std::iter::zip(entries, weights(entries)) {
        let entry_challenge = to_scalar(absorb(challenge.clone(), entry));
        terms.push((lift(commitment)?, weight));
        terms.push((key.point, weight * entry_challenge));
    }
    bool::from(ProjectivePoint::lincomb_vartime(terms.as_slice()).is_identity()).then_some(())
}

fn verify_single(key: &Key, signed: &[u8], signature: &[u8]) -> bool {
    signature.try_into().is_ok_and(|bytes| {
        schnorr::Signature::from_byte_array(bytes)
            .verify(signed, &key.single)
            .is_ok()
    })
}

fn entries<'a>(
    claims: &[Claim<'a, SchnorrHalf>],
    commitments: impl Iterator<Item = &'a [u8]>,
) -> Vec<Entry<'a>> {
    std::iter::zip(claims, commitments)
        .map(|((key, message), commitment)| (*key, Digest::of(message).0, commitment))
        .collect()
}

impl Primitive for SchnorrHalf {
    type Secret = Keypair;
    type Key = Key;

    const SIGNATURE_BYTES: usize = 64;
    const PACKED_BYTES: (usize, usize) = (32, 32);

    fn expand(secret: &[u8; 32]) -> Option<(Keypair, Vec<u8>)> {
        let pair = Keypair::from_secret_bytes(*secret).ok()?;
        Some((pair, pair.x_only_public_key().0.to_byte_array().into()))
    }

    fn parse_key(bytes: &[u8]) -> Option<Key> {
        let point = lift(bytes)?;
        let bytes = bytes.try_into().ok()?;
        Some(Key {
            bytes,
            single: XOnlyPublicKey::from_byte_array(bytes).ok()?,
            point,
        })
    }

    fn sign(secret: &Keypair, message: &[u8]) -> Vec<u8> {
        schnorr::sign_no_aux_rand(&Digest::of(message).0, secret)
            .to_byte_array()
            .into()
    }

    fn verify((key, message): Claim<Self>, signature: &[u8]) -> bool {
        verify_single(key, &Digest::of(message).0, signature)
    }

    fn pack(claims: &[Claim<Self>], signatures: &[&[u8]]) -> Option<Vec<u8>> {
        let commitments = || signatures.iter().map(|signature| &signature[..32]);
        let entries = entries(claims, commitments());
        let weighted = weights(&entries)
            .zip(signatures)
            .map(|(weight, signature)| Some(weight * parse_scalar(&signature[32..])?));
        let response = weighted.sum::<Option<Scalar>>()?.to_bytes();
        Some(commitments().flatten().copied().chain(response).collect())
    }

    fn verify_packed(claims: &[Claim<Self>], packed: &[u8]) -> bool {
        verify_aggregate(
            &entries(claims, packed.chunks(32)),
            &packed[32 * claims.len()..],
        )
        .is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::schemes::test_data::{read, read_json, unhex};

    #[test]
    #[cfg_attr(not(has_test_data), ignore = "needs QUORUMBENCH_TEST_DATA")]
    fn bip_340_vectors_hold_singly_and_as_aggregates_of_one() {
        for line in read("bip340/test-vectors.csv").iter().skip(1) {
            let columns: Vec<_> = line.split(',').collect();
            let [secret, key, randomness, message, signature] =
                [1, 2, 3, 4, 5].map(|column| unhex(columns[column]));
            if let Ok(secret) = secret.try_into() {
                let (pair, own) = SchnorrHalf::expand(&secret).unwrap();
                let made =
                    schnorr::sign_with_aux_rand(&message, &pair, &randomness.try_into().unwrap());
                assert_eq!((&own, &made.to_byte_array()[..]), (&key, &signature[..]));
            }
            let key = SchnorrHalf::parse_key(&key);
            let is_valid = columns[6] == "TRUE";
            assert_eq!(
                key.as_ref()
                    .is_some_and(|key| verify_single(key, &message, &signature)),
                is_valid,
                "{line}"
            );
            if let Some((key, message)) = key.zip(message.try_into().ok()) {
                let verified =
                    verify_aggregate(&[(&key, message, &signature[..32])], &signature[32..]);
                assert_eq!(verified.is_some(), is_valid, "{line}");
            }
        }
    }

    #[test]
    #[cfg_attr(not(has_test_data), ignore = "needs QUORUMBENCH_TEST_DATA")]
    fn half_aggregation_vectors() {
        for case in read_json("half-aggregation/verify-vectors.json")
            .as_array()
            .unwrap()
        {
            let list = |field: &str| {
                Vec::from_iter(
                    case[field]
                        .as_array()
                        .unwrap()
                        .iter()
                        .map(|it| unhex(it.as_str().unwrap())),
                )
            };
            let keys: Vec<_> = list("pubkeys")
                .iter()
                .map(|key| SchnorrHalf::parse_key(key).unwrap())
                .collect();
            let aggregate = unhex(case["aggsig"].as_str().unwrap());
            let signed = keys.iter().zip(list("messages")).zip(aggregate.chunks(32));
            let mut entries: Vec<_> = signed
                .map(|((key, message), it)| (key, message.try_into().unwrap(), it))
                .collect();
            let response = &aggregate[32 * keys.len()..];
            assert_eq!(
                verify_aggregate(&entries, response).is_some(),
                case["valid"]
            );
            entries.reverse();
            assert_eq!(
                verify_aggregate(&entries, response).is_some(),
                keys.len() < 2,
                "the weights follow the order"
            );
        }
    }
}
