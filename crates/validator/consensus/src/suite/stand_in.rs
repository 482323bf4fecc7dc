//! Stands in for a signature scheme and for the coin, at the cost of a hash. Anyone could forge it,
//! but no validator in the suite signs in another's name.

use std::{collections::BTreeSet, sync::Arc};

use quorumbench_crypto::{Certificate, Committee, Digest, Group, Scheme, Signature};

use crate::core::encode;

pub struct StandIn {
    me: usize,
    committee: Committee,
    /// Gives each schedule a coin of its own.
    seed: u64,
}

impl StandIn {
    pub fn members(committee: &Committee, seed: u64) -> Vec<Arc<dyn Scheme>> {
        let member = |me| {
            let committee = committee.clone();
            Arc::new(Self {
                me,
                committee,
                seed,
            }) as Arc<dyn Scheme>
        };
        (0..committee.size()).map(member).collect()
    }

    /// A certificate has no signer.
    fn tag(&self, signer: Option<usize>, messages: &[&[u8]]) -> Vec<u8> {
        Digest::of(&encode(&(self.seed, signer, messages))).0.into()
    }
}

impl Scheme for StandIn {
    fn sign(&self, message: &[u8]) -> Signature {
        Signature(self.tag(Some(self.me), &[message]).into())
    }

    fn verify(&self, signer: usize, message: &[u8], signature: &Signature) -> bool {
        signature.0 == self.tag(Some(signer), &[message])
    }

    fn combine(&self, groups: &[Group]) -> Option<Certificate> {
        let mut signers = BTreeSet::new();
        for group in groups {
            for signed in group.signatures {
                let is_valid = self.verify(signed.signer, group.message, &signed.signature);
                (is_valid && signers.insert(signed.signer)).then_some(())?;
            }
        }
        let messages: Vec<_> = groups.iter().map(|group| group.message).collect();
        let is_quorum = self.committee.stake_of(signers) >= self.committee.quorum();
        is_quorum.then(|| Certificate(self.tag(None, &messages).into()))
    }

    fn verify_certificate(&self, messages: &[&[u8]], certificate: &Certificate) -> bool {
        certificate.0 == self.tag(None, messages)
    }
}
