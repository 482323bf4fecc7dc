//! blst's two arrangements of BLS12-381 behind one trait, named for the group that holds signatures.

use blst::BLST_ERROR::BLST_SUCCESS;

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
    fn sign(secret: &Self::Secret, message: &[u8], tag: &[u8]) -> Vec<u8>;
    /// Leaves the subgroup check to whoever verifies the sum.
    fn add_signatures<'a>(signatures: impl Iterator<Item = &'a [u8]>) -> Option<Vec<u8>>;
    /// Checks a signature, with its subgroup, against one key for each message.
    fn verify(signature: &[u8], messages: &[&[u8]], keys: &[&Self::Key], tag: &[u8]) -> bool;
}

macro_rules! signature_group {
    ($name:ident, $module:ident, $bytes:literal) => {
        pub(super) struct $name;

        impl SignatureGroup for $name {
            type Secret = blst::$module::SecretKey;
            type Key = blst::$module::PublicKey;
            type KeySum = blst::$module::AggregatePublicKey;

            const SIGNATURE_BYTES: usize = $bytes;
            const SIGNATURE_TAG: &[u8] =
                concat!("BLS_SIG_BLS12381", stringify!($name), "_XMD:SHA-256_SSWU_RO_POP_").as_bytes();
            const POSSESSION_TAG: &[u8] =
                concat!("BLS_POP_BLS12381", stringify!($name), "_XMD:SHA-256_SSWU_RO_POP_").as_bytes();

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

            fn sign(secret: &Self::Secret, message: &[u8], tag: &[u8]) -> Vec<u8> {
                secret.sign(message, tag, &[]).compress().into()
            }

            fn add_signatures<'a>(signatures: impl Iterator<Item = &'a [u8]>) -> Option<Vec<u8>> {
                let mut points = signatures.map(blst::$module::Signature::uncompress);
                let mut sum = blst::$module::AggregateSignature::from_signature(&points.next()?.ok()?);
                for point in points {
                    sum.add_signature(&point.ok()?, false).ok()?;
                }
                Some(sum.to_signature().compress().into())
            }

            fn verify(signature: &[u8], messages: &[&[u8]], keys: &[&Self::Key], tag: &[u8]) -> bool {
                blst::$module::Signature::uncompress(signature)
                    .is_ok_and(|point| point.aggregate_verify(true, messages, tag, keys, false) == BLST_SUCCESS)
            }
        }
    };
}

signature_group!(G1, min_sig, 48);
signature_group!(G2, min_pk, 96);

#[cfg(test)]
#[path = "bls_vectors.rs"]
mod vectors;
