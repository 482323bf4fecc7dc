//! Calls AWS through its command line, which knows every way in which a user may be signed in.

use std::process::Command;

use anyhow::Context;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use crate::program;

/// Where the account's global services answer.
pub const GLOBAL: Aws = Aws {
    region: "us-east-1",
};
/// The tag on everything that belongs to a testbed. Its value is the testbed's name.
pub const TESTBED_TAG: &str = "quorumbench.io/testbed";

#[derive(Clone, Copy)]
pub struct Aws<'a> {
    pub region: &'a str,
}

impl Aws<'_> {
    /// `call` is a service and an operation, as in `ec2 describe-volumes`.
    pub fn command(self, call: &str, arguments: &[&str]) -> Command {
        let mut command = Command::new("aws");
        command.args(call.split(' ')).args(arguments).args([
            "--region",
            self.region,
            "--output",
            "json",
        ]);
        command.env("AWS_PAGER", "");
        command
    }

    /// Makes the call, and ignores its answer.
    pub fn call(self, call: &str, arguments: &[&str]) -> anyhow::Result<()> {
        program::output(&mut self.command(call, arguments)).map(drop)
    }

    /// The part of the answer at `pointer`, as in `/Quota/Value`.
    pub fn query<T: DeserializeOwned>(
        self,
        call: &str,
        arguments: &[&str],
        pointer: &str,
    ) -> anyhow::Result<T> {
        let printed = program::output(&mut self.command(call, arguments))?;
        let read = || {
            // An empty list may be printed as nothing at all.
            let mut answer: Value = if printed.trim().is_empty() {
                Value::Null
            } else {
                serde_json::from_str(&printed)?
            };
            serde_json::from_value(
                answer
                    .pointer_mut(pointer)
                    .map(Value::take)
                    .unwrap_or_default(),
            )
        };
        read().with_context(|| format!("reading the answer to `aws {call}`"))
    }

    /// Like `query`, for a list that AWS may leave out when it is empty.
    pub fn list<T: DeserializeOwned>(
        self,
        call: &str,
        arguments: &[&str],
        pointer: &str,
    ) -> anyhow::Result<Vec<T>> {
        Ok(self
            .query::<Option<_>>(call, arguments, pointer)?
            .unwrap_or_default())
    }

    pub fn instances(self, filters: &[&str]) -> anyhow::Result<Vec<Instance>> {
        #[derive(Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct Reservation {
            instances: Vec<Instance>,
        }
        let arguments = [&["--filters"], filters].concat();
        let reservations: Vec<Reservation> =
            self.list("ec2 describe-instances", &arguments, "/Reservations")?;
        Ok(reservations
            .into_iter()
            .flat_map(|reservation| reservation.instances)
            .collect())
    }
}

/// `None` when AWS answers with the error `code`.
pub fn none_on_error<T>(code: &str, answer: anyhow::Result<T>) -> anyhow::Result<Option<T>> {
    match answer {
        Err(error) if error.to_string().contains(&format!("({code})")) => Ok(None),
        answer => answer.map(Some),
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Caller {
    pub account: String,
    pub arn: String,
}

impl Caller {
    pub fn identify() -> anyhow::Result<Self> {
        let caller = GLOBAL.query("sts get-caller-identity", &[], "");
        caller.context("AWS does not know who you are; sign in with `aws login` or `aws configure`, or set AWS_PROFILE")
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Instance {
    pub instance_type: String,
    /// Absent for an on-demand instance.
    pub instance_lifecycle: Option<String>,
    #[serde(default)]
    pub cpu_options: CpuOptions,
    #[serde(default)]
    pub tags: Tags,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct CpuOptions {
    pub core_count: u64,
    pub threads_per_core: u64,
}

#[derive(Default, Deserialize)]
pub struct Tags(Vec<Tag>);

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Tag {
    key: String,
    value: String,
}

impl Tags {
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0
            .iter()
            .find(|tag| tag.key == key)
            .map(|tag| tag.value.as_str())
    }
}
