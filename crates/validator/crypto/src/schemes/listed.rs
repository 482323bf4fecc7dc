//! The schemes whose certificates have something from every signer: the bitmaps, and then those
//! parts.

use std::sync::Arc;

use quorumbench_spec::Signatures;

use super::{Keys, Setup, Sizes};
use crate::{
    Certificate, Committee, Group, KeyError, KeyPair, PublicKey, Scheme, Signature, signers,
};

/// A public key, and a message that its holder is said to have signed.
pub(super) type Claim<'a, S> = (&'a <S as Primitive>::Key, &'a [u8]);

/// A plain signature algorithm, of which [`Listed`] makes a [`Scheme`].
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

    /// Makes the part of a certificate after its bitmaps. The caller gives one signature of the
    /// right length for each claim.
    fn pack(_claims: &[Claim<Self>], signatures: &[&[u8]]) -> Option<Vec<u8>> {
        Some(signatures.concat())
    }

    /// Checks what [`Self::pack`] made. The caller has checked its length.
    fn verify_packed(claims: &[Claim<Self>], packed: &[u8]) -> bool {
        std::iter::zip(claims, packed.chunks(Self::SIGNATURE_BYTES))
            .all(|(claim, signature)| Self::verify(*claim, signature))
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
        let seed: &[u8; 32] = keys.secret.try_into().map_err(|_| KeyError::Secret)?;
        let (secret, own_key) = P::expand(seed).ok_or(KeyError::Secret)?;
        if keys
            .public
            .get(keys.index)
            .is_none_or(|listed| listed.key != own_key)
        {
            return Err(KeyError::Secret);
        }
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
            let mut sorted: Vec<_> = group.signatures.iter().collect();
            sorted.sort_unstable_by_key(|signed| signed.signer);
            for signed in sorted {
                if signed.signature.0.len() != P::SIGNATURE_BYTES {
                    return None;
                }
                claims.push((&self.public[signed.signer], group.message));
                signatures.push(&signed.signature.0[..]);
            }
        }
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
