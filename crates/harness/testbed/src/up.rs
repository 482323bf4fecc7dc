//! `make cloud-up`: checks, then Terraform, then the images and the charts.

use std::{collections::BTreeSet, fs, process::Command};

use anyhow::{Context, anyhow, ensure};
use quorumbench_cloud::Cloud;
use quorumbench_results::time;
use quorumbench_spec::quantity::Dollars;

use crate::{
    Options, access,
    aws::{Aws, Caller, GLOBAL, none_on_error},
    bucket::{self, Bucket},
    inventory::{self, Footprint},
    preflight, program, settings,
    terraform::{Terraform, Variables},
};

pub struct Up {
    pub options: Options,
    /// The name of a file in `terraform/testbeds`.
    pub testbed: Option<String>,
    /// Where budget alerts go, with commas between them.
    pub emails: Option<String>,
}

pub fn up(request: &Up) -> anyhow::Result<()> {
    let mut creation = match Creation::open(request) {
        Ok(creation) => creation,
        Err(error) => {
            eprintln!("Nothing was changed; a testbed that exists is still billed.");
            return Err(error);
        }
    };
    program::catch_signals()?;
    let made = creation.make();
    inventory::print_billed(&creation.variables.name, &creation.regions);
    made
}

struct Creation<'a> {
    options: &'a Options,
    terraform: Terraform,
    caller: Caller,
    variables: Variables,
    /// The regions of the settings, and any others that Terraform's state still has.
    regions: BTreeSet<String>,
}

impl<'a> Creation<'a> {
    fn open(request: &'a Up) -> anyhow::Result<Self> {
        let Up {
            options,
            testbed,
            emails,
        } = request;
        program::require(&["terraform", "aws", "kubectl", "helm", "jq", "make"])?;
        let terraform = Terraform::new(options)?;
        let caller = Caller::identify()?;
        settings::restore(options, Bucket::find(&caller)?.as_ref(), testbed.is_some())?;
        settings::choose(options, testbed.as_deref(), emails.as_deref())?;
        let variables = terraform.variables(options)?;
        Ok(Self {
            options,
            regions: variables.regions.iter().cloned().collect(),
            terraform,
            caller,
            variables,
        })
    }

    fn make(&mut self) -> anyhow::Result<()> {
        let platforms = self.check().context("nothing was created")?;
        let name = &self.variables.name;
        let hub = Footprint {
            aws: Aws {
                region: self.variables.hub(),
            },
            testbed: name,
        };
        let bucket = Bucket::find_or_create(&self.caller, hub.aws.region)?;
        let in_state = self.terraform.open(&bucket, name)?;
        ensure!(
            !in_state.is_empty() || !hub.has_cluster()?,
            "the account has a cluster {}, and no state of it; run this in the checkout that made it, or set another `name`",
            hub.cluster()
        );
        self.regions.extend(in_state);

        bucket.upload(name, bucket::SETTINGS, &self.options.settings)?;
        if !hub.has_claimed_volumes()? {
            bucket.mark(name, bucket::NOTHING_TO_SAVE)?;
        }
        create_node_groups_role()?;
        self.terraform.apply(&bucket, &self.options.namespace)?;
        let cloud = self.install(&platforms)?;
        bucket.remove(name, bucket::NOTHING_TO_SAVE)?;

        eprintln!(
            "The testbed is ready. Each finished run is copied to {}.",
            bucket.results_of(name)
        );
        if let Some(hourly) = cloud.standing_hourly(&time::now()) {
            eprintln!(
                "While idle, it costs {} an hour, or {} a month.",
                Dollars(hourly),
                Dollars(hourly * 730.0)
            );
        }
        Ok(())
    }

    /// Checks the account and builds the images. Returns the make variable that names their
    /// platforms.
    fn check(&self) -> anyhow::Result<String> {
        let platforms = format!(
            "PLATFORMS={}",
            Vec::from_iter(preflight::check(&self.variables)?).join(",")
        );
        self.terraform.prepare()?;
        let built = program::run(Command::new("make").args(["images", &platforms]));
        built.context("the images could not be built; is Docker or Podman running?")?;
        Ok(platforms)
    }

    fn install(&self, platforms: &str) -> anyhow::Result<Cloud> {
        let description = self.terraform.platform()?;
        fs::write(&self.options.platform, &description)?;
        let cloud = Cloud::parse(&description)
            .map_err(|problem| anyhow!("Terraform's output: {problem}"))?;
        // The hub last, so that its context stays the current one.
        for cluster in cloud.clusters.iter().rev() {
            access::connect(
                Aws {
                    region: &cluster.site,
                },
                &cluster.context,
                &self.caller,
            )?;
        }
        let registry = cloud
            .registry
            .as_deref()
            .context("Terraform's output names no registry")?;
        let hub = Aws {
            region: self.variables.hub(),
        };
        let password = program::output(&mut hub.command("ecr get-login-password", &[]))?;
        let registry = format!("REGISTRY={registry}");
        program::run_with_input(
            Command::new("make").args(["login", &registry, "USERNAME=AWS"]),
            &password,
        )?;
        let described = format!("CLOUD={}", self.options.platform.display());
        program::run(
            Command::new("make").args(["push", "install", &registry, platforms, &described]),
        )?;
        Ok(cloud)
    }
}

/// Creates the service-linked role for node groups. EKS would create it with an account's first
/// group, but groups that start at once race for it.
fn create_node_groups_role() -> anyhow::Result<()> {
    let role = GLOBAL.call(
        "iam get-role",
        &["--role-name", "AWSServiceRoleForAmazonEKSNodegroup"],
    );
    if none_on_error("NoSuchEntity", role)?.is_none() {
        GLOBAL.call(
            "iam create-service-linked-role",
            &["--aws-service-name", "eks-nodegroup.amazonaws.com"],
        )?;
    }
    Ok(())
}
