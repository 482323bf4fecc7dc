//! Times our certificate operations beside the bare library calls that they rest on, in turns.
//! Prints a Markdown table of ratios, and fails if one is over the limit.
#![allow(clippy::unwrap_used)]

mod race;

use std::{ops::Deref, process::ExitCode};

use blst::{BLST_ERROR::BLST_SUCCESS, MultiPoint, min_sig as bls};
use blstrs::Scalar;
use ed25519_dalek::{Signer, Verifier};
use group::ff::{BatchInvert, Field};
use quorumbench_crypto::{Digest, KeyPair, schemes};
use quorumbench_spec::{SchemeName, Signatures};
use race::{Fixture, MESSAGE, SEED, SIZES, Table};

const LIMIT: f64 = 1.15;
const TAG: &[u8] = b"BLS_SIG_BLS12381G1_XMD:SHA-256_SSWU_RO_POP_";

/// A fixture with its signers' keys, for the libraries to load.
struct Keyed {
    fixture: Fixture,
    pairs: Vec<KeyPair>,
}

impl Deref for Keyed {
    type Target = Fixture;

    fn deref(&self) -> &Fixture {
        &self.fixture
    }
}

impl Keyed {
    fn new(scheme: SchemeName, size: usize) -> Self {
        let fixture = Fixture::new(scheme, size);
        let settings = Signatures {
            scheme,
            ..Signatures::default()
        };
        let pairs = schemes::deal(&settings, size, &SEED).unwrap();
        Self {
            pairs: fixture
                .votes
                .iter()
                .map(|vote| pairs[vote.signer].clone())
                .collect(),
            fixture,
        }
    }

    fn keys<T>(&self, parse: impl Fn(&[u8]) -> T) -> Vec<T> {
        self.pairs
            .iter()
            .map(|pair| parse(&pair.public.key))
            .collect()
    }

    fn signatures<T>(&self, parse: impl Fn(&[u8]) -> T) -> Vec<T> {
        self.votes
            .iter()
            .map(|vote| parse(&vote.signature.0))
            .collect()
    }

    fn secret(&self) -> [u8; 32] {
        self.pairs[0].secret[..].try_into().unwrap()
    }

    fn lead_verifying_each(&self) -> bool {
        self.verify(usize::MAX) && self.ours.combine(&self.groups()).is_some()
    }
}

fn ed25519(table: &mut Table, size: usize) {
    let it = Keyed::new(SchemeName::Ed25519, size);
    let keys = it.keys(|bytes| ed25519_dalek::VerifyingKey::try_from(bytes).unwrap());
    let signatures = it.signatures(|bytes| ed25519_dalek::Signature::from_slice(bytes).unwrap());
    let (secret, messages) = (
        ed25519_dalek::SigningKey::from_bytes(&it.secret()),
        vec![MESSAGE; keys.len()],
    );
    let verify = |count| {
        keys.iter()
            .zip(&signatures)
            .take(count)
            .all(|(key, it)| key.verify(MESSAGE, it).is_ok())
    };
    let batch = || ed25519_dalek::verify_batch(&messages, &signatures, &keys).is_ok();
    if size == SIZES[0] {
        table.race(
            "Ed25519, sign",
            || it.sign(),
            || secret.sign(MESSAGE) == signatures[0],
        );
        table.race("Ed25519, verify", || it.verify(1), || verify(1));
    }
    table.race(
        "Ed25519 leader, each",
        || it.lead_verifying_each(),
        || verify(size),
    );
    table.race(
        "Ed25519 leader, batch",
        || it.ours.assemble(&it.groups()).is_ok(),
        batch,
    );
    table.race("Ed25519 follower, batch", || it.follow(), batch);
}

fn secp256k1(table: &mut Table) {
    use secp256k1::{Keypair, Message, ecdsa, schnorr};

    let it = Keyed::new(SchemeName::Ecdsa, 4);
    let digest = Digest::of(MESSAGE).0;
    let pair = Keypair::from_secret_bytes(it.secret()).unwrap();
    let message = Message::from_digest(digest);
    let secret = pair.secret_key();
    let key = pair.public_key();
    let x_only = pair.x_only_public_key().0;
    let signature = ecdsa::sign(message, &secret);
    table.race(
        "ECDSA, sign",
        || it.sign(),
        || ecdsa::sign(message, &secret) == signature,
    );
    table.race(
        "ECDSA, verify",
        || it.verify(1),
        || signature.verify(message, &key).is_ok(),
    );
    let it = Keyed::new(SchemeName::SchnorrHalf, 4);
    let signature = schnorr::sign_no_aux_rand(&digest, &pair);
    table.race(
        "Schnorr, sign",
        || it.sign(),
        || schnorr::sign_no_aux_rand(&digest, &pair) == signature,
    );
    table.race(
        "Schnorr, verify",
        || it.verify(1),
        || signature.verify(&digest, &x_only).is_ok(),
    );
}

fn uncompress(bytes: &[u8]) -> bls::Signature {
    bls::Signature::uncompress(bytes).unwrap()
}

fn bls_multi(table: &mut Table, size: usize) {
    let it = Keyed::new(SchemeName::BlsMulti, size);
    let keys = it.keys(|bytes| bls::PublicKey::uncompress(bytes).unwrap());
    let secret = bls::SecretKey::from_bytes(&it.secret()).unwrap();
    let holds = |signature: &bls::Signature, key| {
        signature.verify(true, MESSAGE, TAG, &[], &key, false) == BLST_SUCCESS
    };
    let follow = |sum: bls::Signature| holds(&sum, keys.add().to_public_key());
    if size == SIZES[0] {
        table.race(
            "BLS, sign",
            || it.sign(),
            || secret.sign(MESSAGE, TAG, &[]).compress()[0] != 0,
        );
        table.race(
            "BLS, verify",
            || it.verify(1),
            || holds(&uncompress(&it.votes[0].signature.0), keys[0]),
        );
    }
    table.race(
        "BLS leader, each",
        || it.lead_verifying_each(),
        || {
            let votes = it.signatures(uncompress);
            votes.iter().zip(&keys).all(|(vote, key)| holds(vote, *key))
                && votes.add().to_signature().compress()[0] != 0
        },
    );
    table.race(
        "BLS leader, optimistic",
        || it.ours.assemble(&it.groups()).is_ok(),
        || follow(it.signatures(uncompress).add().to_signature()),
    );
    table.race(
        "BLS follower",
        || it.follow(),
        || follow(uncompress(&it.certificate.0[size.div_ceil(8)..])),
    );
}

fn bls_threshold(table: &mut Table, size: usize) {
    let it = Keyed::new(SchemeName::BlsThreshold, size);
    let xs: Vec<_> = it
        .votes
        .iter()
        .map(|vote| Scalar::from(vote.signer as u64 + 1))
        .collect();
    table.race(
        "threshold BLS, combine",
        || it.ours.combine(&it.groups()).is_some(),
        || {
            let denominator = |x: &Scalar| {
                xs.iter()
                    .filter(|other| *other != x)
                    .fold(*x, |product, other| product * (other - x))
            };
            let mut weights: Vec<_> = xs.iter().map(denominator).collect();
            weights.iter_mut().batch_invert();
            let numerator = xs.iter().fold(Scalar::ONE, |product, x| product * x);
            let scalars: Vec<_> = weights
                .iter()
                .flat_map(|inverse| (numerator * inverse).to_bytes_le())
                .collect();
            it.signatures(uncompress)
                .mult(&scalars, 255)
                .to_signature()
                .compress()[..]
                == it.certificate.0
        },
    );
}

fn main() -> ExitCode {
    let mut table = Table::default();
    secp256k1(&mut table);
    for operations in [ed25519, bls_multi, bls_threshold] {
        SIZES
            .into_iter()
            .for_each(|size| operations(&mut table, size));
    }
    table.print("the bare calls");
    ExitCode::from(u8::from(
        table
            .0
            .iter()
            .flat_map(|(_, row)| row)
            .any(|(_, ratio)| *ratio > LIMIT),
    ))
}
