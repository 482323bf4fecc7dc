//! Ports for another program to listen on.

use std::{
    io,
    net::{Ipv4Addr, SocketAddr, TcpListener},
};

/// A process id has up to 22 bits, which fit behind this.
const FIRST_ADDRESS: Ipv4Addr = Ipv4Addr::new(127, 64, 0, 0);

/// They are on a loopback address of this process's own. On 127.0.0.1, any new connection could take
/// one before the program does.
pub fn free_addresses(count: usize) -> io::Result<Vec<SocketAddr>> {
    let own = Ipv4Addr::from_bits(FIRST_ADDRESS.to_bits() + std::process::id());
    let listeners: Vec<_> = (0..count)
        .map(|_| TcpListener::bind((own, 0)))
        .collect::<Result<_, _>>()?;
    listeners.iter().map(TcpListener::local_addr).collect()
}
