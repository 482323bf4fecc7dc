//! The record that the phases of one trial pass on to each other.

use std::net::SocketAddr;

use anyhow::Context;
use quorumbench_contract::Hex;
use quorumbench_metrics::Labels;
use quorumbench_netmodel::Shaping;
use quorumbench_results::{
    EngineReport, Measurement, NetworkReport,
    observations::{Host, PlacedValidator, Placement},
};
use quorumbench_spec::{Emulator, FaultKind, plan::PlannedRun, trial::Trial};
use serde::{Deserialize, Serialize};

use crate::Emulation;

/// One committee under one rate of load. A search has several.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RunRecord {
    /// The run with this trial's own rate, window and victims.
    pub run: PlannedRun,
    pub rate: u64,
    pub emulation: Emulation,
    /// The labels of its metrics. A trial without labels is not scraped.
    pub labels: Labels,
    /// The source of the token and of every key, so that a repeated phase deals the same ones.
    secret: Hex,
    pub deployment: Option<Deployment>,
    pub engine: Option<EngineReport>,
    pub network: Option<NetworkReport>,
    /// How the network differs from the one that was asked for.
    pub network_fault: Option<String>,
    /// Set by the phase that measures, or by the first that fails.
    pub measurement: Option<Measurement>,
}

impl RunRecord {
    pub fn new(planned: &PlannedRun, trial: Trial) -> anyhow::Result<Self> {
        let mut secret = vec![0; 32];
        getrandom::fill(&mut secret)
            .map_err(|error| anyhow::anyhow!("no randomness for keys: {error}"))?;
        Ok(Self {
            run: planned.for_trial(trial),
            rate: trial.rate,
            emulation: Emulator::None.into(),
            labels: Labels::default(),
            secret: Hex(secret),
            deployment: None,
            engine: None,
            network: None,
            network_fault: None,
            measurement: None,
        })
    }

    /// Whether the validators carry out such a fault, as opposed to the backend.
    pub fn is_left_to_validators(&self, kind: FaultKind) -> bool {
        match kind {
            FaultKind::Crash => false,
            FaultKind::Partition => !self
                .deployment
                .as_ref()
                .is_some_and(|deployment| deployment.cuts_links),
            _ => true,
        }
    }

    /// The links of a validator without faults, if it has to shape them at any time.
    pub fn links(&self, validator: usize, emulator: Emulator) -> Option<Shaping> {
        let spec = &self.run.parameters;
        let reshapes = |kind: FaultKind| self.is_left_to_validators(kind) && kind.reshapes_links();
        if matches!(emulator, Emulator::Builtin | Emulator::Packets) {
            Some(Shaping::of(spec, validator, self.run.seed()))
        } else if spec.faults.iter().any(|fault| reshapes(fault.kind)) {
            Some(Shaping::neutral(
                spec.validators,
                validator,
                self.run.seed(),
            ))
        } else {
            None
        }
    }

    /// A name that is unique to this trial, and is safe to show.
    pub fn name(&self) -> String {
        hex::encode(&self.derive("name")[..5])
    }

    /// The bearer token of the control APIs and of client connections.
    pub fn token(&self) -> String {
        hex::encode(self.derive("token"))
    }

    pub(crate) fn derive(&self, purpose: &str) -> [u8; 32] {
        blake3::keyed_hash(blake3::hash(&self.secret.0).as_bytes(), purpose.as_bytes()).into()
    }

    pub fn deployed(&self) -> anyhow::Result<&Deployment> {
        self.deployment
            .as_ref()
            .context("the committee was not deployed")
    }
}

/// Where a backend has started the validators and the load generators.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Deployment {
    pub validators: Vec<Validator>,
    pub generators: Vec<Generator>,
    pub hosts: Vec<Host>,
    /// Whether the backend can partition the committee.
    pub cuts_links: bool,
}

impl Deployment {
    pub(crate) fn placement(&self) -> Placement {
        let place = |validator: &Validator| PlacedValidator {
            host: validator.host,
            image_digest: validator.image_digest(),
        };
        Placement {
            hosts: self.hosts.clone(),
            validators: self.validators.iter().map(place).collect(),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Validator {
    /// The address of its control API. Its other ports are on the same IP address.
    pub control: SocketAddr,
    /// An index into [`Deployment::hosts`].
    pub host: usize,
    /// What its image resolved to: `repository@digest`, or the digest alone.
    pub image: Option<String>,
}

impl Validator {
    pub fn image_digest(&self) -> Option<String> {
        self.image.as_ref()?.rsplit('@').next().map(String::from)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Generator {
    pub control: SocketAddr,
    /// The validators to which it sends load.
    pub validators: Vec<usize>,
}
