//! What every scheme must accept and refuse.
#![allow(clippy::unwrap_used)]

use std::sync::Arc;

use quorumbench_crypto::{
    BadSigners, Certificate, Committee, Group, KeyError, KeyPair, Scheme, Signature, Signed,
    schemes::{self, Keys},
};
use quorumbench_experiment::spec::{self, KeyAggregation, SchemeName, Signatures};
use rand::{RngExt, SeedableRng, rngs::StdRng};

fn variants() -> Vec<Signatures> {
    let mut all = vec![Signatures::default()];
    for group in [spec::Group::G1, spec::Group::G2] {
        all.extend([KeyAggregation::Cached, KeyAggregation::Recompute].map(|keys| Signatures {
            scheme: SchemeName::BlsMulti,
            group: Some(group),
            key_aggregation: Some(keys),
            ..Signatures::default()
        }));
    }
    all
}

fn load(settings: &Signatures, stakes: &[u64], pairs: &[KeyPair], index: usize) -> Result<Arc<dyn Scheme>, KeyError> {
    let public: Vec<_> = pairs.iter().map(|pair| pair.public.clone()).collect();
    let keys = Keys { committee: &Committee::new(stakes), public: &public, index, secret: &pairs[index].secret };
    schemes::load(settings, &keys)
}

fn committee(settings: &Signatures, stakes: &[u64]) -> Vec<Arc<dyn Scheme>> {
    schemes::members(settings, &Committee::new(stakes), &[1; 32]).unwrap()
}

fn sign(members: &[Arc<dyn Scheme>], signers: &[usize], message: &[u8]) -> Vec<Signed> {
    signers.iter().map(|&signer| Signed { signer, signature: members[signer].sign(message) }).collect()
}

fn group<'a>(message: &'a [u8], signatures: &'a [Signed]) -> Group<'a> {
    Group { message, signatures }
}

#[test]
fn any_two_quorums_share_a_correct_validator() {
    for size in 4..200 {
        let committee = Committee::new(&vec![1; size]);
        assert!(2 * committee.quorum() - committee.total() > committee.tolerated());
        assert!(3 * (committee.tolerated() + 1) >= committee.total());
    }
}

#[test]
fn exactly_the_sets_with_a_quorum_of_stake_certify() {
    let stakes = [5, 4, 3, 2, 1];
    for settings in variants() {
        let members = committee(&settings, &stakes);
        for set in 1..32 {
            let signers: Vec<_> = (0..5).rev().filter(|signer| set >> signer & 1 == 1).collect();
            let certificate = members[0].combine(&[group(b"m", &sign(&members, &signers, b"m"))]).unwrap();
            let stake: u64 = signers.iter().map(|signer| stakes[*signer]).sum();
            assert_eq!(members[4].verify_certificate(&[b"m"], &certificate), stake >= 11, "{settings:?} {signers:?}");
            assert!(!members[4].verify_certificate(&[b"other"], &certificate));
        }
    }
}

#[test]
fn a_certificate_can_cover_several_messages_but_no_signer_twice() {
    for settings in variants() {
        let members = committee(&settings, &[1; 4]);
        let (a, b, again) = (sign(&members, &[0, 3], b"a"), sign(&members, &[1], b"b"), sign(&members, &[3], b"b"));
        let certificate = members[0].assemble(&[group(b"a", &a), group(b"b", &b)]).unwrap();
        assert!(members[2].verify_certificate(&[b"a", b"b"], &certificate));
        assert!(!members[2].verify_certificate(&[b"b", b"a"], &certificate));
        assert!(!members[2].verify_certificate(&[b"a"], &certificate));
        assert!(!members[2].verify_certificate(&[], &certificate));

        assert_eq!(members[0].assemble(&[group(b"a", &a), group(b"b", &again)]), Err(BadSigners(vec![])));
        assert!(members[0].assemble(&[group(b"a", &sign(&members, &[0, 1, 1], b"a"))]).is_err());
        let mut with_stranger = sign(&members, &[0, 1, 2], b"a");
        with_stranger[2].signer = 5;
        assert_eq!(members[0].assemble(&[group(b"a", &with_stranger)]), Err(BadSigners(vec![5])));
    }
}

#[test]
fn a_failure_names_the_bad_signers() {
    for settings in variants() {
        let members = committee(&settings, &[1; 7]);
        let mut signatures = sign(&members, &[0, 1, 2, 3, 4, 5], b"m");
        signatures[1].signature = members[1].sign(b"other");
        assert_eq!(members[0].assemble(&[group(b"m", &signatures)]), Err(BadSigners(vec![1])));
        signatures[4].signature = Signature(vec![1, 2, 3].into());
        assert_eq!(members[0].assemble(&[group(b"m", &signatures)]), Err(BadSigners(vec![1, 4])));
    }
}

#[test]
fn a_changed_certificate_is_refused() {
    let mut rng = StdRng::seed_from_u64(1);
    for settings in variants() {
        let members = committee(&settings, &[1; 4]);
        let good = members[0].assemble(&[group(b"m", &sign(&members, &[0, 1, 2], b"m"))]).unwrap();
        for attempt in 0..60 {
            let mut bytes = good.0.to_vec();
            let at = rng.random_range(0..bytes.len());
            match attempt {
                0..8 => bytes[0] ^= 1 << attempt,
                8..16 => bytes.truncate(at),
                16..20 => bytes.extend(vec![0; 16 * (attempt - 15)]),
                _ => bytes[at] ^= 1 << rng.random_range(0..8),
            }
            assert!(!members[1].verify_certificate(&[b"m"], &Certificate(bytes.into())), "{settings:?} {attempt}");
        }
    }
}

#[test]
fn certificates_are_a_bitmap_and_their_signatures() {
    let sizes = variants().into_iter().map(|settings| {
        let members = committee(&settings, &[1; 10]);
        let (a, b) = (sign(&members, &[0, 1, 2, 3, 4, 5, 9], b"a"), sign(&members, &[6], b"b"));
        let [whole, split] = [1, 2].map(|count| members[0].assemble(&[group(b"a", &a), group(b"b", &b)][..count]));
        let sizes = schemes::sizes(&settings);
        let found = [&a[0].signature.0, &whole.as_ref().unwrap().0, &split.unwrap().0].map(|bytes| bytes.len());
        assert_eq!(found, [sizes.signature, sizes.certificate(10, 1, 7), sizes.certificate(10, 2, 8)]);
        found[1]
    });
    assert_eq!(sizes.collect::<Vec<_>>(), [2 + 7 * 64, 2 + 48, 2 + 48, 2 + 96, 2 + 96]);
}

#[test]
fn bad_keys_are_refused() {
    for settings in variants() {
        let pairs = schemes::deal(&settings, 4, &[1; 32]).unwrap();
        let refusal = |spoil: &dyn Fn(&mut [KeyPair])| {
            let mut pairs = pairs.clone();
            spoil(&mut pairs);
            load(&settings, &[1; 4], &pairs, 0).err()
        };
        let is_bls = settings.scheme == SchemeName::BlsMulti;
        let identity = |pairs: &mut [KeyPair]| {
            pairs[2].public.key.fill(0);
            pairs[2].public.key[0] = if is_bls { 0xc0 } else { 1 };
        };
        assert_eq!(refusal(&identity), Some(KeyError::Public(2)));
        assert_eq!(refusal(&|pairs| pairs[0].secret = pairs[1].secret.clone()), Some(KeyError::Secret));
        if is_bls {
            // Whoever makes up a key from others' cannot sign with it.
            let borrowed = |pairs: &mut [KeyPair]| pairs[3].public.key = pairs[1].public.key.clone();
            assert_eq!(refusal(&borrowed), Some(KeyError::Possession(3)));
        }
    }
}
