//! The counters that only the engine can know.

use std::{marker::PhantomData, sync::Arc, time::Duration};

use commonware_actor::Feedback;
use commonware_codec::EncodeSize;
use commonware_consensus::{Reporter, Viewable, simplex::types::Activity};
use commonware_cryptography::{blake3::Digest, certificate::Scheme};
use commonware_p2p::{CheckedSender, LimitedSender, Recipients};
use serde::Serialize;
use tokio::{sync::watch, time::sleep};

use crate::adapter;

const PERIOD: Duration = Duration::from_millis(100);

#[derive(Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Counters {
    connected_peers: usize,
    round: u64,
    timeouts: u64,
    certificates: u64,
    certificate_bytes: usize,
    #[serde(skip)]
    finalizations: u64,
}

#[derive(Clone)]
pub struct Status<S>(Arc<watch::Sender<Counters>>, PhantomData<S>);

impl<S> Status<S> {
    pub fn new() -> Self {
        Self(Arc::default(), PhantomData)
    }

    /// Nothing is sent on `peers`. It only knows who is connected.
    ///
    /// A new peer counts from the next finalization. A view that began without it may take two
    /// timeouts to end, and the load must not start before that.
    pub async fn keep_reporting(self, mut peers: impl LimitedSender) -> anyhow::Result<()> {
        let mut last = Counters::default();
        loop {
            let connected = peers
                .check(Recipients::All)
                .map_or(0, |it| it.recipients().len());
            sleep(PERIOD).await;
            let mut counters = self.0.borrow().clone();
            counters.connected_peers = if counters.finalizations > last.finalizations {
                connected
            } else {
                connected.min(last.connected_peers)
            };
            adapter::report(&counters);
            last = counters;
        }
    }
}

impl<S: Scheme> Reporter for Status<S> {
    type Activity = Activity<S, Digest>;

    fn report(&mut self, activity: Self::Activity) -> Feedback {
        self.0.send_modify(|counters| {
            counters.round = counters.round.max(activity.view().get());
            match &activity {
                Activity::Notarization(notarization) => {
                    counters.certificates += 1;
                    counters.certificate_bytes += notarization.certificate.encode_size();
                }
                Activity::Finalization(_) => counters.finalizations += 1,
                Activity::Nullification(_) => counters.timeouts += 1,
                _ => {}
            }
        });
        Feedback::Ok
    }
}
