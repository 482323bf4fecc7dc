//! Carries out a [`Task`]. Drivers call this, away from the protocol's thread.

use quorumbench_crypto::{BadSigners, Digest, Group, Scheme};

use super::coding;
use crate::core::{Statement, Task, TaskResult};

/// What a validator signs and verifies with.
pub struct Keyring<'a> {
    pub scheme: &'a dyn Scheme,
    /// Threshold BLS. A protocol without a coin never touches it.
    pub coin: &'a dyn Scheme,
    /// Keeps a signature from counting in another run.
    pub instance: Digest,
}

impl Task {
    pub fn run(&self, keys: &Keyring) -> TaskResult {
        let scheme = if self.is_for_coin() {
            keys.coin
        } else {
            keys.scheme
        };
        let bytes = |statement: &Statement| statement.bytes(&keys.instance);
        match self {
            Self::Sign(statement) => TaskResult::Signed(scheme.sign(&bytes(statement))),
            Self::Verify(statement, signed) => TaskResult::Verified(scheme.verify(
                signed.signer,
                &bytes(statement),
                &signed.signature,
            )),
            Self::Assemble { groups, verified } => {
                let messages: Vec<_> = groups
                    .iter()
                    .map(|(statement, _)| bytes(statement))
                    .collect();
                let groups: Vec<_> = std::iter::zip(&messages, groups)
                    .map(|(message, (_, signatures))| Group {
                        message,
                        signatures,
                    })
                    .collect();
                let certificate = if *verified {
                    scheme.combine(&groups).ok_or(BadSigners(Vec::new()))
                } else {
                    scheme.assemble(&groups)
                };
                TaskResult::Assembled(certificate)
            }
            Self::VerifyCertificate(statements, certificate) => {
                let messages: Vec<_> = statements.iter().map(bytes).collect();
                TaskResult::Verified(scheme.verify_certificate(&slices(&messages), certificate))
            }
            Self::Aggregate(certificates) => {
                TaskResult::Assembled(scheme.aggregate(certificates).ok_or(BadSigners(Vec::new())))
            }
            Self::VerifyAggregate(statements, aggregate) => {
                let messages: Vec<_> = statements.iter().map(bytes).collect();
                TaskResult::Verified(scheme.verify_aggregate(&slices(&messages), aggregate))
            }
            Self::Encode { payload, code } => {
                TaskResult::Encoded(coding::encode(payload, *code).into())
            }
            Self::Decode {
                whole,
                shards,
                code,
            } => TaskResult::Decoded(coding::decode(*whole, shards, *code)),
            Self::Recast { root, shards, code } => {
                TaskResult::Decoded(coding::recast(root, shards, *code))
            }
        }
    }
}

fn slices(messages: &[Vec<u8>]) -> Vec<&[u8]> {
    messages.iter().map(Vec::as_slice).collect()
}
