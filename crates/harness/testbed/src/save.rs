//! Downloads what the hub's volumes hold. It needs no other cluster.

use std::{
    fs::{self, File},
    path::Path,
    process::Command,
};

use anyhow::Context;
use quorumbench_backend_kubernetes::{Cluster, volume};

use crate::program;

const PROMETHEUS: &str = "deployment/quorumbench-prometheus";

pub struct Hub<'a> {
    pub context: &'a str,
    pub namespace: &'a str,
}

impl Hub<'_> {
    pub fn reach(&self) -> anyhow::Result<()> {
        program::output(
            self.kubectl()
                .args(["get", "--raw=/version", "--request-timeout=20s"]),
        )
        .map(drop)
    }

    /// Stops every experiment first, so that nothing is added meanwhile, and gives the names of the
    /// results.
    pub fn stop_and_list(&self) -> anyhow::Result<Vec<String>> {
        let workflows = [
            "delete",
            "cronworkflows.argoproj.io,workflows.argoproj.io",
            "--timeout=3m",
        ];
        program::output(
            self.kubectl()
                .args(workflows)
                .arg("--selector=app.kubernetes.io/name=quorumbench"),
        )?;
        let stored = self.with_cluster(async |cluster| volume::list(cluster).await)?;
        Ok(stored
            .into_iter()
            .filter(|stored| stored.runs > 0)
            .map(|stored| stored.name)
            .collect())
    }

    /// Downloads the results `names` and Prometheus's history. It goes on after a failure, since
    /// the rest are still worth having.
    pub fn save(&self, names: &[String], out: &Path) -> anyhow::Result<()> {
        fs::create_dir_all(out).with_context(|| format!("OUT: {}", out.display()))?;
        let mut outcome = Ok(());
        for name in names {
            program::check_interruption()?;
            let folder = out.join(name);
            match self.with_cluster(async |cluster| volume::download(cluster, name, &folder).await)
            {
                Ok(_) => eprintln!("Downloaded {}", folder.display()),
                Err(error) => outcome = Err(error.context(name.clone())),
            }
        }
        outcome.and(self.save_history(out).context("Prometheus's history"))
    }

    fn with_cluster<T>(
        &self,
        work: impl AsyncFn(&Cluster) -> anyhow::Result<T>,
    ) -> anyhow::Result<T> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        runtime.block_on(async {
            work(&Cluster::connect(Some(self.context.into()), self.namespace.into()).await?).await
        })
    }

    fn save_history(&self, out: &Path) -> anyhow::Result<()> {
        let find = ["get", PROMETHEUS, "--ignore-not-found", "-o=name"];
        let found = program::output(self.kubectl().args(find))?;
        if found.is_empty() {
            return Ok(());
        }
        // An earlier attempt's copy stays until this one is whole.
        let file = out.join("prometheus.tar");
        let partial = out.join("prometheus.tar.tmp");
        let pack = [
            "exec",
            PROMETHEUS,
            "--container=prometheus-server",
            "--",
            "tar",
            "-c",
            "-C",
            "/data",
            ".",
        ];
        program::run(self.kubectl().args(pack).stdout(File::create(&partial)?))?;
        fs::rename(partial, &file)?;
        eprintln!("Downloaded {}", file.display());
        Ok(())
    }

    fn kubectl(&self) -> Command {
        let mut command = Command::new("kubectl");
        command.args([
            format!("--context={}", self.context),
            format!("--namespace={}", self.namespace),
        ]);
        command
    }
}
