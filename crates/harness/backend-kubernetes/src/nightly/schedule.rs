//! The CronWorkflow that starts the nights.

use anyhow::Context;
use kube::{ResourceExt, api::DynamicObject};
use parking_lot::Mutex;
use quorumbench_results::time::unix_now;

use crate::{Cluster, client::if_found, kinds::CRON_WORKFLOW, parameter, steps};

const NAME: &str = "quorumbench-nightly";
const OVERDUE_ANNOTATION: &str = "quorumbench.io/overdue-hours";

/// What the controller last saw of the CronWorkflow, from which it tells when a night is overdue.
#[derive(Default)]
pub struct Schedule(Mutex<Seen>);

#[derive(Clone, Copy, Default)]
enum Seen {
    #[default]
    NotYet,
    /// The CronWorkflow is missing or suspended, or has no valid overdue annotation.
    Idle,
    /// `since` is when it became active, in Unix seconds. `grace` is how many seconds may pass
    /// without a night.
    Active { since: i64, grace: i64 },
}

async fn find(cluster: &Cluster) -> anyhow::Result<Option<DynamicObject>> {
    Ok(if_found(cluster.api(CRON_WORKFLOW).get(NAME).await)?)
}

impl Schedule {
    pub(crate) async fn refresh(&self, cluster: &Cluster) -> anyhow::Result<()> {
        let cron = find(cluster)
            .await?
            .filter(|cron| cron.data["spec"]["suspend"] != true);
        let mut seen = self.0.lock();
        let active = cron.and_then(|cron| {
            let since = match *seen {
                Seen::NotYet => cron.creation_timestamp()?.0.as_second(),
                Seen::Idle => unix_now(),
                Seen::Active { since, .. } => since,
            };
            let hours: u16 = cron.annotations().get(OVERDUE_ANNOTATION)?.parse().ok()?;
            Some(Seen::Active {
                since,
                grace: 3_600 * i64::from(hours),
            })
        });
        *seen = active.unwrap_or(Seen::Idle);
        Ok(())
    }

    /// The Unix time after which the next night is overdue: infinite when none is scheduled, and
    /// `None` before the first refresh.
    pub(crate) fn due(&self, last_night: Option<i64>) -> Option<f64> {
        match *self.0.lock() {
            Seen::NotYet => None,
            Seen::Idle => Some(f64::INFINITY),
            Seen::Active { since, grace } => {
                Some((since.max(last_night.unwrap_or(since)) + grace) as f64)
            }
        }
    }
}

/// Plans the nightly's manifest now, so that a mistake in it does not wait for the night to show.
pub(crate) async fn check_manifest(cluster: &Cluster) -> anyhow::Result<()> {
    let Some(cron) = find(cluster).await? else {
        return Ok(());
    };
    let parameters = cron.data["spec"]["workflowSpec"]["arguments"]["parameters"].as_array();
    let value = |name: &str| parameters?.iter().find(|it| it["name"] == name)?["value"].as_str();
    let checked = || {
        let manifest = parameter::inline(value("manifest").unwrap_or_default());
        let manifest = manifest.context("parameter `manifest`")?;
        let plan = steps::with_sets(manifest, value("sets").unwrap_or_default())?.plan()?;
        anyhow::Ok(super::check_plan(&plan)?)
    };
    checked().context("correct the chart's nightly.validators, nightly.sets or nightly.manifest")
}
