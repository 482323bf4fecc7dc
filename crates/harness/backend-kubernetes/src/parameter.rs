//! How a manifest gets to a workflow's first step, in the parameter `manifest`.
//!
//! A short one is the parameter itself, in base64, in which Argo and Kubernetes find nothing to
//! expand. A long one cannot be: the parameter ends up in an environment variable, which Linux
//! limits to 128 KiB, and three times in the Workflow, which Argo limits to 1 MiB with the status
//! of all its runs. So it goes into a ConfigMap, and the parameter is `configmap:NAME`.

use std::time::Duration;

use anyhow::{Context, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use crate::{Cluster, client::poll_until, kinds::CONFIG_MAP, workflow::Owner};

pub(crate) const MAX_INLINE_BYTES: usize = 32 << 10;
const REFERENCE: &str = "configmap:";
const KEY: &str = "manifest";
/// The ConfigMap is made after the workflow, which owns it.
const CONFIG_MAP_TIMEOUT: Duration = Duration::from_secs(30);

fn is_long(manifest: &str) -> bool {
    manifest.len() > MAX_INLINE_BYTES
}

/// The parameter for the workflow named `workflow`.
pub(crate) fn value(manifest: &str, workflow: &str) -> String {
    if is_long(manifest) {
        format!("{REFERENCE}{workflow}")
    } else {
        BASE64_STANDARD.encode(manifest)
    }
}

/// The ConfigMap that [`value`] names, if it names one. It is deleted with its workflow.
pub(crate) fn config_map(manifest: &str, Owner { name, uid }: &Owner) -> Option<Value> {
    is_long(manifest).then(|| {
        let owner = json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "Workflow", "name": name, "uid": uid});
        json!({
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": name, "ownerReferences": [owner]},
            "immutable": true,
            "data": {KEY: manifest},
        })
    })
}

pub(crate) fn from_base64(text: &str) -> Option<String> {
    let base64: String = text.split_whitespace().collect();
    String::from_utf8(BASE64_STANDARD.decode(base64).ok()?).ok()
}

/// The manifest that the parameter holds or names.
pub(crate) async fn read(cluster: &Cluster, value: &str) -> anyhow::Result<String> {
    let Some(name) = value.strip_prefix(REFERENCE) else {
        return inline(value);
    };
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "-.".contains(c);
    ensure!(
        name.starts_with(char::is_alphanumeric) && name.chars().all(is_plain),
        "write `{REFERENCE}NAME`, with the name of a ConfigMap"
    );
    let api = cluster.api(CONFIG_MAP);
    let exists = async || Ok(api.get_metadata_opt(name).await?.is_some());
    ensure!(
        poll_until(CONFIG_MAP_TIMEOUT, exists).await?,
        "namespace {} has no ConfigMap {name}",
        cluster.namespace
    );
    let found = api.get(name).await?;
    let manifest = found.data["data"][KEY].as_str().map(String::from);
    manifest.with_context(|| {
        format!("ConfigMap {name} has no key `{KEY}`; create it with --from-file={KEY}=FILE")
    })
}

pub(crate) fn inline(value: &str) -> anyhow::Result<String> {
    let manifest = from_base64(value).filter(|text| !text.is_empty());
    let manifest =
        manifest.context("give the file in base64, as in -p manifest=\"$(base64 < FILE)\"")?;
    ensure!(
        !is_long(&manifest),
        "it is over 32 KiB; put it under the key `{KEY}` of a ConfigMap, and pass `{REFERENCE}NAME`"
    );
    Ok(manifest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_manifest_is_the_parameter_and_a_long_one_goes_with_its_workflow() {
        let owner = Owner {
            name: "a-1".into(),
            uid: "u".into(),
        };
        let short = "ō".repeat(MAX_INLINE_BYTES / 2);
        assert_eq!(inline(&value(&short, "a-1")).unwrap(), short);
        assert_eq!(config_map(&short, &owner), None);

        let long = short + "x";
        let holder = config_map(&long, &owner).unwrap();
        assert_eq!(value(&long, "a-1"), "configmap:a-1");
        assert_eq!(holder["metadata"]["name"], "a-1");
        assert_eq!(holder["metadata"]["ownerReferences"][0]["uid"], "u");
        assert_eq!(holder["data"]["manifest"], long);
        let refusal = inline(&BASE64_STANDARD.encode(long)).unwrap_err();
        assert!(refusal.to_string().contains("configmap:NAME"));
    }
}
