//! The kernel's TCP.

use std::{io, net::SocketAddr, sync::Arc, time::Duration};

use socket2::{Domain, SockRef, Socket, Type};
use tokio::{
    net::{TcpListener, TcpStream},
    time::timeout,
};

use crate::{
    Settings,
    carrier::{Carrier, Connection},
};

/// The kernel backs off between SYNs, so a fresh attempt notices a healed partition sooner.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(11);

pub(crate) struct Tcp {
    listener: TcpListener,
    settings: Arc<Settings>,
}

/// A listener that does not block.
pub fn listen(address: SocketAddr) -> io::Result<std::net::TcpListener> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    socket.set_reuse_address(true)?;
    socket.bind(&address.into())?;
    // A whole committee dials at once.
    socket.listen(4_096)?;
    socket.set_nonblocking(true)?;
    Ok(socket.into())
}

impl Tcp {
    pub fn new(listener: std::net::TcpListener, settings: Arc<Settings>) -> io::Result<Self> {
        // A kernel that lacks an option must refuse the run, and not just every connection.
        kernel::set_options(&SockRef::from(&listener), &settings.transport)?;
        Ok(Self {
            listener: TcpListener::from_std(listener)?,
            settings,
        })
    }

    fn configure(&self, stream: &TcpStream) -> io::Result<()> {
        kernel::set_options(&SockRef::from(stream), &self.settings.transport)?;
        stream.set_nodelay(!self.settings.transport.uses_nagle())
    }
}

impl Carrier for Tcp {
    type Incoming = TcpStream;

    async fn dial(&self, to: usize) -> io::Result<Connection> {
        let stream = timeout(
            CONNECT_TIMEOUT,
            TcpStream::connect(self.settings.peers[to].address),
        )
        .await??;
        self.configure(&stream)?;
        let meter = kernel::prepare_to_send(SockRef::from(&stream).try_clone()?)?;
        Ok(Connection {
            stream: Box::new(stream),
            certified: None,
            meter,
        })
    }

    async fn accept(&self) -> io::Result<TcpStream> {
        Ok(self.listener.accept().await?.0)
    }

    async fn establish(&self, stream: TcpStream) -> io::Result<Connection> {
        self.configure(&stream)?;
        Ok(Connection {
            stream: Box::new(stream),
            certified: None,
            // Only the dialler sends, so there is nothing to measure here.
            meter: Box::new(Default::default),
        })
    }
}

/// Linux's socket options for TCP's congestion control, timers and statistics.
mod kernel {
    use std::{io, time::Duration};

    use nix::{
        getsockopt_impl, libc, setsockopt_impl, sockopt_impl,
        sys::socket::{getsockopt, setsockopt},
    };
    use quorumbench_netmodel::UNSENT_SOCKET_BYTES;
    use quorumbench_spec::{Transport, spelling};
    use socket2::Socket;

    use crate::carrier::{Meter, Reading};

    const TCP_RTO_MAX_MS: i32 = 44;
    const TCP_RTO_MIN_US: i32 = 45;
    const TCP_DELACK_MAX_US: i32 = 46;

    sockopt_impl!(MaxRto, SetOnly, libc::IPPROTO_TCP, TCP_RTO_MAX_MS, u32);
    sockopt_impl!(MinRto, SetOnly, libc::IPPROTO_TCP, TCP_RTO_MIN_US, u32);
    sockopt_impl!(AckDelay, SetOnly, libc::IPPROTO_TCP, TCP_DELACK_MAX_US, u32);
    // The start of `struct tcp_info`, and where three of its fields are.
    sockopt_impl!(Info, GetOnly, libc::IPPROTO_TCP, libc::TCP_INFO, [u8; 168]);
    const TOTAL_RETRANS: usize = 100;
    const NOTSENT_BYTES: usize = 144;
    const DELIVERY_RATE: usize = 160;

    pub fn set_options(socket: &Socket, transport: &Transport) -> io::Result<()> {
        if let Some(name) = transport.congestion_control.as_ref().map(spelling) {
            socket.set_tcp_congestion(name.as_bytes()).map_err(|error| {
                io::Error::other(format!(
                    "transport.congestionControl: {error}; add `{name}` to the sysctl net.ipv4.tcp_allowed_congestion_control"
                ))
            })?;
        }
        set_timers(socket, transport)
    }

    fn set_timers(socket: &Socket, timers: &Transport) -> io::Result<()> {
        let advice = "it takes Linux 6.15 or later, and two ticks of its clock or more";
        let explain = |field: &str, error: nix::Error| {
            io::Error::other(format!("transport.{field}: {error}; {advice}"))
        };
        if let Some(time) = timers.min_rto {
            setsockopt(socket, MinRto, &(time.0.as_micros() as u32))
                .map_err(|error| explain("minRto", error))?;
        }
        if let Some(time) = timers.max_rto {
            setsockopt(socket, MaxRto, &(time.0.as_millis() as u32))
                .map_err(|error| explain("maxRto", error))?;
        }
        if let Some(time) = timers.ack_delay {
            setsockopt(socket, AckDelay, &(time.0.as_micros() as u32))
                .map_err(|error| explain("ackDelay", error))?;
        }
        Ok(())
    }

    pub fn prepare_to_send(socket: Socket) -> io::Result<Meter> {
        // A backlog then forms in the queue, where it is seen, and not in the kernel.
        socket.set_tcp_notsent_lowat(UNSENT_SOCKET_BYTES)?;
        socket.set_tcp_user_timeout(Some(Duration::from_secs(30)))?;
        Ok(Box::new(move || read(&socket).unwrap_or_default()))
    }

    fn read(socket: &Socket) -> Option<Reading> {
        let info = getsockopt(socket, Info).ok()?;
        let rate = u64::from_ne_bytes(*info[DELIVERY_RATE..].first_chunk()?);
        Some(Reading {
            retransmissions: u32::from_ne_bytes(*info[TOTAL_RETRANS..].first_chunk()?).into(),
            unsent_bytes: u32::from_ne_bytes(*info[NOTSENT_BYTES..].first_chunk()?) as usize,
            bytes_per_second: (rate > 0).then_some(rate),
        })
    }
}
