//! The committee's keys, in commonware's types.
//!
//! Every validator derives all of them from the assignment, in place of a key ceremony. That costs
//! the same to sign and verify, and is safe only in a benchmark.

use anyhow::Context;
use commonware_consensus::simplex::scheme;
use commonware_cryptography::{
    Blake3, Hasher, Signer,
    bls12381::{
        dkg::feldman_desmedt::deal,
        primitives::{group::Private, ops::compute_public, sharing::Mode, variant::MinSig},
    },
    ed25519::{PrivateKey, PublicKey},
};
use commonware_math::algebra::Random;
use commonware_utils::{
    N3f1, TryCollect,
    ordered::{BiMap, Set},
};
use rand::{SeedableRng, rngs::StdRng};

use crate::adapter::Assignment;

const NAMESPACE: &[u8] = b"_QUORUMBENCH_CONSENSUS";

/// Signatures are in G1, as they are by default in quorumbench's own validator.
pub type BlsMulti = scheme::bls12381_multisig::Scheme<PublicKey, MinSig>;
pub type BlsThreshold = scheme::bls12381_threshold::standard::Scheme<PublicKey, MinSig>;

pub struct Keys {
    me: usize,
    pub identity: PrivateKey,
    /// In the order of the assignment's members.
    pub members: Vec<PublicKey>,
    bls_seed: [u8; 32],
}

impl Keys {
    pub fn derive(assignment: &Assignment) -> Self {
        let dealt = assignment
            .members
            .iter()
            .map(|member| member.public_key.as_bytes());
        let parts: Vec<_> = dealt.chain([assignment.run.as_bytes()]).collect();
        let seed = Blake3::hash(&parts);
        let mut rng = StdRng::from_seed(seed.0);
        let identities: Vec<_> = assignment
            .members
            .iter()
            .map(|_| PrivateKey::random(&mut rng))
            .collect();
        Self {
            me: assignment.index,
            identity: identities[assignment.index].clone(),
            members: identities.iter().map(Signer::public_key).collect(),
            bls_seed: Blake3::hash(&[&seed]).0,
        }
    }

    fn participants(&self) -> Set<PublicKey> {
        Set::from_iter_dedup(self.members.iter().cloned())
    }

    pub fn ed25519(&self) -> anyhow::Result<scheme::ed25519::Scheme> {
        scheme::ed25519::Scheme::signer(NAMESPACE, self.participants(), self.identity.clone())
            .context("this validator is no member")
    }

    pub fn bls_multi(&self) -> anyhow::Result<BlsMulti> {
        let mut rng = StdRng::from_seed(self.bls_seed);
        let secrets: Vec<_> = self
            .members
            .iter()
            .map(|_| Private::random(&mut rng))
            .collect();
        let public = secrets.iter().map(compute_public::<MinSig>);
        let participants: BiMap<_, _> = self.members.iter().cloned().zip(public).try_collect()?;
        BlsMulti::signer(NAMESPACE, participants, secrets[self.me].clone())
            .context("this validator is no member")
    }

    pub fn bls_threshold(&self) -> anyhow::Result<BlsThreshold> {
        let rng = StdRng::from_seed(self.bls_seed);
        let (output, shares) =
            deal::<MinSig, _, N3f1>(rng, Mode::NonZeroCounter, self.participants())?;
        let share = shares.get_value(&self.members[self.me]).cloned();
        share
            .and_then(|share| {
                BlsThreshold::signer(
                    NAMESPACE,
                    self.participants(),
                    output.public().clone(),
                    share,
                )
            })
            .context("this validator has no share")
    }
}
