//! Times our certificate operations beside commonware-cryptography's, in turns, and prints a
//! Markdown table of ratios. Both start from the bytes of a message, on one thread, with BLS
//! signatures in G1.
#![allow(clippy::unwrap_used)]

mod race;

use std::cell::RefCell;

use bytes::Bytes;
use commonware_codec::{Decode, DecodeExt, Encode};
use commonware_cryptography::{
    bls12381::primitives::variant::MinSig,
    certificate::{Attestation, Scheme, Subject, mocks},
    sha256::Digest,
};
use commonware_parallel::Sequential;
use quorumbench_spec::SchemeName;
use race::{Fixture, MESSAGE, SEED, SIZES, Table};
use rand::{SeedableRng, rngs::StdRng};

const NAMESPACE: &[u8] = b"bench";

#[derive(Clone, Debug)]
pub struct Vote;

impl Subject for Vote {
    type Namespace = Vec<u8>;

    fn namespace<'a>(&self, derived: &'a Vec<u8>) -> &'a [u8] {
        derived
    }

    fn message(&self) -> Bytes {
        Bytes::from_static(MESSAGE)
    }
}

mod ed25519 {
    commonware_cryptography::impl_certificate_ed25519!(
        super::Vote,
        Vec<u8>,
        commonware_utils::N3f1
    );
}

mod multi {
    commonware_cryptography::impl_certificate_bls12381_multisig!(
        super::Vote,
        Vec<u8>,
        commonware_utils::N3f1
    );
}

mod threshold {
    commonware_cryptography::impl_certificate_bls12381_threshold!(
        super::Vote,
        Vec<u8>,
        commonware_utils::N3f1
    );
}

fn compare<S>(table: &mut Table, name: &str, scheme: SchemeName, members: mocks::Fixture<S>)
where
    S: for<'a> Scheme<Subject<'a, Digest> = Vote>,
{
    let theirs = &members.schemes[0];
    let it = Fixture::new(scheme, members.schemes.len());
    let random = RefCell::new(StdRng::from_seed(SEED));
    let sign = |member: &S| member.sign::<Digest>(Vote).unwrap().encode();
    let votes: Vec<_> = it
        .votes
        .iter()
        .map(|vote| sign(&members.schemes[vote.signer]))
        .collect();
    let decode = |vote: &Bytes| Attestation::<S>::decode(vote.clone()).unwrap();
    let lead = || {
        let votes = votes.iter().map(decode);
        let random = &mut *random.borrow_mut();
        theirs
            .optimistic_assemble::<_, Digest, _, _>(random, Vote, votes, [], &Sequential)
            .ok()
            .map(|it| it.encode())
    };
    let certificate = lead().unwrap();
    let follow = || {
        let certificate =
            S::Certificate::decode_cfg(certificate.clone(), &theirs.certificate_codec_config())
                .unwrap();
        theirs.verify_certificate::<_, Digest>(
            &mut *random.borrow_mut(),
            Vote,
            &certificate,
            &Sequential,
        )
    };
    if members.schemes.len() == SIZES[0] && scheme != SchemeName::BlsThreshold {
        let verify = || {
            theirs.verify_attestation::<_, Digest>(
                &mut *random.borrow_mut(),
                Vote,
                &decode(&votes[0]),
                &Sequential,
            )
        };
        table.race(
            &format!("{name}, sign"),
            || it.sign(),
            || !sign(theirs).is_empty(),
        );
        table.race(&format!("{name}, verify"), || it.verify(1), verify);
    }
    table.race(
        &format!("{name} leader"),
        || it.ours.assemble(&it.groups()).is_ok(),
        || lead().is_some(),
    );
    table.race(&format!("{name} follower"), || it.follow(), follow);
}

fn main() {
    let mut table = Table::default();
    let random = &mut StdRng::from_seed(SEED);
    let sizes = SIZES.map(|size| size as u32);
    for size in sizes {
        compare(
            &mut table,
            "Ed25519",
            SchemeName::Ed25519,
            ed25519::fixture(random, NAMESPACE, size),
        );
    }
    for size in sizes {
        compare(
            &mut table,
            "BLS",
            SchemeName::BlsMulti,
            multi::fixture::<MinSig, _>(random, NAMESPACE, size),
        );
    }
    for size in sizes {
        let members = threshold::fixture::<MinSig, _>(random, NAMESPACE, size);
        compare(
            &mut table,
            "threshold BLS",
            SchemeName::BlsThreshold,
            members,
        );
    }
    table.print("commonware");
}
