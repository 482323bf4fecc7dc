//! Polls the validators, also across their planned crashes.

use std::time::Duration;

use futures::future::try_join_all;
use quorumbench_contract::{OrderCheckpoint, ValidatorStatus};
use quorumbench_spec::Spec;
use tokio::time::{Instant, timeout};

use crate::{Backend, RunRecord, api::Api};
use quorumbench_analysis::OrderAudit;
use quorumbench_results::observations::Snapshot;

const CRASHED_PATIENCE: Duration = Duration::from_secs(2);

pub(super) struct Watch {
    pub audit: OrderAudit,
    validators: Vec<Watched>,
}

struct Watched {
    api: Api,
    /// When its first planned crash begins, from the start of load.
    first_crash: Option<Duration>,
    returns: bool,
    is_up: bool,
    /// The last status of this life, and the sum of those before it.
    latest: ValidatorStatus,
    earlier: ValidatorStatus,
}

impl Watch {
    pub fn new(record: &RunRecord) -> anyhow::Result<Self> {
        let spec: &Spec = &record.run.parameters;
        let watched = |(index, api)| {
            let crashes = spec.crashes_of(index);
            let first_crash = crashes.iter().map(|crash| crash.at.0).min();
            let returns = crashes.iter().all(|crash| crash.length.is_some());
            Watched {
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
            .map(watched)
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

    pub async fn look(
        &mut self,
        backend: &impl Backend,
        start: Instant,
    ) -> anyhow::Result<Snapshot> {
        let taken = start.elapsed();
        let machine_time = backend.machine_time();
        let answers = try_join_all(self.validators.iter().enumerate().map(
            async |(index, validator)| {
                let ask = async {
                    let status: ValidatorStatus = validator.api.get("/v1/status").await?;
                    let path = format!("/v1/commits?after={}", self.audit.height(index));
                    anyhow::Ok((
                        status,
                        validator.api.get::<Vec<OrderCheckpoint>>(&path).await?,
                    ))
                };
                match validator.first_crash {
                    Some(time) if start.elapsed() + CRASHED_PATIENCE >= time => {
                        Ok(timeout(CRASHED_PATIENCE, ask)
                            .await
                            .ok()
                            .and_then(Result::ok))
                    }
                    _ => ask.await.map(Some),
                }
            },
        ));
        for (index, answer) in answers.await?.into_iter().enumerate() {
            let validator = &mut self.validators[index];
            validator.is_up = answer.is_some();
            let Some((status, order)) = answer else {
                continue;
            };
            let before = &validator.latest;
            if status.cpu_seconds < before.cpu_seconds
                || status.committed_transactions < before.committed_transactions
            {
                validator.earlier = over_lives(&validator.earlier, before);
            }
            validator.latest = status;
            self.audit.record(index, order);
        }
        let statuses = self
            .validators
            .iter()
            .map(|validator| over_lives(&validator.earlier, &validator.latest));
        Ok(Snapshot {
            taken,
            statuses: statuses.collect(),
            machine_time,
        })
    }
}

/// `now`, with the counts of the lives before it added.
fn over_lives(earlier: &ValidatorStatus, now: &ValidatorStatus) -> ValidatorStatus {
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
    total.least_correct_share = [now.least_correct_share, earlier.least_correct_share]
        .into_iter()
        .flatten()
        .reduce(f64::min);
    total
}
