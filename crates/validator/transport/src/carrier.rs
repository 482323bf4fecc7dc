use std::io;

use tokio::io::{AsyncRead, AsyncWrite};

/// What a transport adds: connections. Greetings, frames, queues and budgets are the same on all.
pub(crate) trait Carrier: Send + Sync + 'static {
    /// Whether what is written between two flushes may be lost, as a whole.
    const IS_LOSSY: bool = false;

    /// A connection whose handshake is still to come.
    type Incoming: Send;

    fn dial(&self, to: usize) -> impl Future<Output = io::Result<Connection>> + Send;

    /// Loses nothing when it is cancelled.
    fn accept(&self) -> impl Future<Output = io::Result<Self::Incoming>> + Send;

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
pub(crate) type Meter = Box<dyn Fn() -> Reading + Send + Sync>;

/// What a connection knows of its own sending.
#[derive(Default)]
pub(crate) struct Reading {
    pub retransmissions: u64,
    /// Written, and still waiting in the kernel.
    pub unsent_bytes: usize,
    /// What it has lately delivered, where that is measured.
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

pub(crate) fn refused(reason: &'static str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, reason)
}
