//! `make cloud-up` and `make cloud-down`.
//!
//! Whatever may outlive a checkout is in the account's bucket: Terraform's state, the testbed's
//! settings and the results. Removing the testbed needs AWS alone, and Kubernetes only to download
//! the results, so it works from any state that an earlier attempt has left. Both commands may be
//! repeated, and both end by saying what is billed.

mod access;
mod aws;
mod bucket;
mod down;
mod inventory;
mod leftovers;
mod preflight;
mod program;
mod save;
mod settings;
mod terraform;
mod up;

use std::path::PathBuf;

pub use down::{Down, down};
pub use up::{Up, up};

/// What both commands take.
pub struct Options {
    /// The file of Terraform's variables.
    pub settings: PathBuf,
    /// Where Terraform's output is kept.
    pub platform: PathBuf,
    /// Which of the account's testbeds to take the settings of, where the file is missing.
    pub name: Option<String>,
    /// Public address ranges, with commas between them.
    pub allow: Option<String>,
    pub namespace: String,
    pub terraform_arguments: Vec<String>,
}
