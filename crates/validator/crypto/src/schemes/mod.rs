//! The one place that maps a scheme's name to its code.

mod bls_group;
mod bls_multi;
mod bls_threshold;
pub mod coin;
mod ecdsa;
mod ed25519;
mod listed;
mod ml_dsa;
mod schnorr_half;
mod shamir;
#[cfg(test)]
mod test_data;

use std::{collections::BTreeMap, sync::Arc};

use bls_group::{G1, G2};
use bls_multi::BlsMulti;
use bls_threshold::BlsThreshold;
use ecdsa::Ecdsa;
use ed25519::Ed25519;
use listed::Listed;
use ml_dsa::MlDsa;
use quorumbench_spec::{Group, SchemeName, Signatures};
use schnorr_half::SchnorrHalf;

use crate::{Committee, KeyError, KeyPair, PublicKey, Scheme};

/// What a validator needs to take part.
pub struct Keys<'a> {
    pub committee: &'a Committee,
    pub public: &'a [PublicKey],
    pub index: usize,
    pub secret: &'a [u8],
}

impl Keys<'_> {
    fn check_count(&self) -> Result<(), KeyError> {
        let keys = self.public.len();
        let validators = self.committee.size();
        if keys == validators {
            Ok(())
        } else {
            Err(KeyError::Count { keys, validators })
        }
    }
}

/// How a scheme's keys are made and loaded.
trait Setup: Scheme + Sized + 'static {
    /// Makes every validator's keys, from one independent seed for each.
    fn deal(seeds: &[[u8; 32]]) -> Option<Vec<KeyPair>>;
    fn load(settings: &Signatures, keys: &Keys) -> Result<Self, KeyError>;
    /// Another member's view, without checking the public keys again.
    fn with_secret(&self, secret: &[u8]) -> Option<Self>;
    fn sizes() -> Sizes;
}

/// The bytes of a scheme's signatures and certificates.
#[derive(Clone, Copy, Debug)]
pub struct Sizes {
    pub signature: usize,
    /// The bytes that every certificate has besides its bitmaps.
    fixed: usize,
    pub per_signer: usize,
    /// Whether a certificate on one message does without a bitmap.
    pub is_anonymous: bool,
}

impl Sizes {
    pub fn certificate(&self, validators: usize, messages: usize, signers: usize) -> usize {
        let bitmaps = if self.is_anonymous && messages == 1 {
            0
        } else {
            messages
        };
        bitmaps * validators.div_ceil(8) + self.fixed + signers * self.per_signer
    }

    /// The bytes of an aggregate of `parts` certificates on different messages.
    pub fn aggregate(&self, validators: usize, parts: usize, signers: usize) -> usize {
        let one = self.certificate(validators, 1, signers);
        if self.per_signer == 0 {
            parts * (one - self.fixed) + self.fixed
        } else {
            parts * (4 + one)
        }
    }
}

/// One scheme's [`Setup`], with its type erased.
struct Entry {
    deal: fn(&[[u8; 32]]) -> Option<Vec<KeyPair>>,
    load: fn(&Signatures, &Keys, &[KeyPair]) -> Loaded,
    sizes: Sizes,
}

/// The views of some other members, and then that of the one whose keys were loaded.
type Loaded = Result<Vec<Arc<dyn Scheme>>, KeyError>;

fn entry(settings: &Signatures) -> Entry {
    fn of<S: Setup>() -> Entry {
        let load = |settings: &Signatures, keys: &Keys, others: &[KeyPair]| -> Loaded {
            let own = S::load(settings, keys)?;
            let mut views: Vec<Arc<dyn Scheme>> = Vec::new();
            for pair in others {
                let view = own.with_secret(&pair.secret).ok_or(KeyError::Secret)?;
                views.push(Arc::new(view));
            }
            views.push(Arc::new(own));
            Ok(views)
        };
        Entry {
            deal: S::deal,
            load,
            sizes: S::sizes(),
        }
    }
    match (settings.scheme, settings.group.unwrap_or_default()) {
        (SchemeName::Ed25519, _) => of::<Listed<Ed25519>>(),
        (SchemeName::Ecdsa, _) => of::<Listed<Ecdsa>>(),
        (SchemeName::SchnorrHalf, _) => of::<Listed<SchnorrHalf>>(),
        (SchemeName::MlDsa, _) => of::<Listed<MlDsa>>(),
        (SchemeName::BlsThreshold, Group::G1) => of::<BlsThreshold<G1>>(),
        (SchemeName::BlsThreshold, Group::G2) => of::<BlsThreshold<G2>>(),
        (SchemeName::BlsMulti, Group::G1) => of::<BlsMulti<G1>>(),
        (SchemeName::BlsMulti, Group::G2) => of::<BlsMulti<G2>>(),
    }
}

/// Derives a committee's keys from one secret seed.
pub fn deal(
    settings: &Signatures,
    validators: usize,
    seed: &[u8; 32],
) -> Result<Vec<KeyPair>, KeyError> {
    (entry(settings).deal)(&seeds(seed, validators)).ok_or(KeyError::Secret)
}

fn seeds(seed: &[u8; 32], count: usize) -> Vec<[u8; 32]> {
    let derive = |index: u64| blake3::keyed_hash(seed, &index.to_be_bytes()).into();
    (0..count as u64).map(derive).collect()
}

/// Checks every key, so that signatures need not check them again.
pub fn load(settings: &Signatures, keys: &Keys) -> Result<Arc<dyn Scheme>, KeyError> {
    keys.check_count()?;
    (entry(settings).load)(settings, keys, &[])?
        .pop()
        .ok_or(KeyError::Secret)
}

/// Deals a committee its keys, and gives every member's view.
pub fn members(settings: &Signatures, committee: &Committee, seed: &[u8; 32]) -> Loaded {
    let pairs = deal(settings, committee.size(), seed)?;
    let public: Vec<_> = pairs.iter().map(|pair| pair.public.clone()).collect();
    let (last, others) = pairs.split_last().ok_or(KeyError::Secret)?;
    let keys = Keys {
        committee,
        public: &public,
        index: others.len(),
        secret: &last.secret,
    };
    (entry(settings).load)(settings, &keys, others)
}

pub fn sizes(settings: &Signatures) -> Sizes {
    entry(settings).sizes
}

/// The instruction set that each library picks on this machine.
pub fn backends() -> BTreeMap<String, String> {
    let [blst, dalek] = instruction_sets();
    [
        ("blst".into(), blst.into()),
        ("curve25519-dalek".into(), dalek.into()),
    ]
    .into()
}

/// Those of `blst` and of `curve25519-dalek`.
#[cfg(target_arch = "x86_64")]
fn instruction_sets() -> [&'static str; 2] {
    let has_ifma_code = cfg!(any(
        curve25519_dalek_backend = "avx512",
        all(target_feature = "avx512ifma", target_feature = "avx512vl")
    ));
    let has_ifma = is_x86_feature_detected!("avx512ifma") && is_x86_feature_detected!("avx512vl");
    let blst = if is_x86_feature_detected!("adx") {
        "adx"
    } else {
        "x86-64"
    };
    let dalek = if has_ifma_code && has_ifma {
        "avx512-ifma"
    } else if is_x86_feature_detected!("avx2") {
        "avx2"
    } else {
        "serial"
    };
    [blst, dalek]
}

#[cfg(not(target_arch = "x86_64"))]
fn instruction_sets() -> [&'static str; 2] {
    [std::env::consts::ARCH, "serial"]
}
