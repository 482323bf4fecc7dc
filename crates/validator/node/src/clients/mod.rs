//! The client port: transactions come in, and commit notices go back.

mod admission;
mod notices;
mod reader;

use std::{io, sync::Arc, time::Duration};

pub(crate) use admission::Admission;
pub(crate) use notices::{Announcement, Notices};
use quorumbench_contract::{CLIENT_MAGIC, STAGES_MAGIC, token_matches};
use quorumbench_intake::Batcher;
use quorumbench_listener::{Caller, accept_all};
use tokio::{
    io::AsyncReadExt,
    net::{TcpListener, TcpStream},
    time::timeout,
};

use crate::driver::Inputs;

const HELLO_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) struct ClientPort {
    pub token: String,
    /// Each client gets a copy, and so batches of its own.
    pub batcher: Batcher,
    pub admission: Arc<Admission>,
    pub notices: Arc<Notices>,
    pub inputs: Inputs,
}

struct Hello {
    /// The number of the last notice that the client has seen.
    after: u64,
    wants_times: bool,
}

impl ClientPort {
    pub async fn accept(self, listener: TcpListener) {
        let port = Arc::new(self);
        accept_all(listener, |stream, caller| {
            let port = port.clone();
            async move { _ = port.serve(stream, &caller).await }
        })
        .await
    }

    async fn serve(&self, mut stream: TcpStream, caller: &Caller) -> io::Result<()> {
        // A failed hello is not logged, since anyone could fill the log with them.
        let hello = timeout(HELLO_TIMEOUT, self.read_hello(&mut stream)).await??;
        let client = stream.peer_addr()?;
        let served = if caller.take_slot() {
            self.relay(stream, hello).await
        } else {
            Err(invalid("too many clients"))
        };
        served.inspect_err(|error| {
            if error.kind() == io::ErrorKind::InvalidData {
                tracing::warn!("closed the connection of client {client}: {error}");
            }
        })
    }

    async fn relay(&self, mut stream: TcpStream, hello: Hello) -> io::Result<()> {
        let (transactions, writer) = stream.split();
        let notifying = self
            .notices
            .stream_to(writer, hello.after, hello.wants_times);
        let mut notifying = std::pin::pin!(notifying);
        let mut batching = std::pin::pin!(reader::run(self, transactions));
        tokio::select! {
            ended = &mut batching => ended,
            // What a client sent before it disconnected is still committed.
            _ = &mut notifying => batching.await,
        }
    }

    /// Also checks the token.
    async fn read_hello(&self, stream: &mut TcpStream) -> io::Result<Hello> {
        let magic = stream.read_u32().await?.to_be_bytes();
        if ![CLIENT_MAGIC, STAGES_MAGIC].contains(&magic) {
            return Err(invalid("it does not speak the client protocol"));
        }
        let after = stream.read_u64().await?;
        let mut token = vec![0; stream.read_u16().await?.into()];
        stream.read_exact(&mut token).await?;
        if token_matches(&self.token, &token) {
            Ok(Hello {
                after,
                wants_times: magic == STAGES_MAGIC,
            })
        } else {
            Err(invalid("wrong token"))
        }
    }
}

fn invalid(reason: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, reason)
}
