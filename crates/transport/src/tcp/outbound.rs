//! Keeps one link dialled, and writes its queue to it.

use std::{
    io::{self, IoSlice},
    sync::Arc,
    time::Duration,
};

use quorumbench_experiment::network::Priority;
use socket2::SockRef;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    time::{sleep, timeout},
};

use super::wire::{self, HANDSHAKE_TIMEOUT, Header};
use crate::{Frame, Settings, seal::Seal, send_queue::SendQueue};

const FIRST_RETRY: Duration = Duration::from_millis(20);
const LAST_RETRY: Duration = Duration::from_millis(500);
const WRITE_BYTES: usize = 64 << 10;

pub(super) async fn keep_sending(settings: Arc<Settings>, to: usize, priority: Priority, queue: Arc<SendQueue>) {
    let mut pause = FIRST_RETRY;
    loop {
        if let Ok(Ok((stream, seal))) = timeout(HANDSHAKE_TIMEOUT, dial(&settings, to, priority)).await {
            queue.set_connected(true);
            let Err(error) = write_queue(stream, seal, &queue).await;
            queue.set_connected(false);
            if priority == Priority::Urgent {
                eprintln!("lost the link to validator {to}: {error}");
            }
            pause = FIRST_RETRY;
        }
        sleep(pause).await;
        pause = (pause * 2).min(LAST_RETRY);
    }
}

async fn dial(settings: &Settings, to: usize, priority: Priority) -> io::Result<(TcpStream, Seal)> {
    // The kernel backs off between SYNs, so a fresh attempt notices a healed partition sooner.
    const CONNECT_TIMEOUT: Duration = Duration::from_secs(11);
    let mut stream = timeout(CONNECT_TIMEOUT, TcpStream::connect(settings.peers[to].address)).await??;
    tune(SockRef::from(&stream))?;
    let seal = wire::greet(&mut stream, settings, to, priority).await?;
    Ok((stream, seal))
}

fn tune(socket: SockRef) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    {
        // A backlog then forms in the queue, where it is seen, and not in the kernel.
        socket.set_tcp_notsent_lowat(128 << 10)?;
        socket.set_tcp_user_timeout(Some(HANDSHAKE_TIMEOUT))?;
    }
    socket.set_tcp_nodelay(true)
}

async fn write_queue(mut stream: TcpStream, mut seal: Seal, queue: &SendQueue) -> io::Result<std::convert::Infallible> {
    loop {
        tokio::select! {
            biased;
            frames = queue.take(WRITE_BYTES) => write(&mut stream, &mut seal, &frames).await?,
            // The peer never writes, so this ends only when the connection does.
            read = stream.read_u8() => return Err(read.err().unwrap_or(wire::refused("unexpected bytes"))),
        }
    }
}

async fn write(stream: &mut TcpStream, seal: &mut Seal, frames: &[Frame]) -> io::Result<()> {
    let headers: Vec<_> = frames.iter().map(|frame| Header::encode(frame, seal)).collect();
    let mut slices = Vec::with_capacity(3 * frames.len());
    for (header, frame) in headers.iter().zip(frames) {
        slices.extend([IoSlice::new(header), IoSlice::new(&frame.head)]);
        slices.extend(frame.body.as_ref().map(|body| IoSlice::new(&body.bytes)));
    }
    let mut rest = slices.as_mut_slice();
    while !rest.is_empty() {
        let written = stream.write_vectored(rest).await?;
        IoSlice::advance_slices(&mut rest, written);
    }
    Ok(())
}
