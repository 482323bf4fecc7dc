//! Ed25519 (RFC 8032). A certificate lists its signatures, and is checked as one batch.

use ed25519_dalek::{SIGNATURE_LENGTH, Signature, Signer, SigningKey, Verifier, VerifyingKey};

use super::listed::{Claim, Primitive};

pub(super) struct Ed25519;

/// Refuses a commitment that is the identity, whose y is 1, or p + 1 in an encoding that a batch
/// would take.
fn parse(signature: &[u8]) -> Option<Signature> {
    let signature = Signature::from_slice(signature).ok()?;
    let [first, middle @ .., last] = *signature.r_bytes();
    let is_identity = [(0x01, 0x00, 0x00), (0xee, 0xff, 0x7f)]
        .iter()
        .any(|(low, fill, high)| {
            (first, last & 0x7f) == (*low, *high) && middle.iter().all(|byte| byte == fill)
        });
    (!is_identity).then_some(signature)
}

impl Primitive for Ed25519 {
    type Secret = SigningKey;
    type Key = VerifyingKey;

    const SIGNATURE_BYTES: usize = SIGNATURE_LENGTH;

    fn expand(secret: &[u8; 32]) -> Option<(SigningKey, Vec<u8>)> {
        let secret = SigningKey::from_bytes(secret);
        let key = secret.verifying_key().to_bytes().into();
        Some((secret, key))
    }

    /// With keys of prime order, signatures that pass one by one also pass as a batch.
    fn parse_key(bytes: &[u8]) -> Option<VerifyingKey> {
        VerifyingKey::try_from(bytes)
            .ok()
            .filter(|key| !key.is_weak() && key.to_edwards().is_torsion_free())
    }

    fn sign(secret: &SigningKey, message: &[u8]) -> Vec<u8> {
        secret.sign(message).to_bytes().into()
    }

    fn verify((key, message): Claim<Self>, signature: &[u8]) -> bool {
        parse(signature).is_some_and(|signature| key.verify(message, &signature).is_ok())
    }

    fn verify_packed(claims: &[Claim<Self>], packed: &[u8]) -> bool {
        let (keys, messages): (Vec<_>, Vec<_>) = claims
            .iter()
            .map(|(key, message)| (**key, *message))
            .unzip();
        let signatures: Option<Vec<_>> = packed.chunks(SIGNATURE_LENGTH).map(parse).collect();
        signatures.is_some_and(|signatures| {
            ed25519_dalek::verify_batch(&messages, &signatures, &keys).is_ok()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::schemes::test_data::{read, unhex};

    #[test]
    #[cfg_attr(not(has_test_data), ignore = "needs QUORUMBENCH_TEST_DATA")]
    fn published_vectors() {
        for line in read("ed25519/sign-input-excerpt.txt") {
            let parts: Vec<_> = line.split(':').map(unhex).collect();
            let (secret, key) = Ed25519::expand(parts[0][..32].try_into().unwrap()).unwrap();
            let message = &parts[2][..];
            let signature = Ed25519::sign(&secret, message);
            assert_eq!((&key[..], &signature[..]), (&parts[1][..], &parts[3][..64]));
            let claim = (&Ed25519::parse_key(&key).unwrap(), message);
            assert!(
                Ed25519::verify(claim, &signature) && Ed25519::verify_packed(&[claim], &signature)
            );
        }
    }
}
