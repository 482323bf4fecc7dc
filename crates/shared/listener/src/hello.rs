//! The start of a connection to a validator's client port.

use std::{io, time::Duration};

use quorumbench_contract::{CLIENT_MAGIC, STAGES_MAGIC, token_matches};
use tokio::{io::AsyncReadExt, net::TcpStream, time::timeout};

const HELLO_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Hello {
    /// The number of the last notice that the client has seen.
    pub after: u64,
    pub wants_times: bool,
}

impl Hello {
    /// Also checks the token. Do not log a failure, since anyone could fill the log with them.
    pub async fn read(stream: &mut TcpStream, token: &str) -> io::Result<Self> {
        timeout(HELLO_TIMEOUT, Self::parse(stream, token)).await?
    }

    async fn parse(stream: &mut TcpStream, token: &str) -> io::Result<Self> {
        let magic = stream.read_u32().await?.to_be_bytes();
        if ![CLIENT_MAGIC, STAGES_MAGIC].contains(&magic) {
            return Err(io::ErrorKind::InvalidData.into());
        }
        let after = stream.read_u64().await?;
        let mut presented = vec![0; stream.read_u16().await?.into()];
        stream.read_exact(&mut presented).await?;
        if !token_matches(token, &presented) {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        Ok(Self {
            after,
            wants_times: magic == STAGES_MAGIC,
        })
    }
}
