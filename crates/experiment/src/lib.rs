//! The vocabulary that every other crate shares: manifests, plans, the validator contract and
//! results. Nothing here does I/O.

pub mod advice;
pub mod change;
pub mod cloud;
pub mod contract;
pub mod costs;
pub mod manifest;
pub mod network;
pub mod plan;
pub mod quantity;
mod requirements;
pub mod results;
pub mod rotation;
pub mod search;
pub mod settings;
pub mod situation;
pub mod spec;
pub mod stats;
