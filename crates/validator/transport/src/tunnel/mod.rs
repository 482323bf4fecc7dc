//! The packet emulator. A validator moves into a network namespace of its own, whose only device is
//! a TUN. What its kernel sends there is dropped or delayed here, and then carried over the host's
//! loopback into the peer's TUN. Nothing is made on the host, so nothing outlives the process.

mod device;
mod echo;

use std::{
    collections::HashMap,
    io,
    net::{Ipv4Addr, SocketAddr, UdpSocket},
    sync::{Arc, OnceLock},
};

use device::{Device, MTU};
use parking_lot::Mutex;
use quorumbench_netmodel::{CONGESTED_AFTER, Priority, Shaping, Transmission, isolated_address};
use rand::{RngExt, SeedableRng, rngs::StdRng};

use crate::{datagram, delay_line::DelayLine};

/// The most bytes that may be on their way to one validator. It is more than any transport's
/// window.
const LINK_BYTES: usize = 64 << 20;

pub struct Tunnel {
    /// Where the validator listens for its peers, inside the namespace.
    pub address: SocketAddr,
    outside: UdpSocket,
    device: Device,
    /// Until it is set, nothing leaves.
    routes: OnceLock<Routes>,
}

struct Routes {
    peers: Vec<SocketAddr>,
    index_of: HashMap<Ipv4Addr, usize>,
    line: DelayLine<Vec<u8>>,
    /// The shaping in force, and the generator that picks the packets to lose.
    loss: Mutex<(Shaping, StdRng)>,
}

impl Tunnel {
    /// Moves this process, which must have one thread, into a new namespace. Sockets that it has
    /// stay outside.
    pub fn enter(outside: SocketAddr) -> io::Result<Arc<Self>> {
        let outside = datagram::bind(outside)?;
        outside.set_nonblocking(false)?;
        let address = isolated_address(outside.local_addr()?.port());
        let device = Device::in_new_namespace(*address.ip())?;
        let tunnel = Arc::new(Self {
            address: address.into(),
            outside,
            device,
            routes: OnceLock::new(),
        });
        echo::serve(*address.ip())?;
        for forward in [Self::forward_outbound, Self::forward_inbound] {
            let tunnel = tunnel.clone();
            std::thread::Builder::new()
                .name("tunnel".into())
                .spawn(move || forward(&tunnel))?;
        }
        Ok(tunnel)
    }

    /// `peers` has every validator's address inside its namespace. Only the first call counts.
    pub fn connect(&self, peers: Vec<SocketAddr>, shaping: Shaping) -> io::Result<()> {
        let outside = self.outside.try_clone()?;
        let ports = Vec::from_iter(peers.iter().map(SocketAddr::port));
        let index_of = ports
            .iter()
            .enumerate()
            .map(|(index, port)| (*isolated_address(*port).ip(), index))
            .collect();
        let arrive = move |packet: Transmission<Vec<u8>>| {
            _ = outside.send_to(&packet.contents, (Ipv4Addr::LOCALHOST, ports[packet.to]));
        };
        let line = DelayLine::start(shaping.clone(), arrive)?;
        let random = StdRng::seed_from_u64(!shaping.seed);
        _ = self.routes.set(Routes {
            peers,
            index_of,
            line,
            loss: (shaping, random).into(),
        });
        Ok(())
    }

    pub fn reshape(&self, shaping: Shaping) {
        if let Some(routes) = self.routes.get() {
            routes.line.lock().uplink.reshape(shaping.clone());
            routes.loss.lock().0 = shaping;
        }
    }

    fn forward_outbound(&self) {
        let mut packet = [0; MTU];
        while let Ok(length) = self.device.receive(&mut packet) {
            if let Some(routes) = self.routes.get() {
                routes.forward(&packet[..length]);
            }
        }
    }

    fn forward_inbound(&self) {
        let mut packet = [0; MTU];
        loop {
            if let Ok(length) = self.outside.recv(&mut packet) {
                _ = self.device.send(&packet[..length]);
            }
        }
    }
}

impl Routes {
    /// The validator that an IP packet is addressed to.
    fn destination(&self, packet: &[u8]) -> Option<usize> {
        let version = packet.first()? >> 4;
        if version != 4 {
            return None;
        }
        let address = Ipv4Addr::from(*packet.get(16..)?.first_chunk::<4>()?);
        self.index_of.get(&address).copied()
    }

    fn forward(&self, packet: &[u8]) {
        let Some(to) = self.destination(packet) else {
            return;
        };
        let is_lost = {
            let (shaping, random) = &mut *self.loss.lock();
            random.random_range(0..1_000_000) < shaping.loss
        };
        let mut state = self.line.lock();
        // A full queue drops, as a router's does.
        let is_full =
            self.line.backlog(&state, to) > CONGESTED_AFTER || state.held_bytes[to] > LINK_BYTES;
        if !is_lost && !is_full && !state.uplink.is_cut(to) {
            let transmission = Transmission {
                to,
                priority: Priority::Bulk,
                bytes: packet.len(),
                contents: packet.into(),
            };
            self.line.send(&mut state, transmission, packet.len());
        }
    }
}
