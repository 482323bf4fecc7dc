//! Checks a cluster for everything that a run needs, and says how to mend what is missing.

mod canary;

use anyhow::{Context, anyhow, bail, ensure};
use canary::Canary;
use k8s_openapi::api::authorization::v1::SelfSubjectAccessReview;
use kube::{Api, api::PostParams};
use quorumbench_cloud::Cloud;
use serde_json::{Value, json};

use crate::{
    Cluster,
    client::{if_found, simplify_error},
    kinds::{
        CLAIM, DEPLOYMENT, EXPERIMENT, Kind, NETWORK_CHAOS, PLATFORM, WORKFLOW, WORKFLOW_TEMPLATE,
    },
    nightly, volume,
};

const INSTALL: &str = "run `make install`, or name the namespace that has it with --namespace";

pub enum Finding {
    Check {
        subject: &'static str,
        /// Whether experiments cannot run as installed without it.
        is_vital: bool,
        /// What is wrong, and how to mend it.
        trouble: Option<String>,
    },
    Note(String),
}

pub struct Doctor<'a> {
    pub cluster: &'a Cluster,
    /// Called with each finding as soon as it is known.
    pub report: &'a mut dyn FnMut(Finding),
}

impl Doctor<'_> {
    /// With `canary`, also runs a short experiment, since Chaos Mesh shows what it cannot do only
    /// when asked to. `described` is the cloud that ought to be installed.
    pub async fn examine(&mut self, canary: bool, described: Option<&Cloud>) {
        let cluster = self.cluster;
        let reached = cluster.client.apiserver_version().await.map(drop);
        let reached = reached.context("check `kubectl cluster-info`");
        if !self.required("the API server answers", reached) {
            return;
        }
        let mut ready = self.required(
            "you may submit workflows and read results",
            permissions(cluster).await,
        );
        ready &= self.required(
            "Argo Workflows is installed",
            served(cluster, WORKFLOW, "run `make install ARGO=on`").await,
        );
        let template = object(cluster, WORKFLOW_TEMPLATE, PLATFORM).await.map(drop);
        ready &= self.required("the workflow template is installed", template);
        ready &= self.required(
            "the results volume is bound",
            volume_is_bound(cluster).await,
        );
        ready &= self.required("the controller runs", controller_runs(cluster).await);
        let listed = volume::list(cluster)
            .await
            .map(drop)
            .context("`kubectl port-forward` must work on this cluster");
        ready &= self.required("results can be fetched", listed);
        let cloud = if ready {
            self.examine_cloud(described).await
        } else {
            None
        };

        let without_crd = "`kubectl apply` of a manifest needs it; set the chart's crd.install";
        self.optional(
            "the Experiment CRD is installed",
            served(cluster, EXPERIMENT, without_crd).await,
        );
        let without_chaos = "faults and loss need it; run `make install CHAOS_MESH=on`";
        let has_chaos = self.optional(
            "Chaos Mesh is installed",
            served(cluster, NETWORK_CHAOS, without_chaos).await,
        );
        self.optional(
            "the nightly's manifest is sound",
            nightly::check_manifest(cluster).await,
        );
        if ready && canary {
            self.try_runs(has_chaos, cloud.as_ref()).await;
        }
    }

    /// Checks the other clusters, and returns the installed cloud's description.
    async fn examine_cloud(&mut self, described: Option<&Cloud>) -> Option<Cloud> {
        const REINSTALL: &str =
            "run `make install CLOUD=FILE`, or `make cloud-up` for the AWS testbed";
        let state = match volume::cloud_state(self.cluster).await {
            Ok(state) => state,
            Err(error) => {
                self.optional("the hub reaches any other clusters", Err(error));
                return None;
            }
        };
        if let Some(described) = described {
            let outcome = if json!(described) == json!(state.cloud) {
                Ok(())
            } else {
                Err(anyhow!(REINSTALL))
            };
            self.required("the installation follows the file", outcome);
        }
        let troubles = state.troubles.join("; ");
        let answered = if troubles.is_empty() {
            Ok(())
        } else {
            Err(anyhow!("{troubles}; {REINSTALL}"))
        };
        self.optional("the hub reaches any other clusters", answered);
        if let Some(idle) = state.idle {
            (self.report)(Finding::Note(idle));
        }
        state.cloud
    }

    async fn try_runs(&mut self, has_chaos: bool, cloud: Option<&Cloud>) {
        let subject = if has_chaos {
            "a committee commits through a partition and a crash"
        } else {
            "a committee commits"
        };
        let canary = Canary::in_the_hub(self.cluster, has_chaos)
            .await
            .and_then(Canary::committed);
        let Some(mut canary) = self.check_canary(subject, canary) else {
            return;
        };
        if has_chaos {
            self.optional(
                "Chaos Mesh can delay packets",
                delayed_by_chaos_mesh(&canary),
            );
        }
        if cloud.is_some_and(|cloud| cloud.bucket.is_some()) && canary.has_only_good_runs() {
            // With every run good, only the copy can have failed the workflow.
            let copied = match canary.failure.take() {
                Some(failure) => Err(anyhow!(failure)),
                None => Ok(()),
            };
            self.required("results are copied to the bucket", copied);
        }
        if let Some(cloud) = cloud.filter(|cloud| cloud.clusters.len() > 1) {
            let spread = Canary::in_every_site(self.cluster, cloud)
                .await
                .and_then(Canary::committed);
            let spread = spread
                .context("the pods of all clusters must reach each other by their own addresses");
            let Some(spread) = self.check_canary("a committee commits across all clusters", spread)
            else {
                return;
            };
            canary = spread;
        }
        self.optional(
            "NetworkPolicies fence the validators in",
            is_fenced(&canary),
        );
    }

    fn check_canary(
        &mut self,
        subject: &'static str,
        canary: anyhow::Result<Canary>,
    ) -> Option<Canary> {
        match canary {
            Ok(canary) => {
                self.required(subject, Ok(()));
                Some(canary)
            }
            Err(error) => {
                self.required(subject, Err(error));
                None
            }
        }
    }

    /// Reports a check that experiments cannot run without, and returns whether it passed.
    fn required(&mut self, subject: &'static str, outcome: anyhow::Result<()>) -> bool {
        self.check(subject, true, outcome)
    }

    /// Reports a check that only some features need, and returns whether it passed.
    fn optional(&mut self, subject: &'static str, outcome: anyhow::Result<()>) -> bool {
        self.check(subject, false, outcome)
    }

    fn check(
        &mut self,
        subject: &'static str,
        is_vital: bool,
        outcome: anyhow::Result<()>,
    ) -> bool {
        let trouble = outcome
            .err()
            .map(|error| format!("{:#}", simplify_error(error)));
        let is_fine = trouble.is_none();
        (self.report)(Finding::Check {
            subject,
            is_vital,
            trouble,
        });
        is_fine
    }
}

fn delayed_by_chaos_mesh(canary: &Canary) -> anyhow::Result<()> {
    let network = canary.measurement(1)?.network.as_ref();
    match network.and_then(|network| network.emulator_reason.as_ref()) {
        Some(reason) => bail!("`auto` means the built-in emulator, without loss, since {reason}"),
        None => Ok(()),
    }
}

fn is_fenced(canary: &Canary) -> anyhow::Result<()> {
    let gaps = canary
        .fence_gaps
        .as_ref()
        .context("they could not be tried; see logs/steps.log in the results")?;
    ensure!(
        gaps.is_empty(),
        "{}; use a network plug-in that enforces them before you run an image that you do not trust",
        gaps.join(", ")
    );
    Ok(())
}

async fn served(cluster: &Cluster, kind: Kind, advice: &str) -> anyhow::Result<()> {
    ensure!(
        cluster.serves(kind).await?,
        "the cluster does not know {}.{}; {advice}",
        kind.plural,
        kind.group
    );
    Ok(())
}

async fn object(cluster: &Cluster, kind: Kind, name: &str) -> anyhow::Result<Value> {
    let found = if_found(cluster.api(kind).get(name).await)?;
    Ok(found
        .with_context(|| {
            format!(
                "namespace {} has no {} {name}; {INSTALL}",
                cluster.namespace, kind.name
            )
        })?
        .data)
}

async fn permissions(cluster: &Cluster) -> anyhow::Result<()> {
    let needed = [
        ("create", WORKFLOW.group, WORKFLOW.plural, ""),
        ("get", WORKFLOW.group, WORKFLOW.plural, ""),
        ("patch", WORKFLOW.group, WORKFLOW.plural, ""),
        ("get", "", "pods", "portforward"),
    ];
    for (verb, group, resource, subresource) in needed {
        let wanted = json!({"namespace": cluster.namespace, "verb": verb, "group": group, "resource": resource, "subresource": subresource});
        let review: SelfSubjectAccessReview =
            serde_json::from_value(json!({"spec": {"resourceAttributes": wanted}}))?;
        let review = Api::all(cluster.client.clone())
            .create(&PostParams::default(), &review)
            .await?;
        ensure!(
            review.status.is_some_and(|status| status.allowed),
            "you may not {verb} {resource} {subresource}; have the Role quorumbench-user bound to you"
        );
    }
    Ok(())
}

async fn volume_is_bound(cluster: &Cluster) -> anyhow::Result<()> {
    let volumes =
        object(cluster, DEPLOYMENT, PLATFORM).await?["spec"]["template"]["spec"]["volumes"].take();
    let claim = volumes[0]["persistentVolumeClaim"]["claimName"]
        .as_str()
        .unwrap_or_default();
    let is_bound = object(cluster, CLAIM, claim).await?["status"]["phase"] == "Bound";
    ensure!(
        is_bound,
        "claim {claim} is not bound; give the cluster a default StorageClass, or set the chart's results.storageClass"
    );
    Ok(())
}

async fn controller_runs(cluster: &Cluster) -> anyhow::Result<()> {
    let is_ready = object(cluster, DEPLOYMENT, PLATFORM).await?["status"]["availableReplicas"] == 1;
    let namespace = &cluster.namespace;
    ensure!(
        is_ready,
        "see `kubectl -n {namespace} describe pods`; the nodes must be able to pull the images from `make push`"
    );
    Ok(())
}
