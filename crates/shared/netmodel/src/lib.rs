//! Pure models of a validator's upload and links. The built-in emulators and the simulator all run
//! this code, so they delay a message alike.

mod shaping;
mod uplink;

use std::net::SocketAddrV4;

pub use shaping::Shaping;
pub use uplink::{CONGESTED_AFTER, LINK_QUEUE_BYTES, Priority, STALE_AFTER, Transmission, Uplink};

/// What a link adds to each message: its lengths and its authentication tag.
pub const FRAME_HEADER_BYTES: usize = 41;

/// The address at which peers reach a validator that the packet emulator has put in a network
/// namespace of its own. It follows from the port of that validator's tunnel on the host.
pub fn isolated_address(port: u16) -> SocketAddrV4 {
    let [high, low] = port.to_be_bytes();
    SocketAddrV4::new([10, 0, high, low].into(), port)
}
