//! The load generator. [`Schedule`], [`Sizes`] and [`Account`] are pure, and the simulator uses them too;
//! [`serve`] drives them over sockets.

mod account;
mod backups;
mod client;
mod failover;
mod id_set;
mod notices;
mod pace;
mod poisson;
mod schedule;
mod service;
mod sizes;

pub use account::{Account, Mark, Offer, TimedBatch, validator_of};
pub use schedule::Schedule;
pub use service::{Job, Progress, Target, serve};
pub use sizes::Sizes;
