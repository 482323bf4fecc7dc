//! Experiments on Kubernetes. Argo runs the [`steps`], which drive the [`Kubernetes`] backend and
//! write to the results [`volume`]; the [`controller`] turns `Experiment` objects into such
//! [`workflow`]s.

mod backend;
mod chaos;
mod client;
mod committee;
pub mod contexts;
pub mod controller;
pub mod crd;
pub mod doctor;
pub mod emulator;
mod fence;
mod installation;
mod kinds;
pub mod limits;
pub mod nightly;
mod parameter;
mod scrapes;
pub mod shaper;
mod step_log;
pub mod steps;
mod sweep;
pub mod volume;
pub mod workflow;

pub use backend::Kubernetes;
pub use client::{Cluster, simplify_error};
pub use installation::Installation;
