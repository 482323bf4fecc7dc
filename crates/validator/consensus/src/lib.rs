//! Consensus protocols as pure state machines: an [`Event`] and the time go in, and [`Action`]s
//! come out. There is no socket, clock, task or randomness in this crate.
//!
//! Each layer imports only from those above it, which the test in `layers.rs` checks.
//!
//! | layer | holds |
//! |---|---|
//! | `core` | what a driver and a protocol exchange: events, actions, tasks, messages, records |
//! | `parts` | what protocols are built from: vote collection, fetching, the mempool, the coin |
//! | `protocols` | a folder for each family, and the registry that lists them |
//! | `byzantine` | faulty behaviours, which wrap any correct protocol |
//! | `suite` | the safety suite |

mod byzantine;
mod core;
#[cfg(test)]
mod layers;
mod parts;
mod protocols;
#[cfg(test)]
mod suite;

pub use crate::{
    byzantine::create,
    core::{
        Action, Batch, BatchRef, BatchRun, Coded, Commit, Counts, Effects, Event, Handle, Item,
        Key, Kind, MIN_RECORD_WEIGHT, Message, Observation, Payload, Protocol, Recipient, Record,
        Register, Round, Setup, Statement, Task, TaskId, TaskResult, Time, Wire,
    },
    parts::{coding::proves, compute::Keyring},
    protocols::{lane_based::JournalPage, leader_based::rounds::VotingState},
};
