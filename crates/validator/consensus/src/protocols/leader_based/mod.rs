//! Protocols in which leaders take turns to extend a chain of certified blocks.
//!
//! [`chain`] holds the blocks and commits them, and [`replica`] runs a protocol on it. [`simplex`]
//! and [`tendermint`] have rounds of their own. The others share those in [`rounds`], and add their
//! [`rounds::Rules`].
//!
//! # Deviations from the papers
//!
//! - A block names batches by digest, and a vote waits until they are in the store.
//! - A leader with nothing to commit holds its proposal back for a quarter of the timeout.

pub mod chain;
mod hotstuff;
mod jolteon;
mod moonshot;
mod replica;
pub mod rounds;
pub mod simplex;
pub mod tendermint;

pub(crate) use hotstuff::HotStuff;
pub(crate) use jolteon::Jolteon;
pub(crate) use moonshot::Moonshot;
pub(crate) use replica::{Replica, Voting};
pub(crate) use simplex::Simplex;
pub(crate) use tendermint::Tendermint;
