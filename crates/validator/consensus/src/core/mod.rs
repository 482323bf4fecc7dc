//! What a driver and a protocol exchange. Nothing here knows any protocol.

mod batch;
mod batch_run;
mod counts;
mod effects;
mod message;
mod protocol;
mod record;
mod resources;
mod task;
mod wire;

pub use batch::{Ack, Batch, BatchRef, Handle, Payload};
pub use batch_run::BatchRun;
pub use counts::Counts;
pub use effects::{Action, Commit, Effects, Observation, Recipient};
#[cfg(test)]
pub use message::Promise;
pub use message::{ByteCounts, FamilyMessage, Message};
pub use protocol::{Event, Protocol, Setup};
pub use record::{BlockRef, FamilyRecord, Item, Key, MIN_RECORD_WEIGHT, Record, Register};
pub use task::{Coded, Kind, Statement, Task, TaskId, TaskResult};
pub use wire::Wire;
pub(crate) use wire::{Decoder, decode, encode};

/// Time since some fixed moment. It never runs backwards.
pub type Time = std::time::Duration;
pub type Round = u64;
