//! `make cloud-down`: saves, then removes the clusters, what they have left, and the networks.

use std::{collections::BTreeSet, fs, path::PathBuf, time::Duration};

use anyhow::{Context, bail, ensure};
use quorumbench_results::time;

use crate::{
    Options, access,
    aws::{Aws, Caller},
    bucket::{self, Bucket},
    inventory::{self, Footprint},
    leftovers, program,
    save::Hub,
    settings,
    terraform::{self, Terraform, Variables},
};

/// How long a new admin or a new address may take to get access.
const ACCESS_TIMEOUT: Duration = Duration::from_secs(15);

pub struct Down {
    pub options: Options,
    /// Where results go.
    pub out: Option<PathBuf>,
    /// Go on without what cannot be downloaded.
    pub force: bool,
}

pub fn down(request: &Down) -> anyhow::Result<()> {
    let removal = match Removal::open(request) {
        Ok(removal) => removal,
        Err(error) => {
            eprintln!("Nothing was changed; a testbed that exists is still billed.");
            return Err(error);
        }
    };
    let name = &removal.variables.name;
    let removed = removal.confirm().and_then(|()| removal.remove());
    let is_billed = inventory::print_billed(name, &removal.regions);
    eprintln!(
        "The copies of its results stay in {}, for about $0.02 a GB each month.",
        removal.bucket.results_of(name)
    );
    removed?;
    ensure!(
        !is_billed,
        "the rest is not quorumbench's to delete; for a volume, use `aws ec2 delete-volume`"
    );
    removal.remove_records()?;
    eprintln!("The testbed is gone.");
    Ok(())
}

struct Removal<'a> {
    request: &'a Down,
    terraform: Terraform,
    caller: Caller,
    bucket: Bucket,
    variables: Variables,
    /// The regions of the settings, and any others that Terraform's state still has.
    regions: BTreeSet<String>,
    allow: Vec<String>,
    out: PathBuf,
}

impl<'a> Removal<'a> {
    fn open(request: &'a Down) -> anyhow::Result<Self> {
        let options = &request.options;
        program::require(&["terraform", "aws", "kubectl"])?;
        let allow = match &options.allow {
            Some(allow) => settings::ranges(allow)?,
            None => Vec::new(),
        };
        let terraform = Terraform::new(options)?;
        let caller = Caller::identify()?;
        let bucket = Bucket::find(&caller)?;
        settings::restore(options, bucket.as_ref(), false)?;
        let no_testbed = || {
            format!(
                "account {} has no testbed; is AWS_PROFILE the one that made it?",
                caller.account
            )
        };
        ensure!(
            options.settings.exists() && (bucket.is_some() || terraform::has_local_state()?),
            no_testbed()
        );
        let variables = terraform.variables(options)?;
        let bucket = match bucket {
            Some(bucket) => bucket,
            None => Bucket::find_or_create(&caller, variables.hub())?,
        };
        let mut regions = terraform.open(&bucket, &variables.name)?;
        regions.extend(variables.regions.clone());
        let stamp = time::now().replace(['-', ':', 'Z'], "").replace('T', "-");
        let out = request
            .out
            .clone()
            .unwrap_or(format!("results/{}-{stamp}", variables.name).into());
        Ok(Self {
            request,
            terraform,
            caller,
            bucket,
            variables,
            regions,
            allow,
            out,
        })
    }

    fn footprints(&self) -> impl Iterator<Item = Footprint<'_>> {
        self.regions.iter().map(|region| Footprint {
            aws: Aws { region },
            testbed: &self.variables.name,
        })
    }

    fn confirm(&self) -> anyhow::Result<()> {
        if self.terraform.is_approved() {
            return Ok(());
        }
        inventory::print_billed(&self.variables.name, &self.regions);
        eprintln!(
            "This stops every experiment, downloads the results and Prometheus's history into {},\n\
             and destroys testbed {} with the volumes that hold them. Type `yes` to go on:",
            self.out.display(),
            self.variables.name
        );
        let answer = std::io::stdin()
            .lines()
            .next()
            .transpose()?
            .unwrap_or_default();
        ensure!(
            answer.trim() == "yes",
            "nothing was destroyed; TERRAFORM_ARGS=-auto-approve asks no question"
        );
        Ok(())
    }

    fn remove(&self) -> anyhow::Result<()> {
        program::catch_signals()?;
        self.save_or_stop()?;
        // A leaked network interface can keep a node group from being deleted.
        for footprint in self.footprints() {
            leftovers::remove_loose_interfaces(footprint, &footprint.networks()?)?;
        }
        const AGAIN: &str = "run `make cloud-down` again to go on";
        self.terraform
            .destroy(&["module.hub", "module.cluster"])
            .context(AGAIN)?;
        for footprint in self.footprints() {
            let cluster = footprint.cluster();
            ensure!(
                !footprint.has_cluster()?,
                "Terraform's state does not have {cluster}; run this in the checkout that made it"
            );
            leftovers::remove_all(footprint, &self.request.options.namespace).context(AGAIN)?;
        }
        self.terraform.destroy(&[]).context(AGAIN)
    }

    /// Downloads the results. Fails, so that nothing is destroyed, if some would be lost and the
    /// user has not forced it.
    fn save_or_stop(&self) -> anyhow::Result<()> {
        let name = &self.variables.name;
        let hub = Footprint {
            aws: Aws {
                region: self.variables.hub(),
            },
            testbed: name,
        };
        if !hub.has_claimed_volumes()? {
            eprintln!("The hub has no volume, so there is nothing to download.");
            return Ok(());
        }
        let Err(error) = self.save(hub) else {
            return self.bucket.mark(name, bucket::NOTHING_TO_SAVE);
        };
        program::check_interruption()?;
        // Where the hub can still be read, it may have gained results since.
        if !error.is::<PartialDownload>() && self.bucket.has(name, bucket::NOTHING_TO_SAVE)? {
            eprintln!("The hub cannot be read, and holds nothing that has not been downloaded.");
        } else if self.request.force {
            eprintln!("Going on without what could not be downloaded: {error:#}");
        } else {
            bail!(
                "{error:#}\nNot all could be downloaded, so nothing was destroyed. FORCE=1 goes on all the same: the finished \
                 runs are in the bucket too, and Prometheus's history is not"
            );
        }
        Ok(())
    }

    fn save(&self, footprint: Footprint) -> anyhow::Result<()> {
        let cluster = &footprint.cluster();
        ensure!(footprint.has_cluster()?, "cluster {cluster} has gone");
        if !self.allow.is_empty() {
            access::admit(footprint.aws, cluster, &self.allow)?;
        }
        access::connect(footprint.aws, cluster, &self.caller)?;
        let hub = Hub {
            context: cluster,
            namespace: &self.request.options.namespace,
        };
        program::retry(ACCESS_TIMEOUT, || hub.reach()).context(
            "the hub does not answer; if your address has changed, use `make cloud-down ALLOW=your.address/32`",
        )?;
        let names = hub.stop_and_list()?;
        hub.save(&names, &self.out).context(PartialDownload)
    }

    /// Removes the settings from the bucket, and Terraform's output from the checkout.
    fn remove_records(&self) -> anyhow::Result<()> {
        for file in [bucket::NOTHING_TO_SAVE, bucket::SETTINGS] {
            self.bucket.remove(&self.variables.name, file)?;
        }
        let platform = &self.request.options.platform;
        if platform.exists() {
            fs::remove_file(platform)?;
        }
        Ok(())
    }
}

/// The hub has listed its results, and not all of them arrived.
#[derive(Debug)]
struct PartialDownload;

impl std::fmt::Display for PartialDownload {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("downloading")
    }
}
