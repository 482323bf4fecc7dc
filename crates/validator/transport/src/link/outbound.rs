//! Keeps one link dialled, and writes its queue to it.

use std::{
    convert::Infallible,
    io::{self, IoSlice},
    sync::Arc,
    time::Duration,
};

use quorumbench_netmodel::Priority;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    time::{sleep, timeout},
};

use super::wire::{self, HANDSHAKE_TIMEOUT, Header};
use crate::{
    Frame, Settings,
    carrier::{Carrier, Stream, refused},
    seal::Seal,
    send_queue::SendQueue,
};

const MIN_BACKOFF: Duration = Duration::from_millis(20);
const MAX_BACKOFF: Duration = Duration::from_millis(500);
const WRITE_BYTES: usize = 64 << 10;

pub(super) async fn keep_sending<C: Carrier>(
    carrier: Arc<C>,
    settings: Arc<Settings>,
    to: usize,
    priority: Priority,
    queue: Arc<SendQueue>,
) {
    let mut backoff = MIN_BACKOFF;
    loop {
        let dialled = timeout(HANDSHAKE_TIMEOUT, async {
            let mut connection = carrier.dial(to).await?;
            let seal = wire::greet::<C>(&mut connection, &settings, to, priority).await?;
            io::Result::Ok((connection, seal))
        });
        if let Ok(Ok((connection, seal))) = dialled.await {
            queue.set_connection(Some(connection.meter));
            // On a lossy carrier, frames that are written together would be lost together.
            let write_bytes = if C::IS_LOSSY { 1 } else { WRITE_BYTES };
            let Err(error) = write_queue(connection.stream, seal, &queue, write_bytes).await;
            queue.set_connection(None);
            if priority == Priority::Urgent {
                tracing::warn!("lost the link to validator {to}: {error}");
            }
            backoff = MIN_BACKOFF;
        }
        sleep(backoff).await;
        backoff = (backoff * 2).min(MAX_BACKOFF);
    }
}

/// Writes frames, about `bytes` at a time, until the connection fails.
async fn write_queue(
    mut stream: Stream,
    mut seal: Seal,
    queue: &SendQueue,
    bytes: usize,
) -> io::Result<Infallible> {
    loop {
        tokio::select! {
            biased;
            frames = queue.take(bytes) => write(&mut stream, &mut seal, &frames).await?,
            // The peer never writes, so this ends only when the connection does.
            read = stream.read_u8() => {
                return Err(read.err().unwrap_or(refused("unexpected bytes")));
            }
        }
    }
}

async fn write(stream: &mut Stream, seal: &mut Seal, frames: &[Frame]) -> io::Result<()> {
    let headers: Vec<_> = frames
        .iter()
        .map(|frame| Header::encode(frame, seal))
        .collect();
    let mut slices = Vec::with_capacity(3 * frames.len());
    for (header, frame) in headers.iter().zip(frames) {
        slices.extend([IoSlice::new(header), IoSlice::new(&frame.head)]);
        if let Some(body) = &frame.body {
            slices.push(IoSlice::new(&body.bytes));
        }
    }
    let mut rest = slices.as_mut_slice();
    while !rest.is_empty() {
        let written = stream.write_vectored(rest).await?;
        IoSlice::advance_slices(&mut rest, written);
    }
    stream.flush().await
}
