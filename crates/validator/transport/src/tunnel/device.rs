//! The namespace and its TUN device, which has no offloads.

use std::{io, net::Ipv4Addr};

pub(super) const MTU: usize = 1_500;

pub(super) struct Device(tun_rs::SyncDevice);

impl Device {
    pub fn in_new_namespace(address: Ipv4Addr) -> io::Result<Self> {
        use nix::sched::{CloneFlags, unshare};

        let lacking = |what: &str, error: io::Error| {
            io::Error::other(format!("the packet emulator needs {what}: {error}"))
        };
        unshare(CloneFlags::CLONE_NEWNET)
            .or_else(|_| unshare(CloneFlags::CLONE_NEWNET | CloneFlags::CLONE_NEWUSER))
            .map_err(|error| {
                lacking(
                    "root, or user namespaces (sysctl user.max_user_namespaces above 0)",
                    error.into(),
                )
            })?;
        let device = tun_rs::DeviceBuilder::new()
            .name("peers")
            .mtu(MTU as u16)
            .ipv4(address, 8, None);
        let needs = "read and write access to /dev/net/tun, and on Ubuntu root or kernel.apparmor_restrict_unprivileged_userns=0";
        let device = Self(device.build_sync().map_err(|error| lacking(needs, error))?);
        device
            .lengthen_queue()
            .map_err(|error| lacking("netlink", error))?;
        Ok(device)
    }

    /// Lengthens the device's queue, so that a burst adds no loss to what the manifest asks for. A
    /// user namespace may do this through netlink, but not with an ioctl.
    fn lengthen_queue(&self) -> io::Result<()> {
        use netlink_packet_core::{NLM_F_ACK, NLM_F_REQUEST, NetlinkMessage, NetlinkPayload};
        use netlink_packet_route::{
            RouteNetlinkMessage,
            link::{LinkAttribute, LinkMessage},
        };

        let mut link = LinkMessage::default();
        link.header.index = self.0.if_index()?;
        link.attributes = vec![LinkAttribute::TxQueueLen(8_192)];
        let mut request = NetlinkMessage::from(RouteNetlinkMessage::SetLink(link));
        request.header.flags = NLM_F_REQUEST | NLM_F_ACK;
        request.finalize();
        let mut bytes = vec![0; request.buffer_len()];
        request.serialize(&mut bytes);
        let socket = netlink_sys::Socket::new(netlink_sys::protocols::NETLINK_ROUTE)?;
        socket.send(&bytes, 0)?;
        let answer =
            NetlinkMessage::<RouteNetlinkMessage>::deserialize(&socket.recv_from_full()?.0);
        match answer.map_err(io::Error::other)?.payload {
            NetlinkPayload::Error(refusal) if refusal.code.is_some() => Err(refusal.to_io()),
            _ => Ok(()),
        }
    }

    pub fn receive(&self, packet: &mut [u8]) -> io::Result<usize> {
        self.0.recv(packet)
    }

    pub fn send(&self, packet: &[u8]) -> io::Result<usize> {
        self.0.send(packet)
    }
}
