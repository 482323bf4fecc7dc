//! The connections over which one validator's clients fail over. Each is made when it is first
//! needed, since a validator takes only so many clients.

use std::{collections::BTreeMap, io, net::SocketAddr, sync::Arc, time::Duration};

use tokio::{
    io::AsyncWriteExt,
    net::tcp::WriteHalf,
    sync::Notify,
    task::JoinSet,
    time::{Instant, sleep, sleep_until},
};

use crate::{client::Client, notices::read_notices};

/// Longer than a validator's own clients wait, so that those get their place back first.
const RECONNECT_DELAY: Duration = Duration::from_millis(500);

/// Sends the copies that `home`'s account asks for. `addresses` has every validator's client port.
pub(crate) async fn run(home: Client, addresses: Arc<Vec<SocketAddr>>, start: Instant) {
    let mut connections = JoinSet::new();
    let mut wakers: BTreeMap<usize, Arc<Notify>> = BTreeMap::new();
    loop {
        let wanted = home.account.lock().backups_with_copies(start.elapsed());
        for validator in wanted {
            let waker = wakers.entry(validator).or_insert_with(|| {
                let backup = Backup {
                    validator,
                    client: Client {
                        address: addresses[validator],
                        ..home.clone()
                    },
                    has_copies: Arc::default(),
                    start,
                };
                let waker = backup.has_copies.clone();
                connections.spawn(backup.run());
                waker
            });
            waker.notify_one();
        }
        let Some(next) = home.account.lock().next_failover(start.elapsed()) else {
            return;
        };
        sleep_until(start + next).await;
    }
}

struct Backup {
    validator: usize,
    client: Client,
    has_copies: Arc<Notify>,
    start: Instant,
}

impl Backup {
    async fn run(mut self) {
        let account = self.client.account.clone();
        let mut last_notice = 0;
        loop {
            if let Ok(mut connection) = self.client.connect(last_notice).await {
                account.lock().set_backup_up(self.validator, true);
                let (reader, writer) = connection.stream.split();
                tokio::select! {
                    biased;
                    _ = read_notices(reader, connection.asked_for_stages, &account, &mut last_notice, self.start, || ()) => {}
                    _ = self.submit(writer) => {}
                }
            }
            account.lock().set_backup_up(self.validator, false);
            sleep(RECONNECT_DELAY).await;
        }
    }

    /// Writes copies as the account gives them out, until the connection breaks.
    async fn submit(&mut self, mut writer: WriteHalf<'_>) -> io::Result<()> {
        let limit = self.client.transactions_per_write();
        let mut buffer = Vec::new();
        loop {
            let now = self.start.elapsed();
            let copies = self
                .client
                .account
                .lock()
                .take_copies(now, self.validator, limit);
            match copies {
                Some(ids) => {
                    writer
                        .write_all(self.client.frame(ids, &mut buffer))
                        .await?
                }
                None => self.has_copies.notified().await,
            }
        }
    }
}
