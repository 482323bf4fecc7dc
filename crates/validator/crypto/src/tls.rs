//! The keys that validators show in TLS and DTLS. They are P-256 under every scheme, so they
//! confound no comparison.

use p256::{
    SecretKey,
    pkcs8::{EncodePrivateKey, EncodePublicKey},
};

pub struct TlsKeys {
    /// PKCS #8, in DER.
    pub private: Vec<u8>,
    /// A SubjectPublicKeyInfo, in DER.
    pub public: Vec<u8>,
}

pub fn derive(seed: &[u8; 32]) -> Option<TlsKeys> {
    // One seed in four billion is not a valid scalar, and its hash is used in its place.
    let secret = SecretKey::from_slice(seed)
        .or_else(|_| SecretKey::from_slice(blake3::hash(seed).as_bytes()))
        .ok()?;
    let private = secret.to_pkcs8_der().ok()?;
    let public = secret.public_key().to_public_key_der().ok()?;
    Some(TlsKeys {
        private: private.as_bytes().into(),
        public: public.as_bytes().into(),
    })
}
