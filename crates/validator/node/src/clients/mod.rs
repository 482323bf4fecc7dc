//! The client port: transactions come in, and commit notices go back.

mod admission;
mod notices;
mod reader;

use std::{io, sync::Arc};

pub(crate) use admission::Admission;
pub(crate) use notices::{Announcement, Notices};
use quorumbench_intake::Batcher;
use quorumbench_listener::{Caller, Hello, accept_all};
use tokio::net::{TcpListener, TcpStream};

use crate::driver::Inputs;

pub(crate) struct ClientPort {
    pub token: String,
    /// Each client gets a copy, and so batches of its own.
    pub batcher: Batcher,
    pub admission: Arc<Admission>,
    pub notices: Arc<Notices>,
    pub inputs: Inputs,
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
        let hello = Hello::read(&mut stream, &self.token).await?;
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
}

fn invalid(reason: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, reason)
}
