//! Says in words what a spec's committee and faults come to.

use std::{cmp::Reverse, collections::BTreeSet, ops::RangeInclusive};

use crate::{Fault, Spec, Topology, plan::PlannedRun, quantity::Count};

pub(crate) fn of(spec: &Spec) -> Vec<String> {
    let topology = spec.topology();
    let mut notes = Vec::new();
    if spec.committee.members.is_some() {
        notes.push(committee(spec));
    }
    if !topology.sites().is_empty()
        && (spec.committee.has_sites() || spec.network.round_trips.is_some())
    {
        notes.extend(round_trips(topology));
    }
    notes.extend(machines(topology));
    let is_indirect = |fault: &Fault| {
        fault.validators == Some(Count::Tolerated) || fault.site.is_some() || fault.stake.is_some()
    };
    let faults = spec.faults.iter().enumerate();
    notes.extend(
        faults
            .filter(|(_, fault)| is_indirect(fault))
            .map(|(index, _)| fault(spec, index)),
    );
    notes
}

fn committee(spec: &Spec) -> String {
    let topology = spec.topology();
    let mut stakes = topology.stakes();
    stakes.sort_by_key(|stake| Reverse(*stake));
    let tolerated = topology.tolerated_stake();
    let mut held = 0;
    let within_f = stakes.iter().take_while(|stake| {
        held += **stake;
        held <= tolerated
    });
    let name = spec
        .committee
        .name
        .as_ref()
        .map_or(String::new(), |name| format!(" {name}"));
    format!(
        "committee{name}: {} validators; a third of the stake is held by the largest {}",
        topology.size(),
        within_f.count() + 1
    )
}

fn machines(topology: Topology) -> Option<String> {
    let names: BTreeSet<_> = topology
        .validators()
        .filter_map(|validator| Some(topology.machine(validator)?.name))
        .collect();
    (!names.is_empty()).then(|| {
        format!(
            "machines: {}; estimates from the provider's figures, with the processor of `simulation.costs`",
            Vec::from_iter(names).join(", ")
        )
    })
}

fn round_trips(topology: Topology) -> Option<String> {
    let millis = |time: std::time::Duration| time.as_secs_f64() * 1e3;
    let longest = millis(topology.longest_round_trip());
    let shortest = millis(topology.shortest_round_trip());
    let estimates = topology
        .estimates()
        .map_or(String::new(), |note| format!("; {note}"));
    let sites = topology.sites().len();
    (longest > 0.0).then(|| {
        format!(
            "sites: {sites}, with round trips of {} ms{estimates}",
            range(shortest..=longest)
        )
    })
}

/// Shuffled leaders give each repeat other victims, so the figures are ranges.
fn fault(spec: &Spec, index: usize) -> String {
    let topology = spec.topology();
    let load = spec.load_shares();
    let total = topology.stake_of(topology.validators()) as f64;
    let draws: BTreeSet<Vec<usize>> = (0..spec.repeats)
        .map(|repeat| spec.leader_order(PlannedRun::seed_of(spec, repeat)))
        .map(|order| spec.drawn_faults(&order)[index].victims(topology))
        .collect();
    let over_draws = |figure: &dyn Fn(&[usize]) -> f64| {
        let values = draws.iter().map(|victims| figure(victims));
        range(values.clone().fold(f64::MAX, f64::min)..=values.fold(0.0, f64::max))
    };
    format!(
        "{}: takes {} of {} validators, with {}% of the stake and {}% of the load",
        spec.faults[index],
        over_draws(&|victims| victims.len() as f64),
        topology.size(),
        over_draws(&|victims| 100.0 * topology.stake_of(victims.iter().copied()) as f64 / total),
        over_draws(&|victims| 100.0 * victims.iter().map(|victim| load[*victim]).sum::<f64>()),
    )
}

fn range(values: RangeInclusive<f64>) -> String {
    let [low, high] = [values.start(), values.end()].map(|value| (value * 10.0).round() / 10.0);
    if low == high {
        low.to_string()
    } else {
        format!("{low} to {high}")
    }
}
