//! The costs of one run, in the form in which they are charged.

use quorumbench_experiment::{
    costs::{Costs, HostCosts, SchemeCosts, Timing},
    spec::Spec,
};

use crate::Nanos;

fn nanos(micros: f64) -> Nanos {
    (1e3 * micros) as Nanos
}

pub(crate) struct Prices {
    host: HostCosts,
    /// By the number of signers.
    pub operations: Vec<Operations>,
}

#[derive(Clone, Copy)]
pub(crate) struct Operations {
    pub sign: Nanos,
    pub verify: Nanos,
    pub combine: Nanos,
    pub verify_certificate: Nanos,
    /// What each message after the first adds to that.
    pub further_message: Nanos,
}

impl Prices {
    /// `costs` must cover `spec`.
    pub fn new(costs: &Costs, spec: &Spec) -> Self {
        let rows = costs.of(&spec.signatures);
        let [sign, verify] = [rows[0].sign, rows[0].verify].map(|timing| nanos(timing.micros));
        let operations = (0..=spec.validators).map(|signers| {
            let at = |of: fn(&SchemeCosts) -> Timing| {
                costs.interpolate(&spec.signatures, |row| of(row).micros, signers).map_or(0, nanos)
            };
            let verify_certificate = at(|row| row.verify_certificate);
            let further_message = at(|row| row.verify_split_certificate).saturating_sub(verify_certificate);
            Operations { sign, verify, combine: at(|row| row.combine), verify_certificate, further_message }
        });
        let is_emulated = spec.network.is_shaped() || spec.faults.iter().any(|fault| fault.kind.reshapes_links());
        let emulation = if is_emulated && spec.simulation.shared_cores.is_some() { costs.host.emulation } else { 0.0 };
        Self { host: HostCosts { emulation, ..costs.host }, operations: operations.collect() }
    }

    pub fn event(&self) -> Nanos {
        nanos(self.host.event)
    }

    /// Writing to a socket, or reading from one, `times` over with `bytes` in all.
    pub fn transfer(&self, times: u64, bytes: u64) -> Nanos {
        nanos(times as f64 * self.host.message + bytes as f64 / 1e3 * self.host.message_per_kb)
    }

    pub fn emulation(&self) -> Nanos {
        nanos(self.host.emulation)
    }

    pub fn hash(&self, bytes: u64) -> Nanos {
        nanos(bytes as f64 / 1e3 * self.host.hash_per_kb)
    }

    pub fn store(&self, bytes: u64) -> Nanos {
        nanos(self.host.store + bytes as f64 / 1e3 * self.host.store_per_kb)
    }

    pub fn sync(&self) -> Nanos {
        nanos(self.host.sync)
    }
}
