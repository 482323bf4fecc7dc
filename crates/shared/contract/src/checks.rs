//! What any validator checks of an assignment and of its conditions. Each error names its field.

use quorumbench_netmodel::Shaping;
use quorumbench_spec::spelling;

use crate::{Assignment, Conditions};

const MAX_DELAY_MICROS: u64 = 60_000_000;

impl Assignment {
    /// Whether its parts fit a committee of `size`.
    pub fn check_sizes(&self, size: usize) -> Result<(), String> {
        let lists = [
            ("members", self.members.len()),
            ("linkKeys", self.link_keys.len()),
        ];
        if let Some((field, length)) = lists.iter().find(|(_, length)| *length != size) {
            return Err(format!(
                "{field}: {length} entries for {size} validators; give one for each"
            ));
        }
        if self.index >= size {
            return Err(format!("index: use 0 to {}", size - 1));
        }
        match &self.emulation {
            Some(shaping) => check_shaping(shaping, size),
            None => Ok(()),
        }
    }
}

impl Conditions {
    pub fn check(&self, assignment: &Assignment) -> Result<(), String> {
        let spec = &assignment.parameters;
        if self.emulation.is_some() != assignment.emulation.is_some() {
            return Err("emulation: give it exactly when the assignment has it".into());
        }
        if let Some(shaping) = &self.emulation {
            check_shaping(shaping, spec.validators)?;
        }
        for kind in &self.behaviours {
            let victims = spec.victims_of(|fault| fault.kind == *kind);
            if !kind.is_byzantine() || !victims.contains(&assignment.index) {
                return Err(format!(
                    "behaviours: parameters.faults plans no `{}` behaviour here",
                    spelling(kind)
                ));
            }
        }
        Ok(())
    }
}

fn check_shaping(shaping: &Shaping, size: usize) -> Result<(), String> {
    if shaping.delay_micros.len() != size {
        return Err(format!(
            "delayMicros: {} entries for {size} validators; give one for each",
            shaping.delay_micros.len()
        ));
    }
    let mut delays = shaping.delay_micros.iter().chain([&shaping.jitter_micros]);
    if delays.any(|micros| *micros > MAX_DELAY_MICROS) {
        return Err(format!(
            "emulation: use delays of at most {MAX_DELAY_MICROS} microseconds"
        ));
    }
    if shaping.cut.len() >= size || shaping.cut.iter().any(|peer| *peer >= size) {
        return Err(format!(
            "cut: list other validators, from 0 to {}, once each",
            size - 1
        ));
    }
    Ok(())
}
