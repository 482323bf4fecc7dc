//! The connection to one validator: writes transactions when they are due, and reads notices.

use std::{io, net::SocketAddr, ops::Range, sync::Arc, time::Duration};

use parking_lot::Mutex;
use quorumbench_contract::{client_hello, machine_clock, stages_hello};
use quorumbench_spec::limits::LENGTH_PREFIX_BYTES;
use rand::{Rng, rngs::SmallRng};
use tokio::{
    io::AsyncWriteExt,
    net::{TcpStream, tcp::WriteHalf},
    sync::Notify,
    time::{Instant, sleep, sleep_until, timeout},
};

use crate::{Account, Sizes, notices::read_notices};

const WRITE_BYTES: u64 = 128 << 10;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const RECONNECT_DELAY: Duration = Duration::from_millis(50);

#[derive(Clone)]
pub(crate) struct Client {
    pub address: SocketAddr,
    pub token: String,
    pub sizes: Sizes,
    pub payload_rng: SmallRng,
    pub account: Arc<Mutex<Account>>,
    pub asks_for_stages: bool,
}

pub(crate) struct Connection {
    pub stream: TcpStream,
    /// When the hello asked for stages, on this machine's clock, if it did.
    pub asked_for_stages: Option<Duration>,
}

impl Client {
    /// Asks the validator to send the notices whose numbers are above `after`.
    pub async fn connect(&self, after: u64) -> io::Result<Connection> {
        let mut stream = timeout(CONNECT_TIMEOUT, TcpStream::connect(self.address)).await??;
        stream.set_nodelay(true)?;
        let hello = if self.asks_for_stages {
            stages_hello(&self.token, after)
        } else {
            client_hello(&self.token, after)
        };
        let asked_for_stages = self.asks_for_stages.then(machine_clock);
        stream.write_all(&hello).await?;
        Ok(Connection {
            stream,
            asked_for_stages,
        })
    }

    /// Sends load and reads notices, and reconnects whenever the connection breaks. It never
    /// returns.
    pub async fn run(mut self, mut connection: Connection, start: Instant) {
        let account = self.account.clone();
        let mut last_notice = 0;
        loop {
            let (reader, writer) = connection.stream.split();
            let notice_arrived = Notify::new();
            tokio::select! {
                biased;
                _ = read_notices(reader, connection.asked_for_stages, &account, &mut last_notice, start, || notice_arrived.notify_one()) => {}
                _ = self.submit(writer, start, &notice_arrived) => {}
            }
            account.lock().disconnected(start.elapsed());
            connection = loop {
                sleep(RECONNECT_DELAY).await;
                if let Ok(connection) = self.connect(last_notice).await {
                    break connection;
                }
            };
            account.lock().opened(start.elapsed());
        }
    }

    /// Writes transactions as they fall due, until the connection breaks.
    async fn submit(
        &mut self,
        mut writer: WriteHalf<'_>,
        start: Instant,
        notice_arrived: &Notify,
    ) -> io::Result<()> {
        let limit = self.transactions_per_write();
        let mut buffer = Vec::new();
        loop {
            let ids = self.account.lock().take_due(start.elapsed(), limit);
            let count = ids.end - ids.start;
            let bytes = self.frame(ids, &mut buffer);
            let written = match writer.try_write(bytes) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => 0,
                written => written?,
            };
            if written < bytes.len() {
                self.account.lock().pushed_back();
                writer.write_all(&bytes[written..]).await?;
                self.account.lock().opened(start.elapsed());
            }
            if count == limit {
                tokio::task::yield_now().await;
            } else {
                let due = self.account.lock().next_due();
                tokio::select! {
                    () = sleep_until(start + due) => {}
                    // In a closed loop, a commit makes more fall due.
                    () = notice_arrived.notified() => {}
                }
            }
        }
    }

    pub fn transactions_per_write(&self) -> u64 {
        WRITE_BYTES.div_ceil(self.sizes.mean())
    }

    /// Frames one transaction for each id: its length, the id, and random bytes.
    pub fn frame<'a>(&mut self, ids: Range<u64>, buffer: &'a mut Vec<u8>) -> &'a [u8] {
        let total = self.sizes.bytes(&ids) as usize;
        if buffer.len() < total {
            buffer.resize(total, 0);
        }
        self.payload_rng.fill_bytes(&mut buffer[..total]);
        let mut start = 0;
        for id in ids {
            let length = self.sizes.bytes(&(id..id + 1)) as usize - LENGTH_PREFIX_BYTES;
            let (prefix, transaction) = buffer[start..].split_at_mut(LENGTH_PREFIX_BYTES);
            prefix.copy_from_slice(&(length as u32).to_be_bytes());
            transaction[..8].copy_from_slice(&id.to_be_bytes());
            start += LENGTH_PREFIX_BYTES + length;
        }
        &buffer[..total]
    }
}
