//! A stream to and from an engine's thread. What is written between two flushes is one message.

use std::{
    io::{self, IoSlice},
    pin::Pin,
    task::{Context, Poll, ready},
};

use bytes::{Buf, Bytes};
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    sync::mpsc,
};
use tokio_util::sync::PollSender;

pub(super) struct Pipe {
    to_engine: PollSender<Vec<u8>>,
    unflushed: Vec<u8>,
    from_engine: mpsc::Receiver<Vec<u8>>,
    unread: Bytes,
}

impl Pipe {
    /// Also returns the engine's ends: the messages written, and a sender for those received. The
    /// channels are short, so that a backlog forms in the send queue, where it is measured.
    pub fn new() -> (Self, mpsc::Receiver<Vec<u8>>, mpsc::Sender<Vec<u8>>) {
        let (to_engine, written) = mpsc::channel(2);
        let (received, from_engine) = mpsc::channel(2);
        let pipe = Self {
            to_engine: PollSender::new(to_engine),
            unflushed: Vec::new(),
            from_engine,
            unread: Bytes::new(),
        };
        (pipe, written, received)
    }
}

impl AsyncRead for Pipe {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        while self.unread.is_empty() {
            self.unread = ready!(self.from_engine.poll_recv(context))
                .ok_or(io::ErrorKind::ConnectionReset)?
                .into();
        }
        let length = self.unread.len().min(buffer.remaining());
        buffer.put_slice(&self.unread[..length]);
        self.unread.advance(length);
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Pipe {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        _: &mut Context,
        parts: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        Poll::Ready(io::Write::write_vectored(&mut self.unflushed, parts))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        if !self.unflushed.is_empty() {
            ready!(self.to_engine.poll_reserve(context)).map_err(|_| io::ErrorKind::BrokenPipe)?;
            let message = std::mem::take(&mut self.unflushed);
            self.to_engine
                .send_item(message)
                .map_err(|_| io::ErrorKind::BrokenPipe)?;
        }
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        self.poll_flush(context)
    }
}
