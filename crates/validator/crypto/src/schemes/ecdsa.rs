//! ECDSA on secp256k1, over a message's BLAKE3 hash. A certificate lists its signatures, which are
//! checked one by one.

use secp256k1::{Message, PublicKey, SecretKey, ecdsa};

use super::listed::{Claim, Primitive};
use crate::Digest;

pub(super) struct Ecdsa;

fn hashed(message: &[u8]) -> Message {
    Message::from_digest(Digest::of(message).0)
}

impl Primitive for Ecdsa {
    type Secret = SecretKey;
    type Key = PublicKey;

    const SIGNATURE_BYTES: usize = 64;

    fn expand(secret: &[u8; 32]) -> Option<(SecretKey, Vec<u8>)> {
        let secret = SecretKey::from_secret_bytes(*secret).ok()?;
        Some((
            secret,
            PublicKey::from_secret_key(&secret).serialize().into(),
        ))
    }

    fn parse_key(bytes: &[u8]) -> Option<PublicKey> {
        PublicKey::from_byte_array_compressed(bytes.try_into().ok()?).ok()
    }

    fn sign(secret: &SecretKey, message: &[u8]) -> Vec<u8> {
        ecdsa::sign(hashed(message), secret)
            .serialize_compact()
            .into()
    }

    fn verify((key, message): Claim<Self>, signature: &[u8]) -> bool {
        ecdsa::Signature::from_compact(signature)
            .is_ok_and(|signature| signature.verify(hashed(message), key).is_ok())
    }
}
