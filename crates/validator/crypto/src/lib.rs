//! Signatures and certificates. A protocol sees only [`Scheme`]; [`schemes`] maps a name to one.

mod committee;
mod culprits;
mod digest;
mod scheme;
pub mod schemes;
mod signers;
pub mod tls;

pub use committee::Committee;
pub use digest::Digest;
pub use scheme::{
    BadSigners, Certificate, Group, KeyError, KeyPair, PublicKey, Scheme, Signature, Signed,
};
