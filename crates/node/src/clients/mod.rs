//! The client port: transactions come in, and commit notices go back.

mod batcher;
mod gate;
mod notices;

use std::{io, sync::Arc, time::Duration};

pub(crate) use gate::Gate;
pub(crate) use notices::Notices;
use quorumbench_experiment::contract::{CLIENT_MAGIC, token_matches};
use tokio::{
    io::AsyncReadExt,
    net::{TcpListener, TcpStream},
    sync::Semaphore,
    time::{sleep, timeout},
};

use crate::driver::Inputs;

const MAX_CLIENTS: usize = 64;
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
        let (intake, seats) = (Arc::new(self), Arc::new(Semaphore::new(MAX_CLIENTS)));
        while let Ok(seat) = seats.clone().acquire_owned().await {
            let Ok((stream, client)) = listener.accept().await else {
                // Out of file descriptors, most likely.
                sleep(Duration::from_millis(50)).await;
                continue;
            };
            let intake = intake.clone();
            tokio::spawn(async move {
                if let Err(error) = intake.serve(stream).await
                    && error.kind() == io::ErrorKind::InvalidData
                {
                    eprintln!("closed the connection of client {client}: {error}");
                }
                drop(seat);
            });
        }
    }

    async fn serve(&self, mut stream: TcpStream) -> io::Result<()> {
        stream.set_nodelay(true)?;
        let after = timeout(HELLO_TIMEOUT, self.read_hello(&mut stream)).await??;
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
        if token_matches(&self.token, &token) { Ok(after) } else { Err(invalid("wrong token")) }
    }
}

fn invalid(reason: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, reason)
}
