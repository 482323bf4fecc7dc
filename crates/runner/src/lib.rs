//! Carries out runs: the four [`phases`] on any [`Backend`], the [`local`] backend, and [`simulated`] trials.

pub mod api;
pub mod archive;
mod backend;
pub mod conform;
pub mod dealer;
mod emulation;
pub mod environment;
pub mod judge;
pub mod local;
mod measure;
pub mod monitoring;
pub mod phases;
mod probe;
pub mod publish;
mod record;
pub mod simulated;
pub mod trials;

pub use backend::Backend;
pub use emulation::Emulation;
pub use measure::{Live, Outcome};
pub use record::{Deployment, Generator, Host, RunRecord, Validator};
