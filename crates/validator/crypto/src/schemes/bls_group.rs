//! blst's two arrangements of BLS12-381 behind one trait, named for the group that holds
//! signatures.

use blst::{BLST_ERROR::BLST_SUCCESS, MultiPoint, blst_fp12};
use blstrs::{G1Affine, G1Projective, G2Affine, G2Projective, Scalar};
use group::Group;

pub(super) trait SignatureGroup: 'static {
    type Secret: Send + Sync;
    type Key: Copy + PartialEq + Send + Sync;
    /// A key in projective form, to which others are added.
    type KeySum: Copy + Send + Sync;

    const SIGNATURE_BYTES: usize;
    /// The ciphersuite tags of the proof-of-possession scheme in the IETF's BLS draft.
    const SIGNATURE_TAG: &[u8];
    const POSSESSION_TAG: &[u8];

    /// The encoded secret key that `seed` gives.
    fn generate(seed: &[u8; 32]) -> Option<[u8; 32]>;
    fn parse_secret(bytes: &[u8]) -> Option<Self::Secret>;
    fn public(secret: &Self::Secret) -> Self::Key;
    fn encode_key(key: &Self::Key) -> Vec<u8>;
    /// Refuses the identity and points outside the subgroup.
    fn parse_key(bytes: &[u8]) -> Option<Self::Key>;
    fn add_keys(keys: &[&Self::Key]) -> Option<Self::KeySum>;
    fn subtract(sum: Self::KeySum, part: &Self::KeySum) -> Self::KeySum;
    fn to_key(sum: &Self::KeySum) -> Self::Key;
    fn is_identity(key: &Self::Key) -> bool;
    fn sign(secret: &Self::Secret, message: &[u8], tag: &[u8]) -> Vec<u8>;
    /// Leaves the subgroup check to whoever verifies the sum.
    fn add_signatures<'a>(signatures: impl Iterator<Item = &'a [u8]>) -> Option<Vec<u8>>;
    /// Checks a signature, with its subgroup, against one key for each message.
    fn verify(signature: &[u8], messages: &[&[u8]], keys: &[&Self::Key], tag: &[u8]) -> bool;
    /// The same for messages under one key, which takes two pairings however many they are.
    fn verify_all(signature: &[u8], messages: &[&[u8]], key: &Self::Key) -> bool;
    /// These two are multi-scalar multiplications. They need at least one point, and a weight for
    /// each.
    fn weighted_key_sum(keys: &[Self::Key], weights: &[Scalar]) -> Self::Key;
    fn weighted_signature_sum(signatures: &[&[u8]], weights: &[Scalar]) -> Option<Vec<u8>>;
}

const SCALAR_BITS: usize = 255;

fn little_endian(scalars: &[Scalar]) -> Vec<u8> {
    scalars.iter().flat_map(Scalar::to_bytes_le).collect()
}

/// Implements [`SignatureGroup`] over one of blst's modules, which have like functions but share no
/// trait. `$miller_loop` takes a point of the signatures' group, and then one of the keys'.
macro_rules! signature_group {
    ($name:ident, $module:ident, $bytes:literal, $point:ty, $affine:ty, $key_point:ty, $key_affine:ty, $miller_loop:expr) => {
        pub(super) struct $name;

        impl SignatureGroup for $name {
            type Secret = blst::$module::SecretKey;
            type Key = blst::$module::PublicKey;
            type KeySum = blst::$module::AggregatePublicKey;

            const SIGNATURE_BYTES: usize = $bytes;
            const SIGNATURE_TAG: &[u8] = concat!(
                "BLS_SIG_BLS12381",
                stringify!($name),
                "_XMD:SHA-256_SSWU_RO_POP_"
            )
            .as_bytes();
            const POSSESSION_TAG: &[u8] = concat!(
                "BLS_POP_BLS12381",
                stringify!($name),
                "_XMD:SHA-256_SSWU_RO_POP_"
            )
            .as_bytes();

            fn generate(seed: &[u8; 32]) -> Option<[u8; 32]> {
                Some(Self::Secret::key_gen(seed, &[]).ok()?.to_bytes())
            }

            fn parse_secret(bytes: &[u8]) -> Option<Self::Secret> {
                Self::Secret::from_bytes(bytes).ok()
            }

            fn public(secret: &Self::Secret) -> Self::Key {
                secret.sk_to_pk()
            }

            fn encode_key(key: &Self::Key) -> Vec<u8> {
                key.compress().into()
            }

            fn parse_key(bytes: &[u8]) -> Option<Self::Key> {
                Self::Key::key_validate(bytes).ok()
            }

            fn add_keys(keys: &[&Self::Key]) -> Option<Self::KeySum> {
                Self::KeySum::aggregate(keys, false).ok()
            }

            fn subtract(mut sum: Self::KeySum, part: &Self::KeySum) -> Self::KeySum {
                sum.sub_aggregate(part);
                sum
            }

            fn to_key(sum: &Self::KeySum) -> Self::Key {
                sum.to_public_key()
            }

            fn is_identity(key: &Self::Key) -> bool {
                *key == Self::Key::default()
            }

            fn sign(secret: &Self::Secret, message: &[u8], tag: &[u8]) -> Vec<u8> {
                secret.sign(message, tag, &[]).compress().into()
            }

            fn add_signatures<'a>(signatures: impl Iterator<Item = &'a [u8]>) -> Option<Vec<u8>> {
                let mut points = signatures.map(blst::$module::Signature::uncompress);
                let mut sum =
                    blst::$module::AggregateSignature::from_signature(&points.next()?.ok()?);
                for point in points {
                    sum.add_signature(&point.ok()?, false).ok()?;
                }
                Some(sum.to_signature().compress().into())
            }

            fn verify(
                signature: &[u8],
                messages: &[&[u8]],
                keys: &[&Self::Key],
                tag: &[u8],
            ) -> bool {
                blst::$module::Signature::uncompress(signature).is_ok_and(|point| {
                    point.aggregate_verify(true, messages, tag, keys, false) == BLST_SUCCESS
                })
            }

            fn verify_all(signature: &[u8], messages: &[&[u8]], key: &Self::Key) -> bool {
                let hashes = messages
                    .iter()
                    .map(|message| <$point>::hash_to_curve(message, Self::SIGNATURE_TAG, &[]));
                let sum = <$affine>::from(hashes.sum::<$point>());
                let generator = <$key_affine>::from(<$key_point>::generator());
                let point = blst::$module::Signature::uncompress(signature)
                    .ok()
                    .filter(|it| it.validate(true).is_ok());
                point.is_some_and(|point| {
                    let signed = $miller_loop(&point.into(), generator.as_ref());
                    !messages.is_empty()
                        && blst_fp12::finalverify(
                            &signed,
                            &$miller_loop(sum.as_ref(), &(*key).into()),
                        )
                })
            }

            fn weighted_key_sum(keys: &[Self::Key], weights: &[Scalar]) -> Self::Key {
                keys.mult(&little_endian(weights), SCALAR_BITS)
                    .to_public_key()
            }

            fn weighted_signature_sum(signatures: &[&[u8]], weights: &[Scalar]) -> Option<Vec<u8>> {
                let points = signatures
                    .iter()
                    .map(|bytes| blst::$module::Signature::uncompress(bytes).ok());
                let points: Vec<_> = points.collect::<Option<_>>()?;
                Some(
                    points
                        .mult(&little_endian(weights), SCALAR_BITS)
                        .to_signature()
                        .compress()
                        .into(),
                )
            }
        }
    };
}

signature_group!(
    G1,
    min_sig,
    48,
    G1Projective,
    G1Affine,
    G2Projective,
    G2Affine,
    |point, key| blst_fp12::miller_loop(key, point)
);
signature_group!(
    G2,
    min_pk,
    96,
    G2Projective,
    G2Affine,
    G1Projective,
    G1Affine,
    blst_fp12::miller_loop
);

#[cfg(test)]
#[path = "bls_vectors.rs"]
mod vectors;
