//! How clients' transactions get to a protocol. The [`Batcher`] says when a batch closes, and the
//! [`Gate`] says when a closed batch may go on. While one waits, the validator reads nothing more
//! from its clients, so their sockets fill and they feel the backpressure. After the commit, the
//! [`Executor`] says when their notices may leave.
//!
//! All three are pure, so that the real and the simulated validator run the same rules.

mod batcher;
mod executor;
mod gate;

pub use batcher::{BatchState, Batcher};
pub use executor::{Executor, Share};
pub use gate::{Backlog, Gate, RECHECK_PERIOD};
