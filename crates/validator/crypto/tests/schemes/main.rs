//! What every scheme must accept and refuse.
#![allow(clippy::unwrap_used)]

mod coin;
mod points;

use std::sync::Arc;

use quorumbench_crypto::{
    BadSigners, Certificate, Committee, Group, KeyError, KeyPair, Scheme, Signature, Signed,
    schemes::{self, Keys},
};
use quorumbench_spec::Signatures;
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::SliceRandom};

fn load(
    settings: &Signatures,
    stakes: &[u128],
    pairs: &[KeyPair],
    index: usize,
) -> Result<Arc<dyn Scheme>, KeyError> {
    let public: Vec<_> = pairs.iter().map(|pair| pair.public.clone()).collect();
    let keys = Keys {
        committee: &Committee::new(stakes),
        public: &public,
        index,
        secret: &pairs[index].secret,
    };
    schemes::load(settings, &keys)
}

fn committee(settings: &Signatures, stakes: &[u128]) -> Vec<Arc<dyn Scheme>> {
    schemes::members(settings, &Committee::new(stakes), &[1; 32]).unwrap()
}

fn sign(members: &[Arc<dyn Scheme>], signers: &[usize], message: &[u8]) -> Vec<Signed> {
    signers
        .iter()
        .map(|&signer| Signed {
            signer,
            signature: members[signer].sign(message),
        })
        .collect()
}

fn group<'a>(message: &'a [u8], signatures: &'a [Signed]) -> Group<'a> {
    Group {
        message,
        signatures,
    }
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
    for settings in Signatures::variants() {
        if settings.scheme.needs_equal_stake() {
            let pairs = schemes::deal(&settings, 5, &[1; 32]).unwrap();
            assert_eq!(
                load(&settings, &stakes, &pairs, 0).err(),
                Some(KeyError::Shares)
            );
            continue;
        }
        let members = committee(&settings, &stakes);
        for set in 1..32 {
            let signers: Vec<_> = (0..5)
                .rev()
                .filter(|signer| set >> signer & 1 == 1)
                .collect();
            let certificate = members[0]
                .combine(&[group(b"m", &sign(&members, &signers, b"m"))])
                .unwrap();
            let stake: u128 = signers.iter().map(|signer| stakes[*signer]).sum();
            assert_eq!(
                members[4].verify_certificate(&[b"m"], &certificate),
                stake >= 11,
                "{settings:?} {signers:?}"
            );
            assert!(!members[4].verify_certificate(&[b"other"], &certificate));
        }
    }
}

#[test]
fn a_certificate_can_cover_several_messages_but_no_signer_twice() {
    for settings in Signatures::variants() {
        let members = committee(&settings, &[1; 4]);
        let (a, b, again) = (
            sign(&members, &[0, 3], b"a"),
            sign(&members, &[1], b"b"),
            sign(&members, &[3], b"b"),
        );
        let certificate = members[0]
            .assemble(&[group(b"a", &a), group(b"b", &b)])
            .unwrap();
        assert!(members[2].verify_certificate(&[b"a", b"b"], &certificate));
        assert!(!members[2].verify_certificate(&[b"b", b"a"], &certificate));
        assert!(!members[2].verify_certificate(&[b"a"], &certificate));
        assert!(!members[2].verify_certificate(&[], &certificate));

        assert_eq!(
            members[0].assemble(&[group(b"a", &a), group(b"b", &again)]),
            Err(BadSigners(vec![]))
        );
        assert!(
            members[0]
                .assemble(&[group(b"a", &sign(&members, &[0, 1, 1], b"a"))])
                .is_err()
        );
        let mut with_stranger = sign(&members, &[0, 1, 2], b"a");
        with_stranger[2].signer = 5;
        assert_eq!(
            members[0].assemble(&[group(b"a", &with_stranger)]),
            Err(BadSigners(vec![5]))
        );
    }
}

#[test]
fn a_failure_names_the_bad_signers() {
    for settings in Signatures::variants() {
        let members = committee(&settings, &[1; 7]);
        let mut signatures = sign(&members, &[0, 1, 2, 3, 4, 5], b"m");
        signatures[1].signature = members[1].sign(b"other");
        assert_eq!(
            members[0].assemble(&[group(b"m", &signatures)]),
            Err(BadSigners(vec![1]))
        );
        signatures[4].signature = Signature(vec![1, 2, 3].into());
        assert_eq!(
            members[0].assemble(&[group(b"m", &signatures)]),
            Err(BadSigners(vec![1, 4]))
        );
    }
}

#[test]
fn a_changed_certificate_is_refused() {
    let mut rng = StdRng::seed_from_u64(1);
    for settings in Signatures::variants() {
        let members = committee(&settings, &[1; 4]);
        let good = members[0]
            .assemble(&[group(b"m", &sign(&members, &[0, 1, 2], b"m"))])
            .unwrap();
        for attempt in 0..60 {
            let mut bytes = good.0.to_vec();
            let at = rng.random_range(0..bytes.len());
            match attempt {
                0..8 => bytes[0] ^= 1 << attempt,
                8..16 => bytes.truncate(at),
                16..20 => bytes.extend(vec![0; 16 * (attempt - 15)]),
                _ => bytes[at] ^= 1 << rng.random_range(0..8),
            }
            assert!(
                !members[1].verify_certificate(&[b"m"], &Certificate(bytes.into())),
                "{settings:?} {attempt}"
            );
        }
    }
}

#[test]
fn certificates_have_the_sizes_that_the_simulator_is_told() {
    let sizes = Signatures::variants().into_iter().map(|settings| {
        let members = committee(&settings, &[1; 10]);
        let a = sign(&members, &[0, 1, 2, 3, 4, 5, 9], b"a");
        let b = sign(&members, &[6], b"b");
        let [whole, split] =
            [1, 2].map(|count| members[0].assemble(&[group(b"a", &a), group(b"b", &b)][..count]));
        let sizes = schemes::sizes(&settings);
        let found = [
            &a[0].signature.0,
            &whole.as_ref().unwrap().0,
            &split.unwrap().0,
        ]
        .map(|bytes| bytes.len());
        assert_eq!(
            found,
            [
                sizes.signature,
                sizes.certificate(10, 1, 7),
                sizes.certificate(10, 2, 8)
            ]
        );
        found[1]
    });
    assert_eq!(
        sizes.collect::<Vec<_>>(),
        [
            2 + 7 * 64,
            2 + 7 * 64,
            2 + 8 * 32,
            50,
            50,
            98,
            98,
            48,
            96,
            2 + 7 * 2_420
        ]
    );
}

#[test]
fn a_random_quorum_certifies_and_no_near_miss_does() {
    let mut rng = StdRng::seed_from_u64(1);
    for (settings, size) in Signatures::variants()
        .into_iter()
        .flat_map(|it| [4, 5, 9, 12, 40].map(|size| (it, size)))
    {
        let (members, quorum) = (committee(&settings, &vec![3; size]), size - (size - 1) / 3);
        let mut signers: Vec<_> = (0..size).collect();
        signers.shuffle(&mut rng);
        // As in a statement, one byte of which is the round's last.
        let message: [u8; 81] = rng.random();
        let mut other = message;
        other[[40, rng.random_range(0..81)][size % 2]] ^= 1;
        let certifies = |votes: &[Signed], claimed: &[u8]| {
            members[0]
                .combine(&[group(&message, votes)])
                .is_some_and(|it| members[1].verify_certificate(&[claimed], &it))
        };
        let all = sign(&members, &signers, &message);
        let short = &all[..quorum - 1];
        let last = &all[quorum - 1];
        assert!(
            certifies(&all[..quorum], &message) && certifies(&all, &message),
            "{settings} {size}"
        );
        assert!(
            !certifies(short, &message) && !certifies(&all[..quorum], &other),
            "{settings} {size}"
        );
        for (miss, vote) in [
            ("repeated", short[rng.random_range(0..short.len())].clone()),
            (
                "unknown",
                Signed {
                    signer: size + rng.random_range(0..9),
                    ..last.clone()
                },
            ),
            (
                "on another message",
                sign(&members, &[last.signer], &other).remove(0),
            ),
            (
                "another's",
                Signed {
                    signer: signers[quorum],
                    ..last.clone()
                },
            ),
        ] {
            assert!(
                !certifies(&[short, &[vote]].concat(), &message),
                "{settings} {size}: {miss}"
            );
        }
    }
}

#[test]
fn certificates_on_different_messages_aggregate() {
    let sizes = Signatures::variants().into_iter().map(|settings| {
        let members = committee(&settings, &[1; 4]);
        let certify = |signers: &[usize], message| {
            members[0].combine(&[group(message, &sign(&members, signers, message))])
        };
        let parts = [
            certify(&[0, 1, 2], b"a"),
            certify(&[1, 2, 3], b"b"),
            certify(&[0, 1, 3], b"c"),
        ]
        .map(Option::unwrap);
        let (aggregate, verify) = (
            members[0].aggregate(&parts).unwrap(),
            |it: &[&[u8]], of: &_| members[3].verify_aggregate(it, of),
        );
        assert!(verify(&[b"a", b"b", b"c"], &aggregate), "{settings}");
        for wrong in [
            &[&b"a"[..], b"b", b"d"][..],
            &[b"a", b"b"],
            &[b"a", b"b", b"c", b"c"],
            &[],
        ] {
            assert!(!verify(wrong, &aggregate), "{settings} {wrong:?}");
        }
        if let Some(short) = certify(&[0, 1], b"b") {
            assert!(
                !verify(
                    &[b"a", b"b"],
                    &members[0].aggregate(&[parts[0].clone(), short]).unwrap()
                ),
                "{settings}"
            );
        }
        aggregate.0.len()
    });
    assert_eq!(
        sizes.collect::<Vec<_>>()[3..9],
        [3 + 48, 3 + 48, 3 + 96, 3 + 96, 48, 96]
    );
}

#[test]
fn a_key_of_another_length_or_another_s_secret_is_refused() {
    for settings in Signatures::variants() {
        let mut pairs = schemes::deal(&settings, 4, &[1; 32]).unwrap();
        pairs[0].secret = pairs[1].secret.clone();
        assert_eq!(
            load(&settings, &[1; 4], &pairs, 0).err(),
            Some(KeyError::Secret)
        );
        pairs[2].public.key.push(0);
        assert_eq!(
            load(&settings, &[1; 4], &pairs, 1).err(),
            Some(KeyError::Public(2))
        );
    }
}
