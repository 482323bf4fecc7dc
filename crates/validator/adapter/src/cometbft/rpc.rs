//! Calls CometBFT's JSON-RPC, and submits transactions through it.

use std::{collections::VecDeque, net::SocketAddr, sync::Arc, time::Duration};

use anyhow::bail;
use base64::{Engine as _, prelude::BASE64_STANDARD};
use bytes::Bytes;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::{sync::mpsc, time::sleep};

use super::Application;

const MAX_BATCH_BYTES: usize = 1 << 20;
const MAX_BATCH_TRANSACTIONS: usize = 1_000;
/// CometBFT decodes every transaction that it refuses, so a full mempool is asked with only a few.
const TRANSACTIONS_WHILE_FULL: usize = 10;
const RETRY_DELAY: Duration = Duration::from_millis(20);
/// A mempool that fills up just after it said yes drops the transaction without a word. So one that
/// this many blocks have passed over is submitted again, as a client would do.
const BLOCKS_BEFORE_RESUBMISSION: u64 = 4;
/// Words of the errors that pass by themselves.
const NOT_NOW: [&str; 2] = ["full", "catching up"];
const HAS_IT: &str = "already exists in cache";

#[derive(Clone)]
pub(super) struct Rpc {
    url: String,
    http: reqwest::Client,
}

#[derive(Deserialize)]
struct Reply {
    id: usize,
    error: Option<RpcError>,
}

#[derive(Deserialize)]
struct RpcError {
    #[serde(default)]
    data: String,
}

impl Rpc {
    pub fn new(address: SocketAddr) -> anyhow::Result<Self> {
        Ok(Self {
            url: format!("http://{address}/"),
            http: reqwest::Client::builder().no_proxy().build()?,
        })
    }

    /// Nothing if CometBFT does not answer.
    pub async fn call(&self, method: &str, params: Value) -> Option<Value> {
        let request = json!({"jsonrpc": "2.0", "id": 0, "method": method, "params": params});
        let response = self.http.post(&self.url).json(&request).send().await;
        let mut reply: Value = response.ok()?.json().await.ok()?;
        Some(reply["result"].take())
    }

    /// Takes no more from the clients while the mempool refuses what it has.
    pub async fn submit(
        self,
        mut submissions: mpsc::Receiver<Vec<Bytes>>,
        application: Arc<Application>,
    ) -> anyhow::Result<()> {
        let mut heights = application.heights();
        let mut waiting: VecDeque<Bytes> = VecDeque::new();
        // Each with the height at which it was accepted.
        let mut accepted: VecDeque<(u64, Bytes)> = VecDeque::new();
        let mut is_full = false;
        loop {
            if waiting.is_empty() {
                tokio::select! {
                    Some(transactions) = submissions.recv() => waiting.extend(transactions),
                    changed = heights.changed() => changed?,
                }
                for _ in 0..submissions.len() {
                    waiting.extend(submissions.try_recv().unwrap_or_default());
                }
            }
            let height = application.height();
            let overdue =
                accepted.partition_point(|(at, _)| at + BLOCKS_BEFORE_RESUBMISSION <= height);
            let overdue = accepted
                .drain(..overdue)
                .map(|(_, transaction)| transaction);
            waiting.extend(overdue.filter(|transaction| application.is_new(transaction)));

            let batch = take_batch(&mut waiting, is_full);
            let are_taken = self.broadcast(&batch).await?;
            is_full = are_taken.contains(&false);
            for (transaction, is_taken) in std::iter::zip(batch, are_taken).rev() {
                if is_taken {
                    accepted.push_back((height, transaction));
                } else {
                    waiting.push_front(transaction);
                }
            }
            if is_full {
                sleep(RETRY_DELAY).await;
            }
        }
    }

    /// Whether the mempool took each of them. It takes none while CometBFT does not listen.
    async fn broadcast(&self, batch: &[Bytes]) -> anyhow::Result<Vec<bool>> {
        let mut are_taken = vec![false; batch.len()];
        if batch.is_empty() {
            return Ok(are_taken);
        }
        let call = |(id, transaction)| {
            let tx = BASE64_STANDARD.encode(transaction);
            format!(
                r#"{{"jsonrpc":"2.0","id":{id},"method":"broadcast_tx_async","params":{{"tx":"{tx}"}}}}"#
            )
        };
        let calls: Vec<_> = batch.iter().enumerate().map(call).collect();
        let request = self
            .http
            .post(&self.url)
            .body(format!("[{}]", calls.join(",")));
        let Ok(body) = async { request.send().await?.bytes().await }.await else {
            return Ok(are_taken);
        };
        // The answer to a batch of one is not a list.
        let replies: Vec<Reply> = if body.starts_with(b"[") {
            serde_json::from_slice(&body)?
        } else {
            vec![serde_json::from_slice(&body)?]
        };
        for Reply { id, error } in replies {
            let is_taken = match error {
                None => true,
                Some(error) if error.data.contains(HAS_IT) => true,
                Some(error) if NOT_NOW.iter().any(|words| error.data.contains(words)) => false,
                Some(error) => bail!("CometBFT refused a transaction: {:.300}", error.data),
            };
            if let Some(slot) = are_taken.get_mut(id) {
                *slot = is_taken;
            }
        }
        Ok(are_taken)
    }
}

fn take_batch(waiting: &mut VecDeque<Bytes>, is_full: bool) -> Vec<Bytes> {
    let most = if is_full {
        TRANSACTIONS_WHILE_FULL
    } else {
        MAX_BATCH_TRANSACTIONS
    };
    let mut bytes = 0;
    let has_room = |transaction: &&Bytes| {
        let had_room = bytes < MAX_BATCH_BYTES;
        bytes += transaction.len();
        had_room
    };
    let count = waiting.iter().take(most).take_while(has_room).count();
    waiting.drain(..count).collect()
}
