//! Counts CometBFT's peers, and has it dial those that it lacks.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use quorumbench_contract::ValidatorStatus;
use serde_json::json;
use tokio::time::sleep;

use super::{Application, Rpc};

const COUNT_INTERVAL_WHILE_CONNECTING: Duration = Duration::from_millis(250);
/// The answers cost the engine CPU time.
const COUNT_INTERVAL: Duration = Duration::from_secs(2);
/// As CometBFT's own `reconnectInterval`.
const REDIAL_INTERVAL: Duration = Duration::from_secs(5);

/// A validator counts no peers until it has caught up and has a block, so that load waits for that.
pub(super) async fn count(
    rpc: Rpc,
    all: usize,
    application: Arc<Application>,
    status: Arc<Mutex<ValidatorStatus>>,
) {
    let ask = async || -> Option<usize> {
        let node = rpc.call("status", json!({})).await?;
        if node["sync_info"]["catching_up"] != false || application.height() == 0 {
            return None;
        }
        let network = rpc.call("net_info", json!({})).await?;
        network["n_peers"].as_str()?.parse().ok()
    };
    loop {
        let connected = ask().await.unwrap_or(0);
        status.lock().connected_peers = connected;
        let interval = if connected < all {
            COUNT_INTERVAL_WHILE_CONNECTING
        } else {
            COUNT_INTERVAL
        };
        sleep(interval).await;
    }
}

/// When two validators dial each other at once, each can keep the connection that the other closes.
/// CometBFT would then dial again, but behind the relays it does not know a caller for a persistent
/// peer, whose address is another. It ignores this request for the peers that it has.
pub(super) async fn redial(rpc: Rpc, peers: Vec<String>, status: Arc<Mutex<ValidatorStatus>>) {
    loop {
        sleep(REDIAL_INTERVAL).await;
        if status.lock().connected_peers < peers.len() {
            rpc.call("dial_peers", json!({"peers": peers})).await;
        }
    }
}
