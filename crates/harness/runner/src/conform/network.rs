//! The checks of emulation. Beside the validator's own probes, they time its commits, which no
//! quorum can make faster than the network that was dealt.

use std::{collections::BTreeMap, time::Duration};

use anyhow::{Context, bail, ensure};
use quorumbench_contract::{self as contract, Conditions};
use quorumbench_spec::limits::{MAX_TRANSACTION_BYTES, MIN_TRANSACTION_BYTES};
use tokio::time::Instant;

use super::{
    Committee, RESTARTED, ROUND_TRIP, UPLOAD,
    clients::{SILENCE, SMALL_BYTES},
};
use crate::probe;

/// Transactions come this often and for over a second, so that one arrives just before a block.
const SPACING: Duration = Duration::from_millis(40);
const SAMPLES: u64 = 30;

impl Committee {
    pub(super) async fn probes(&self) -> anyhow::Result<()> {
        let spec = &self.record.run.parameters;
        let (_, fault) = probe::probe(spec, &self.emulator().into(), &self.apis).await?;
        if let Some(fault) = fault {
            bail!(fault);
        }
        Ok(())
    }

    pub(super) async fn delays(&mut self) -> anyhow::Result<()> {
        let ids = self.new_ids(SAMPLES);
        let mut client = self.client(0).await?;
        let mut submitted = BTreeMap::new();
        let mut heard = Vec::new();
        for id in ids.clone() {
            submitted.insert(id, Instant::now());
            client.submit(id..id + 1, SMALL_BYTES).await?;
            heard.extend(client.listen(SPACING).await?);
        }
        while client.awaits(&ids) {
            heard.extend(client.listen(SPACING).await?);
        }
        let latencies = heard
            .iter()
            .filter_map(|(id, at)| Some(*at - *submitted.get(id)?));
        let quickest = latencies.min().context("nothing committed")?;
        ensure!(
            quickest >= ROUND_TRIP.0,
            "a transaction committed in {quickest:.0?}, but a round trip to any peer takes {ROUND_TRIP}"
        );
        Ok(())
    }

    /// Tells the validator to hold back what it sends to the members in `cut`.
    async fn cut(&self, cut: Vec<usize>) -> anyhow::Result<()> {
        let mut emulation = self.record.links(RESTARTED, self.emulator());
        if let Some(links) = &mut emulation {
            links.cut = cut;
        }
        let conditions = Conditions {
            emulation,
            behaviours: Vec::new(),
        };
        self.apis[RESTARTED]
            .put("/v1/conditions", &conditions)
            .await
    }

    pub(super) async fn holds_back(&mut self) -> anyhow::Result<()> {
        let others = (0..self.apis.len()).filter(|index| *index != RESTARTED);
        self.cut(others.collect()).await?;
        let ids = self.new_ids(1);
        let mut client = self.client(RESTARTED).await?;
        client.submit(ids.clone(), SMALL_BYTES).await?;
        let listened = client.listen(SILENCE).await;
        let was_held = client.awaits(&ids);
        // Later checks need the links, whatever came of this one.
        self.cut(Vec::new()).await?;
        listened?;
        ensure!(
            was_held,
            "a transaction committed that could not have left it"
        );
        self.client(RESTARTED).await?.await_notices(&ids).await
    }

    pub(super) async fn carries_all_sizes(&mut self) -> anyhow::Result<()> {
        let emulates = self.can(contract::EMULATION);
        let smallest = self.new_ids(1);
        let largest = self.new_ids(1);
        let mut client = self.client(0).await?;
        let start = Instant::now();
        client
            .submit(smallest.clone(), MIN_TRANSACTION_BYTES)
            .await?;
        client.commit(largest, MAX_TRANSACTION_BYTES).await?;
        let taken = start.elapsed();
        client.await_notices(&smallest).await?;
        let one_copy =
            Duration::from_secs_f64(8.0 * MAX_TRANSACTION_BYTES as f64 / UPLOAD.0 as f64);
        ensure!(
            !emulates || taken >= one_copy,
            "1 MiB committed in {taken:.0?}, but one copy takes {one_copy:.0?} on an upload of {UPLOAD}"
        );
        Ok(())
    }
}
