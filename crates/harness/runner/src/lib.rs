//! Carries out a trial with real validators, in four [`phases`], on any [`Backend`], and keeps the
//! results in an [`archive`]. It knows no backend and no protocol: validators are whatever keeps
//! the contract.

pub mod api;
pub mod archive;
mod backend;
pub mod conform;
pub mod dealer;
mod emulation;
mod engine;
pub mod environment;
mod grafana;
mod live_file;
mod measure;
pub mod phases;
pub mod probe;
mod record;

pub use backend::Backend;
pub use emulation::Emulation;
pub use grafana::Grafana;
pub use live_file::LiveFile;
pub use measure::Live;
pub use record::{Deployment, Generator, RunRecord, Validator};
