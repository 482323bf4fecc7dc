//! Keys and signatures that are built from the curves' arithmetic to deceive. ML-DSA has no such
//! structure.

use blstrs::{G1Affine, G1Projective, G2Affine, G2Projective, Scalar};
use curve25519_dalek::{EdwardsPoint, constants::EIGHT_TORSION, edwards::CompressedEdwardsY};
use group::Group as _;
use quorumbench_crypto::{BadSigners, Certificate, KeyError, KeyPair, Signature, schemes};
use quorumbench_spec::{Group, SchemeName, Signatures};
use rand::{Rng, SeedableRng, rngs::StdRng};
use secp256k1::{Parity, PublicKey, XOnlyPublicKey};
use sha2::{Digest, Sha512};

use crate::{committee, group, load, sign};

fn deal(settings: &Signatures, seed: u8) -> Vec<KeyPair> {
    schemes::deal(settings, 4, &[seed; 32]).unwrap()
}

/// `point` plus `times` a point that is on the curve but outside the subgroup; nothing stands for
/// the identity.
macro_rules! twist {
    ($affine:ty, $projective:ty, $point:expr, $rng:expr) => {{
        let parse = |bytes: &[u8]| {
            Option::<$affine>::from(<$affine>::from_compressed_unchecked(
                bytes.try_into().unwrap(),
            ))
        };
        let mut bytes = $point.to_vec();
        let stray = std::iter::repeat_with(|| {
            $rng.fill_bytes(&mut bytes[1..]);
            parse(&bytes)
        });
        let stray = <$projective>::from(stray.flatten().next().unwrap());
        // Times the subgroup's order, only the part outside it is left, to which a pairing may be
        // blind.
        let times_order = Scalar::char()
            .into_iter()
            .rev()
            .flat_map(|byte| (0..8).rev().map(move |bit| byte >> bit & 1 == 1));
        let torsion = times_order.fold(<$projective>::identity(), |sum, is_set| {
            if is_set {
                sum.double() + stray
            } else {
                sum.double()
            }
        });
        [
            <$projective>::identity(),
            torsion,
            torsion + parse($point).unwrap(),
        ]
        .map(|it| it.to_compressed().to_vec())
    }};
}

/// The identity, a point outside the subgroup, and `point` shifted by that.
fn bls_impostors(point: &[u8], rng: &mut StdRng) -> [Vec<u8>; 3] {
    if point.len() == 48 {
        twist!(G1Affine, G1Projective, point, rng)
    } else {
        twist!(G2Affine, G2Projective, point, rng)
    }
}

fn edwards(bytes: &[u8]) -> EdwardsPoint {
    CompressedEdwardsY::from_slice(bytes)
        .unwrap()
        .decompress()
        .unwrap()
}

#[test]
fn keys_that_are_the_identity_or_outside_the_subgroup_are_refused() {
    let mut rng = StdRng::seed_from_u64(1);
    for settings in Signatures::variants() {
        let mut pairs = deal(&settings, 1);
        let key = pairs[2].public.key.clone();
        let impostors = match settings.scheme {
            SchemeName::BlsMulti | SchemeName::BlsThreshold => bls_impostors(&key, &mut rng).into(),
            SchemeName::Ed25519 => {
                let points = EIGHT_TORSION
                    .into_iter()
                    .chain([edwards(&key) + EIGHT_TORSION[1]]);
                points.map(|point| point.compress().0.into()).collect()
            }
            // The order is prime and the identity has no encoding, so what is left are x's off the
            // curve.
            SchemeName::Ecdsa => vec![
                vec![0; 33],
                [&[2][..], &[0; 32]].concat(),
                [&[2][..], &[0xff; 32]].concat(),
            ],
            SchemeName::SchnorrHalf => vec![vec![0; 32], vec![0xff; 32]],
            SchemeName::MlDsa => Vec::new(),
        };
        for impostor in impostors {
            pairs[2].public.key = impostor;
            assert_eq!(
                load(&settings, &[1; 4], &pairs, 0).err(),
                Some(KeyError::Public(2)),
                "{settings}"
            );
        }
    }
}

/// Signatures whose equation holds but for a commitment that is the identity or of small order.
fn ed25519_impostors(pair: &KeyPair, message: &[u8]) -> Vec<Vec<u8>> {
    let secret = ed25519_dalek::SigningKey::try_from(pair.secret.as_slice())
        .unwrap()
        .to_scalar();
    let signature = |commitment: [u8; 32]| {
        let hash = Sha512::digest([&commitment[..], &pair.public.key, message].concat());
        [
            commitment,
            (curve25519_dalek::Scalar::from_bytes_mod_order_wide(&hash.into()) * secret).to_bytes(),
        ]
        .concat()
    };
    let other_identity =
        std::array::from_fn(|at| [0xee, 0xff, 0x7f][usize::from(at > 0) + usize::from(at == 31)]);
    [EIGHT_TORSION[0].compress().0, other_identity]
        .into_iter()
        .chain(EIGHT_TORSION[1..].iter().map(|it| it.compress().0))
        .map(signature)
        .collect()
}

#[test]
fn signatures_that_are_the_identity_or_outside_the_subgroup_are_refused() {
    let mut rng = StdRng::seed_from_u64(1);
    for settings in Signatures::variants() {
        let members = committee(&settings, &[1; 4]);
        let mut votes = sign(&members, &[0, 1, 2], b"m");
        let good = votes[1].signature.0.clone();
        let certificate = members[0].assemble(&[group(b"m", &votes)]).unwrap().0;
        let impostors = match settings.scheme {
            SchemeName::BlsMulti | SchemeName::BlsThreshold => {
                bls_impostors(&good, &mut rng).into()
            }
            SchemeName::Ed25519 => ed25519_impostors(&deal(&settings, 1)[1], b"m"),
            _ => vec![vec![0; good.len()], [&[0; 32], &good[32..]].concat()],
        };
        for (index, impostor) in impostors.into_iter().enumerate() {
            votes[1].signature = Signature(impostor.into());
            assert!(
                !members[0].verify(1, b"m", &votes[1].signature),
                "{settings} {index}"
            );
            // A batch's weights can cancel a commitment of small order. It takes the signer's
            // secret to make one.
            if settings.scheme != SchemeName::Ed25519 || index < 2 {
                assert_eq!(
                    members[0].assemble(&[group(b"m", &votes)]),
                    Err(BadSigners(vec![1])),
                    "{settings} {index}"
                );
            }
        }
        if settings.scheme.is_bls() {
            let (bitmap, sum) = certificate.split_at(certificate.len() - good.len());
            for impostor in
                bls_impostors(sum, &mut rng).map(|sum| Certificate([bitmap, &sum].concat().into()))
            {
                assert!(
                    !members[0].verify_certificate(&[b"m"], &impostor)
                        && !members[0].verify_aggregate(&[b"m"], &impostor)
                );
            }
        }
    }
}

/// The key that, added to `others`, gives `own`.
fn cancelling(settings: &Signatures, own: &[u8], others: [&[u8]; 2]) -> Option<Vec<u8>> {
    macro_rules! in_bls {
        ($projective:ty) => {{
            let [own, a, b] = [own, others[0], others[1]]
                .map(|it| <$projective>::from_compressed(it.try_into().unwrap()).unwrap());
            (own - a - b).to_compressed().into()
        }};
    }
    let secp = |bytes: &[u8]| match bytes.try_into() {
        Ok(x) => XOnlyPublicKey::from_byte_array(x)
            .unwrap()
            .public_key(Parity::Even),
        Err(_) => PublicKey::from_slice(bytes).unwrap(),
    };
    Some(match (settings.scheme, settings.group) {
        (_, Some(Group::G1)) => in_bls!(G2Projective),
        (_, Some(Group::G2)) => in_bls!(G1Projective),
        (SchemeName::Ed25519, _) => (edwards(own) - edwards(others[0]) - edwards(others[1]))
            .compress()
            .0
            .into(),
        (SchemeName::MlDsa, _) => return None,
        _ => {
            let sum = PublicKey::combine_keys(&[
                &secp(own),
                &secp(others[0]).negate(),
                &secp(others[1]).negate(),
            ])
            .unwrap();
            sum.serialize()[33 - own.len()..].into()
        }
    })
}

#[test]
fn a_rogue_key_signs_for_nobody_else() {
    for (settings, seed) in Signatures::variants()
        .into_iter()
        .flat_map(|settings| [1, 2, 3].map(|seed| (settings, seed)))
    {
        let mut pairs = deal(&settings, seed);
        let attacker = deal(&settings, 9);
        let forged = load(&settings, &[1; 4], &attacker, 3).unwrap().sign(b"m");
        let rogue = cancelling(
            &settings,
            &attacker[3].public.key,
            [&pairs[1].public.key, &pairs[2].public.key],
        );
        pairs[3].public = attacker[3].public.clone();
        if settings.scheme.needs_equal_stake() {
            assert_eq!(
                load(&settings, &[1; 4], &pairs, 0).err(),
                Some(KeyError::Shares),
                "a key that was not dealt"
            );
        }
        pairs[3].public.key = rogue.unwrap_or(attacker[3].public.key.clone());
        match load(&settings, &[1; 4], &pairs, 0) {
            Err(error) => assert!(
                settings.scheme.is_bls() && error == KeyError::Possession(3),
                "{settings}"
            ),
            Ok(victim) => {
                let votes = [1, 2, 3].map(|signer| quorumbench_crypto::Signed {
                    signer,
                    signature: forged.clone(),
                });
                assert!(
                    !settings.scheme.is_bls() && victim.assemble(&[group(b"m", &votes)]).is_err(),
                    "{settings}"
                );
            }
        }
    }
}

fn negated(secret: &[u8]) -> [u8; 32] {
    (-Scalar::from_bytes_be(secret.try_into().unwrap()).unwrap()).to_bytes_be()
}

#[test]
fn two_keys_that_sum_to_the_identity_cannot_block_a_timeout_certificate() {
    for settings in Signatures::variants()
        .into_iter()
        .filter(|it| it.scheme == SchemeName::BlsMulti)
    {
        let mut pairs = schemes::deal(&settings, 7, &[1; 32]).unwrap();
        let secret = negated(&pairs[5].secret);
        macro_rules! public {
            ($module:ident, $tag:literal) => {{
                let secret = blst::$module::SecretKey::from_bytes(&secret).unwrap();
                let key = secret.sk_to_pk().compress().to_vec();
                quorumbench_crypto::PublicKey {
                    proof_of_possession: secret.sign(&key, $tag, &[]).compress().into(),
                    key,
                }
            }};
        }
        let public = match settings.group {
            Some(Group::G2) => public!(min_pk, b"BLS_POP_BLS12381G2_XMD:SHA-256_SSWU_RO_POP_"),
            _ => public!(min_sig, b"BLS_POP_BLS12381G1_XMD:SHA-256_SSWU_RO_POP_"),
        };
        pairs[6] = KeyPair {
            secret: secret.into(),
            public,
        };
        let members: Vec<_> = (0..7)
            .map(|index| load(&settings, &[1; 7], &pairs, index).unwrap())
            .collect();

        let correct = sign(&members, &[0, 1, 2], b"high 7");
        let faulty = sign(&members, &[5, 6], b"high 3");
        let certificate = members[0]
            .assemble(&[group(b"high 3", &faulty), group(b"high 7", &correct)])
            .unwrap();
        assert!(
            members[3].verify_certificate(&[b"high 3", b"high 7"], &certificate),
            "{settings}"
        );
        assert!(
            !members[3].verify_certificate(&[b"high 3", b"high 8"], &certificate),
            "{settings}"
        );
    }
}

#[test]
fn bad_signers_are_found_wherever_they_stand_and_no_other_is_blamed() {
    let mut rng = StdRng::seed_from_u64(1);
    for settings in Signatures::variants()
        .into_iter()
        .filter(|it| it.scheme.is_bls())
    {
        let members = committee(&settings, &[1; 25]);
        let good = sign(&members, &Vec::from_iter(0..17), b"m");
        for count in [1, 2, 8] {
            let mut bad = rand::seq::index::sample(&mut rng, 17, count).into_vec();
            bad.sort_unstable();
            let mut votes = good.clone();
            bad.iter()
                .for_each(|signer| votes[*signer].signature = members[*signer].sign(b"other"));
            assert_eq!(
                members[0].assemble(&[group(b"m", &votes)]),
                Err(BadSigners(bad)),
                "{settings}"
            );
        }
        // Swapped, two signatures still have the right sum.
        let mut swapped = good.clone();
        (swapped[0].signature, swapped[1].signature) =
            (good[1].signature.clone(), good[0].signature.clone());
        let expected = settings
            .scheme
            .needs_equal_stake()
            .then(|| BadSigners(vec![0, 1]));
        assert_eq!(
            members[0].assemble(&[group(b"m", &swapped)]).err(),
            expected,
            "{settings}"
        );
    }
}
