//! Protocols in which leaders take turns to extend a chain of certified blocks.
//!
//! [`chain`] holds the blocks and commits them, [`rounds`] moves from one leader to the next, and
//! each protocol adds its own [`rounds::Rules`].

pub mod chain;
pub mod flaw;
mod hotstuff;
mod jolteon;
mod moonshot;
pub mod rounds;

pub(crate) use hotstuff::HotStuff;
pub(crate) use jolteon::Jolteon;
pub(crate) use moonshot::Moonshot;
