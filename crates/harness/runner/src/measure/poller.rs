//! Polls the validators, also across their planned crashes.

use std::time::Duration;

use futures::future::try_join_all;
use quorumbench_analysis::OrderAudit;
use quorumbench_contract::{OrderCheckpoint, ValidatorStatus};
use quorumbench_results::observations::Snapshot;
use quorumbench_spec::Spec;
use tokio::time::{Instant, timeout};

use crate::{Backend, RunRecord, api::Api};

/// How long to wait for a validator that may have been crashed on purpose.
const CRASH_TIMEOUT: Duration = Duration::from_secs(2);

pub(super) struct Poller {
    pub audit: OrderAudit,
    validators: Vec<PolledValidator>,
}

struct PolledValidator {
    api: Api,
    /// When its first planned crash begins, from the start of load.
    first_crash: Option<Duration>,
    /// Whether it is restarted after each of its crashes.
    returns: bool,
    is_up: bool,
    /// The last status since it last started.
    latest: ValidatorStatus,
    /// The sum of the counters that it had before each restart.
    earlier: ValidatorStatus,
}

impl Poller {
    pub fn new(record: &RunRecord) -> anyhow::Result<Self> {
        let spec: &Spec = &record.run.parameters;
        let polled = |(index, api)| {
            let crashes = spec.crashes_of(index);
            let first_crash = crashes.iter().map(|crash| crash.at.0).min();
            let returns = crashes.iter().all(|crash| crash.length.is_some());
            PolledValidator {
                api,
                first_crash,
                returns,
                is_up: true,
                latest: ValidatorStatus::default(),
                earlier: ValidatorStatus::default(),
            }
        };
        let validators = Api::validators(record)?
            .into_iter()
            .enumerate()
            .map(polled)
            .collect();
        Ok(Self {
            audit: OrderAudit::new(spec.validators).ignoring(spec.byzantine()),
            validators,
        })
    }

    /// A validator that should be up once the faults are over, and is not.
    pub fn missing(&self) -> Option<usize> {
        self.validators
            .iter()
            .position(|validator| validator.returns && !validator.is_up)
    }

    /// Reads every validator's status, and audits what it has committed since the last call.
    pub async fn snapshot(
        &mut self,
        backend: &impl Backend,
        start: Instant,
    ) -> anyhow::Result<Snapshot> {
        let taken = start.elapsed();
        let machine_time = backend.machine_time();
        let polls = self
            .validators
            .iter()
            .enumerate()
            .map(|(index, validator)| validator.poll(self.audit.height(index), start));
        let answers = try_join_all(polls).await?;
        for (index, answer) in answers.into_iter().enumerate() {
            let validator = &mut self.validators[index];
            validator.is_up = answer.is_some();
            let Some((status, order)) = answer else {
                continue;
            };
            let before = &validator.latest;
            // A counter that fell means that the validator has restarted.
            if status.cpu_seconds < before.cpu_seconds
                || status.committed_transactions < before.committed_transactions
            {
                validator.earlier = add_earlier_counts(&validator.earlier, before);
            }
            validator.latest = status;
            self.audit.record(index, order);
        }
        let statuses = self
            .validators
            .iter()
            .map(|validator| add_earlier_counts(&validator.earlier, &validator.latest));
        Ok(Snapshot {
            taken,
            statuses: statuses.collect(),
            machine_time,
        })
    }
}

impl PolledValidator {
    /// Its status, and its commit order above `height`. `None` if it does not answer and may have
    /// been crashed on purpose.
    async fn poll(
        &self,
        height: u64,
        start: Instant,
    ) -> anyhow::Result<Option<(ValidatorStatus, Vec<OrderCheckpoint>)>> {
        let request = async {
            let status: ValidatorStatus = self.api.get("/v1/status").await?;
            let path = format!("/v1/commits?after={height}");
            let order: Vec<OrderCheckpoint> = self.api.get(&path).await?;
            anyhow::Ok((status, order))
        };
        let may_be_crashed = self
            .first_crash
            .is_some_and(|time| start.elapsed() + CRASH_TIMEOUT >= time);
        if may_be_crashed {
            let answer = timeout(CRASH_TIMEOUT, request).await;
            Ok(answer.ok().and_then(Result::ok))
        } else {
            request.await.map(Some)
        }
    }
}

/// `now`, with the counts from before the validator's restarts added.
fn add_earlier_counts(earlier: &ValidatorStatus, now: &ValidatorStatus) -> ValidatorStatus {
    let mut total = now.clone();
    total.blocklist.extend(&earlier.blocklist);
    total.timeouts += earlier.timeouts;
    total.certificates += earlier.certificates;
    total.certificate_bytes += earlier.certificate_bytes;
    total.certify_seconds += earlier.certify_seconds;
    total.cpu_seconds += earlier.cpu_seconds;
    total.core_wait_seconds = now
        .core_wait_seconds
        .map(|wait| wait + earlier.core_wait_seconds.unwrap_or(0.0));
    total.throttled_seconds = now
        .throttled_seconds
        .map(|time| time + earlier.throttled_seconds.unwrap_or(0.0));
    total.retransmissions = now
        .retransmissions
        .map(|count| count + earlier.retransmissions.unwrap_or(0));
    total.adapter_cpu_seconds = now
        .adapter_cpu_seconds
        .map(|time| time + earlier.adapter_cpu_seconds.unwrap_or(0.0));
    total.adapter_peak_rss_bytes = now
        .adapter_peak_rss_bytes
        .max(earlier.adapter_peak_rss_bytes);
    total.peak_rss_bytes = now.peak_rss_bytes.max(earlier.peak_rss_bytes);
    for (activity, seconds) in &earlier.cpu_seconds_by_activity {
        *total
            .cpu_seconds_by_activity
            .entry(activity.clone())
            .or_default() += seconds;
    }
    for (kind, bytes) in &earlier.sent_bytes_by_kind {
        *total.sent_bytes_by_kind.entry(kind.clone()).or_default() += bytes;
    }
    for (content, bytes) in &earlier.sent_bytes_by_content {
        *total
            .sent_bytes_by_content
            .entry(content.clone())
            .or_default() += bytes;
    }
    for (part, seconds) in &earlier.disk_seconds {
        *total.disk_seconds.entry(part.clone()).or_default() += seconds;
    }
    for (cause, seconds) in &earlier.held_seconds {
        *total.held_seconds.entry(cause.clone()).or_default() += seconds;
    }
    let sum = |now: Option<u64>, earlier: Option<u64>| Some(now? + earlier.unwrap_or(0));
    total.busiest_link_bytes = sum(now.busiest_link_bytes, earlier.busiest_link_bytes);
    total.stored_bytes = sum(now.stored_bytes, earlier.stored_bytes);
    total.vote_writes = sum(now.vote_writes, earlier.vote_writes);
    total.execution_seconds = now
        .execution_seconds
        .map(|time| time + earlier.execution_seconds.unwrap_or(0.0));
    total.least_correct_share = [now.least_correct_share, earlier.least_correct_share]
        .into_iter()
        .flatten()
        .reduce(f64::min);
    total
}
