//! Accepts peers' connections and reads their frames, within a budget of bytes for each link.

use std::{
    collections::{HashMap, VecDeque},
    io,
    sync::Arc,
    time::Duration,
};

use bytes::{BufMut, Bytes};
use tokio::{
    io::{AsyncReadExt, BufReader},
    sync::{OwnedSemaphorePermit, Semaphore},
    task::{AbortHandle, JoinSet},
    time::{sleep, timeout},
};

use super::wire::{self, Admitted, HANDSHAKE_TIMEOUT, Header};
use crate::{
    Body, Deliver, Frame, Received, Settings,
    carrier::{Carrier, Stream, refused},
    frame::HEADER_BYTES,
    seal::Seal,
};

/// Received bytes that the node has not finished with, over all peers, for each priority.
const BUDGET_BYTES: usize = 32 << 20;
const MIN_LINK_BUDGET_BYTES: usize = 1 << 20;
/// What a frame costs in memory besides its bytes.
const FRAME_OVERHEAD_BYTES: usize = 512;
const SPARE_HANDSHAKES: usize = 64;

pub(super) async fn accept<C: Carrier>(carrier: Arc<C>, settings: Arc<Settings>, deliver: Deliver) {
    let mut handshakes = JoinSet::new();
    let mut readers = JoinSet::new();
    let mut newest_handshakes: VecDeque<AbortHandle> = VecDeque::new();
    let mut links: HashMap<_, (Budget, Option<AbortHandle>)> = HashMap::new();
    loop {
        tokio::select! {
            accepted = carrier.accept() => {
                let Ok(incoming) = accepted else {
                    // Out of file descriptors, most likely.
                    sleep(Duration::from_millis(50)).await;
                    continue;
                };
                // The oldest is aborted, so that silent strangers cannot keep peers out.
                if newest_handshakes.len() >= 2 * settings.peers.len() + SPARE_HANDSHAKES
                    && let Some(oldest) = newest_handshakes.pop_front()
                {
                    oldest.abort();
                }
                let task = handshake(carrier.clone(), incoming, settings.clone());
                newest_handshakes.push_back(handshakes.spawn(task));
            }
            Some(finished) = handshakes.join_next() => {
                let Ok(Some((stream, Admitted { from, priority, seal }))) = finished else {
                    continue;
                };
                let (budget, reader) = links
                    .entry((from, priority as u8))
                    .or_insert_with(|| (Budget::new(settings.peers.len()), None));
                let link = Link {
                    from,
                    seal,
                    budget: budget.clone(),
                    max_body_bytes: settings.max_body_bytes,
                };
                let new_reader = readers.spawn(link.read(stream, deliver.clone()));
                // A peer that dials again has given up its earlier connection.
                if let Some(old_reader) = reader.replace(new_reader) {
                    old_reader.abort();
                }
            }
            Some(_) = readers.join_next() => {}
        }
    }
}

/// `None` when the other end is too slow, or is not a member.
async fn handshake<C: Carrier>(
    carrier: Arc<C>,
    incoming: C::Incoming,
    settings: Arc<Settings>,
) -> Option<(Stream, Admitted)> {
    let attempt = timeout(HANDSHAKE_TIMEOUT, async {
        let mut connection = carrier.establish(incoming).await.ok()?;
        let admitted = wire::admit::<C>(&mut connection, &settings).await.ok()?;
        Some((connection.stream, admitted))
    });
    attempt.await.ok()?
}

/// Bounds the bytes that one link has delivered and the node has not yet dropped.
#[derive(Clone)]
struct Budget {
    bytes: usize,
    free: Arc<Semaphore>,
}

impl Budget {
    fn new(validators: usize) -> Self {
        let bytes = (BUDGET_BYTES / validators).max(MIN_LINK_BUDGET_BYTES);
        Self {
            bytes,
            free: Arc::new(Semaphore::new(bytes)),
        }
    }

    /// A part counts as half the budget at most, so a head and a body always fit together.
    async fn take(&self, bytes: usize) -> io::Result<OwnedSemaphorePermit> {
        self.free
            .clone()
            .acquire_many_owned(bytes.min(self.bytes / 2) as u32)
            .await
            .map_err(io::Error::other)
    }
}

/// Gives its share of the budget back when the last clone of the bytes is dropped.
struct Budgeted {
    bytes: Vec<u8>,
    _share: OwnedSemaphorePermit,
}

impl AsRef<[u8]> for Budgeted {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

struct Link {
    from: usize,
    seal: Seal,
    budget: Budget,
    max_body_bytes: usize,
}

impl Link {
    async fn read(mut self, stream: Stream, deliver: Deliver) {
        let mut stream = BufReader::new(stream);
        loop {
            match self.next(&mut stream).await {
                Ok(received) => deliver(received),
                Err(error) if error.kind() == io::ErrorKind::InvalidData => {
                    tracing::warn!("closed a link from validator {}: {error}", self.from);
                    return;
                }
                Err(_) => return,
            }
        }
    }

    async fn next(&mut self, stream: &mut BufReader<Stream>) -> io::Result<Received> {
        let mut header = [0; HEADER_BYTES];
        stream.read_exact(&mut header).await?;
        let header = Header::decode(header, self.max_body_bytes)?;
        let budget = self
            .budget
            .take(header.head_bytes + FRAME_OVERHEAD_BYTES)
            .await?;
        let head = read_bytes(stream, header.head_bytes).await?.into();
        let mut frame = Frame {
            channel: header.channel,
            trace: header.trace,
            head,
            body: None,
        };
        if let Some(length) = header.body_bytes {
            let _share = self.budget.take(length + FRAME_OVERHEAD_BYTES).await?;
            let bytes = read_bytes(stream, length).await?;
            frame.body = Some(Body::new(Bytes::from_owner(Budgeted { bytes, _share })));
        }
        if !self.seal.verifies(&frame, &header.tag) {
            return Err(refused("a frame with a wrong tag"));
        }
        Ok(Received {
            from: self.from,
            frame,
            budget,
        })
    }
}

/// Unlike `read_exact`, needs no zeroed buffer.
async fn read_bytes(stream: &mut BufReader<Stream>, length: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(length);
    while bytes.len() < length {
        let missing = length - bytes.len();
        if stream.read_buf(&mut (&mut bytes).limit(missing)).await? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    Ok(bytes)
}
