//! The client port: transactions come in, and commit notices go back.

mod batcher;
mod gate;
mod notices;

use std::{io, sync::Arc, time::Duration};

pub(crate) use gate::Gate;
pub(crate) use notices::Notices;
use quorumbench_contract::{CLIENT_MAGIC, token_matches};
use quorumbench_listener::{Caller, accept_all};
use tokio::{
    io::AsyncReadExt,
    net::{TcpListener, TcpStream},
    time::timeout,
};

use crate::driver::Inputs;

const HELLO_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) struct Intake {
    pub token: String,
    pub batch_bytes: usize,
    pub batch_delay: Duration,
    /// Whether a batch that is due goes on filling until the protocol has room for it.
    pub fills_while_waiting: bool,
    pub gate: Arc<Gate>,
    pub notices: Arc<Notices>,
    pub inputs: Inputs,
}

impl Intake {
    pub async fn accept(self, listener: TcpListener) {
        let intake = Arc::new(self);
        accept_all(listener, |stream, caller| {
            let intake = intake.clone();
            async move { _ = intake.serve(stream, &caller).await }
        })
        .await
    }

    async fn serve(&self, mut stream: TcpStream, caller: &Caller) -> io::Result<()> {
        // A stranger is not logged, since it could fill the log.
        let after = timeout(HELLO_TIMEOUT, self.read_hello(&mut stream)).await??;
        let client = stream.peer_addr()?;
        let served = if caller.take_slot() {
            self.relay(stream, after).await
        } else {
            Err(invalid("too many clients"))
        };
        served.inspect_err(|error| {
            if error.kind() == io::ErrorKind::InvalidData {
                tracing::warn!("closed the connection of client {client}: {error}");
            }
        })
    }

    async fn relay(&self, mut stream: TcpStream, after: u64) -> io::Result<()> {
        let (reader, writer) = stream.split();
        let mut telling = std::pin::pin!(self.notices.tell(writer, after));
        let mut batching = std::pin::pin!(batcher::run(self, reader));
        tokio::select! {
            ended = &mut batching => ended,
            // What a client sent before it went is still committed.
            _ = &mut telling => batching.await,
        }
    }

    async fn read_hello(&self, stream: &mut TcpStream) -> io::Result<u64> {
        if stream.read_u32().await?.to_be_bytes() != CLIENT_MAGIC {
            return Err(invalid("it does not speak the client protocol"));
        }
        let after = stream.read_u64().await?;
        let mut token = vec![0; stream.read_u16().await?.into()];
        stream.read_exact(&mut token).await?;
        if token_matches(&self.token, &token) {
            Ok(after)
        } else {
            Err(invalid("wrong token"))
        }
    }
}

fn invalid(reason: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, reason)
}
