//! The checks of `/v1/commits`, on which every run's audit of safety rests.

use std::time::Duration;

use anyhow::{Context, bail, ensure};
use quorumbench_analysis::OrderAudit;
use quorumbench_contract::OrderCheckpoint;
use tokio::time::{Instant, sleep};

use super::{Committee, PATIENCE, RESTARTED};

const POLL_PERIOD: Duration = Duration::from_millis(100);

impl Committee {
    async fn order(&self, index: usize, after: u64) -> anyhow::Result<Vec<OrderCheckpoint>> {
        let path = format!("/v1/commits?after={after}");
        let steps: Vec<OrderCheckpoint> = self.apis[index].get(&path).await?;
        ensure!(
            steps.is_sorted_by(|a, b| a.height < b.height),
            "heights in /v1/commits must rise"
        );
        ensure!(
            after == 0 || steps.iter().all(|step| step.height > after),
            "{path} has heights that are not above {after}"
        );
        Ok(steps)
    }

    async fn latest(&self, index: usize) -> anyhow::Result<OrderCheckpoint> {
        let last = self.order(index, 0).await?.pop();
        last.context("/v1/commits is empty after a commit")
    }

    pub(super) async fn hashes_its_order(&mut self) -> anyhow::Result<()> {
        let before = self.latest(RESTARTED).await?;
        self.commit(RESTARTED, 1).await?;
        let deadline = Instant::now() + PATIENCE;
        loop {
            let later = self.order(RESTARTED, before.height).await?;
            if later.iter().any(|step| step.hash != before.hash) {
                return Ok(());
            }
            ensure!(
                Instant::now() < deadline,
                "a transaction committed, and no later height has another hash"
            );
            sleep(POLL_PERIOD).await;
        }
    }

    /// Waits until every validator has reached the height that the restarted one has now.
    pub(super) async fn agrees_on_order(&self) -> anyhow::Result<()> {
        let goal = self.latest(RESTARTED).await?.height;
        let deadline = Instant::now() + 2 * PATIENCE;
        let mut orders = Vec::new();
        for index in 0..self.apis.len() {
            let mut steps = self.order(index, 0).await?;
            while steps.last().is_none_or(|last| last.height < goal) {
                ensure!(
                    Instant::now() < deadline,
                    "validator {index} never reached height {goal}, which validator {RESTARTED} has"
                );
                sleep(POLL_PERIOD).await;
                steps = self.order(index, 0).await?;
            }
            orders.push(steps);
        }
        // One pair at a time, so that each validator must share a height with the restarted one.
        for index in (0..orders.len()).filter(|index| *index != RESTARTED) {
            let mut audit = OrderAudit::new(orders.len());
            audit.record(index, orders[index].clone());
            audit.record(RESTARTED, orders[RESTARTED].clone());
            if let Some(divergence) = audit.divergence {
                bail!(divergence);
            }
            ensure!(
                audit.compared().heights > 0,
                "validators {index} and {RESTARTED} share no height, so nothing can be compared"
            );
        }
        Ok(())
    }
}
