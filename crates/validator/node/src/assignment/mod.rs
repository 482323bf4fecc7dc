//! Checks the assignment that the runner sends. Each error names its field.

mod keys;

pub(crate) use keys::Schemes;
use quorumbench_contract::Assignment;
use quorumbench_spec::{Spec, rotation::Rotation};
use quorumbench_transport::Peer;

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
    assignment.check_sizes(spec.validators)?;
    let rotation = rotation(&assignment, &spec)?;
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
