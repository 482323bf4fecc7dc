//! The schemes whose certificates have something from every signer: the bitmaps, and then those parts.

use std::sync::Arc;

use quorumbench_spec::Signatures;

use super::{Keys, Setup, Sizes};
use crate::{
    Certificate, Committee, Group, KeyError, KeyPair, PublicKey, Scheme, Signature, signers,
};

/// That the holder of a key signed a message.
pub(super) type Claim<'a, S> = (&'a <S as Primitive>::Key, &'a [u8]);

pub(super) trait Primitive: Sized + 'static {
    type Secret: Send + Sync;
    type Key: Send + Sync;

    const SIGNATURE_BYTES: usize;
    /// The fixed bytes of what [`Self::pack`] gives, and those for each signer.
    const PACKED_BYTES: (usize, usize) = (0, Self::SIGNATURE_BYTES);

    /// A secret key from its 32 bytes, with its encoded public key.
    fn expand(secret: &[u8; 32]) -> Option<(Self::Secret, Vec<u8>)>;
    fn parse_key(bytes: &[u8]) -> Option<Self::Key>;
    fn sign(secret: &Self::Secret, message: &[u8]) -> Vec<u8>;
    fn verify(claim: Claim<Self>, signature: &[u8]) -> bool;

    /// There is a signature of the right length for each claim.
    fn pack(_claims: &[Claim<Self>], signatures: &[&[u8]]) -> Option<Vec<u8>> {
        Some(signatures.concat())
    }

    /// `packed` has the right length.
    fn verify_packed(claims: &[Claim<Self>], packed: &[u8]) -> bool {
        std::iter::zip(claims, packed.chunks(Self::SIGNATURE_BYTES))
            .all(|(claim, it)| Self::verify(*claim, it))
    }
}

pub(super) struct Listed<P: Primitive> {
    committee: Committee,
    secret: P::Secret,
    public: Arc<[P::Key]>,
}

impl<P: Primitive> Setup for Listed<P> {
    fn deal(seeds: &[[u8; 32]]) -> Option<Vec<KeyPair>> {
        let pair = |seed: &[u8; 32]| {
            let public = PublicKey {
                key: P::expand(seed)?.1,
                proof_of_possession: Vec::new(),
            };
            Some(KeyPair {
                secret: seed.into(),
                public,
            })
        };
        seeds.iter().map(pair).collect()
    }

    fn load(_: &Signatures, keys: &Keys) -> Result<Self, KeyError> {
        let parse = |(index, public): (usize, &PublicKey)| {
            P::parse_key(&public.key).ok_or(KeyError::Public(index))
        };
        let public = keys
            .public
            .iter()
            .enumerate()
            .map(parse)
            .collect::<Result<_, _>>()?;
        let (secret, _) = (keys.secret.try_into().ok())
            .and_then(P::expand)
            .filter(|(_, key)| {
                keys.public
                    .get(keys.index)
                    .is_some_and(|own| own.key == *key)
            })
            .ok_or(KeyError::Secret)?;
        Ok(Self {
            committee: keys.committee.clone(),
            secret,
            public,
        })
    }

    fn with_secret(&self, secret: &[u8]) -> Option<Self> {
        let (secret, _) = P::expand(secret.try_into().ok()?)?;
        Some(Self {
            committee: self.committee.clone(),
            secret,
            public: self.public.clone(),
        })
    }

    fn sizes() -> Sizes {
        let (fixed, per_signer) = P::PACKED_BYTES;
        Sizes {
            signature: P::SIGNATURE_BYTES,
            fixed,
            per_signer,
            is_anonymous: false,
        }
    }
}

impl<P: Primitive> Scheme for Listed<P> {
    fn sign(&self, message: &[u8]) -> Signature {
        Signature(P::sign(&self.secret, message).into())
    }

    fn verify(&self, signer: usize, message: &[u8], signature: &Signature) -> bool {
        self.public
            .get(signer)
            .is_some_and(|key| P::verify((key, message), &signature.0))
    }

    fn combine(&self, groups: &[Group]) -> Option<Certificate> {
        let mut certificate = signers::encode(&self.committee, groups)?;
        let mut claims = Vec::new();
        let mut signatures = Vec::new();
        for group in groups {
            let mut rising: Vec<_> = group.signatures.iter().collect();
            rising.sort_unstable_by_key(|signed| signed.signer);
            claims.extend(
                rising
                    .iter()
                    .map(|signed| (&self.public[signed.signer], group.message)),
            );
            signatures.extend(rising.iter().map(|signed| &signed.signature.0[..]));
        }
        signatures
            .iter()
            .all(|signature| signature.len() == P::SIGNATURE_BYTES)
            .then_some(())?;
        certificate.extend(P::pack(&claims, &signatures)?);
        Some(Certificate(certificate.into()))
    }

    fn verify_certificate(&self, messages: &[&[u8]], certificate: &Certificate) -> bool {
        let Some((groups, packed)) =
            signers::decode_quorum(&self.committee, messages.len(), &certificate.0)
        else {
            return false;
        };
        let claims: Vec<_> = std::iter::zip(messages, &groups)
            .flat_map(|(message, signers)| {
                signers
                    .iter()
                    .map(|signer| (&self.public[*signer], *message))
            })
            .collect();
        let (fixed, per_signer) = P::PACKED_BYTES;
        packed.len() == fixed + per_signer * claims.len() && P::verify_packed(&claims, packed)
    }
}
