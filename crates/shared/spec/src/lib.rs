//! The `Experiment` manifest: its fields, its parser and rules, and the plan of runs that it
//! expands to. Every other crate builds on this one, and nothing here does I/O.

// This crate is built first, so other systems get this message and not a list of missing symbols.
#[cfg(not(target_os = "linux"))]
compile_error!(
    "quorumbench runs on Linux; on macOS or Windows, build it in a Linux container or virtual machine"
);

pub mod engines;
mod fields;
pub mod files;
pub mod limits;
pub mod manifest;
mod notes;
pub mod plan;
pub mod quantity;
pub mod rates;
pub mod rotation;
pub mod settings;
pub mod support;
pub mod topology;
pub mod trial;
pub mod weights;

pub use fields::*;
pub use topology::Topology;
