//! Calls Terraform, whose state is in the account's bucket.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, absolute},
    process::Command,
};

use anyhow::{Context, ensure};
use serde::Deserialize;
use serde_json::Value;

use crate::{
    Options,
    bucket::{self, Bucket},
    program,
};

pub const FOLDER: &str = "terraform";

/// The variables that matter before anything is made.
#[derive(Deserialize)]
pub struct Variables {
    pub name: String,
    pub regions: Vec<String>,
    pub validator_instance_type: String,
    pub hub_instance_type: String,
    pub system_instance_type: String,
    pub max_validators_per_region: u64,
}

const VARIABLES_OUTPUT: &str = r#"output "variables" {
  value = {
    name                      = var.name
    regions                   = var.regions
    validator_instance_type   = var.validator_instance_type
    hub_instance_type         = var.hub_instance_type
    system_instance_type      = var.system_instance_type
    max_validators_per_region = var.max_validators_per_region
  }
}"#;

impl Variables {
    pub fn hub(&self) -> &str {
        &self.regions[0]
    }
}

pub struct Terraform {
    /// The settings, and then the user's own arguments.
    arguments: Vec<String>,
}

impl Terraform {
    pub fn new(options: &Options) -> anyhow::Result<Self> {
        ensure!(
            Path::new(FOLDER).join("main.tf").exists(),
            "run this from the root of a checkout of quorumbench"
        );
        let settings = format!("-var-file={}", absolute(&options.settings)?.display());
        Ok(Self {
            arguments: std::iter::once(settings)
                .chain(options.terraform_arguments.clone())
                .collect(),
        })
    }

    pub fn is_approved(&self) -> bool {
        self.arguments.iter().any(|argument| {
            argument.trim_start_matches('-').trim_end_matches("=true") == "auto-approve"
        })
    }

    /// Has Terraform itself check the variables and fill in their defaults, in a folder without
    /// resources.
    pub fn variables(&self, options: &Options) -> anyhow::Result<Variables> {
        let folder = tempfile::tempdir()?;
        for entry in fs::read_dir(FOLDER)? {
            let name = entry?.file_name();
            let text = name.to_string_lossy();
            if text == "variables.tf" || text.ends_with(".tfvars") || text.ends_with(".tfvars.json")
            {
                fs::copy(Path::new(FOLDER).join(&name), folder.path().join(&name))?;
            }
        }
        fs::write(folder.path().join("output.tf"), VARIABLES_OUTPUT)?;
        let mut apply = command_in(folder.path());
        apply
            .args(["apply", "-auto-approve", "-input=false", "-no-color"])
            .args(self.variable_arguments()?);
        program::output(&mut apply).with_context(|| options.settings.display().to_string())?;
        let printed =
            program::output(command_in(folder.path()).args(["output", "-json", "variables"]))?;
        let variables: Variables = serde_json::from_str(&printed)?;
        let is_meant = options
            .name
            .as_ref()
            .is_none_or(|name| *name == variables.name);
        ensure!(
            is_meant,
            "TESTBED_NAME: {} is for testbed {}",
            options.settings.display(),
            variables.name
        );
        Ok(variables)
    }

    /// The `-var` and `-var-file` arguments alone, with absolute paths.
    fn variable_arguments(&self) -> anyhow::Result<Vec<String>> {
        let mut found = Vec::new();
        let mut arguments = self.arguments.iter();
        while let Some(argument) = arguments.next() {
            let (flag, value) = match argument.split_once('=') {
                Some((flag, value)) => (flag, value),
                None if argument.contains("-var") => (
                    argument.as_str(),
                    arguments.next().map_or("", String::as_str),
                ),
                None => continue,
            };
            match flag.trim_start_matches('-') {
                "var" => found.push(format!("-var={value}")),
                "var-file" => found.push(format!(
                    "-var-file={}",
                    absolute(Path::new(FOLDER).join(value))?.display()
                )),
                _ => {}
            }
        }
        Ok(found)
    }

    /// Checks Terraform's version and fetches the provider.
    pub fn prepare(&self) -> anyhow::Result<()> {
        program::output(command().args(["init", "-input=false", "-backend=false", "-no-color"]))
            .map(drop)
    }

    /// Moves a state that is still in the checkout into the bucket, and gives the regions of what
    /// the state holds.
    pub fn open(&self, bucket: &Bucket, testbed: &str) -> anyhow::Result<BTreeSet<String>> {
        let has_local_state = has_local_state()?;
        if has_local_state && bucket.has(testbed, bucket::STATE)? {
            ensure!(
                resources(&bucket.read(testbed, bucket::STATE)?)?.is_empty(),
                "both {FOLDER}/{} and bucket {} hold a state of testbed {testbed}; move the file away if it is the older",
                bucket::STATE,
                bucket.name
            );
        }
        let mut init = command();
        init.args(["init", "-input=false", "-no-color"]);
        init.args(if has_local_state {
            &["-migrate-state", "-force-copy"][..]
        } else {
            &["-reconfigure"]
        });
        let key = Bucket::key(testbed, bucket::STATE);
        for (name, value) in [
            ("bucket", &bucket.name),
            ("region", &bucket.region),
            ("key", &key),
        ] {
            init.arg(format!("-backend-config={name}={value}"));
        }
        program::output(&mut init)?;
        if has_local_state {
            eprintln!("Moved Terraform's state to s3://{}/{key}.", bucket.name);
        }
        let state = program::output(command().args(["state", "pull"]))?;
        let region = |resource: &Value| resource["attributes"]["region"].as_str().map(String::from);
        Ok(resources(&state)?.iter().filter_map(region).collect())
    }

    pub fn apply(&self, bucket: &Bucket, namespace: &str) -> anyhow::Result<()> {
        let known = [
            format!("-var=bucket_region={}", bucket.region),
            format!("-var=namespace={namespace}"),
        ];
        program::run(command().arg("apply").args(known).args(&self.arguments))
    }

    /// Destroys the `targets`, or everything if there are none.
    pub fn destroy(&self, targets: &[&str]) -> anyhow::Result<()> {
        let targets = targets.iter().map(|target| format!("-target={target}"));
        program::run(
            command()
                .args(["destroy", "-auto-approve"])
                .args(targets)
                .args(&self.arguments),
        )
    }

    pub fn platform(&self) -> anyhow::Result<String> {
        program::output(command().args(["output", "-json", "platform"]))
    }
}

pub fn has_local_state() -> anyhow::Result<bool> {
    let file = Path::new(FOLDER).join(bucket::STATE);
    Ok(file.exists() && !resources(&fs::read_to_string(file)?)?.is_empty())
}

/// Every instance of a managed resource. A state that has been moved, or never written, is empty.
fn resources(state: &str) -> anyhow::Result<Vec<Value>> {
    if state.trim().is_empty() {
        return Ok(Vec::new());
    }
    let state: Value = serde_json::from_str(state).context("reading Terraform's state")?;
    let managed = state["resources"]
        .as_array()
        .into_iter()
        .flatten()
        .filter(|it| it["mode"] == "managed");
    Ok(managed
        .filter_map(|resource| resource["instances"].as_array())
        .flatten()
        .cloned()
        .collect())
}

fn command() -> Command {
    command_in(Path::new(FOLDER))
}

fn command_in(folder: &Path) -> Command {
    let mut command = Command::new("terraform");
    command.arg(format!("-chdir={}", folder.display()));
    command
}
