//! Which cluster a command talks to.

use anyhow::anyhow;
use quorumbench_backend_kubernetes::Cluster;

use crate::exit::{CommandResult, Failure};

#[derive(clap::Args)]
#[command(next_help_heading = "Cluster")]
pub struct Target {
    /// The namespace that quorumbench is installed in [default: quorumbench]
    #[arg(long, short, global = true)]
    namespace: Option<String>,
    /// The kubeconfig context [default: the current one]
    #[arg(long, global = true)]
    pub context: Option<String>,
}

impl Target {
    pub async fn connect(&self) -> CommandResult<Cluster> {
        let namespace = self.namespace.clone().unwrap_or("quorumbench".into());
        let is_plain = namespace
            .bytes()
            .all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'));
        if !is_plain || !(1..=63).contains(&namespace.len()) {
            return Err(Failure::BadCall(anyhow!(
                "--namespace: use lower-case letters, digits and hyphens"
            )));
        }
        Cluster::connect(self.context.clone(), namespace)
            .await
            .map_err(Failure::BadCall)
    }

    /// Refuses these flags in a call that uses no cluster. `needs` is the flag that would make it
    /// use one.
    pub fn refuse(&self, needs: &str) -> CommandResult {
        let flag = if self.namespace.is_some() {
            "--namespace"
        } else if self.context.is_some() {
            "--context"
        } else {
            return Ok(());
        };
        Err(Failure::BadCall(anyhow!(
            "{flag} applies only with {needs}"
        )))
    }
}
