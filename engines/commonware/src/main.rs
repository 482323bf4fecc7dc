//! A small validator on commonware's `simplex`, which runs behind quorumbench's adapter.
//!
//! ```text
//! adapter ─▶ mempool ◀─ batches ─▶ peers
//!               │
//!          application ◀─▶ marshal, with its block store ◀─▶ simplex
//! adapter ◀── commits ────────┘
//! ```
//!
//! commonware has the consensus, the network, the broadcast of blocks and the store. It has no
//! mempool, so that part is ours.

mod adapter;
mod application;
mod block;
mod keys;
mod mempool;
mod network;
mod status;
mod validator;

use adapter::{Assignment, SchemeName};
use commonware_runtime::{Runner as _, tokio};
use keys::Keys;

fn main() -> anyhow::Result<()> {
    adapter::describe();
    let assignment = Assignment::read()?;
    let config = tokio::Config::new()
        .with_storage_directory(&assignment.data)
        .with_worker_threads(std::thread::available_parallelism()?.get())
        .with_tcp_nodelay(Some(true));
    tokio::Runner::new(config).start(async |context| {
        let keys = Keys::derive(&assignment);
        match assignment.parameters.signatures.scheme {
            SchemeName::Ed25519 => {
                validator::run(context, &assignment, &keys, keys.ed25519()?).await
            }
            SchemeName::BlsMulti => {
                validator::run(context, &assignment, &keys, keys.bls_multi()?).await
            }
            SchemeName::BlsThreshold => {
                validator::run(context, &assignment, &keys, keys.bls_threshold()?).await
            }
        }
    })
}
