//! The coin's key, dealt by stake.

use quorumbench_crypto::{
    BadSigners, Committee, Group, KeyError, Signature, Signed,
    schemes::{self, Keys, coin},
};
use quorumbench_spec::Signatures;

const MESSAGE: &[u8] = b"toss";
/// The four light validators are most of the heads, and some of them hold no share.
const STAKES: [u128; 7] = [1, 9, 1, 9, 1, 8, 1];

fn toss(committee: &Committee, signatures: &[Signed]) -> Result<Vec<u8>, BadSigners> {
    let members = coin::members(committee, &[1; 32]).unwrap();
    let group = Group {
        message: MESSAGE,
        signatures,
    };
    Ok(members[0].assemble(&[group])?.0.into())
}

fn signatures(committee: &Committee) -> Vec<Signed> {
    let members = coin::members(committee, &[1; 32]).unwrap();
    let sign = |signer: usize| Signed {
        signer,
        signature: members[signer].sign(MESSAGE),
    };
    (0..committee.size()).map(sign).collect()
}

#[test]
fn every_quorum_gets_the_same_toss_and_f_of_the_stake_gets_none() {
    let committee = Committee::new(&STAKES);
    let all = signatures(&committee);
    let expected = toss(&committee, &all).unwrap();
    let member = coin::members(&committee, &[1; 32]).unwrap().remove(0);
    for set in 0..1 << STAKES.len() {
        let mut signatures = all.clone();
        signatures.retain(|signed| set >> signed.signer & 1 == 1);
        let stake = committee.stake_of(signatures.iter().map(|signed| signed.signer));
        let found = member.combine(&[Group {
            message: MESSAGE,
            signatures: &signatures,
        }]);
        if stake >= committee.quorum() {
            assert_eq!(found.unwrap().0, expected);
        } else if stake <= committee.tolerated() {
            assert_eq!(found, None);
        }
    }
}

#[test]
fn whoever_spoils_one_of_its_shares_or_sends_another_number_is_named() {
    let committee = Committee::new(&STAKES);
    let all = signatures(&committee);
    let heavy = &all[1].signature.0;
    assert!(heavy.len() > 48 && all[6].signature.0.is_empty());
    let repeated = heavy[..48].repeat(heavy.len() / 48);
    for (signer, bytes) in [
        (1, &repeated[..]),
        (1, &heavy[48..]),
        (1, &[]),
        (6, &heavy[..48]),
    ] {
        let mut signatures = all.clone();
        signatures[signer].signature = Signature(bytes.to_vec().into());
        assert_eq!(toss(&committee, &signatures), Err(BadSigners(vec![signer])));
    }
}

#[test]
fn with_equal_stake_the_keys_are_those_of_threshold_bls() {
    let coin = coin::deal(&Committee::new(&[5; 6]), &[1; 32]).unwrap();
    let threshold = schemes::deal(&Signatures::COIN, 6, &[1; 32]).unwrap();
    for (ours, theirs) in coin.iter().zip(&threshold) {
        assert!(ours.secret == theirs.secret && ours.public == theirs.public);
    }
}

#[test]
fn keys_for_other_stakes_or_of_another_member_are_refused() {
    let pairs = coin::deal(&Committee::new(&STAKES), &[1; 32]).unwrap();
    let public: Vec<_> = pairs.iter().map(|pair| pair.public.clone()).collect();
    let load = |stakes: &[u128], owner: usize| {
        let keys = Keys {
            committee: &Committee::new(stakes),
            public: &public,
            index: 1,
            secret: &pairs[owner].secret,
        };
        coin::load(&keys).err()
    };
    assert_eq!(load(&STAKES, 1), None);
    assert_eq!(load(&STAKES, 3), Some(KeyError::Secret));
    assert_eq!(load(&STAKES, 6), Some(KeyError::Secret));
    assert_eq!(load(&[1; 7], 1), Some(KeyError::Public(0)));
}
