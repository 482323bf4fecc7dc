//! Chaos Mesh sets up a pod's kernel queues, and gets three things wrong for a benchmark. The
//! shaper enters the pod's network from its node, and mends them:
//!
//! - netem holds 1,000 packets, and drops the rest. The shaper raises that limit whenever the
//!   queues are built.
//! - A cap on the upload goes above netem on the same device, so that it counts delayed packets as
//!   its backlog, and serves the regions in strict priority. The shaper sends all packets through
//!   [`UPLOAD_DEVICE`] first, and the cap goes there.
//! - netem loses a whole burst of up to 64 KiB as one packet. The shaper makes TCP send single
//!   packets.
//!
//! Inside the pod, [`report`] says whether the shaper has been there, and [`Egress`] reads the
//! queues.

mod linux;

pub use linux::shape_pod;
use serde::{Deserialize, Serialize};

/// The annotation in which a pod states its [`Needs`], as JSON.
pub const ANNOTATION: &str = "quorumbench.io/shaping";
/// The name of the ifb device that carries the cap on the upload.
pub const UPLOAD_DEVICE: &str = "upload";
/// The [`report`] of a pod whose network is prepared. Any other says what went wrong.
pub const READY: &str = "ready";

/// What a pod asks of the shaper.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Needs {
    /// The least that each netem queue must hold.
    pub queue_packets: u32,
    /// Whether all packets must pass through [`UPLOAD_DEVICE`].
    pub upload_device: bool,
    /// Whether TCP must send single packets, so that netem loses them one by one.
    pub single_packets: bool,
}

/// What the shaper has left in this network namespace. It writes the alias of the loopback device,
/// and so needs neither a port nor the right to change pods.
pub fn report() -> Option<String> {
    let alias = std::fs::read_to_string("/sys/class/net/lo/ifalias").ok()?;
    Some(alias.trim().to_owned()).filter(|alias| !alias.is_empty())
}

/// The queues of this network namespace. The counts wrap, and start again whenever the queues are
/// rebuilt.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Egress {
    pub packets: u64,
    pub drops: u64,
    /// The packets that wait out their delay in the fullest netem queue.
    pub delayed_packets: Option<u32>,
    /// The most that the smallest netem queue holds.
    pub queue_packets: Option<u32>,
}
