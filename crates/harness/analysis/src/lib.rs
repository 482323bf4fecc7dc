//! From what a backend observed to what a user reads: a trial's figures and status, the next rate
//! of a search, and advice on schemes. Everything here is a pure function, and is the same for real
//! and simulated trials.

pub mod advice;
mod bottleneck;
mod first_commit;
pub mod judge;
mod merge;
mod order;
mod phases;
pub mod search;
mod stages;
pub mod trials;
mod usage;
mod utilisation;
mod validators;

pub use merge::{TrialResult, analyse, is_decided};
pub use order::OrderAudit;
