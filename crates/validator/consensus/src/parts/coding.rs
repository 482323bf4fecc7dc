//! Reed-Solomon shards under a Merkle root, of which any n - 2f give the whole.
//!
//! A payload that is only a handle, as in the simulator, has shards that are only handles.

use bytes::Bytes;
use quorumbench_crypto::Digest;
use rs_merkle::{MerkleProof, MerkleTree};

use crate::core::{Coded, Handle, Payload};

#[derive(Clone)]
struct Blake3;

impl rs_merkle::Hasher for Blake3 {
    type Hash = [u8; 32];

    fn hash(bytes: &[u8]) -> [u8; 32] {
        Digest::of(bytes).0
    }
}

/// How many shards it takes to decode: n - 2f, which is as many as a quorum has correct members.
pub(crate) fn data_shards(validators: usize) -> usize {
    validators - 2 * ((validators - 1) / 3)
}

/// In bytes. It is even, because the code works on pairs of bytes.
pub(crate) fn shard_length(whole: usize, validators: usize) -> usize {
    whole
        .div_ceil(data_shards(validators))
        .max(1)
        .next_multiple_of(2)
}

fn split(payload: &Payload, validators: usize) -> Vec<Payload> {
    let data = data_shards(validators);
    let length = shard_length(payload.handle.length as usize, validators);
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
        return (0..validators).map(shard).collect();
    }
    let mut padded = payload.bytes.to_vec();
    padded.resize(data * length, 0);
    let padded = Bytes::from(padded);
    // This fails only when there is no recovery shard to make.
    let recovery = reed_solomon_simd::encode(data, validators - data, padded.chunks(length))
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

pub(crate) fn encode(payload: &Payload, validators: usize) -> Coded {
    let shards = split(payload, validators);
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
pub(crate) fn proves(
    proof: &[u8],
    root: &Digest,
    index: usize,
    shard: &Digest,
    validators: usize,
) -> bool {
    MerkleProof::<Blake3>::from_bytes(proof)
        .is_ok_and(|proof| proof.verify(root.0, &[index], &[shard.0], validators))
}

/// Decodes the original bytes, with their padding.
fn join<'a>(
    shards: impl Iterator<Item = (usize, &'a [u8])> + Clone,
    validators: usize,
) -> Option<Vec<u8>> {
    let data = data_shards(validators);
    let originals = shards.clone().filter(|(index, _)| *index < data);
    let recovery = shards.filter_map(|(index, bytes)| Some((index.checked_sub(data)?, bytes)));
    let restored =
        reed_solomon_simd::decode(data, validators - data, originals.clone(), recovery).ok()?;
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
    validators: usize,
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
        validators,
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
    validators: usize,
) -> Option<Payload> {
    let payload = Payload::opaque(
        join(
            shards.iter().map(|(index, bytes)| (*index, &bytes[..])),
            validators,
        )?
        .into(),
    );
    (tree(&split(&payload, validators)).root() == Some(root.0)).then_some(payload)
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::StdRng, seq::index::sample};

    use super::*;

    #[test]
    fn any_enough_shards_give_the_whole_and_each_is_proven_for_its_place_alone() {
        let mut rng = StdRng::seed_from_u64(1);
        for (validators, length) in [(4, 0), (4, 1), (5, 1_001), (7, 6), (16, 70_000), (100, 250)] {
            let bytes: Bytes = (0..length).map(|_| rng.random()).collect();
            let payload = Payload::of_transactions(Digest::of(&bytes), bytes);
            let Coded { root, shards } = encode(&payload, validators);
            let some = sample(&mut rng, validators, data_shards(validators))
                .into_iter()
                .map(|index| (index, shards[index].0.clone()));
            let some: Vec<_> = some.collect();
            assert_eq!(
                decode(payload.handle, &some, validators).as_ref(),
                Some(&payload)
            );
            assert_eq!(decode(payload.handle, &some[1..], validators), None);
            assert_eq!(
                decode(
                    Handle {
                        count: 77,
                        ..payload.handle
                    },
                    &some,
                    validators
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
    fn shards_that_are_no_code_word_recast_to_nothing_whichever_are_taken() {
        let honest = split(&Payload::opaque(Bytes::from_static(b"abcdefgh")), 4);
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
                    4,
                );
                assert_eq!(
                    found.map(|it| it.bytes),
                    spoilt.is_none().then_some("abcdefgh".into())
                );
            }
        }
    }
}
