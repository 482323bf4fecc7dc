//! The account's bucket, which outlives every testbed.
//!
//! `testbeds/NAME/` has a testbed's state and settings, and `results/NAME/` its results.

use std::{fs, path::Path};

use crate::aws::{Aws, Caller, GLOBAL};

pub const STATE: &str = "terraform.tfstate";
pub const SETTINGS: &str = "settings.tfvars";
/// A marker that exists while the hub's volumes hold nothing that the user lacks: before the first
/// install, and after a download.
pub const NOTHING_TO_SAVE: &str = "nothing-to-save";

pub struct Bucket {
    pub name: String,
    pub region: String,
}

impl Bucket {
    /// Looks only among the account's own buckets, so that a stranger's of the same name is never
    /// used.
    pub fn find(caller: &Caller) -> anyhow::Result<Option<Self>> {
        let name = name(caller);
        let own: Vec<serde_json::Value> = GLOBAL.list("s3api list-buckets", &[], "/Buckets")?;
        if !own.iter().any(|bucket| bucket["Name"] == name) {
            return Ok(None);
        }
        let region: Option<String> = GLOBAL.query(
            "s3api get-bucket-location",
            &["--bucket", &name],
            "/LocationConstraint",
        )?;
        Ok(Some(Self {
            name,
            region: region.unwrap_or(GLOBAL.region.into()),
        }))
    }

    /// S3 keeps a new bucket private and encrypted by itself.
    pub fn find_or_create(caller: &Caller, region: &str) -> anyhow::Result<Self> {
        let bucket = match Self::find(caller)? {
            Some(bucket) => bucket,
            None => {
                let bucket = Self {
                    name: name(caller),
                    region: region.into(),
                };
                let location = format!("--create-bucket-configuration=LocationConstraint={region}");
                // S3 refuses to be told its default region.
                let arguments: &[&str] = if region == GLOBAL.region {
                    &[]
                } else {
                    &[&location]
                };
                bucket.call("s3api create-bucket", arguments)?;
                bucket
            }
        };
        bucket.call(
            "s3api put-bucket-versioning",
            &["--versioning-configuration", "Status=Enabled"],
        )?;
        Ok(bucket)
    }

    pub fn key(testbed: &str, file: &str) -> String {
        format!("testbeds/{testbed}/{file}")
    }

    /// The names of the testbeds that have been made and not yet removed.
    pub fn testbeds(&self) -> anyhow::Result<Vec<String>> {
        let name = |key: &String| {
            Some(
                key.strip_prefix("testbeds/")?
                    .strip_suffix(SETTINGS)?
                    .strip_suffix('/')?
                    .into(),
            )
        };
        Ok(self.keys("testbeds/")?.iter().filter_map(name).collect())
    }

    pub fn has(&self, testbed: &str, file: &str) -> anyhow::Result<bool> {
        let key = Self::key(testbed, file);
        Ok(self.keys(&key)?.contains(&key))
    }

    pub fn read(&self, testbed: &str, file: &str) -> anyhow::Result<String> {
        let folder = tempfile::tempdir()?;
        let copy = folder.path().join(file);
        self.call(
            "s3api get-object",
            &["--key", &Self::key(testbed, file), &copy.to_string_lossy()],
        )?;
        Ok(fs::read_to_string(copy)?)
    }

    pub fn upload(&self, testbed: &str, file: &str, source: &Path) -> anyhow::Result<()> {
        self.call(
            "s3api put-object",
            &[
                "--key",
                &Self::key(testbed, file),
                "--body",
                &source.to_string_lossy(),
            ],
        )
    }

    /// Creates an empty file.
    pub fn mark(&self, testbed: &str, file: &str) -> anyhow::Result<()> {
        self.call("s3api put-object", &["--key", &Self::key(testbed, file)])
    }

    pub fn remove(&self, testbed: &str, file: &str) -> anyhow::Result<()> {
        self.call("s3api delete-object", &["--key", &Self::key(testbed, file)])
    }

    pub fn results_of(&self, testbed: &str) -> String {
        format!("s3://{}/results/{testbed}/", self.name)
    }

    fn keys(&self, prefix: &str) -> anyhow::Result<Vec<String>> {
        let arguments = ["--bucket", &self.name, "--prefix", prefix];
        let objects: Vec<serde_json::Value> =
            self.aws()
                .list("s3api list-objects-v2", &arguments, "/Contents")?;
        Ok(objects
            .iter()
            .filter_map(|object| object["Key"].as_str().map(String::from))
            .collect())
    }

    fn call(&self, call: &str, arguments: &[&str]) -> anyhow::Result<()> {
        self.aws().call(
            call,
            &[&["--bucket", self.name.as_str()], arguments].concat(),
        )
    }

    fn aws(&self) -> Aws<'_> {
        Aws {
            region: &self.region,
        }
    }
}

/// The bucket's name, which `terraform/main.tf` derives in the same way.
fn name(caller: &Caller) -> String {
    format!("quorumbench-{}", caller.account)
}
