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
    down: PollSender<Vec<u8>>,
    unflushed: Vec<u8>,
    up: mpsc::Receiver<Vec<u8>>,
    unread: Bytes,
}

impl Pipe {
    /// Also gives the engine's ends. The channels are short, so that a backlog forms where it is seen.
    pub fn new() -> (Self, mpsc::Receiver<Vec<u8>>, mpsc::Sender<Vec<u8>>) {
        let (down, written) = mpsc::channel(2);
        let (received, up) = mpsc::channel(2);
        (
            Self {
                down: PollSender::new(down),
                unflushed: Vec::new(),
                up,
                unread: Bytes::new(),
            },
            written,
            received,
        )
    }
}

impl AsyncRead for Pipe {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        space: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        while self.unread.is_empty() {
            self.unread = ready!(self.up.poll_recv(context))
                .ok_or(io::ErrorKind::ConnectionReset)?
                .into();
        }
        let length = self.unread.len().min(space.remaining());
        space.put_slice(&self.unread[..length]);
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
            ready!(self.down.poll_reserve(context)).map_err(|_| io::ErrorKind::BrokenPipe)?;
            let message = std::mem::take(&mut self.unflushed);
            self.down
                .send_item(message)
                .map_err(|_| io::ErrorKind::BrokenPipe)?;
        }
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        self.poll_flush(context)
    }
}
