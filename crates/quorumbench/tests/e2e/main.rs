//! The built binary, with real processes and sockets.
#![allow(clippy::unwrap_used, clippy::expect_used)]

mod asynchrony;
mod browser;
mod calibration;
mod commands;
mod committee;
mod conformance;
mod connections;
mod contract;
mod faults;
mod interruption;
mod load;
mod report;
mod restarts;
mod runs;
mod schemes;
mod shipped;
mod simulator;
mod sweep;
mod transports;
mod unlike;
mod workspace;
