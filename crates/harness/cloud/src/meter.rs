//! What a running experiment has cost so far, from the clock and from the bytes that really left
//! its pods.

use quorumbench_spec::{Spec, quantity::Dollars};
use serde::{Deserialize, Serialize};

use super::{Cloud, estimate::LINGER_HOURS};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Meter {
    /// The most nodes that each cluster has had, which are all taken to stay.
    nodes: Vec<usize>,
    /// The time of the last reading, in Unix seconds.
    read_at: i64,
    /// US dollars for the nodes so far, and for the transfer of finished trials.
    settled: f64,
    /// US dollars for the transfer of each validator in the current trial.
    open: Vec<f64>,
}

impl Meter {
    /// New nodes are charged at once for the time that they will outlast the experiment.
    pub fn begin_trial(&mut self, cloud: &Cloud, spec: &Spec, now: i64) {
        self.read(cloud, spec, now, &[]);
        let before = cloud.nodes_usd_per_hour(&self.nodes);
        self.nodes.resize(cloud.clusters.len(), 0);
        for (most, count) in std::iter::zip(&mut self.nodes, cloud.node_counts(spec)) {
            *most = count.max(*most);
        }
        self.settled =
            self.total().0 + (cloud.nodes_usd_per_hour(&self.nodes) - before) * LINGER_HOURS;
        self.open = vec![0.0; spec.validators];
    }

    /// Charges for the time up to `now`. `sent` has the bytes that each validator's pod has sent
    /// since it started, or `None` for a pod that did not answer.
    pub fn read(&mut self, cloud: &Cloud, spec: &Spec, now: i64, sent: &[Option<u64>]) {
        self.settled +=
            cloud.nodes_usd_per_hour(&self.nodes) * (now - self.read_at).max(0) as f64 / 3_600.0;
        self.read_at = now;
        for ((cost, bytes), price) in self.open.iter_mut().zip(sent).zip(cloud.byte_prices(spec)) {
            if let Some(bytes) = bytes {
                *cost = *bytes as f64 * price;
            }
        }
    }

    pub fn total(&self) -> Dollars {
        Dollars(self.settled + self.open.iter().sum::<f64>())
    }
}
