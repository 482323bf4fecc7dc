//! The connections that each transport provides, on which `link` builds authenticated links.

use std::io;

use tokio::io::{AsyncRead, AsyncWrite};

/// Opens and accepts connections, which is all that differs between transports. Greetings, frames,
/// queues and budgets are the same on all.
pub(crate) trait Carrier: Send + Sync + 'static {
    /// Whether what is written between two flushes may be lost, as a whole.
    const IS_LOSSY: bool = false;

    /// A connection whose handshake is still to come.
    type Incoming: Send;

    fn dial(&self, to: usize) -> impl Future<Output = io::Result<Connection>> + Send;

    /// Must be cancel-safe: no connection is lost when the future is dropped.
    fn accept(&self) -> impl Future<Output = io::Result<Self::Incoming>> + Send;

    /// Carries out the handshake of an accepted connection.
    fn establish(
        &self,
        incoming: Self::Incoming,
    ) -> impl Future<Output = io::Result<Connection>> + Send;
}

pub(crate) struct Connection {
    pub stream: Stream,
    /// The validator whose certificate the other end showed, on a secure transport.
    pub certified: Option<usize>,
    pub meter: Meter,
}

pub(crate) type Stream = Box<dyn Duplex>;
/// Reads a connection's statistics while another task owns its stream.
pub(crate) type Meter = Box<dyn Fn() -> Reading + Send + Sync>;

/// The statistics of a connection's sending side.
#[derive(Default)]
pub(crate) struct Reading {
    pub retransmissions: u64,
    /// Written, and still waiting in the kernel.
    pub unsent_bytes: usize,
    /// The recent delivery rate, if the transport measures it.
    pub bytes_per_second: Option<u64>,
}

impl Reading {
    pub fn of_retransmissions(retransmissions: u64) -> Self {
        Self {
            retransmissions,
            ..Self::default()
        }
    }
}

pub(crate) trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}

/// The error for a peer that breaks the wire protocol.
pub(crate) fn refused(reason: &'static str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, reason)
}
