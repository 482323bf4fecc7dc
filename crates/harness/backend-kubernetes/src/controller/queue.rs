//! Ends the workflows that were stopped while they waited for their turn. Argo ignores `Stop` for
//! such a workflow, and after `Terminate` it calls it Succeeded.

use std::collections::HashSet;

use kube::{ResourceExt, api::ListParams};
use parking_lot::Mutex;

use crate::{
    Cluster,
    kinds::WORKFLOW,
    workflow::{self, PHASE_LABEL},
};

/// Selects quorumbench's workflows, since a cluster's own Argo may have others in the namespace.
const OURS: &str = "app.kubernetes.io/name=quorumbench";

#[derive(Default)]
pub(super) struct Queue {
    /// The uids of workflows that did succeed, so that each is read whole only once.
    succeeded: Mutex<HashSet<String>>,
}

impl Queue {
    pub async fn end_stopped(&self, cluster: &Cluster) -> anyhow::Result<()> {
        let waiting = ListParams::default().labels(&format!("{OURS},{PHASE_LABEL}=Pending"));
        for queued in cluster.api(WORKFLOW).list(&waiting).await? {
            if queued.data["spec"]["shutdown"] == "Stop" {
                workflow::terminate(cluster, &queued.name_any()).await?;
            }
        }
        let mut succeeded = HashSet::new();
        for ended in workflow::list(cluster, &format!("{OURS},{PHASE_LABEL}=Succeeded")).await? {
            let is_known = self.succeeded.lock().contains(&ended.uid);
            if is_known
                || workflow::phase(cluster, &ended.name).await? == workflow::Phase::Succeeded
            {
                succeeded.insert(ended.uid);
            } else {
                workflow::mark_never_started(cluster, &ended.name).await?;
            }
        }
        *self.succeeded.lock() = succeeded;
        Ok(())
    }
}
