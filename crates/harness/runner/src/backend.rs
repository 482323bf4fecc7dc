//! What the runner needs from a place that runs validators.

use std::{path::Path, time::Duration};

use quorumbench_results::observations::MachineTime;

use crate::{Deployment, RunRecord};

/// Somewhere to run validators. Every method may be called again for the same record. `directory`
/// takes the trial's files, and `fault` is an index into its spec's faults.
#[expect(async_fn_in_trait, reason = "phases run on one thread")]
pub trait Backend {
    /// How long it may take [`Self::check`] to notice that a process has ended.
    const NOTICE_TIME: Duration;

    /// Starts idle validators and their load generators.
    async fn deploy(&self, record: &RunRecord, directory: &Path) -> anyhow::Result<Deployment>;

    /// Shapes the network, unless the record's emulator is one that the validators run themselves.
    async fn impair(&self, _record: &RunRecord, _directory: &Path) -> anyhow::Result<()> {
        Ok(())
    }

    /// Begins a fault that validators do not carry out themselves, and returns once it is in force.
    async fn begin_fault(&self, record: &RunRecord, fault: usize) -> anyhow::Result<()>;

    /// Ends such a fault. Crashed validators may take a while longer to answer again.
    async fn end_fault(&self, record: &RunRecord, fault: usize) -> anyhow::Result<()>;

    /// Fails, with the cause, once the trial cannot go on.
    async fn check(&self, record: &RunRecord) -> anyhow::Result<()>;

    /// The busy and the total time of the machine's cores, where all validators share one machine.
    fn machine_time(&self) -> Option<MachineTime> {
        None
    }

    /// Saves the logs in `directory`, and removes everything else that the trial made.
    async fn tear_down(&self, record: &RunRecord, directory: &Path) -> anyhow::Result<()>;
}
