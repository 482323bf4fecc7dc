//! The file through which a running trial tells the exporter about itself.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

use quorumbench_metrics::live::Trial;
use quorumbench_results::time::unix_now;
use quorumbench_spec::{Spec, spelling, trial::Timing};

use crate::{Live, RunRecord};

const FILE: &str = ".live.json";
/// The file expires this long after the trial's latest end, in case its runner is killed.
const SPARE_SECONDS: i64 = 120;

/// Posts the trial that is under load in its results folder, until it is dropped. Watching must not
/// spoil a run, so a write that fails is passed over and none is synced.
pub struct LiveFile {
    path: PathBuf,
    spec: Spec,
    trial: Trial,
    posted: RefCell<Option<Trial>>,
}

impl LiveFile {
    pub fn new(folder: &Path, record: &RunRecord) -> Self {
        let spec = &record.run.parameters;
        let labels = record.labels.clone();
        let deployment = record.deployment.clone().unwrap_or_default();
        let validators = deployment.validators.iter().enumerate();
        let validators = validators
            .map(|(index, validator)| (validator.control, labels.of_validator(spec, index)));
        let generators = deployment
            .generators
            .iter()
            .map(|generator| (generator.control, labels.clone()));
        let relayed = validators
            .chain(generators)
            .filter(|(address, _)| address.ip().is_loopback())
            .collect();
        let expires = unix_now() + Timing::of(spec).end.as_secs() as i64 + SPARE_SECONDS;
        let trial = Trial {
            labels,
            relayed,
            expires,
            ..Trial::default()
        };
        Self {
            path: folder.join(FILE),
            spec: spec.clone(),
            trial,
            posted: RefCell::default(),
        }
    }

    pub fn post(&self, live: &Live) {
        let mut victims: BTreeMap<String, BTreeSet<usize>> = BTreeMap::new();
        for (index, fault) in self.spec.faults.iter().enumerate() {
            // A kind that is not in force is listed too, with no victims.
            let of_kind = victims.entry(spelling(&fault.kind)).or_default();
            if live.faults.contains(&index) {
                of_kind.extend(fault.victims(self.spec.topology()));
            }
        }
        let faulty = victims
            .into_iter()
            .map(|(kind, victims)| (kind, victims.len()))
            .collect();
        let trial = Trial {
            stage: live.stage,
            faulty,
            ..self.trial.clone()
        };
        let previous = self.posted.replace(Some(trial.clone()));
        if previous.as_ref() != Some(&trial) {
            let unfinished = self.path.with_extension("tmp");
            let json = serde_json::to_vec(&trial).unwrap_or_default();
            _ = fs::write(&unfinished, json).and_then(|()| fs::rename(&unfinished, &self.path));
        }
    }

    pub fn read(folder: &Path) -> Option<Trial> {
        let trial: Trial = serde_json::from_slice(&fs::read(folder.join(FILE)).ok()?).ok()?;
        (trial.expires > unix_now()).then_some(trial)
    }
}

impl Drop for LiveFile {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.path);
    }
}
