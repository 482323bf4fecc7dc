//! The load generator. [`Schedule`] and [`Account`] are pure, and the simulator uses them too;
//! [`serve`] drives them over sockets.

mod account;
mod client;
mod id_set;
mod pace;
mod schedule;
mod service;

pub use account::{Account, Mark};
pub use schedule::Schedule;
pub use service::{Job, Progress, Target, serve};
