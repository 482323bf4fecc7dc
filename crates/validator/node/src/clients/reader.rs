//! Cuts one client's stream into batches, in the buffer that it was read into.

use std::{io, time::Duration};

use bytes::{BufMut, BytesMut};
use quorumbench_consensus::Event;
use quorumbench_contract::machine_clock;
use quorumbench_intake::{BatchState, Batcher};
use quorumbench_spec::limits::{LENGTH_PREFIX_BYTES, MAX_TRANSACTION_BYTES, MIN_TRANSACTION_BYTES};
use quorumbench_transport::Body;
use tokio::{
    io::{AsyncRead, AsyncReadExt},
    time::sleep,
};

use super::{ClientPort, invalid};
use crate::{driver::Input, payload};

const MIN_READ_BYTES: usize = 16 << 10;

/// Returns only with the error that ended the stream. The whole transactions before it are still
/// submitted.
pub(super) async fn run(port: &ClientPort, mut stream: impl AsyncRead + Unpin) -> io::Result<()> {
    let mut batch = OpenBatch {
        buffer: BytesMut::new(),
        batcher: port.batcher.clone(),
    };
    loop {
        let filled = batch.fill(port, &mut stream).await;
        let filling = batch.batcher.filling(machine_clock());
        let bytes = batch.batcher.close() as usize;
        if bytes > 0 {
            let body = Body::new(batch.buffer.split_to(bytes).freeze());
            let payload = payload::from_body(body);
            let permit = port.admission.admit(payload.handle.count).await;
            port.notices.remember_ids(&payload);
            _ = port.inputs.send(Input {
                event: Event::Payload(payload),
                cause: None,
                filling: Some(Box::new(filling)),
                _budget: permit,
            });
            // The next batch is likely as large as this one.
            batch.buffer.reserve(bytes + 2 * MIN_READ_BYTES);
        }
        filled?;
    }
}

struct OpenBatch {
    /// The batch's transactions, and after them what has been read of later ones.
    buffer: BytesMut,
    batcher: Batcher,
}

impl OpenBatch {
    /// Reads until the batcher says that the batch is ready.
    async fn fill(
        &mut self,
        port: &ClientPort,
        stream: &mut (impl AsyncRead + Unpin),
    ) -> io::Result<()> {
        loop {
            let now = machine_clock();
            self.take_whole_transactions(now)?;
            let state = self.batcher.state(now, port.admission.has_room());
            if state == BatchState::Ready {
                return Ok(());
            }
            let state_may_change = async {
                match state {
                    BatchState::FillsUntil(due) => sleep(due - now).await,
                    BatchState::AwaitsRoom => port.admission.wait_for_room().await,
                    BatchState::Empty | BatchState::Ready => std::future::pending().await,
                }
            };
            // Whatever is read beyond the batch's end has to be copied to the next.
            let full_bytes = (self.batcher.bytes() + self.batcher.missing_bytes()) as usize;
            let wanted = full_bytes
                .saturating_sub(self.buffer.len())
                .max(MIN_READ_BYTES);
            self.buffer.reserve(MIN_READ_BYTES);
            let mut space = (&mut self.buffer).limit(wanted);
            tokio::select! {
                biased;
                () = state_may_change => {}
                read = stream.read_buf(&mut space) => if read? == 0 {
                    return Err(io::ErrorKind::UnexpectedEof.into());
                }
            }
        }
    }

    /// Adds the transactions that have arrived in full to the batch, until it is full.
    fn take_whole_transactions(&mut self, now: Duration) -> io::Result<()> {
        while self.batcher.missing_bytes() > 0 {
            let rest = &self.buffer[self.batcher.bytes() as usize..];
            let Some(prefix) = rest.first_chunk() else {
                break;
            };
            let length = u32::from_be_bytes(*prefix) as usize;
            if !(MIN_TRANSACTION_BYTES..=MAX_TRANSACTION_BYTES).contains(&length) {
                return Err(invalid("a transaction must have 8 bytes to 1 MiB"));
            }
            if rest.len() < LENGTH_PREFIX_BYTES + length {
                break;
            }
            self.batcher
                .add(now, 1, (LENGTH_PREFIX_BYTES + length) as u64);
        }
        Ok(())
    }
}
