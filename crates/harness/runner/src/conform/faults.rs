//! The checks that crash validators.

use std::time::Duration;

use anyhow::ensure;
use quorumbench_contract::{Info, ValidatorStatus};
use tokio::time::{Instant, sleep};

use super::{
    Committee, LOSS_OF_QUORUM, PATIENCE, RESTART, RESTARTED,
    clients::{SILENCE, SMALL_BYTES},
};
use crate::{Backend, phases};

impl Committee {
    pub(super) async fn resumes(&self, backend: &impl Backend) -> anyhow::Result<()> {
        let api = &self.apis[RESTARTED];
        let run = api.get::<Info>("/v1/info").await?.run;
        backend.begin_fault(&self.record, RESTART).await?;
        backend.end_fault(&self.record, RESTART).await?;
        phases::await_answers(backend, &self.record, std::slice::from_ref(api)).await?;
        ensure!(
            api.get::<Info>("/v1/info").await?.run == run,
            "it came back idle; store the assignment"
        );
        let peers = self.apis.len() - 1;
        while api
            .get::<ValidatorStatus>("/v1/status")
            .await?
            .connected_peers
            < peers
        {
            sleep(Duration::from_millis(100)).await;
        }
        Ok(())
    }

    pub(super) async fn commits_again(&mut self) -> anyhow::Result<()> {
        self.commit(RESTARTED, 100).await?;
        self.agrees_on_order().await
    }

    /// Two of the four go down for good, so this check comes last.
    pub(super) async fn needs_quorum(&mut self, backend: &impl Backend) -> anyhow::Result<()> {
        // A slow validator must have the time to give itself away.
        let start = Instant::now();
        self.commit(0, 1).await?;
        let wait = SILENCE.max(2 * start.elapsed()).min(PATIENCE);

        backend.begin_fault(&self.record, LOSS_OF_QUORUM).await?;
        let ids = self.new_ids(1);
        let mut client = self.client(0).await?;
        client.submit(ids.clone(), SMALL_BYTES).await?;
        client.listen(wait).await?;
        ensure!(
            client.awaits(&ids),
            "it announced a transaction while two of the four validators were down"
        );
        Ok(())
    }
}
