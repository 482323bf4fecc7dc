//! Submits a plan as a workflow, follows it, and downloads its results.

use std::{path::PathBuf, time::Duration};

use anyhow::{Context, anyhow};
use quorumbench_backend_kubernetes::{
    Cluster, volume,
    workflow::{self, Phase, Request},
};
use quorumbench_runner::archive;
use quorumbench_spec::{plan::Plan, quantity::Dollars};

use super::{Arguments, Ending};
use crate::{
    exit::{CommandResult, FAILED, Failure, note},
    progress::Progress,
    stop::Stop,
};

/// What a run takes beyond its load, to start the step's pod and to deploy and remove the
/// committee.
const STEP_OVERHEAD: Duration = Duration::from_secs(12);
const POLL: Duration = Duration::from_secs(1);
/// A laptop's connection may drop for a while during an hour's experiment.
const TOLERATED_ERRORS: usize = 60;

pub(super) async fn run(
    plan: &Plan,
    choose_out: impl FnOnce() -> CommandResult<PathBuf>,
    arguments: &Arguments,
) -> CommandResult<Ending> {
    let cluster = &arguments.target.connect().await?;
    let mut request = Request {
        manifest: plan.manifest.clone(),
        sets: plan.sets.clone(),
        ..Request::default()
    };
    request.check_size().map_err(Failure::BadCall)?;
    // Without this service the results could not be fetched afterwards.
    volume::list(cluster).await?;
    let out = choose_out()?;
    if arguments.resume && out.join(archive::RESULTS).exists() {
        let stored_as = archive::read(&out)
            .map_err(Failure::BadCall)?
            .environment
            .stored_as;
        request.resume = Some(stored_as.ok_or_else(|| {
            Failure::BadCall(anyhow!("--resume: those results are not from a cluster"))
        })?);
    } else {
        archive::claim_empty(&out).map_err(Failure::BadCall)?;
    }

    let mut stop = Stop::listen()?;
    let name = request.submit(cluster, &plan.name).await?;
    let stored_as = request.resume.unwrap_or(name.clone());
    note(&format!(
        "Submitted workflow {name}. Its results stay on the cluster as {stored_as}."
    ));
    let mut interrupted = None;
    let phase = match stop
        .unless_signalled(follow(cluster, plan, &name, &stored_as))
        .await
    {
        Ok(phase) => phase?,
        Err(status) => {
            note("Stopping the workflow; press Ctrl-C again to leave at once.");
            workflow::stop(cluster, &name).await?;
            interrupted = Some(status);
            stop.unless_signalled(follow(cluster, plan, &name, &stored_as))
                .await
                .map_err(Failure::Explained)??
        }
    };
    let progress = volume::progress(cluster, &stored_as)
        .await?
        .filter(|progress| progress.workflow == name);
    if let Some(cost) = progress.as_ref().and_then(|progress| progress.cost_usd) {
        note(&format!("It cost about {}, by list prices.", Dollars(cost)));
    }
    let interrupted = match interrupted {
        None if phase == Phase::Failed => Err(anyhow!(workflow::failure(cluster, &name).await?)),
        interrupted => Ok(interrupted),
    };
    // A workflow that ended before it planned has left nothing to download.
    if progress.is_none() {
        return Err(Failure::Explained(interrupted?.unwrap_or(FAILED)));
    }
    volume::download(cluster, &stored_as, &out).await?;
    Ok(Ending { out, interrupted })
}

/// Shows the progress of workflow `name` until it ends, and returns its last phase.
async fn follow(
    cluster: &Cluster,
    plan: &Plan,
    name: &str,
    stored_as: &str,
) -> anyhow::Result<Phase> {
    let each_run = plan.expected_time() / plan.runs.len() as u32 + STEP_OVERHEAD;
    let mut bar = None;
    let mut label: Option<String> = None;
    let mut shown = 0;
    let mut done_before = None;
    let mut errors = 0;
    let mut was_queued = false;
    loop {
        let polled = async {
            anyhow::Ok((
                workflow::phase(cluster, name).await?,
                volume::progress(cluster, stored_as).await?,
            ))
        };
        match polled.await {
            Err(error) if errors == TOLERATED_ERRORS => {
                return Err(error).context(format!(
                    "lost the cluster; the workflow goes on, so try `quorumbench results fetch {stored_as}` later"
                ));
            }
            Err(_) => errors += 1,
            Ok((phase, stored)) => {
                errors = 0;
                if phase == Phase::Queued && !was_queued {
                    was_queued = true;
                    note("Waiting for an earlier experiment to end.");
                }
                if let Some(stored) = stored.filter(|stored| stored.workflow == name) {
                    let bar = bar.get_or_insert_with(|| {
                        if let Some(idle) = &stored.idle {
                            note(idle);
                        }
                        Progress::new(each_run * stored.runs.saturating_sub(stored.done) as u32)
                    });
                    for line in stored.trials.iter().skip(shown) {
                        bar.line(line);
                    }
                    shown = stored.trials.len();
                    if let Some(current) = stored.current
                        && label.as_ref() != Some(&current)
                    {
                        label = Some(current.clone());
                        bar.begin_run(current, each_run);
                    }
                    if plan.is_simulated {
                        let ended = stored
                            .done
                            .saturating_sub(*done_before.get_or_insert(stored.done));
                        let state = format!("{} of {} done", stored.done, stored.runs);
                        bar.paced(each_run * ended as u32, &state);
                    } else {
                        bar.live(stored.committed_tps);
                    }
                }
                if phase.is_final() {
                    return Ok(phase);
                }
            }
        }
        tokio::time::sleep(POLL).await;
    }
}
