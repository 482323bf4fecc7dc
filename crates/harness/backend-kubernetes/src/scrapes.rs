//! Holds a trial's load back until Prometheus has found the validators' pods.

use std::time::Duration;

use futures::future::join_all;
use quorumbench_runner::{RunRecord, api::Api};

use crate::{client::poll_until, step_log::StepLog};

/// Prometheus passes new pods through two throttles of about 5 s, and then scrapes them every 1 to
/// 4 s.
const TIMEOUT: Duration = Duration::from_secs(30);

/// Only the load generators count their scrapes. A validator shares its generator's pod and
/// interval, so it has had its first scrape when the generator has had two.
const ENOUGH_SCRAPES: u64 = 2;

/// Returns once every pod is being scraped, or else after a timeout. No result comes from
/// Prometheus, so the trial goes on either way.
pub(crate) async fn await_first(record: &RunRecord, log: &StepLog) -> anyhow::Result<()> {
    let generators = Api::generators(record)?;
    let mut unscraped = 0;
    let all_are_scraped = async || {
        let counts = join_all(generators.iter().map(|api| api.get::<u64>("/v1/scrapes"))).await;
        // A generator that does not answer is passed over. The measurement names the cause.
        unscraped = counts
            .into_iter()
            .flatten()
            .filter(|count| *count < ENOUGH_SCRAPES)
            .count();
        Ok(unscraped == 0)
    };
    if !poll_until(TIMEOUT, all_are_scraped).await? {
        log.info(&format!(
            "After {} s, Prometheus is not scraping {unscraped} of {} validators, so the live \
             dashboard will have gaps. Check that it runs and that the chart's \
             `committee.scrapers` admits it, or set `monitoring.scraped: false`.",
            TIMEOUT.as_secs(),
            generators.len(),
        ));
    }
    Ok(())
}
