//! BLS multi-signatures. A certificate is the signers' bitmaps and the sum of their signatures.

use std::sync::Arc;

use quorumbench_spec::{KeyAggregation, Signatures};

use super::{Keys, Setup, Sizes, bls_group::SignatureGroup};
use crate::{
    Certificate, Committee, Group, KeyError, KeyPair, PublicKey, Scheme, Signature, signers,
};

pub(super) struct BlsMulti<G: SignatureGroup> {
    pub committee: Committee,
    secret: G::Secret,
    pub public: Arc<[G::Key]>,
    /// The sum of all keys, with `keyAggregation: cached`.
    sum_of_all: Option<G::KeySum>,
}

impl<G: SignatureGroup> Setup for BlsMulti<G> {
    fn deal(seeds: &[[u8; 32]]) -> Option<Vec<KeyPair>> {
        seeds
            .iter()
            .map(|seed| Self::key_pair(G::generate(seed)?))
            .collect()
    }

    fn load(settings: &Signatures, keys: &Keys) -> Result<Self, KeyError> {
        let parse = |(index, public): (usize, &PublicKey)| {
            Self::check_key(index, &public.key, &public.proof_of_possession)
        };
        let public: Arc<[_]> = keys
            .public
            .iter()
            .enumerate()
            .map(parse)
            .collect::<Result<_, _>>()?;
        let secret = G::parse_secret(keys.secret)
            .filter(|secret| public.get(keys.index) == Some(&G::public(secret)))
            .ok_or(KeyError::Secret)?;
        let sum_of_all = match settings.key_aggregation.unwrap_or_default() {
            KeyAggregation::Cached => G::add_keys(&public.iter().collect::<Vec<_>>()),
            KeyAggregation::Recompute => None,
        };
        Ok(Self {
            committee: keys.committee.clone(),
            secret,
            public,
            sum_of_all,
        })
    }

    fn with_secret(&self, secret: &[u8]) -> Option<Self> {
        let committee = self.committee.clone();
        let public = self.public.clone();
        Some(Self {
            committee,
            secret: G::parse_secret(secret)?,
            public,
            sum_of_all: self.sum_of_all,
        })
    }

    fn sizes() -> Sizes {
        Sizes {
            signature: G::SIGNATURE_BYTES,
            fixed: G::SIGNATURE_BYTES,
            per_signer: 0,
            is_anonymous: false,
        }
    }
}

impl<G: SignatureGroup> BlsMulti<G> {
    pub fn key_pair(encoded: [u8; 32]) -> Option<KeyPair> {
        let secret = G::parse_secret(&encoded)?;
        let key = G::encode_key(&G::public(&secret));
        let proof_of_possession = G::sign(&secret, &key, G::POSSESSION_TAG);
        Some(KeyPair {
            secret: encoded.into(),
            public: PublicKey {
                key,
                proof_of_possession,
            },
        })
    }

    /// Parses a key of `validator`, and checks its proof of possession.
    pub fn check_key(validator: usize, encoded: &[u8], proof: &[u8]) -> Result<G::Key, KeyError> {
        let key = G::parse_key(encoded).ok_or(KeyError::Public(validator))?;
        if G::verify(proof, &[encoded], &[&key], G::POSSESSION_TAG) {
            Ok(key)
        } else {
            Err(KeyError::Possession(validator))
        }
    }

    fn verify_groups(&self, messages: &[&[u8]], (groups, signature): signers::Decoded) -> bool {
        let keys: Option<Vec<_>> = groups
            .iter()
            .map(|signers| self.joint_key(signers))
            .collect();
        let Some(keys) = keys else {
            return false;
        };
        // Faulty validators can choose keys that sum to the identity, which blst refuses. Their
        // signatures then sum to nothing as well. Proofs of possession keep a correct validator's
        // key out of any such sum.
        let signed =
            std::iter::zip(messages.iter().copied(), &keys).filter(|(_, key)| !G::is_identity(key));
        let (messages, keys): (Vec<_>, Vec<_>) = signed.unzip();
        !keys.is_empty() && G::verify(signature, &messages, &keys, G::SIGNATURE_TAG)
    }

    /// The sum of the keys of `signers`, given in ascending order.
    fn joint_key(&self, signers: &[usize]) -> Option<G::Key> {
        let absent = || {
            let mut signers = signers.iter().peekable();
            let keys = self
                .public
                .iter()
                .enumerate()
                .filter(move |(index, _)| signers.next_if_eq(&index).is_none());
            keys.map(|(_, key)| key).collect::<Vec<_>>()
        };
        let sum = match self.sum_of_all {
            // A timeout certificate can have small groups, for which subtracting is the longer way.
            Some(sum_of_all) if 2 * signers.len() > self.public.len() => {
                G::add_keys(&absent()).map_or(sum_of_all, |absent| G::subtract(sum_of_all, &absent))
            }
            _ => {
                let keys: Option<Vec<_>> = signers
                    .iter()
                    .map(|signer| self.public.get(*signer))
                    .collect();
                G::add_keys(&keys?)?
            }
        };
        Some(G::to_key(&sum))
    }
}

impl<G: SignatureGroup> Scheme for BlsMulti<G> {
    fn sign(&self, message: &[u8]) -> Signature {
        Signature(G::sign(&self.secret, message, G::SIGNATURE_TAG).into())
    }

    fn verify(&self, signer: usize, message: &[u8], signature: &Signature) -> bool {
        let key = self.public.get(signer);
        key.is_some_and(|key| G::verify(&signature.0, &[message], &[key], G::SIGNATURE_TAG))
    }

    fn verify_sum(&self, group: Group) -> Option<bool> {
        let check = || {
            let keys = group
                .signatures
                .iter()
                .map(|signed| self.public.get(signed.signer));
            let key = G::to_key(&G::add_keys(&keys.collect::<Option<Vec<_>>>()?)?);
            let signatures = group
                .signatures
                .iter()
                .map(|signed| &signed.signature.0[..]);
            let sum = G::add_signatures(signatures)?;
            Some(G::verify(&sum, &[group.message], &[&key], G::SIGNATURE_TAG))
        };
        // An unknown signer or a malformed signature makes the sum invalid.
        Some(check().unwrap_or(false))
    }

    fn combine(&self, groups: &[Group]) -> Option<Certificate> {
        let mut certificate = signers::encode(&self.committee, groups)?;
        let signatures = groups.iter().flat_map(|group| group.signatures);
        certificate.extend(G::add_signatures(
            signatures.map(|signed| &signed.signature.0[..]),
        )?);
        Some(Certificate(certificate.into()))
    }

    fn verify_certificate(&self, messages: &[&[u8]], certificate: &Certificate) -> bool {
        signers::decode_quorum(&self.committee, messages.len(), &certificate.0)
            .is_some_and(|decoded| self.verify_groups(messages, decoded))
    }

    /// All the bitmaps, and one sum (figure 13 of the JUMBO paper).
    fn aggregate(&self, certificates: &[Certificate]) -> Option<Certificate> {
        let parts = certificates
            .iter()
            .map(|part| part.0.split_at_checked(self.committee.size().div_ceil(8)));
        let (bitmaps, signatures): (Vec<_>, Vec<_>) = parts.collect::<Option<_>>()?;
        let mut aggregate = bitmaps.concat();
        aggregate.extend(G::add_signatures(signatures.into_iter())?);
        Some(Certificate(aggregate.into()))
    }

    fn verify_aggregate(&self, messages: &[&[u8]], aggregate: &Certificate) -> bool {
        signers::decode_quorums(&self.committee, messages.len(), &aggregate.0)
            .is_some_and(|decoded| self.verify_groups(messages, decoded))
    }

    fn aggregate_keys(&self, signers: &[usize]) -> Option<()> {
        std::hint::black_box(self.joint_key(signers)).map(drop)
    }
}
