//! Pure models of a validator's upload, links and download, and of TCP on them.
//!
//! [`Uplink`] moves whole messages. The emulators run it, and so does the simulator where it stands
//! for the built-in one. [`tcp::TcpUplink`] puts Linux's TCP on the same links, and only the
//! simulator runs it.

mod shaping;
pub mod tcp;
mod uplink;
mod wires;

use std::net::SocketAddrV4;

pub use shaping::Shaping;
pub use uplink::{CONGESTED_AFTER, LINK_QUEUE_BYTES, Priority, STALE_AFTER, Transmission, Uplink};
pub use wires::Downlink;

/// A time since any fixed moment, or a length of time.
pub type Nanos = u64;

/// What a link adds to each message: its lengths and its authentication tag.
pub const FRAME_HEADER_BYTES: usize = 41;
/// A link is congested when several frames wait for its socket, with more than this in all.
pub const CONGESTED_BYTES: usize = 128 << 10;
/// A link that has carried little has no measure of its speed, so this much is never a backlog.
pub const NEGLIGIBLE_BYTES: usize = 8 << 10;
/// `TCP_NOTSENT_LOWAT` on a validator's sockets: they take no more while this much is unsent.
pub const UNSENT_SOCKET_BYTES: u32 = 128 << 10;

/// The address at which peers reach a validator that the packet emulator has put in a network
/// namespace of its own. It follows from the port of that validator's tunnel on the host.
pub fn isolated_address(port: u16) -> SocketAddrV4 {
    let [high, low] = port.to_be_bytes();
    SocketAddrV4::new([10, 0, high, low].into(), port)
}
