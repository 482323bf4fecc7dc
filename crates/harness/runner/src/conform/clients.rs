//! The checks of the client port, and the client that the other checks use.

use std::{collections::BTreeSet, ops::Range, time::Duration};

use anyhow::{Context, ensure};
use quorumbench_contract::{Notice, client_hello};
use quorumbench_spec::limits::{MAX_TRANSACTION_BYTES, MIN_TRANSACTION_BYTES};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    time::{Instant, timeout},
};

use super::{Committee, EXECUTION_TIME, PATIENCE, RESTARTED};

pub(super) const SMALL_BYTES: usize = 64;
/// How long to listen for a notice that must not come.
pub(super) const SILENCE: Duration = Duration::from_secs(2);

/// What one validator still has to announce. It outlasts a connection, and a check that fails.
#[derive(Default)]
pub(super) struct Account {
    last_notice: u64,
    awaited: BTreeSet<u64>,
}

/// One connection, which holds every notice to its account.
pub(super) struct Client<'a> {
    stream: TcpStream,
    input: Vec<u8>,
    account: &'a mut Account,
}

/// Transactions with their lengths. Their bytes follow from their ids, and do not compress.
pub(super) fn transactions(ids: Range<u64>, length: usize) -> Vec<u8> {
    let mut bytes = Vec::new();
    for id in ids {
        let id = id.to_be_bytes();
        let mut rest = vec![0; length - id.len()];
        blake3::Hasher::new()
            .update(&id)
            .finalize_xof()
            .fill(&mut rest);
        bytes.extend([&(length as u32).to_be_bytes()[..], &id, &rest].concat());
    }
    bytes
}

impl Client<'_> {
    pub async fn submit(&mut self, ids: Range<u64>, length: usize) -> anyhow::Result<()> {
        self.account.awaited.extend(ids.clone());
        Ok(self.stream.write_all(&transactions(ids, length)).await?)
    }

    pub fn awaits(&self, ids: &Range<u64>) -> bool {
        self.account.awaited.range(ids.clone()).next().is_some()
    }

    /// Reads notices until each of `ids` was announced.
    pub async fn await_notices(&mut self, ids: &Range<u64>) -> anyhow::Result<()> {
        while self.awaits(ids) {
            self.read_notice().await?;
        }
        Ok(())
    }

    pub async fn commit(&mut self, ids: Range<u64>, length: usize) -> anyhow::Result<()> {
        self.submit(ids.clone(), length).await?;
        self.await_notices(&ids).await
    }

    /// Reads notices for that long. Returns each id that was announced, and when.
    pub async fn listen(&mut self, time: Duration) -> anyhow::Result<Vec<(u64, Instant)>> {
        let deadline = Instant::now() + time;
        let mut heard = Vec::new();
        while let Ok(ids) = tokio::time::timeout_at(deadline, self.read_notice()).await {
            heard.extend(ids?.into_iter().map(|id| (id, Instant::now())));
        }
        Ok(heard)
    }

    async fn read_notice(&mut self) -> anyhow::Result<Vec<u64>> {
        let (notice, length) = loop {
            if let Some(decoded) = Notice::decode(&self.input) {
                break decoded;
            }
            ensure!(
                self.input.len() < 1 << 20,
                "it sent a megabyte without a whole notice"
            );
            let read = self.stream.read_buf(&mut self.input).await?;
            ensure!(read > 0, "it closed the connection");
        };
        self.input.drain(..length);
        let last = self.account.last_notice;
        ensure!(
            notice.number > last,
            "notice {} came after {last}; numbers must rise",
            notice.number
        );
        self.account.last_notice = notice.number;
        let mut ids = Vec::new();
        for id in notice.ids.into_iter().flatten() {
            let was_awaited = self.account.awaited.remove(&id);
            ensure!(was_awaited, "it announced id {id} twice, or unasked");
            ids.push(id);
        }
        Ok(ids)
    }
}

impl Committee {
    pub(super) fn new_ids(&mut self, count: u64) -> Range<u64> {
        self.next_id += count;
        self.next_id - count..self.next_id
    }

    pub(super) async fn open(&self, index: usize, hello: &[u8]) -> anyhow::Result<TcpStream> {
        let address = self.address(index, self.infos[index].client_port)?;
        let mut stream = TcpStream::connect(address).await?;
        stream.set_nodelay(true)?;
        stream.write_all(hello).await?;
        Ok(stream)
    }

    /// It asks for the notices that no earlier client of that validator has read.
    pub(super) fn hello(&self, index: usize) -> Vec<u8> {
        client_hello(&self.record.token(), self.accounts[index].last_notice)
    }

    pub(super) async fn client(&mut self, index: usize) -> anyhow::Result<Client<'_>> {
        Ok(Client {
            stream: self.open(index, &self.hello(index)).await?,
            input: Vec::new(),
            account: &mut self.accounts[index],
        })
    }

    /// Submits that many new transactions to one validator, and waits for their notices.
    pub(super) async fn commit(&mut self, index: usize, count: u64) -> anyhow::Result<Range<u64>> {
        let ids = self.new_ids(count);
        let mut client = self.client(index).await?;
        client.commit(ids.clone(), SMALL_BYTES).await?;
        Ok(ids)
    }

    pub(super) async fn announces_once(&mut self) -> anyhow::Result<()> {
        let ids = self.new_ids(100);
        let mut client = self.client(RESTARTED).await?;
        client.commit(ids, SMALL_BYTES).await?;
        client.listen(SILENCE).await.map(drop)
    }

    /// No earlier check has submitted to this validator.
    pub(super) async fn replays_notices(&mut self) -> anyhow::Result<()> {
        let earlier = self.commit(0, 10).await?;
        let between = self.accounts[0].last_notice;
        let later = self.commit(0, 10).await?;
        for (after, ids) in [(0, earlier.start..later.end), (between, later)] {
            let mut client = Client {
                stream: self
                    .open(0, &client_hello(&self.record.token(), after))
                    .await?,
                input: Vec::new(),
                account: &mut Account {
                    last_notice: after,
                    awaited: ids.clone().collect(),
                },
            };
            let replayed = timeout(PATIENCE, client.await_notices(&ids)).await;
            replayed.ok().with_context(|| {
                format!("a new connection did not get the notices above {after}")
            })??;
        }
        Ok(())
    }

    pub(super) async fn guards_clients(&mut self) -> anyhow::Result<()> {
        let token = self.record.token();
        for token in ["not the token", &token[..token.len() / 2]] {
            let transaction = transactions(self.new_ids(1), SMALL_BYTES);
            let stream = self
                .open(1, &[client_hello(token, 0), transaction].concat())
                .await?;
            let answer = await_close(stream, "a wrong token").await?;
            ensure!(answer.is_empty(), "it sent a notice to a stranger");
        }
        // Had it taken the strangers' transactions, it would announce them now.
        self.commit(1, 1).await.map(drop)
    }

    pub(super) async fn closes_on_nonsense(&mut self) -> anyhow::Result<()> {
        let hello = self.hello(1);
        let with_length =
            |length: usize| [&hello[..], &(length as u32).to_be_bytes(), &[0; 8]].concat();
        let cases = [
            (
                "a hello that does not start with QBC1",
                [b"QBX9", &hello[4..]].concat(),
            ),
            (
                "a transaction under 8 B",
                with_length(MIN_TRANSACTION_BYTES - 1),
            ),
            (
                "a length over 1 MiB",
                with_length(MAX_TRANSACTION_BYTES + 1),
            ),
        ];
        for (what, bytes) in cases {
            await_close(self.open(1, &bytes).await?, what).await?;
        }
        Ok(())
    }

    /// A client that fails over sends a transaction to a second validator.
    pub(super) async fn announces_copies(&mut self) -> anyhow::Result<()> {
        let ids = self.commit(0, 1).await?;
        let mut client = self.client(1).await?;
        let announced = timeout(2 * PATIENCE, client.commit(ids, SMALL_BYTES)).await;
        announced.ok().context("it never announced its copy")?
    }

    pub(super) async fn executes(&mut self) -> anyhow::Result<()> {
        const COUNT: u32 = 1_000;
        let start = Instant::now();
        self.commit(0, COUNT.into()).await?;
        let taken = start.elapsed();
        ensure!(
            taken >= EXECUTION_TIME.0 * COUNT,
            "{COUNT} transactions of {EXECUTION_TIME} each were announced after {taken:.2?}"
        );
        Ok(())
    }
}

/// Returns what the validator sent before it closed the connection.
async fn await_close(stream: TcpStream, after: &str) -> anyhow::Result<Vec<u8>> {
    let mut answer = Vec::new();
    // A reset closes it too.
    let closed = timeout(PATIENCE, stream.take(1 << 20).read_to_end(&mut answer)).await;
    ensure!(closed.is_ok(), "it kept the connection open after {after}");
    Ok(answer)
}
