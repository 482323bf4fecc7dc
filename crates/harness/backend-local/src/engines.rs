//! Which program is the validator of a run, and what this machine cannot do for another than ours.

use std::{
    collections::BTreeMap,
    ffi::OsString,
    path::{Path, PathBuf},
};

use anyhow::{Context, bail};
use quorumbench_spec::{Emulator, Spec, engines::OURS, support::Refusal};

use crate::auto_emulation;

/// The commands that `--engine` gives, by the engine's name.
#[derive(Clone, Default)]
pub struct Engines(pub BTreeMap<String, Vec<OsString>>);

pub(crate) enum Launch {
    Ours,
    /// Our adapter, round the stock program at this path.
    Adapted(PathBuf),
    /// A program with its arguments, which keeps the contract itself.
    Foreign(Vec<OsString>),
}

impl Engines {
    pub(crate) fn launch(&self, spec: &Spec) -> anyhow::Result<Launch> {
        let name = &spec.engine.name;
        let shipped = spec.shipped_engine();
        let Some(command) = self.0.get(name) else {
            return match shipped {
                _ if name == OURS => Ok(Launch::Ours),
                Some(engine) => which::which(engine.program).map(Launch::Adapted).ok().with_context(|| {
                    format!(
                        "`{}` is not on PATH; install it with `make {name}`, or name it with `--engine {name}=PROGRAM`",
                        engine.program
                    )
                }),
                None => bail!(
                    "quorumbench ships `cometbft` and `commonware`; say how `{name}` starts with `--engine {name}=PROGRAM`"
                ),
            };
        };
        let program = Path::new(&command[0]);
        let path = which::which(program)
            .ok()
            .with_context(|| format!("`{}` is no program that can be run", program.display()))?;
        // A stock program does not keep the contract.
        let file = program.file_name().unwrap_or_default().to_string_lossy();
        if command.len() == 1 && shipped.is_some_and(|engine| file.starts_with(engine.program)) {
            return Ok(Launch::Adapted(path));
        }
        Ok(Launch::Foreign(command.clone()))
    }

    /// Fails unless the validator of every setting can be started.
    pub fn check(&self, settings: &[Spec]) -> Result<(), Refusal> {
        let auto = auto_emulation(settings);
        for spec in settings {
            let launch = self
                .launch(spec)
                .map_err(|error| Refusal::new("engine.name", error.to_string()))?;
            if !matches!(launch, Launch::Ours) && auto.of(spec).emulator == Emulator::Packets {
                return Err(no_packets(spec));
            }
        }
        Ok(())
    }
}

fn no_packets(spec: &Spec) -> Refusal {
    let reason = format!(
        "the packet emulator, which `loss`, `noDelay: false` or `congestionControl` needs in any setting of the experiment, cannot run `{}`; \
         use `--backend kubernetes`",
        spec.engine.name
    );
    Refusal::new(spec.needs_packets().unwrap_or("network.emulator"), reason)
}

pub(crate) fn limits(spec: &Spec) -> Result<(), Refusal> {
    if !spec.has_foreign_engine() {
        return Ok(());
    }
    if spec.network.is_lossy() || spec.network.emulator == Emulator::Packets {
        return Err(no_packets(spec));
    }
    let topology = spec.topology();
    // The limiter pauses one process, and an engine may be several.
    match topology
        .validators()
        .find(|it| topology.cores(*it).is_some())
    {
        None => Ok(()),
        Some(limited) => {
            let reason = format!(
                "the local backend cannot limit the cores of `{}`; remove this, or use `--backend kubernetes`",
                spec.engine.name
            );
            Err(Refusal::new(topology.cores_field(limited), reason))
        }
    }
}
