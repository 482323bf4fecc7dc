//! The load generator. [`Schedule`] and [`Account`] are pure; [`serve`] drives them over sockets.

mod account;
mod client;
mod id_set;
mod pace;
mod schedule;
mod service;
mod tally;

pub use account::{Account, Mark};
pub use schedule::{Schedule, Timing};
pub use service::{Job, Progress, Target, serve};
pub use tally::{INTERVAL, Interval, Tally};
