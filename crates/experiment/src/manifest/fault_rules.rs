//! The limits on planned faults.

use std::{collections::BTreeSet, time::Duration};

use super::problem::Finding;
use crate::{
    quantity::{Count, Span},
    spec::{Fault, FaultKind, Spec},
};

const MAX_FAULTS: usize = 32;

pub(super) fn check(spec: &Spec) -> Vec<Finding> {
    if spec.faults.len() > MAX_FAULTS {
        return vec![Finding::new("faults", format!("list at most {MAX_FAULTS}"))];
    }
    let finding = |(index, fault): (usize, &Fault)| {
        let (field, message) = mistake(spec, fault, &spec.faults[..index])?;
        Some(Finding::new(format!("faults[{index}].{field}"), message))
    };
    spec.faults.iter().enumerate().filter_map(finding).collect()
}

fn mistake(spec: &Spec, fault: &Fault, earlier: &[Fault]) -> Option<(&'static str, String)> {
    let (size, stakes, load_end) = (spec.validators, spec.stakes(), Span(spec.warmup.0 + spec.duration.0));
    let victims = fault.victims(&stakes);
    let most = if fault.kind == FaultKind::Partition { size - 1 } else { size };
    let chooser = if fault.ids.is_some() { "ids" } else { "validators" };
    let overlaps = |other: &Fault| {
        let end = |fault: &Fault| fault.end().unwrap_or(Duration::MAX);
        [fault.kind, other.kind] == [FaultKind::Crash; 2]
            && (other.at.0 <= end(fault) && fault.at.0 <= end(other))
            && other.victims(&stakes).iter().any(|victim| victims.contains(victim))
    };
    if fault.validators.is_some() == fault.ids.is_some() {
        Some((chooser, "give either `validators`, as in `1` or `f`, or `ids`, as in `[0, 2]`".into()))
    } else if victims.iter().any(|id| *id >= size) || BTreeSet::from_iter(&victims).len() < victims.len() {
        Some((chooser, format!("name validators from 0 to {}, once each", size - 1)))
    } else if !(1..=most).contains(&victims.len())
        || matches!(fault.validators, Some(Count::Exactly(count)) if count > most)
    {
        Some((chooser, format!("this must come to 1 to {most} validators")))
    } else if fault.at >= load_end {
        Some(("at", format!("the window ends at {load_end}; begin earlier")))
    } else if fault.length.is_some_and(|length| length < Span::millis(100)) {
        Some(("for", "use 100ms or more, or leave it out for a fault that lasts".into()))
    } else if fault.end() > Some(load_end.0) {
        Some(("for", format!("the window ends at {load_end}; end earlier, or leave it out for a fault that lasts")))
    } else if earlier.iter().any(overlaps) {
        Some(("at", "an earlier crash has one of these validators down then; leave time between them".into()))
    } else {
        None
    }
}
