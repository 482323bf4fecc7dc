//! Puts byte streams through the built-in emulator's model of an upload. Unlike messages, they may
//! never be dropped, so a stream that is cut off or ahead of its upload is not read.

use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use quorumbench_netmodel::{Priority, Shaping, Transmission};
use quorumbench_transport::delay_line::DelayLine;
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    sync::{OwnedSemaphorePermit, Semaphore, mpsc, watch},
    time::sleep,
};

use super::BUFFER_BYTES;

/// The most that one connection has under way, as TCP has its window.
const WINDOW_BYTES: usize = 16 << 20;
/// A stream is read this far ahead of the upload, so that a late timer leaves no gap.
const READ_AHEAD: Duration = Duration::from_millis(10);
/// Streams take turns at the upload, each for about this long.
const TURN: Duration = Duration::from_millis(1);
const MIN_CHUNK_BYTES: usize = 128;

struct Chunk {
    /// Empty at the end of the stream, which is delayed like any other.
    bytes: Vec<u8>,
    _window: OwnedSemaphorePermit,
}

/// A chunk, with the connection that it belongs to.
type Parcel = (Chunk, mpsc::UnboundedSender<Chunk>);

pub(super) struct Shaper {
    line: DelayLine<Parcel>,
    reshaped: watch::Sender<()>,
}

impl Shaper {
    pub fn start(shaping: Shaping) -> io::Result<Self> {
        let line = DelayLine::start(shaping, |arrived: Transmission<Parcel>| {
            let (chunk, connection) = arrived.contents;
            _ = connection.send(chunk);
        })?;
        Ok(Self {
            line,
            reshaped: watch::Sender::new(()),
        })
    }

    pub fn reshape(&self, shaping: Shaping) {
        // Nothing is given to a link that is cut, so a healed one has nothing to give back.
        self.line.lock().uplink.reshape(shaping);
        self.reshaped.send_replace(());
    }

    /// Copies `local` to `remote`, with each byte at the time that it would reach `peer`.
    pub async fn send(
        &self,
        mut local: impl AsyncRead + Unpin,
        mut remote: impl AsyncWrite + Unpin,
        peer: usize,
        sent: &AtomicU64,
    ) -> io::Result<()> {
        let (connection, mut arrivals) = mpsc::unbounded_channel::<Chunk>();
        let window = Arc::new(Semaphore::new(WINDOW_BYTES));
        let reading = async move {
            let mut buffer = vec![0; BUFFER_BYTES];
            loop {
                let space = &mut buffer[..self.chunk_bytes()];
                // A connection that breaks ends like one that is closed.
                let count = local.read(space).await.unwrap_or(0);
                let permit = window.clone().acquire_many_owned(count as u32).await;
                let chunk = Chunk {
                    bytes: buffer[..count].into(),
                    _window: permit.map_err(io::Error::other)?,
                };
                let backlog = self.enqueue(peer, (chunk, connection.clone())).await;
                sent.fetch_add(count as u64, Relaxed);
                if count == 0 {
                    return Ok(());
                }
                if backlog > READ_AHEAD {
                    sleep(backlog - READ_AHEAD).await;
                }
            }
        };
        let writing = async {
            while let Some(chunk) = arrivals.recv().await {
                remote.write_all(&chunk.bytes).await?;
            }
            remote.shutdown().await
        };
        tokio::try_join!(reading, writing).map(drop)
    }

    fn chunk_bytes(&self) -> usize {
        let uplink = &self.line.lock().uplink;
        let most = BUFFER_BYTES as u64;
        let time = uplink.time_for(most).max(uplink.link_time_for(most));
        let share = TURN.div_duration_f64(time.max(TURN));
        ((share * most as f64) as usize).max(MIN_CHUNK_BYTES)
    }

    /// Waits while the link is cut. Returns how long the upload then needs for what it has taken.
    async fn enqueue(&self, peer: usize, parcel: Parcel) -> Duration {
        let mut reshaped = self.reshaped.subscribe();
        loop {
            {
                let mut state = self.line.lock();
                if !state.uplink.is_cut(peer) {
                    let bytes = parcel.0.bytes.len();
                    let transmission = Transmission {
                        to: peer,
                        priority: Priority::Bulk,
                        bytes,
                        contents: parcel,
                    };
                    self.line.send(&mut state, transmission, bytes);
                    return self.line.backlog(&state, peer);
                }
            }
            _ = reshaped.changed().await;
        }
    }
}
