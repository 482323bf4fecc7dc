//! `--engine NAME=PROGRAM`.

use std::ffi::OsString;

use anyhow::{anyhow, ensure};
use quorumbench_backend_local::Engines;
use quorumbench_spec::{engines::OURS, plan::Plan};

#[derive(Clone)]
pub struct EngineFlag {
    name: String,
    command: Vec<OsString>,
}

impl std::str::FromStr for EngineFlag {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (name, command) = text.split_once('=').unwrap_or((text, ""));
        let words = shlex::split(command).ok_or("a quotation mark in PROGRAM is not closed")?;
        if name.is_empty() || words.is_empty() {
            return Err("write NAME=PROGRAM, as in `mine='./validator --fast'`");
        }
        if name == OURS {
            return Err("that is our own validator; give yours another name");
        }
        Ok(Self {
            name: name.into(),
            command: words.into_iter().map(OsString::from).collect(),
        })
    }
}

/// Fails unless each flag is needed, and each of the plans' engines can be started.
pub fn check(flags: &[EngineFlag], plans: &[Plan]) -> anyhow::Result<()> {
    let engines = of(flags);
    ensure!(
        engines.0.len() == flags.len(),
        "--engine: give each name once"
    );
    for name in engines.0.keys() {
        let mut settings = plans.iter().flat_map(|plan| &plan.cells);
        ensure!(
            settings.any(|spec| spec.engine.name == *name),
            "--engine: no run has the engine `{name}`; name it in the manifest, or add `--set engine.name={name}`"
        );
    }
    let mut checked = plans.iter().map(|plan| engines.check(&plan.cells));
    checked.try_for_each(|checked| checked.map_err(|refusal| anyhow!(refusal)))
}

pub fn of(flags: &[EngineFlag]) -> Engines {
    let entry = |flag: &EngineFlag| (flag.name.clone(), flag.command.clone());
    Engines(flags.iter().map(entry).collect())
}
