//! `quorumbench cloud`: checks a description of clusters, and makes or removes the AWS testbed.

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};
use quorumbench_backend_kubernetes::contexts;
use quorumbench_cloud::Cloud;
use quorumbench_testbed::{Down, Options, Up};

use super::runtime;
use crate::{
    exit::{CommandResult, Failure, say},
    price::read_cloud,
};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Check a platform.json and that its contexts answer, and print it with what they add
    Check { file: PathBuf },
    /// Make the AWS testbed and install on it, as `make cloud-up` does
    Up {
        /// One of terraform/testbeds; needed the first time
        #[arg(long, env = "TESTBED")]
        testbed: Option<String>,
        /// Where budget alerts go [default: git's user.email]
        #[arg(long, env = "EMAIL")]
        email: Option<String>,
        #[command(flatten)]
        testbed_arguments: TestbedArguments,
    },
    /// Download the AWS testbed's results and destroy it, as `make cloud-down` does
    Down {
        /// Where results go [default: results/NAME-TIME]
        #[arg(long, env = "OUT", value_name = "DIR")]
        out: Option<String>,
        /// 1 to go on without what cannot be downloaded
        #[arg(long, env = "FORCE")]
        force: Option<String>,
        #[command(flatten)]
        testbed_arguments: TestbedArguments,
    },
}

#[derive(clap::Args)]
struct TestbedArguments {
    /// The public addresses that may reach the clusters, with commas between them
    #[arg(long, env = "ALLOW")]
    allow: Option<String>,
    /// Which of the account's testbeds is meant, where this checkout has no settings
    #[arg(long, env = "TESTBED_NAME")]
    name: Option<String>,
    /// The namespace that quorumbench is installed in
    #[arg(long, env = "NAMESPACE", default_value = "quorumbench")]
    namespace: String,
    /// The file of Terraform's variables
    #[arg(
        long,
        env = "SETTINGS",
        value_name = "FILE",
        default_value = "terraform/testbed.auto.tfvars"
    )]
    settings: PathBuf,
    /// Where Terraform's output is kept
    #[arg(
        long,
        env = "CLOUD",
        value_name = "FILE",
        default_value = "terraform/platform.json"
    )]
    cloud: PathBuf,
    /// For Terraform's `apply` and `destroy`
    #[arg(
        long,
        env = "TERRAFORM_ARGS",
        default_value = "",
        allow_hyphen_values = true
    )]
    terraform_args: String,
}

impl From<TestbedArguments> for Options {
    fn from(arguments: TestbedArguments) -> Self {
        Self {
            settings: arguments.settings,
            platform: arguments.cloud,
            name: given(arguments.name),
            allow: given(arguments.allow),
            namespace: arguments.namespace,
            terraform_arguments: arguments
                .terraform_args
                .split_whitespace()
                .map(String::from)
                .collect(),
        }
    }
}

/// Treats an empty variable as unset, as `make` does.
fn given(value: Option<String>) -> Option<String> {
    value.filter(|value| !value.is_empty())
}

pub fn main(Arguments { action }: Arguments) -> CommandResult {
    match action {
        Action::Check { file } => {
            let cloud = read_with_contexts(&file)?;
            runtime(1)?.block_on(contexts::reach_all(&cloud))?;
            say(&serde_json::to_string_pretty(&cloud)?);
        }
        Action::Up {
            testbed,
            email,
            testbed_arguments,
        } => {
            let options = testbed_arguments.into();
            quorumbench_testbed::up(&Up {
                options,
                testbed: given(testbed),
                emails: given(email),
            })?;
        }
        Action::Down {
            out,
            force,
            testbed_arguments,
        } => {
            let force = match given(force).as_deref() {
                None => false,
                Some("1") => true,
                Some(_) => return Err(Failure::BadCall(anyhow!("FORCE: use 1, or leave it out"))),
            };
            let out = given(out).map(PathBuf::from);
            quorumbench_testbed::down(&Down {
                options: testbed_arguments.into(),
                out,
                force,
            })?;
        }
    }
    Ok(())
}

pub fn read_with_contexts(file: &Path) -> CommandResult<Cloud> {
    contexts::complete(read_cloud(file)?)
        .with_context(|| file.display().to_string())
        .map_err(Failure::BadCall)
}
