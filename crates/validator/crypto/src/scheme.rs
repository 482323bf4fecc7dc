//! What a protocol sees of signatures: the [`Scheme`] trait and the values that it exchanges.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::culprits;

/// One validator's signature, in its scheme's standard encoding.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Signature(pub Bytes);

/// Proof that a quorum signed. Only its scheme can read it, and its length is its size on the wire.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Certificate(pub Bytes);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Signed {
    pub signer: usize,
    pub signature: Signature,
}

/// Signatures on one message.
#[derive(Clone, Copy, Debug)]
pub struct Group<'a> {
    pub message: &'a [u8],
    pub signatures: &'a [Signed],
}

/// The signers who spoiled a certificate. Empty when all signed well but are not a quorum.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BadSigners(pub Vec<usize>);

/// One validator's view of a signature scheme: its own secret key and the committee's public keys.
///
/// Every argument may come from a Byzantine validator. A certificate covers one or more messages,
/// each with its own signers; no signer appears twice, and together they hold a quorum of stake.
pub trait Scheme: Send + Sync {
    fn sign(&self, message: &[u8]) -> Signature;

    fn verify(&self, signer: usize, message: &[u8], signature: &Signature) -> bool;

    /// Packs signatures into a certificate without checking them. Fails on one it cannot parse.
    fn combine(&self, groups: &[Group]) -> Option<Certificate>;

    /// `messages` are those of the groups that were combined, in the same order.
    fn verify_certificate(&self, messages: &[&[u8]], certificate: &Certificate) -> bool;

    /// Whether the sum of a group's signatures is valid. `None` unless the scheme can tell for
    /// about the cost of checking one.
    fn verify_sum(&self, _group: Group) -> Option<bool> {
        None
    }

    /// Combines unchecked signatures and checks them all at once. A failure names at least one bad
    /// signer, if there is any.
    fn assemble(&self, groups: &[Group]) -> Result<Certificate, BadSigners> {
        let messages: Vec<_> = groups.iter().map(|group| group.message).collect();
        let certificate = self
            .combine(groups)
            .filter(|certificate| self.verify_certificate(&messages, certificate));
        certificate.ok_or_else(|| BadSigners(culprits::find(self, groups)))
    }

    /// Makes one of many certificates that cover one message each, without checking them. Unless
    /// the scheme has a better way, that is a list of them, each after its length.
    fn aggregate(&self, certificates: &[Certificate]) -> Option<Certificate> {
        let parts = certificates
            .iter()
            .map(|part| [&(part.0.len() as u32).to_be_bytes()[..], &part.0].concat());
        Some(Certificate(parts.collect::<Vec<_>>().concat().into()))
    }

    /// Whether a quorum signed each of `messages`, of which there must be some.
    fn verify_aggregate(&self, messages: &[&[u8]], aggregate: &Certificate) -> bool {
        let mut rest = &aggregate.0[..];
        for message in messages {
            let Some((part, after)) = split_length_prefixed(rest) else {
                return false;
            };
            let certificate = Certificate(aggregate.0.slice_ref(part));
            if !self.verify_certificate(&[*message], &certificate) {
                return false;
            }
            rest = after;
        }
        !messages.is_empty() && rest.is_empty()
    }

    /// Sums the keys of `signers`, given in ascending order, only so that this step can be timed.
    /// `None` if verifying a certificate has no such step.
    fn aggregate_keys(&self, _signers: &[usize]) -> Option<()> {
        None
    }
}

/// Splits off one part that follows its length, a big-endian `u32`.
fn split_length_prefixed(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (length, rest) = bytes.split_first_chunk()?;
    rest.split_at_checked(u32::from_be_bytes(*length) as usize)
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PublicKey {
    pub key: Vec<u8>,
    /// Empty for schemes that rogue keys cannot attack.
    pub proof_of_possession: Vec<u8>,
}

#[derive(Clone)]
pub struct KeyPair {
    pub secret: Vec<u8>,
    pub public: PublicKey,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum KeyError {
    #[error("the secret key is malformed, or is not this validator's")]
    Secret,
    #[error("the public key of validator {0} is malformed, or is not a point of prime order")]
    Public(usize),
    #[error("the proof of possession of validator {0} does not verify")]
    Possession(usize),
    #[error("the public keys are not shares of one key, dealt for these stakes")]
    Shares,
    #[error("there are {keys} public keys for {validators} validators")]
    Count { keys: usize, validators: usize },
}
