//! Consensus protocols as pure state machines: an [`Event`] and the time go in, and [`Action`]s
//! come out. There is no socket, clock, task or randomness in this crate.

mod asynchronous;
mod batch;
mod byzantine;
mod chain;
mod coding;
mod collector;
mod counts;
mod effects;
mod flaw;
mod hotstuff;
mod inbox;
mod jolteon;
mod leaders;
mod message;
mod moonshot;
mod protocol;
mod record;
mod rounds;
#[cfg(test)]
mod suite;
mod task;

pub use batch::{Batch, BatchRef, Handle, Payload};
pub use chain::Item;
pub use coding::Coded;
pub use counts::Counts;
pub use effects::{Action, Commit, Effects, Observation, Recipient};
pub use message::{Message, Wire};
pub use protocol::{Event, Protocol, Setup, create};
pub use record::{Key, MIN_RECORD_WEIGHT, Record, Register};
pub use task::{Keyring, Kind, Outcome, Statement, Task, TaskId};

/// Time since some fixed moment. It never runs backwards.
pub type Time = std::time::Duration;

pub type Round = u64;
