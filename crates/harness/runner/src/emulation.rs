//! Which emulator shapes a run's network. `auto` means one emulator throughout an experiment, since
//! figures from two emulators cannot be compared.

use std::fmt;

use quorumbench_results::{Results, Run};
use quorumbench_spec::{Emulator, Spec, spelling};
use serde::{Deserialize, Serialize};

/// The emulator that was chosen, and why.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Emulation {
    /// Never [`Emulator::Auto`].
    pub emulator: Emulator,
    /// Why it is not the one that the backend prefers.
    pub reason: Option<String>,
}

impl Emulation {
    /// The emulation for one setting of an experiment in which `auto` means `self`.
    pub fn of(&self, spec: &Spec) -> Self {
        let chosen = match spec.network.emulator {
            Emulator::Auto => self.clone(),
            named => named.into(),
        };
        // The packet emulator has a cost of its own, so its baseline runs through it too.
        if spec.topology().is_shaped() || chosen.emulator == Emulator::Packets {
            chosen
        } else {
            Emulator::None.into()
        }
    }

    /// What `auto` has meant in these results.
    pub fn stored(results: &Results) -> Option<Emulator> {
        let automatic = results
            .runs
            .iter()
            .filter(|run| run.parameters.network.emulator == Emulator::Auto);
        automatic
            .filter_map(Run::emulator)
            .find(|emulator| *emulator != Emulator::None)
    }

    /// Fails if new runs would use another emulator than the stored `results` did.
    pub fn check_continues(&self, results: &Results) -> anyhow::Result<()> {
        match Self::stored(results).filter(|stored| *stored != self.emulator) {
            Some(stored) => anyhow::bail!(
                "the stored runs used the emulator {}, and the new ones would use {self}; start new results",
                spelling(&stored)
            ),
            None => Ok(()),
        }
    }
}

impl From<Emulator> for Emulation {
    fn from(emulator: Emulator) -> Self {
        Self {
            emulator,
            reason: None,
        }
    }
}

impl fmt::Display for Emulation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&spelling(&self.emulator))?;
        if let Some(reason) = &self.reason {
            write!(f, ", since {reason}")?;
        }
        Ok(())
    }
}
