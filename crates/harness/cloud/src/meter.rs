//! What a running experiment has cost so far, from the clock and from the bytes that really left its pods.

use quorumbench_spec::{Spec, quantity::Dollars};
use serde::{Deserialize, Serialize};

use super::{Cloud, estimate::LINGER_HOURS};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Meter {
    /// The most that each cluster has had, which are taken to stay.
    nodes: Vec<usize>,
    /// In Unix seconds.
    read_at: i64,
    settled: f64,
    /// The transfer of each validator of the trial in hand.
    open: Vec<f64>,
}

impl Meter {
    /// New nodes are charged at once for the time that they will outlast the experiment.
    pub fn begin_trial(&mut self, cloud: &Cloud, spec: &Spec, now: i64) {
        self.read(cloud, spec, now, &[]);
        let before = cloud.hourly_for(&self.nodes);
        self.nodes.resize(cloud.clusters.len(), 0);
        std::iter::zip(&mut self.nodes, cloud.nodes(spec))
            .for_each(|(most, count)| *most = count.max(*most));
        self.settled = self.total().0 + (cloud.hourly_for(&self.nodes) - before) * LINGER_HOURS;
        self.open = vec![0.0; spec.validators];
    }

    /// `sent` has the bytes of each validator's pod since it started, where it answered.
    pub fn read(&mut self, cloud: &Cloud, spec: &Spec, now: i64, sent: &[Option<u64>]) {
        self.settled +=
            cloud.hourly_for(&self.nodes) * (now - self.read_at).max(0) as f64 / 3_600.0;
        self.read_at = now;
        for ((cost, bytes), price) in self.open.iter_mut().zip(sent).zip(cloud.byte_prices(spec)) {
            *cost = bytes.map_or(*cost, |bytes| bytes as f64 * price);
        }
    }

    pub fn total(&self) -> Dollars {
        Dollars(self.settled + self.open.iter().sum::<f64>())
    }
}
