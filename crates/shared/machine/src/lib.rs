//! What a machine is, and what a validator's work costs on it. The calibration writes these, the
//! simulator charges them, and results store them.

pub mod costs;
mod drift;
mod environment;

pub use environment::{Environment, SocketBuffers};
