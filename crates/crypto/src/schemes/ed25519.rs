//! Ed25519 (RFC 8032). A certificate lists its signatures, and is checked as one batch.

use std::sync::Arc;

use bytes::Bytes;
use ed25519_dalek::{SIGNATURE_LENGTH, Signer, SigningKey, Verifier, VerifyingKey};
use quorumbench_experiment::spec::Signatures;

use super::{Keys, Setup, Sizes};
use crate::{Certificate, Committee, Group, KeyError, KeyPair, PublicKey, Scheme, Signature, signers};

pub(super) struct Ed25519 {
    committee: Committee,
    secret: SigningKey,
    public: Arc<[VerifyingKey]>,
}

impl Setup for Ed25519 {
    fn generate(seed: &[u8; 32]) -> Result<KeyPair, KeyError> {
        let key = SigningKey::from_bytes(seed).verifying_key().to_bytes().into();
        Ok(KeyPair { secret: seed.into(), public: PublicKey { key, proof_of_possession: Vec::new() } })
    }

    fn load(_: &Signatures, keys: &Keys) -> Result<Self, KeyError> {
        let parse = |(index, public): (usize, &PublicKey)| {
            // With keys of prime order, signatures that pass one by one also pass as a batch.
            VerifyingKey::try_from(public.key.as_slice())
                .ok()
                .filter(|key| !key.is_weak() && key.to_edwards().is_torsion_free())
                .ok_or(KeyError::Public(index))
        };
        let public: Arc<[_]> = keys.public.iter().enumerate().map(parse).collect::<Result<_, _>>()?;
        let secret = SigningKey::try_from(keys.secret)
            .ok()
            .filter(|secret| public.get(keys.index) == Some(&secret.verifying_key()))
            .ok_or(KeyError::Secret)?;
        Ok(Self { committee: keys.committee.clone(), secret, public })
    }

    fn with_secret(&self, secret: &[u8]) -> Option<Self> {
        Some(Self { committee: self.committee.clone(), secret: secret.try_into().ok()?, public: self.public.clone() })
    }

    fn sizes() -> Sizes {
        Sizes { signature: SIGNATURE_LENGTH, fixed: 0, per_signer: SIGNATURE_LENGTH }
    }
}

impl Scheme for Ed25519 {
    fn sign(&self, message: &[u8]) -> Signature {
        Signature(Bytes::copy_from_slice(&self.secret.sign(message).to_bytes()))
    }

    fn verify(&self, signer: usize, message: &[u8], signature: &Signature) -> bool {
        match (self.public.get(signer), ed25519_dalek::Signature::from_slice(&signature.0)) {
            (Some(key), Ok(signature)) => key.verify(message, &signature).is_ok(),
            _ => false,
        }
    }

    fn combine(&self, groups: &[Group]) -> Option<Certificate> {
        let mut certificate = signers::encode(&self.committee, groups)?;
        for group in groups {
            let mut rising: Vec<_> = group.signatures.iter().collect();
            rising.sort_unstable_by_key(|signed| signed.signer);
            for signed in rising {
                if signed.signature.0.len() != SIGNATURE_LENGTH {
                    return None;
                }
                certificate.extend_from_slice(&signed.signature.0);
            }
        }
        Some(Certificate(certificate.into()))
    }

    fn verify_certificate(&self, messages: &[&[u8]], certificate: &Certificate) -> bool {
        let Some((groups, rest)) = signers::decode_quorum(&self.committee, messages.len(), &certificate.0) else {
            return false;
        };
        let (messages, keys): (Vec<_>, Vec<_>) = std::iter::zip(messages, &groups)
            .flat_map(|(message, signers)| signers.iter().map(|signer| (*message, self.public[*signer])))
            .unzip();
        let (signatures, extra) = rest.as_chunks();
        let signatures: Vec<_> = signatures.iter().map(ed25519_dalek::Signature::from_bytes).collect();
        extra.is_empty() && ed25519_dalek::verify_batch(&messages, &signatures, &keys).is_ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        Signed,
        schemes::test_data::{read, unhex},
    };

    #[test]
    fn published_vectors() {
        for line in read("ed25519/sign-input-excerpt.txt") {
            let parts: Vec<_> = line.split(':').map(unhex).collect();
            let (pair, message) = (Ed25519::generate(parts[0][..32].try_into().unwrap()).unwrap(), &parts[2]);
            assert_eq!(pair.public.key, parts[1]);
            let keys =
                Keys { committee: &Committee::new(&[1]), public: &[pair.public], index: 0, secret: &pair.secret };
            let scheme = Ed25519::load(&Signatures::default(), &keys).unwrap();
            let signature = scheme.sign(message);
            assert_eq!(signature.0, parts[3][..64]);
            assert!(scheme.verify(0, message, &signature));
            assert!(scheme.assemble(&[Group { message, signatures: &[Signed { signer: 0, signature }] }]).is_ok());
        }
    }
}
