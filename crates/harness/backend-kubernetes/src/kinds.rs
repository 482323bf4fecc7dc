//! The kinds and labels that quorumbench uses in a cluster.

use anyhow::Context;
use kube::api::{ApiResource, GroupVersionKind};
use quorumbench_spec::{Topology, topology::regions::is_site_name};
use serde_json::Value;

/// On everything that belongs to a committee.
pub(crate) const TRIAL_LABEL: &str = "quorumbench.io/trial";
pub(crate) const WORKFLOW_LABEL: &str = "quorumbench.io/workflow-uid";
pub(crate) const VALIDATOR_LABEL: &str = "quorumbench.io/validator";
pub(crate) const REGION_LABEL: &str = "quorumbench.io/region";
/// The name of the platform's WorkflowTemplate and Deployment.
pub(crate) const PLATFORM: &str = "quorumbench";
pub(crate) const CONTROLLER_PODS: &str =
    "app.kubernetes.io/name=quorumbench,app.kubernetes.io/component=controller";
pub(crate) const METRICS_PORT: u16 = 8080;

/// The value of [`REGION_LABEL`], which is empty without sites. A label cannot hold any text, so
/// `New York` becomes `Site.N`, where N is its first validator. No plain name has that form.
pub(crate) fn region_label(topology: Topology, validator: usize) -> String {
    match topology.site(validator) {
        None => String::new(),
        Some(site) if is_site_name(site) => site.into(),
        site => {
            let first = (0..validator).find(|other| topology.site(*other) == site);
            format!("Site.{}", first.unwrap_or(validator))
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Kind {
    pub group: &'static str,
    pub version: &'static str,
    pub name: &'static str,
    pub plural: &'static str,
}

const fn kind(
    group: &'static str,
    version: &'static str,
    name: &'static str,
    plural: &'static str,
) -> Kind {
    Kind {
        group,
        version,
        name,
        plural,
    }
}

pub(crate) const POD: Kind = kind("", "v1", "Pod", "pods");
pub(crate) const SECRET: Kind = kind("", "v1", "Secret", "secrets");
pub(crate) const CONFIG_MAP: Kind = kind("", "v1", "ConfigMap", "configmaps");
pub(crate) const CLAIM: Kind = kind("", "v1", "PersistentVolumeClaim", "persistentvolumeclaims");
pub(crate) const DEPLOYMENT: Kind = kind("apps", "v1", "Deployment", "deployments");
pub(crate) const NETWORK_POLICY: Kind = kind(
    "networking.k8s.io",
    "v1",
    "NetworkPolicy",
    "networkpolicies",
);
pub(crate) const EXPERIMENT: Kind = kind("quorumbench.io", "v1alpha1", "Experiment", "experiments");
pub(crate) const WORKFLOW: Kind = kind("argoproj.io", "v1alpha1", "Workflow", "workflows");
pub(crate) const WORKFLOW_TEMPLATE: Kind = kind(
    "argoproj.io",
    "v1alpha1",
    "WorkflowTemplate",
    "workflowtemplates",
);
pub(crate) const CRON_WORKFLOW: Kind =
    kind("argoproj.io", "v1alpha1", "CronWorkflow", "cronworkflows");
pub(crate) const NETWORK_CHAOS: Kind =
    kind("chaos-mesh.org", "v1alpha1", "NetworkChaos", "networkchaos");
pub(crate) const POD_CHAOS: Kind = kind("chaos-mesh.org", "v1alpha1", "PodChaos", "podchaos");

impl Kind {
    pub fn resource(self) -> ApiResource {
        ApiResource::from_gvk_with_plural(
            &GroupVersionKind::gvk(self.group, self.version, self.name),
            self.plural,
        )
    }

    pub fn of(object: &Value) -> anyhow::Result<Self> {
        let created = [
            POD,
            SECRET,
            CONFIG_MAP,
            NETWORK_POLICY,
            WORKFLOW,
            NETWORK_CHAOS,
            POD_CHAOS,
        ];
        created
            .into_iter()
            .find(|kind| object["kind"] == kind.name)
            .with_context(|| format!("unexpected kind {}", object["kind"]))
    }
}
