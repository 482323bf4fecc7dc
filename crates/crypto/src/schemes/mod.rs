//! The one place that maps a scheme's name to its code.

mod bls_group;
mod bls_multi;
mod ed25519;
#[cfg(test)]
mod test_data;

use std::{collections::BTreeMap, sync::Arc};

use bls_group::{G1, G2};
use bls_multi::BlsMulti;
use ed25519::Ed25519;
use quorumbench_experiment::spec::{Group, SchemeName, Signatures};

use crate::{Committee, KeyError, KeyPair, PublicKey, Scheme};

/// What a validator needs to take part.
pub struct Keys<'a> {
    pub committee: &'a Committee,
    pub public: &'a [PublicKey],
    pub index: usize,
    pub secret: &'a [u8],
}

trait Setup: Scheme + Sized + 'static {
    fn generate(seed: &[u8; 32]) -> Result<KeyPair, KeyError>;
    fn load(settings: &Signatures, keys: &Keys) -> Result<Self, KeyError>;
}

struct Entry {
    generate: fn(&[u8; 32]) -> Result<KeyPair, KeyError>,
    load: fn(&Signatures, &Keys) -> Loaded,
}

type Loaded = Result<Arc<dyn Scheme>, KeyError>;

fn entry(settings: &Signatures) -> Entry {
    fn of<S: Setup>() -> Entry {
        Entry { generate: S::generate, load: |settings, keys| Ok(Arc::new(S::load(settings, keys)?)) }
    }
    match (settings.scheme, settings.group.unwrap_or_default()) {
        (SchemeName::Ed25519, _) => of::<Ed25519>(),
        (SchemeName::BlsMulti, Group::G1) => of::<BlsMulti<G1>>(),
        (SchemeName::BlsMulti, Group::G2) => of::<BlsMulti<G2>>(),
    }
}

/// Derives a committee's keys from one secret seed.
pub fn deal(settings: &Signatures, validators: usize, seed: &[u8; 32]) -> Result<Vec<KeyPair>, KeyError> {
    let generate = entry(settings).generate;
    (0..validators as u64).map(|index| generate(blake3::keyed_hash(seed, &index.to_be_bytes()).as_bytes())).collect()
}

/// Checks every key, so that signatures need not check them again.
pub fn load(settings: &Signatures, keys: &Keys) -> Loaded {
    let validators = keys.committee.size();
    if keys.public.len() != validators {
        return Err(KeyError::Count { keys: keys.public.len(), validators });
    }
    (entry(settings).load)(settings, keys)
}

/// The instruction set that each library picks on this machine.
pub fn backends() -> BTreeMap<String, String> {
    #[cfg(target_arch = "x86_64")]
    let (blst, dalek) = (
        if is_x86_feature_detected!("adx") { "adx" } else { "x86-64" },
        if cfg!(all(target_feature = "avx512ifma", target_feature = "avx512vl")) {
            "avx512-ifma"
        } else if is_x86_feature_detected!("avx2") {
            "avx2"
        } else {
            "serial"
        },
    );
    #[cfg(not(target_arch = "x86_64"))]
    let (blst, dalek) = (std::env::consts::ARCH, "serial");
    [("blst".into(), blst.into()), ("curve25519-dalek".into(), dalek.into())].into()
}
