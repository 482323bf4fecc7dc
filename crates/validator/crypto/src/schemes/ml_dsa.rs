//! ML-DSA-44 (FIPS 204), the smallest parameter set, in its deterministic form with an empty
//! context. A certificate lists its signatures, which are checked one by one.

use libcrux_ml_dsa::ml_dsa_44::{
    self, MLDSA44Signature, MLDSA44SigningKey, MLDSA44VerificationKey,
};

use super::listed::{Claim, Primitive};

pub(super) struct MlDsa;

impl Primitive for MlDsa {
    type Secret = MLDSA44SigningKey;
    type Key = MLDSA44VerificationKey;

    const SIGNATURE_BYTES: usize = MLDSA44Signature::len();

    fn expand(secret: &[u8; 32]) -> Option<(Self::Secret, Vec<u8>)> {
        let pair = ml_dsa_44::generate_key_pair(*secret);
        Some((pair.signing_key, pair.verification_key.as_slice().into()))
    }

    fn parse_key(bytes: &[u8]) -> Option<Self::Key> {
        bytes.try_into().ok().map(Self::Key::new)
    }

    /// Signing gives up with a chance under 2^-256, and an empty signature then fails like any bad
    /// one.
    fn sign(secret: &Self::Secret, message: &[u8]) -> Vec<u8> {
        ml_dsa_44::sign(secret, message, &[], [0; 32])
            .map_or(Vec::new(), |signature| signature.as_slice().into())
    }

    fn verify((key, message): Claim<Self>, signature: &[u8]) -> bool {
        let signature = signature.try_into().map(MLDSA44Signature::new);
        signature.is_ok_and(|signature| ml_dsa_44::verify(key, message, &[], &signature).is_ok())
    }
}
