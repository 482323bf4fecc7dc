//! Times our certificate operations beside the bare library calls that they rest on, in turns.
//! Prints a Markdown table of ratios, and fails if one is over the limit.
#![allow(clippy::unwrap_used)]

use std::{
    hint::black_box,
    process::ExitCode,
    sync::Arc,
    time::{Duration, Instant},
};

use blst::{BLST_ERROR::BLST_SUCCESS, MultiPoint, min_sig as bls};
use blstrs::Scalar;
use ed25519_dalek::{Signer, Verifier};
use group::ff::{BatchInvert, Field};
use quorumbench_crypto::{Certificate, Committee, Digest, Group, KeyPair, Scheme, Signed, schemes};
use quorumbench_experiment::spec::{SchemeName, Signatures};

const LIMIT: f64 = 1.15;
const SIZES: [usize; 5] = [4, 40, 100, 256, 1_000];
const MESSAGE: &[u8] = &[1; 81];
const TAG: &[u8] = b"BLS_SIG_BLS12381G1_XMD:SHA-256_SSWU_RO_POP_";

struct Fixture {
    ours: Arc<dyn Scheme>,
    /// Those of the signers, the first of whom is `ours`.
    pairs: Vec<KeyPair>,
    votes: Vec<Signed>,
    certificate: Certificate,
}

impl Fixture {
    fn new(scheme: SchemeName, size: usize) -> Self {
        let (settings, committee) = (Signatures { scheme, ..Signatures::default() }, Committee::new(&vec![1; size]));
        let (members, pairs) = (
            schemes::members(&settings, &committee, &[1; 32]).unwrap(),
            schemes::deal(&settings, size, &[1; 32]).unwrap(),
        );
        let signers = (0..size).filter(|index| index % 3 != 2 || index / 3 >= committee.tolerated() as usize);
        let votes: Vec<_> = signers.map(|signer| Signed { signer, signature: members[signer].sign(MESSAGE) }).collect();
        let certificate = members[0].combine(&[Group { message: MESSAGE, signatures: &votes }]).unwrap();
        let pairs = votes.iter().map(|vote| pairs[vote.signer].clone()).collect();
        Self { ours: members[0].clone(), pairs, votes, certificate }
    }

    fn groups(&self) -> [Group<'_>; 1] {
        [Group { message: MESSAGE, signatures: &self.votes }]
    }

    fn keys<T>(&self, parse: impl Fn(&[u8]) -> T) -> Vec<T> {
        self.pairs.iter().map(|pair| parse(&pair.public.key)).collect()
    }

    fn signatures<T>(&self, parse: impl Fn(&[u8]) -> T) -> Vec<T> {
        self.votes.iter().map(|vote| parse(&vote.signature.0)).collect()
    }

    fn secret(&self) -> [u8; 32] {
        self.pairs[0].secret[..].try_into().unwrap()
    }

    fn sign(&self) -> bool {
        !self.ours.sign(MESSAGE).0.is_empty()
    }

    fn verify(&self, count: usize) -> bool {
        self.votes.iter().take(count).all(|vote| self.ours.verify(vote.signer, MESSAGE, &vote.signature))
    }

    fn lead_verifying_each(&self) -> bool {
        self.verify(usize::MAX) && self.ours.combine(&self.groups()).is_some()
    }

    fn follow(&self) -> bool {
        self.ours.verify_certificate(&[MESSAGE], &self.certificate)
    }
}

/// For each operation, our time in microseconds and its ratio at each size.
#[derive(Default)]
struct Table(Vec<(&'static str, Vec<(f64, f64)>)>);

impl Table {
    /// Takes the median over pairs of samples, so that a drifting machine touches both alike.
    fn race(&mut self, name: &'static str, ours: impl Fn() -> bool, bare: impl Fn() -> bool) {
        let sample = |work: &dyn Fn() -> bool| {
            let (start, mut calls) = (Instant::now(), 0);
            while start.elapsed() < Duration::from_millis(8) {
                assert!(black_box(work()), "{name}");
                calls += 1;
            }
            1e6 * start.elapsed().as_secs_f64() / f64::from(calls)
        };
        let mut pairs: Vec<_> =
            (0..11).map(|_| (sample(&ours), sample(&bare))).map(|(ours, bare)| (ours, ours / bare)).collect();
        pairs.sort_by(|a, b| a.1.total_cmp(&b.1));
        match self.0.iter_mut().find(|(known, _)| *known == name) {
            Some((_, row)) => row.push(pairs[5]),
            None => self.0.push((name, vec![pairs[5]])),
        }
    }
}

fn ed25519(table: &mut Table, size: usize) {
    let it = Fixture::new(SchemeName::Ed25519, size);
    let keys = it.keys(|bytes| ed25519_dalek::VerifyingKey::try_from(bytes).unwrap());
    let signatures = it.signatures(|bytes| ed25519_dalek::Signature::from_slice(bytes).unwrap());
    let (secret, messages) = (ed25519_dalek::SigningKey::from_bytes(&it.secret()), vec![MESSAGE; keys.len()]);
    let verify = |count| keys.iter().zip(&signatures).take(count).all(|(key, it)| key.verify(MESSAGE, it).is_ok());
    let batch = || ed25519_dalek::verify_batch(&messages, &signatures, &keys).is_ok();
    if size == SIZES[0] {
        table.race("Ed25519, sign", || it.sign(), || secret.sign(MESSAGE) == signatures[0]);
        table.race("Ed25519, verify", || it.verify(1), || verify(1));
    }
    table.race("Ed25519 leader, each", || it.lead_verifying_each(), || verify(size));
    table.race("Ed25519 leader, batch", || it.ours.assemble(&it.groups()).is_ok(), batch);
    table.race("Ed25519 follower, batch", || it.follow(), batch);
}

fn secp256k1(table: &mut Table) {
    use secp256k1::{Keypair, Message, ecdsa, schnorr};
    let (it, digest) = (Fixture::new(SchemeName::Ecdsa, 4), Digest::of(MESSAGE).0);
    let (pair, message) = (Keypair::from_secret_bytes(it.secret()).unwrap(), Message::from_digest(digest));
    let (secret, key, x_only) = (pair.secret_key(), pair.public_key(), pair.x_only_public_key().0);
    let signature = ecdsa::sign(message, &secret);
    table.race("ECDSA, sign", || it.sign(), || ecdsa::sign(message, &secret) == signature);
    table.race("ECDSA, verify", || it.verify(1), || signature.verify(message, &key).is_ok());
    let (it, signature) = (Fixture::new(SchemeName::SchnorrHalf, 4), schnorr::sign_no_aux_rand(&digest, &pair));
    table.race("Schnorr, sign", || it.sign(), || schnorr::sign_no_aux_rand(&digest, &pair) == signature);
    table.race("Schnorr, verify", || it.verify(1), || signature.verify(&digest, &x_only).is_ok());
}

fn uncompress(bytes: &[u8]) -> bls::Signature {
    bls::Signature::uncompress(bytes).unwrap()
}

fn bls_multi(table: &mut Table, size: usize) {
    let it = Fixture::new(SchemeName::BlsMulti, size);
    let keys = it.keys(|bytes| bls::PublicKey::uncompress(bytes).unwrap());
    let secret = bls::SecretKey::from_bytes(&it.secret()).unwrap();
    let holds =
        |signature: &bls::Signature, key| signature.verify(true, MESSAGE, TAG, &[], &key, false) == BLST_SUCCESS;
    let follow = |sum: bls::Signature| holds(&sum, keys.add().to_public_key());
    if size == SIZES[0] {
        table.race("BLS, sign", || it.sign(), || secret.sign(MESSAGE, TAG, &[]).compress()[0] != 0);
        table.race("BLS, verify", || it.verify(1), || holds(&uncompress(&it.votes[0].signature.0), keys[0]));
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
    table.race("BLS follower", || it.follow(), || follow(uncompress(&it.certificate.0[size.div_ceil(8)..])));
}

fn bls_threshold(table: &mut Table, size: usize) {
    let it = Fixture::new(SchemeName::BlsThreshold, size);
    let xs: Vec<_> = it.votes.iter().map(|vote| Scalar::from(vote.signer as u64 + 1)).collect();
    table.race(
        "threshold BLS, combine",
        || it.ours.combine(&it.groups()).is_some(),
        || {
            let denominator =
                |x: &Scalar| xs.iter().filter(|other| *other != x).fold(*x, |product, other| product * (other - x));
            let mut weights: Vec<_> = xs.iter().map(denominator).collect();
            weights.iter_mut().batch_invert();
            let numerator = xs.iter().fold(Scalar::ONE, |product, x| product * x);
            let scalars: Vec<_> = weights.iter().flat_map(|inverse| (numerator * inverse).to_bytes_le()).collect();
            it.signatures(uncompress).mult(&scalars, 255).to_signature().compress()[..] == it.certificate.0
        },
    );
}

fn main() -> ExitCode {
    let mut table = Table::default();
    secp256k1(&mut table);
    for operations in [ed25519, bls_multi, bls_threshold] {
        SIZES.into_iter().for_each(|size| operations(&mut table, size));
    }
    println!(
        "| µs (× the bare calls) | {} |\n|---{}|",
        SIZES.map(|size| size.to_string()).join(" | "),
        "|---".repeat(SIZES.len())
    );
    for (name, row) in &table.0 {
        let cell = |at: usize| row.get(at).map_or(String::new(), |(micros, ratio)| format!("{micros:.0} ({ratio:.2})"));
        println!("| {name} | {} |", (0..SIZES.len()).map(cell).collect::<Vec<_>>().join(" | "));
    }
    ExitCode::from(u8::from(table.0.iter().flat_map(|(_, row)| row).any(|(_, ratio)| *ratio > LIMIT)))
}
