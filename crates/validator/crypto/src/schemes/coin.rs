//! The common coin's scheme: threshold BLS in G1, with the shares dealt by stake.
//!
//! [`CoinShares`] says who holds which. A validator's keys and its signature are those of its
//! shares, one after another, and are empty if it has none. With equal stake, this is the scheme
//! `bls-threshold`.

use std::sync::Arc;

use quorumbench_spec::weights::CoinShares;

use super::{
    Keys,
    bls_group::{G1, SignatureGroup},
    bls_multi::BlsMulti,
    seeds,
    shamir::{self, SharedKey},
};
use crate::{
    Certificate, Committee, Group, KeyError, KeyPair, PublicKey, Scheme, Signature, Signed, signers,
};

const SECRET_BYTES: usize = 32;
const KEY_BYTES: usize = 96;

type Key = <G1 as SignatureGroup>::Key;

struct Coin {
    secrets: Vec<<G1 as SignatureGroup>::Secret>,
    public: Arc<Public>,
}

struct Public {
    committee: Committee,
    shares: CoinShares,
    /// By share.
    keys: Vec<Key>,
    shared: SharedKey<G1>,
}

/// Derives every validator's keys from one secret seed.
pub fn deal(committee: &Committee, seed: &[u8; 32]) -> Result<Vec<KeyPair>, KeyError> {
    let shares = CoinShares::new(committee.weights());
    let pairs = shamir::deal::<G1>(&seeds(seed, shares.total()), shares.threshold())
        .ok_or(KeyError::Secret)?;
    let join = |own: &[KeyPair]| {
        let all = |part: fn(&KeyPair) -> &[u8]| own.iter().flat_map(part).copied().collect();
        KeyPair {
            secret: all(|pair| &pair.secret),
            public: PublicKey {
                key: all(|pair| &pair.public.key),
                proof_of_possession: all(|pair| &pair.public.proof_of_possession),
            },
        }
    };
    let held = (0..committee.size()).filter_map(|validator| shares.of(validator));
    Ok(held.map(|own| join(&pairs[own])).collect())
}

/// Checks every key, so that signatures need not check them again.
pub fn load(keys: &Keys) -> Result<Arc<dyn Scheme>, KeyError> {
    keys.check_count()?;
    let public = Public::check(keys.committee, keys.public)?;
    view(&public, keys.index, keys.secret)
}

/// Deals a committee its keys, and gives every member's view.
pub fn members(committee: &Committee, seed: &[u8; 32]) -> Result<Vec<Arc<dyn Scheme>>, KeyError> {
    let pairs = deal(committee, seed)?;
    let keys: Vec<_> = pairs.iter().map(|pair| pair.public.clone()).collect();
    let public = Public::check(committee, &keys)?;
    let pairs = pairs.iter().enumerate();
    pairs
        .map(|(index, pair)| view(&public, index, &pair.secret))
        .collect()
}

fn view(public: &Arc<Public>, index: usize, secret: &[u8]) -> Result<Arc<dyn Scheme>, KeyError> {
    let own = public.shares.of(index).ok_or(KeyError::Secret)?;
    let secrets: Option<Vec<_>> = secret.chunks(SECRET_BYTES).map(G1::parse_secret).collect();
    let secrets = secrets.ok_or(KeyError::Secret)?;
    if Vec::from_iter(secrets.iter().map(G1::public)) != public.keys[own] {
        return Err(KeyError::Secret);
    }
    let public = public.clone();
    Ok(Arc::new(Coin { secrets, public }))
}

impl Public {
    fn check(committee: &Committee, given: &[PublicKey]) -> Result<Arc<Self>, KeyError> {
        let shares = CoinShares::new(committee.weights());
        let mut keys = Vec::new();
        for (validator, public) in given.iter().enumerate() {
            let count = shares.of(validator).map_or(0, |own| own.len());
            if public.key.len() != count * KEY_BYTES {
                return Err(KeyError::Public(validator));
            }
            if public.proof_of_possession.len() != count * G1::SIGNATURE_BYTES {
                return Err(KeyError::Possession(validator));
            }
            let proofs = public.proof_of_possession.chunks(G1::SIGNATURE_BYTES);
            for (key, proof) in public.key.chunks(KEY_BYTES).zip(proofs) {
                keys.push(BlsMulti::<G1>::check_key(validator, key, proof)?);
            }
        }
        Ok(Arc::new(Self {
            committee: committee.clone(),
            shared: SharedKey::new(&keys, shares.threshold())?,
            shares,
            keys,
        }))
    }

    /// Each share's number and signature. `None` if a signer is unknown, or has signed with another
    /// number of shares than it holds.
    fn split<'a>(&self, signatures: &'a [Signed]) -> Option<Vec<(usize, &'a [u8])>> {
        let mut parts = Vec::new();
        for Signed { signer, signature } in signatures {
            let own = self.shares.of(*signer)?;
            if signature.0.len() != own.len() * G1::SIGNATURE_BYTES {
                return None;
            }
            parts.extend(own.zip(signature.0.chunks(G1::SIGNATURE_BYTES)));
        }
        Some(parts)
    }
}

fn is_signed(signature: &[u8], message: &[u8], key: &Key) -> bool {
    G1::verify(signature, &[message], &[key], G1::SIGNATURE_TAG)
}

impl Scheme for Coin {
    fn sign(&self, message: &[u8]) -> Signature {
        let sign = |secret| G1::sign(secret, message, G1::SIGNATURE_TAG);
        Signature(self.secrets.iter().flat_map(sign).collect())
    }

    fn verify(&self, signer: usize, message: &[u8], signature: &Signature) -> bool {
        let signed = [Signed {
            signer,
            signature: signature.clone(),
        }];
        let is_valid =
            |(share, part): &(usize, &[u8])| is_signed(part, message, &self.public.keys[*share]);
        self.public
            .split(&signed)
            .is_some_and(|parts| parts.iter().all(is_valid))
    }

    fn verify_sum(&self, group: Group) -> Option<bool> {
        let check = || {
            let parts = self.public.split(group.signatures)?;
            if parts.is_empty() {
                return Some(true);
            }
            let keys: Vec<_> = parts
                .iter()
                .map(|(share, _)| &self.public.keys[*share])
                .collect();
            let key = G1::to_key(&G1::add_keys(&keys)?);
            let sum = G1::add_signatures(parts.iter().map(|(_, part)| *part))?;
            Some(is_signed(&sum, group.message, &key))
        };
        Some(check().unwrap_or(false))
    }

    /// A toss has one message, so there must be one group.
    fn combine(&self, groups: &[Group]) -> Option<Certificate> {
        let [group] = groups else {
            return None;
        };
        // The bitmap is not needed, but encoding it refuses unknown and repeated signers.
        signers::encode(&self.public.committee, groups)?;
        let parts = self.public.split(group.signatures)?;
        self.public.shared.interpolate(parts.into_iter())
    }

    fn verify_certificate(&self, messages: &[&[u8]], certificate: &Certificate) -> bool {
        matches!(messages, [message] if is_signed(&certificate.0, message, &self.public.shared.key))
    }
}
