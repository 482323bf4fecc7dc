//! The machine and the build that something was measured on.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Environment {
    pub version: String,
    pub commit: Option<String>,
    pub cpu: Option<String>,
    pub cores: usize,
    pub memory_bytes: Option<u64>,
    pub kernel: Option<String>,
    pub image_digest: Option<String>,
    /// On a cloud: the validators' machines, and the largest packet between them.
    pub instance_type: Option<String>,
    pub mtu: Option<u32>,
    /// The name of these results on a cluster's volume.
    pub stored_as: Option<String>,
    /// The instruction set that each library uses on this machine.
    pub crypto_backends: BTreeMap<String, String>,
    /// On a cluster, the smallest of any validator's node.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub socket_buffers: Option<SocketBuffers>,
}

/// The most that Linux lets one socket hold. A connection carries at most its buffer in each round
/// trip.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SocketBuffers {
    pub tcp_send_bytes: u64,
    pub tcp_receive_bytes: u64,
    pub udp_send_bytes: u64,
    pub udp_receive_bytes: u64,
}

impl SocketBuffers {
    pub fn smallest(self, other: Self) -> Self {
        Self {
            tcp_send_bytes: self.tcp_send_bytes.min(other.tcp_send_bytes),
            tcp_receive_bytes: self.tcp_receive_bytes.min(other.tcp_receive_bytes),
            udp_send_bytes: self.udp_send_bytes.min(other.udp_send_bytes),
            udp_receive_bytes: self.udp_receive_bytes.min(other.udp_receive_bytes),
        }
    }
}

impl Environment {
    pub fn machine(&self) -> String {
        format!(
            "{} × {}",
            self.cores,
            self.cpu.as_deref().unwrap_or("unknown CPU")
        )
    }
}
