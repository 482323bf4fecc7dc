//! Cuts one client's stream into batches, in the buffer that it was read into.

use std::io;

use bytes::{BufMut, BytesMut};
use quorumbench_consensus::Event;
use quorumbench_spec::limits::{LENGTH_PREFIX_BYTES, MAX_TRANSACTION_BYTES, MIN_TRANSACTION_BYTES};
use quorumbench_transport::Body;
use tokio::{
    io::{AsyncRead, AsyncReadExt},
    time::{Instant, sleep_until},
};

use super::{Intake, invalid};
use crate::{driver::Input, payload};

const MIN_READ_BYTES: usize = 16 << 10;

pub(super) async fn run(intake: &Intake, mut reader: impl AsyncRead + Unpin) -> io::Result<()> {
    let mut batch = OpenBatch {
        buffer: BytesMut::new(),
        whole: 0,
        size: intake.batch_bytes,
    };
    loop {
        let filled = batch.fill(intake, &mut reader).await;
        if batch.whole > 0 {
            let payload =
                payload::from_body(Body::new(batch.buffer.split_to(batch.whole).freeze()));
            let turn = intake.gate.pass().await;
            intake.notices.expect(&payload);
            _ = intake.inputs.send(Input {
                event: Event::Payload(payload),
                _budget: turn,
            });
            // The next batch is likely as large as this one.
            batch
                .buffer
                .reserve(std::mem::take(&mut batch.whole) + 2 * MIN_READ_BYTES);
        }
        filled?;
    }
}

struct OpenBatch {
    buffer: BytesMut,
    /// The bytes at the start of `buffer` that are whole transactions.
    whole: usize,
    size: usize,
}

impl OpenBatch {
    /// Reads until the batch is full or has waited long enough.
    async fn fill(
        &mut self,
        intake: &Intake,
        reader: &mut (impl AsyncRead + Unpin),
    ) -> io::Result<()> {
        let mut deadline = None;
        loop {
            self.scan()?;
            if self.whole >= self.size {
                return Ok(());
            }
            if self.whole > 0 {
                deadline.get_or_insert_with(|| Instant::now() + intake.batch_delay);
            }
            self.buffer.reserve(MIN_READ_BYTES);
            // Whatever is read beyond the batch's end has to be copied to the next.
            let wanted = self
                .size
                .saturating_sub(self.buffer.len())
                .max(MIN_READ_BYTES);
            let mut space = (&mut self.buffer).limit(wanted);
            let is_due = async {
                match deadline {
                    None => std::future::pending().await,
                    Some(deadline) if deadline > Instant::now() => sleep_until(deadline).await,
                    Some(_) => {}
                }
                if intake.fills_while_waiting {
                    intake.gate.room().await;
                }
            };
            tokio::select! {
                biased;
                () = is_due => return Ok(()),
                read = reader.read_buf(&mut space) => if read? == 0 {
                    return Err(io::ErrorKind::UnexpectedEof.into());
                }
            }
        }
    }

    fn scan(&mut self) -> io::Result<()> {
        while let Some(length) = self.buffer[self.whole..]
            .first_chunk()
            .filter(|_| self.whole < self.size)
        {
            let length = u32::from_be_bytes(*length) as usize;
            if !(MIN_TRANSACTION_BYTES..=MAX_TRANSACTION_BYTES).contains(&length) {
                return Err(invalid("a transaction must have 8 bytes to 1 MiB"));
            }
            let end = self.whole + LENGTH_PREFIX_BYTES + length;
            if end > self.buffer.len() {
                break;
            }
            self.whole = end;
        }
        Ok(())
    }
}
