use std::path::Path;

use quorumbench_experiment::spec::Emulator;

use crate::{Deployment, RunRecord};

/// Somewhere to run validators. Every method may be called again for the same record.
#[expect(async_fn_in_trait, reason = "phases run on one thread")]
pub trait Backend {
    /// Starts idle validators and their load generators. `directory` takes this trial's files.
    async fn deploy(&mut self, record: &RunRecord, directory: &Path) -> anyhow::Result<Deployment>;

    /// Shapes the network, or leaves that to the validators by answering [`Emulator::Builtin`].
    async fn impair(&mut self, record: &RunRecord) -> anyhow::Result<Emulator>;

    /// Fails, with the cause, once the trial cannot go on.
    async fn check(&mut self, record: &RunRecord) -> anyhow::Result<()>;

    /// The busy and the total time of the machine's cores, where all validators share one machine.
    fn machine_time(&self) -> Option<(u64, u64)> {
        None
    }

    /// Leaves the logs in `directory`, and nothing else anywhere.
    async fn tear_down(&mut self, record: &RunRecord, directory: &Path) -> anyhow::Result<()>;
}
