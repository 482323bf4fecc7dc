//! Spares later runs the wait for nodes that have twice failed to come.

use quorumbench_spec::{Spec, quantity::Cores};
use serde::{Deserialize, Serialize};

const ATTEMPTS: usize = 2;

/// The runs that found no room, each with its reason.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Shortages(Vec<(Spec, String)>);

impl Shortages {
    pub fn note(&mut self, spec: &Spec, reason: &str) {
        self.0.push((spec.clone(), reason.into()));
    }

    /// Why `spec` is not worth trying, if it needs all that a run without room did. A smaller
    /// committee, or one on other nodes, may still fit.
    pub fn rule_out(&self, spec: &Spec) -> Option<String> {
        let needs_as_much = |failed: &Spec| {
            failed.validators <= spec.validators
                && failed.resources == spec.resources
                && failed.placement == spec.placement
                && failed
                    .topology()
                    .validators()
                    .all(|it| machine(failed, it) == machine(spec, it))
        };
        let (_, reason) = self.0.iter().rfind(|(failed, _)| needs_as_much(failed))?;
        (self.0.len() >= ATTEMPTS).then(|| {
            format!(
                "not tried, since {} runs found no room; resume when there is some. Last, {reason}",
                self.0.len()
            )
        })
    }
}

fn machine(spec: &Spec, validator: usize) -> (Option<&str>, Option<Cores>) {
    let topology = spec.topology();
    (topology.site(validator), topology.cores(validator))
}
