//! Reed-Solomon shards under a Merkle root, of which those of any n - 2f of the stake give the
//! whole.
//!
//! A payload that is only a handle, as in the simulator, has shards that are only handles.

use std::sync::OnceLock;

use bytes::Bytes;
use quorumbench_crypto::Digest;
use quorumbench_spec::weights::ErasureCode;
use rs_merkle::{MerkleProof, MerkleTree};
use serde::{Deserialize, Serialize};

use crate::core::{Coded, Handle, Payload};

#[derive(Clone)]
struct Blake3;

impl rs_merkle::Hasher for Blake3 {
    type Hash = [u8; 32];

    fn hash(bytes: &[u8]) -> [u8; 32] {
        Digest::of(bytes).0
    }
}

/// In bytes. It is even, because the code works on pairs of bytes.
pub(crate) fn shard_length(whole: usize, code: ErasureCode) -> usize {
    whole.div_ceil(code.needed).max(1).next_multiple_of(2)
}

fn split(payload: &Payload, code: ErasureCode) -> Vec<Payload> {
    let data = code.needed;
    let length = shard_length(payload.handle.length as usize, code);
    if payload.is_only_a_handle() {
        let digest = |index: usize| {
            Digest::of(&[&payload.handle.digest.0[..], &index.to_be_bytes()].concat())
        };
        let shard = |index| Payload {
            handle: Handle {
                digest: digest(index),
                length: length as u32,
                count: 0,
            },
            bytes: Bytes::new(),
        };
        return (0..code.shards).map(shard).collect();
    }
    let mut padded = payload.bytes.to_vec();
    padded.resize(data * length, 0);
    let padded = Bytes::from(padded);
    // This fails only when there is no recovery shard to make.
    let recovery = reed_solomon_simd::encode(data, code.shards - data, padded.chunks(length))
        .unwrap_or_default();
    let originals = padded.chunks(length).map(|chunk| padded.slice_ref(chunk));
    originals
        .chain(recovery.into_iter().map(Bytes::from))
        .map(Payload::opaque)
        .collect()
}

fn tree(shards: &[Payload]) -> MerkleTree<Blake3> {
    MerkleTree::from_leaves(
        &shards
            .iter()
            .map(|shard| shard.handle.digest.0)
            .collect::<Vec<_>>(),
    )
}

pub(crate) fn encode(payload: &Payload, code: ErasureCode) -> Coded {
    let shards = split(payload, code);
    let tree = tree(&shards);
    let proven = shards
        .into_iter()
        .enumerate()
        .map(|(index, shard)| (shard, tree.proof(&[index]).to_bytes().into()));
    Coded {
        root: Digest(tree.root().unwrap_or_default()),
        shards: proven.collect(),
    }
}

/// Whether `proof` shows that `shard` is the digest at `index` under `root`.
pub fn proves(
    proof: &[u8],
    root: &Digest,
    index: usize,
    shard: &Digest,
    validators: usize,
) -> bool {
    MerkleProof::<Blake3>::from_bytes(proof)
        .is_ok_and(|proof| proof.verify(root.0, &[index], &[shard.0], validators))
}

/// The proof of a shard that is echoed to everyone. Simulated recipients share one message, so it
/// remembers what it has shown, and only the first of them does the hashing.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SharedProof {
    bytes: Bytes,
    #[serde(skip)]
    shown: OnceLock<Box<Inclusion>>,
}

/// The arguments of [`proves`] beside the proof.
type Inclusion = (Digest, usize, Digest, usize);

impl SharedProof {
    pub(crate) fn new(bytes: Bytes) -> Self {
        Self {
            bytes,
            shown: OnceLock::new(),
        }
    }

    pub(crate) fn bytes(&self) -> &Bytes {
        &self.bytes
    }

    /// The same as [`proves`].
    pub(crate) fn proves(&self, root: Digest, index: usize, shard: Digest, shards: usize) -> bool {
        let claim = (root, index, shard, shards);
        if self.shown.get().is_some_and(|shown| **shown == claim) {
            return true;
        }
        let holds = proves(&self.bytes, &root, index, &shard, shards);
        if holds {
            self.shown.get_or_init(|| claim.into());
        }
        holds
    }
}

impl PartialEq for SharedProof {
    fn eq(&self, other: &Self) -> bool {
        self.bytes == other.bytes
    }
}

/// Decodes the original bytes, with their padding.
fn join<'a>(
    shards: impl Iterator<Item = (usize, &'a [u8])> + Clone,
    code: ErasureCode,
) -> Option<Vec<u8>> {
    let data = code.needed;
    let originals = shards.clone().filter(|(index, _)| *index < data);
    let recovery = shards.filter_map(|(index, bytes)| Some((index.checked_sub(data)?, bytes)));
    let restored =
        reed_solomon_simd::decode(data, code.shards - data, originals.clone(), recovery).ok()?;
    let mut parts: Vec<_> = restored
        .iter()
        .map(|(index, bytes)| (*index, &bytes[..]))
        .collect();
    for original in originals {
        parts.push(original);
    }
    parts.sort_unstable_by_key(|(index, _)| *index);
    Some(
        parts
            .into_iter()
            .map(|(_, bytes)| bytes)
            .collect::<Vec<_>>()
            .concat(),
    )
}

/// The batch with this handle, if that is what the shards hold.
pub(crate) fn decode(
    whole: Handle,
    shards: &[(usize, Payload)],
    code: ErasureCode,
) -> Option<Payload> {
    if shards.iter().all(|(_, shard)| shard.is_only_a_handle()) {
        return Some(Payload {
            handle: whole,
            bytes: Bytes::new(),
        });
    }
    let mut bytes = join(
        shards
            .iter()
            .map(|(index, shard)| (*index, &shard.bytes[..])),
        code,
    )?;
    bytes.truncate(whole.length as usize);
    Some(Payload::of_transactions(Digest::of(&bytes), bytes.into()))
        .filter(|payload| payload.handle == whole)
}

/// The bytes that were dispersed, with their padding. They are encoded again and checked against
/// `root`, which shows that any other choice of shards would give the same.
pub(crate) fn recast(
    root: &Digest,
    shards: &[(usize, Bytes)],
    code: ErasureCode,
) -> Option<Payload> {
    let payload = Payload::opaque(
        join(
            shards.iter().map(|(index, bytes)| (*index, &bytes[..])),
            code,
        )?
        .into(),
    );
    (tree(&split(&payload, code)).root() == Some(root.0)).then_some(payload)
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::StdRng, seq::index::sample};

    use super::*;

    #[test]
    fn any_enough_shards_give_the_whole_and_each_is_proven_for_its_place_alone() {
        let mut rng = StdRng::seed_from_u64(1);
        for (validators, needed, length) in [
            (4, 2, 0),
            (4, 2, 1),
            (5, 3, 1_001),
            (7, 3, 6),
            (16, 6, 70_000),
            (100, 34, 250),
            (106, 16, 999),
            (1_000, 2, 99),
        ] {
            let code = ErasureCode {
                shards: validators,
                needed,
            };
            let bytes: Bytes = (0..length).map(|_| rng.random()).collect();
            let payload = Payload::of_transactions(Digest::of(&bytes), bytes);
            let Coded { root, shards } = encode(&payload, code);
            let some = sample(&mut rng, validators, needed)
                .into_iter()
                .map(|index| (index, shards[index].0.clone()));
            let some: Vec<_> = some.collect();
            assert_eq!(decode(payload.handle, &some, code).as_ref(), Some(&payload));
            assert_eq!(decode(payload.handle, &some[1..], code), None);
            assert_eq!(
                decode(
                    Handle {
                        count: 77,
                        ..payload.handle
                    },
                    &some,
                    code
                ),
                None
            );
            for (index, (shard, proof)) in shards.iter().enumerate() {
                let holds = |proof: &[u8], digest| proves(proof, &root, index, digest, validators);
                assert!(holds(proof, &shard.handle.digest) && !holds(proof, &root));
                assert!(
                    [0, 1, proof.len() - 32]
                        .iter()
                        .all(|end| !holds(&proof[..*end], &shard.handle.digest))
                );
            }
        }
    }

    #[test]
    fn a_shared_proof_that_has_held_once_shows_nothing_else() {
        let payload = Payload::opaque(Bytes::from_static(b"abcdefgh"));
        let Coded { root, shards } = encode(&payload, ErasureCode::among_equals(4));
        let [own, other] = [0, 1].map(|index| shards[index].0.handle.digest);
        let proof = SharedProof::new(shards[0].1.clone());
        for _ in 0..2 {
            assert!(!proof.proves(root, 1, own, 4));
            assert!(!proof.proves(root, 0, other, 4));
            assert!(!proof.proves(other, 0, own, 4));
            assert!(proof.proves(root, 0, own, 4));
        }
    }

    #[test]
    fn where_one_validator_has_over_a_third_each_shard_is_the_whole() {
        let code = ErasureCode {
            shards: 5,
            needed: 1,
        };
        let payload = Payload::opaque(Bytes::from_static(b"abcdefgh"));
        let Coded { root, shards } = encode(&payload, code);
        for (index, (shard, _)) in shards.into_iter().enumerate() {
            assert_eq!(
                recast(&root, &[(index, shard.bytes)], code).as_ref(),
                Some(&payload)
            );
        }
    }

    #[test]
    fn shards_that_are_no_code_word_recast_to_nothing_whichever_are_taken() {
        let code = ErasureCode::among_equals(4);
        let honest = split(&Payload::opaque(Bytes::from_static(b"abcdefgh")), code);
        for (spoilt, replacement) in [
            (None, ""),
            (Some(0), "zzzz"),
            (Some(3), "zzzz"),
            (Some(1), "z"),
            (Some(2), ""),
        ] {
            let mut shards = honest.clone();
            if let Some(index) = spoilt {
                shards[index] = Payload::opaque(replacement.into());
            }
            let root = Digest(tree(&shards).root().unwrap_or_default());
            for pair in [[0, 1], [0, 2], [1, 3], [2, 3]] {
                let found = recast(
                    &root,
                    &pair.map(|index| (index, shards[index].bytes.clone())),
                    code,
                );
                assert_eq!(
                    found.map(|it| it.bytes),
                    spoilt.is_none().then_some("abcdefgh".into())
                );
            }
        }
    }
}
