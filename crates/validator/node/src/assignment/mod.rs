//! Checks the assignment and the conditions that the runner sends. Each error names its field.

mod keys;

pub(crate) use keys::Schemes;
use quorumbench_contract::{Assignment, Conditions};
use quorumbench_netmodel::Shaping;
use quorumbench_spec::{Spec, rotation::Rotation, spelling};
use quorumbench_transport::Peer;

const MAX_DELAY_MICROS: u64 = 60_000_000;

pub(crate) struct CheckedAssignment {
    pub assignment: Assignment,
    /// The assignment's parameters, with their defaults filled in.
    pub spec: Spec,
    pub schemes: Schemes,
    pub peers: Vec<Peer>,
    pub rotation: Rotation,
}

/// Takes a while for a large BLS committee, since it checks every proof of possession.
pub(crate) fn check(assignment: Assignment) -> Result<CheckedAssignment, String> {
    let spec = assignment
        .parameters
        .clone()
        .resolved()
        .map_err(|reason| format!("parameters.{reason}"))?;
    if let Some(settings) = &spec.settings
        && let Some(name) = settings.keys().next()
    {
        return Err(format!(
            "settings.{name}: quorumbench's own validator takes no settings; remove them"
        ));
    }
    let size = spec.validators;
    let lists = [
        ("members", assignment.members.len()),
        ("linkKeys", assignment.link_keys.len()),
    ];
    if let Some((field, length)) = lists.iter().find(|(_, length)| *length != size) {
        return Err(format!(
            "{field}: {length} entries for {size} validators; give one for each"
        ));
    }
    if assignment.index >= size {
        return Err(format!("index: use 0 to {}", size - 1));
    }
    let rotation = rotation(&assignment, &spec)?;
    if let Some(shaping) = &assignment.emulation {
        check_shaping(shaping, size)?;
    }
    let peers = keys::peers(&assignment, &spec)?;
    let schemes = keys::load_schemes(&assignment, &spec)?;
    Ok(CheckedAssignment {
        assignment,
        spec,
        schemes,
        peers,
        rotation,
    })
}

fn rotation(assignment: &Assignment, spec: &Spec) -> Result<Rotation, String> {
    let size = spec.validators;
    let stakes = spec.topology().stakes();
    let has_each_once =
        |order: &[usize]| order.len() == size && (0..size).all(|member| order.contains(&member));
    match (&assignment.leaders, &assignment.leader_seed) {
        (None, None) => Ok(Rotation::listed(&stakes)),
        (Some(order), None) if has_each_once(order) => Ok(Rotation::new(&stakes, order)),
        (Some(_), None) => Err(format!(
            "leaders: list the members from 0 to {}, once each",
            size - 1
        )),
        (None, Some(seed)) => match seed.0.as_slice().try_into() {
            Ok(seed) => Ok(Rotation::drawn(&stakes, seed)),
            Err(_) => Err("leaderSeed: it must be 32 bytes".into()),
        },
        (Some(_), Some(_)) => Err("leaderSeed: give either this or `leaders`".into()),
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

pub(crate) fn check_conditions(
    conditions: &Conditions,
    assignment: &Assignment,
) -> Result<(), String> {
    let spec = &assignment.parameters;
    if conditions.emulation.is_some() != assignment.emulation.is_some() {
        return Err("emulation: give it exactly when the assignment has it".into());
    }
    if let Some(shaping) = &conditions.emulation {
        check_shaping(shaping, spec.validators)?;
    }
    for kind in &conditions.behaviours {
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
