//! Holds an experiment on a cloud under its ceiling.

use std::{cell::RefCell, time::Duration};

use futures::future::join_all;
use quorumbench_cloud::{Cloud, Meter};
use quorumbench_results::time::unix_now;
use quorumbench_runner::{RunRecord, api::Api};
use quorumbench_spec::{Spec, quantity::Dollars};
use tokio::time::{sleep, timeout};

const PERIOD: Duration = Duration::from_secs(2);

/// Meters the cost of one trial. Without a cloud that has prices, it does nothing.
pub(super) struct Budget<'a> {
    limit: Option<(&'a Cloud, Dollars)>,
    spec: Spec,
    /// Empty until the committee is deployed.
    sidecars: RefCell<Vec<Api>>,
    meter: RefCell<Meter>,
}

impl<'a> Budget<'a> {
    pub fn new(
        cloud: Option<&'a Cloud>,
        ceiling: Option<Dollars>,
        record: &RunRecord,
        meter: Meter,
    ) -> Self {
        let spec = record.run.parameters.clone();
        let budget = Self {
            limit: cloud.filter(|cloud| cloud.is_priced()).zip(ceiling),
            spec,
            sidecars: RefCell::default(),
            meter: meter.into(),
        };
        budget.watch(record);
        budget
    }

    /// Counts the traffic of the record's committee from here on.
    pub fn watch(&self, record: &RunRecord) {
        self.sidecars
            .replace(Api::generators(record).unwrap_or_default());
    }

    pub fn begin_trial(&self) {
        if let Some((cloud, ceiling)) = self.limit
            && self.spent() <= ceiling
        {
            self.meter
                .borrow_mut()
                .begin_trial(cloud, &self.spec, unix_now());
        }
    }

    fn spent(&self) -> Dollars {
        self.meter.borrow().total()
    }

    /// `None` without a priced cloud and a ceiling.
    pub fn spent_usd(&self) -> Option<f64> {
        self.limit.map(|_| self.spent().0)
    }

    pub fn meter(&self) -> Meter {
        self.meter.borrow().clone()
    }

    /// Updates the meter from the clock and from the bytes that each pod has sent.
    pub async fn read(&self) {
        let Some((cloud, _)) = self.limit else { return };
        let ask = async |sidecar: &Api| {
            timeout(PERIOD, sidecar.get::<Option<u64>>("/v1/sent"))
                .await
                .ok()?
                .ok()?
        };
        let sidecars = self.sidecars.borrow().clone();
        let sent = join_all(sidecars.iter().map(ask)).await;
        self.meter
            .borrow_mut()
            .read(cloud, &self.spec, unix_now(), &sent);
    }

    /// Returns only once the ceiling is passed, with the reason to give for the trial.
    pub async fn exhausted(&self) -> String {
        let Some((_, ceiling)) = self.limit else {
            return std::future::pending().await;
        };
        while self.spent() <= ceiling {
            sleep(PERIOD).await;
            self.read().await;
        }
        format!("spec.maxCost: the ceiling of {ceiling} was reached; raise it, and resume")
    }
}
