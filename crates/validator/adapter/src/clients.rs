//! The client port: transactions go to the engine as they come, and notices go back.

use std::{io, sync::Arc};

use bytes::{Buf, Bytes, BytesMut};
use quorumbench_listener::{Caller, Hello, accept_all};
use quorumbench_spec::limits::{LENGTH_PREFIX_BYTES, MAX_TRANSACTION_BYTES, MIN_TRANSACTION_BYTES};
use tokio::{
    io::{AsyncRead, AsyncReadExt},
    net::{TcpListener, TcpStream},
    sync::mpsc,
};

use crate::ledger::{Ledger, Tag};

const READ_BYTES: usize = 128 << 10;

pub(crate) struct ClientPort {
    pub token: String,
    pub me: u16,
    pub submissions: mpsc::Sender<Vec<Bytes>>,
    pub ledger: Arc<Ledger>,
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
        // The adapter cannot see an engine's stages.
        if hello.wants_times || !caller.take_slot() {
            return Ok(());
        }
        let (reader, writer) = stream.split();
        let mut reading = std::pin::pin!(self.read(reader));
        tokio::select! {
            ended = &mut reading => ended,
            // What a client sent before it disconnected is still submitted.
            _ = self.ledger.announce(writer, hello.after) => reading.await,
        }
    }

    async fn read(&self, mut client: impl AsyncRead + Unpin) -> io::Result<()> {
        let mut buffer = BytesMut::new();
        loop {
            if buffer.capacity() - buffer.len() < READ_BYTES / 2 {
                buffer.reserve(READ_BYTES);
            }
            if client.read_buf(&mut buffer).await? == 0 {
                return Ok(());
            }
            let mut transactions = Vec::new();
            let outcome = self.take_whole_transactions(&mut buffer, &mut transactions);
            if !transactions.is_empty() {
                let sent = self.submissions.send(transactions).await;
                sent.map_err(|_| io::ErrorKind::BrokenPipe)?;
            }
            outcome?;
        }
    }

    fn take_whole_transactions(
        &self,
        buffer: &mut BytesMut,
        taken: &mut Vec<Bytes>,
    ) -> io::Result<()> {
        while let Some(prefix) = buffer.first_chunk() {
            let length = u32::from_be_bytes(*prefix) as usize;
            if !(MIN_TRANSACTION_BYTES..=MAX_TRANSACTION_BYTES).contains(&length) {
                tracing::warn!(
                    "closed a client's connection: a transaction must have 8 bytes to 1 MiB"
                );
                return Err(io::ErrorKind::InvalidData.into());
            }
            if buffer.len() < LENGTH_PREFIX_BYTES + length {
                break;
            }
            // The origin takes the place of the length, which spares a copy.
            buffer.advance(LENGTH_PREFIX_BYTES - Tag::ORIGIN_BYTES);
            buffer[..Tag::ORIGIN_BYTES].copy_from_slice(&self.me.to_be_bytes());
            taken.push(buffer.split_to(Tag::ORIGIN_BYTES + length).freeze());
        }
        Ok(())
    }
}
