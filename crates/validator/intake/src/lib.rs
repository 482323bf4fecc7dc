//! How clients' transactions get to a protocol. The [`Batcher`] says when a batch closes, and the
//! [`Gate`] says when a closed batch may go on. While one waits, the validator reads nothing more
//! from its clients, so their sockets fill and they feel the backpressure.
//!
//! Both are pure, and take the time as an argument, so that the real and the simulated validator
//! run the same rules.

mod batcher;
mod gate;

pub use batcher::{BatchState, Batcher};
pub use gate::{Backlog, Gate, RECHECK_PERIOD};
