//! The check of a validator that has the capability `stages`.

use std::time::Duration;

use anyhow::{Context, ensure};
use quorumbench_contract::{BatchTimes, Notice, stages_hello};
use tokio::{io::AsyncReadExt, net::TcpStream};

use super::{
    Committee,
    clients::{SMALL_BYTES, transactions},
};

/// Leaves room for a validator that rounds its times.
const ROUNDING: Duration = Duration::from_micros(100);

impl Committee {
    /// No other check submits to this validator, so its first notice is of these transactions.
    pub(super) async fn times_stages(&mut self) -> anyhow::Result<()> {
        let mut bytes = stages_hello(&self.record.token(), 0);
        bytes.extend(transactions(self.new_ids(10), SMALL_BYTES));
        expect_times(self.open(2, &bytes).await?).await
    }
}

/// Reads the answer to a hello for stages, and the first notice, of transactions sent after that hello.
async fn expect_times(mut stream: TcpStream) -> anyhow::Result<()> {
    stream.read_u64().await.context("reading its clock")?;
    let mut input = Vec::new();
    let times = loop {
        let after_notice = Notice::decode(&input).map(|(_, length)| &input[length..]);
        if let Some(times) = after_notice.and_then(|bytes| bytes.first_chunk()) {
            break BatchTimes::decode(times)
                .context("its flags say that the batch was not timed")?;
        }
        ensure!(
            input.len() < 1 << 20 && stream.read_buf(&mut input).await? > 0,
            "it sent no whole notice with times"
        );
    };
    let stages =
        times.batching + times.admission + times.inclusion + times.agreement + times.execution;
    let elapsed = times.announced.saturating_sub(times.opened);
    ensure!(
        stages.abs_diff(elapsed) <= ROUNDING,
        "the stages add up to {stages:?}, but `announced` is {elapsed:?} after `opened`"
    );
    Ok(())
}
