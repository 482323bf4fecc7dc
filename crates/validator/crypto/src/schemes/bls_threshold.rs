//! Threshold BLS (Boldyreva, 2003). Each validator holds one share of a key, and a certificate is
//! the one signature under that key.
//!
//! Shares on different messages cannot be interpolated, so such a certificate is their
//! multi-signature.

use std::sync::Arc;

use quorumbench_spec::Signatures;

use super::{
    Keys, Setup, Sizes,
    bls_group::SignatureGroup,
    bls_multi::BlsMulti,
    shamir::{self, SharedKey},
};
use crate::{Certificate, Committee, Group, KeyError, KeyPair, Scheme, Signature, signers};

pub(super) struct BlsThreshold<G: SignatureGroup> {
    shares: BlsMulti<G>,
    shared: Arc<SharedKey<G>>,
}

fn threshold(validators: usize) -> usize {
    Committee::new(&vec![1; validators]).quorum() as usize
}

impl<G: SignatureGroup> Setup for BlsThreshold<G> {
    fn deal(seeds: &[[u8; 32]]) -> Option<Vec<KeyPair>> {
        shamir::deal::<G>(seeds, threshold(seeds.len()))
    }

    fn load(settings: &Signatures, keys: &Keys) -> Result<Self, KeyError> {
        let shares = BlsMulti::<G>::load(settings, keys)?;
        if !keys.committee.weights().are_equal() {
            return Err(KeyError::Shares);
        }
        let shared = SharedKey::new(&shares.public, threshold(keys.committee.size()))?;
        Ok(Self {
            shares,
            shared: shared.into(),
        })
    }

    fn with_secret(&self, secret: &[u8]) -> Option<Self> {
        Some(Self {
            shares: self.shares.with_secret(secret)?,
            shared: self.shared.clone(),
        })
    }

    fn sizes() -> Sizes {
        Sizes {
            is_anonymous: true,
            ..BlsMulti::<G>::sizes()
        }
    }
}

impl<G: SignatureGroup> Scheme for BlsThreshold<G> {
    fn sign(&self, message: &[u8]) -> Signature {
        self.shares.sign(message)
    }

    fn verify(&self, signer: usize, message: &[u8], signature: &Signature) -> bool {
        self.shares.verify(signer, message, signature)
    }

    fn verify_sum(&self, group: Group) -> Option<bool> {
        self.shares.verify_sum(group)
    }

    fn combine(&self, groups: &[Group]) -> Option<Certificate> {
        let [group] = groups else {
            return self.shares.combine(groups);
        };
        // The bitmap is not needed, but encoding it refuses unknown and repeated signers.
        signers::encode(&self.shares.committee, groups)?;
        let signatures = group.signatures.iter();
        self.shared
            .interpolate(signatures.map(|signed| (signed.signer, &signed.signature.0[..])))
    }

    fn verify_certificate(&self, messages: &[&[u8]], certificate: &Certificate) -> bool {
        match messages {
            [_] => G::verify(
                &certificate.0,
                messages,
                &[&self.shared.key],
                G::SIGNATURE_TAG,
            ),
            _ => self.shares.verify_certificate(messages, certificate),
        }
    }

    fn aggregate(&self, certificates: &[Certificate]) -> Option<Certificate> {
        Some(Certificate(
            G::add_signatures(certificates.iter().map(|part| &part.0[..]))?.into(),
        ))
    }

    fn verify_aggregate(&self, messages: &[&[u8]], aggregate: &Certificate) -> bool {
        G::verify_all(&aggregate.0, messages, &self.shared.key)
    }
}
