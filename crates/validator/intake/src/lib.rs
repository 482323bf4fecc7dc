//! How clients' transactions get to a protocol. The [`Batcher`] says when a batch closes, and the
//! [`Gate`] says when a closed batch may go on. While one waits, the validator reads nothing more
//! from its clients, so their sockets fill and they feel the backpressure. After the commit, the
//! [`Executor`] says when their notices may leave. The [`StageClock`] times each batch all the way.
//!
//! All four are pure, so that the real and the simulated validator run the same rules.

mod batcher;
mod critical_path;
mod executor;
mod gate;
mod stage_clock;

pub use batcher::{BatchState, Batcher, Filling};
pub use critical_path::PathTime;
pub use executor::{Executor, Share};
pub use gate::{Backlog, Gate, RECHECK_PERIOD};
pub use stage_clock::{Committed, StageClock};
