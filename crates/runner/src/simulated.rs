//! The simulator as a backend. A trial is a pure function of its run, its rate and the costs.

use std::{collections::BTreeSet, time::Duration};

use quorumbench_experiment::{
    costs::Costs,
    plan::{PlannedRun, Refusal},
    results::{NetworkReport, Series},
    search,
    situation::Situation,
    spec::{Emulator, Episode, FaultKind, Placement, Simulation as Settings, Spec, Transport},
};
use quorumbench_load::{INTERVAL, Mark, Timing};
use quorumbench_sim::Simulation;

use crate::{
    Emulation,
    judge::{Evidence, Observed, Progress, judge},
    measure::{
        OrderAudit, Outcome, count, faults,
        usage::{SATURATED_SHARE, Snapshot},
    },
    probe,
};

/// What the model has no notion of.
pub fn refusal(spec: &Spec) -> Option<Refusal> {
    let network = &spec.network;
    let unmodelled = [
        ("image", spec.image.is_some(), "another validator"),
        ("placement", spec.placement != Placement::default(), "nodes"),
        ("resources.memory", spec.resources.memory.is_some(), "memory"),
        ("network.loss", network.is_lossy(), "packets"),
        ("network.emulator", matches!(network.emulator, Emulator::ChaosMesh | Emulator::Packets), "packets"),
        ("transport", spec.transport != Transport { secure: Some(false), ..Transport::default() }, "any but plain TCP"),
        ("network.emulator", network.needs_real_regions(), "real regions"),
    ];
    let (field, _, what) = unmodelled.into_iter().find(|(_, is_set, _)| *is_set)?;
    Some((field, format!("the simulator does not model {what}; use another backend, or `--set {field}=null`")))
}

/// For the backends that run real validators.
pub fn only_there(spec: &Spec) -> Option<Refusal> {
    let advice = "only the simulator takes this; use `--backend sim`, or `--set simulation=null`";
    (spec.simulation != Settings::default()).then(|| ("simulation", advice.into()))
}

/// `advanced` hears of each stretch of virtual time that has passed. `costs` must cover the run.
pub fn trial(planned: &PlannedRun, trial: search::Trial, costs: &Costs, advanced: impl Fn(Duration)) -> Outcome {
    let run = &planned.for_trial(trial);
    let spec = &run.parameters;
    let timing = Timing::of(spec);
    let leader_order = &run.leader_order();
    let episodes = spec.episodes();
    let faults = &Vec::from_iter(episodes.iter().map(|episode| faults::report(spec, *episode)));
    let simulation = Simulation::new(run, trial.rate, &costs.drawn(run.seed()));
    let mut trial = Trial { run, simulation, in_force: BTreeSet::new() };
    let mut audit = OrderAudit::new(spec.validators).ignoring(spec.byzantine());
    let changes = episodes.iter().flat_map(|episode| episode.end.into_iter().chain([episode.start]));
    let stops = BTreeSet::from_iter(changes.chain([timing.window.start, timing.window.end, timing.end]));
    let (mut now, mut window) = (Duration::ZERO, Vec::new());
    let tally = loop {
        trial.simulation.run_until(now);
        if stops.contains(&now) {
            trial.change(&episodes, now);
        }
        (0..spec.validators).for_each(|validator| audit.record(validator, trial.simulation.take_order(validator)));
        if [timing.window.start, timing.window.end].contains(&now) {
            window.push(trial.snapshot(now));
        }
        if now >= timing.drain_end || (now >= timing.window.end && trial.simulation.is_resolved()) {
            let tally = trial.simulation.tally();
            let is_clear = || Progress::new(Observed { spec, leader_order, tally: &tally, faults, now }).is_clear();
            if now >= timing.end || audit.divergence.is_some() || is_clear() {
                break tally;
            }
        }
        let next =
            stops.range(now + Duration::from_nanos(1)..).take(1).fold(now + INTERVAL, |next, stop| next.min(*stop));
        // The progress bar expects the window alone.
        advanced(next.min(timing.window.end).saturating_sub(now));
        now = next;
    };
    let series = Series { load: tally.series(now), distribution: tally.distribution(), ..Series::default() };
    let observed = Observed { spec, leader_order, tally: &tally, faults, now };
    let mut measurement = count(&observed, [&window[0], &window[1], &trial.snapshot(now)]);
    let used = measurement.cpu_seconds.unwrap_or(0.0) / spec.duration.0.as_secs_f64();
    let is_crowded = spec.simulation.shared_cores.is_some_and(|cores| 1e3 * used > SATURATED_SHARE * cores.0 as f64);
    measurement.host_saturated = Some(is_crowded);
    measurement.network = Some(network(spec));
    judge(&Evidence { observed, series: &series, divergence: audit.divergence, network_fault: None }, &mut measurement);
    Outcome { measurement, tally, series }
}

/// The links are the built-in emulator's, and exactly as asked for.
fn network(spec: &Spec) -> NetworkReport {
    probe::unprobed(spec, &Emulation::from(Emulator::Builtin).of(spec))
}

struct Trial<'a> {
    run: &'a PlannedRun,
    simulation: Simulation,
    in_force: BTreeSet<usize>,
}

impl Trial<'_> {
    fn snapshot(&mut self, taken: Duration) -> Snapshot {
        Snapshot { taken, statuses: self.simulation.statuses(), machine_time: None }
    }

    /// Begins and ends the episodes that do so at `now`.
    fn change(&mut self, episodes: &[Episode], now: Duration) {
        let spec = &self.run.parameters;
        for episode in episodes.iter().filter(|episode| episode.start == now || episode.end == Some(now)) {
            let (fault, begins) = (&spec.faults[episode.fault], episode.start == now);
            _ = if begins { self.in_force.insert(episode.fault) } else { self.in_force.remove(&episode.fault) };
            for victim in fault.victims(&spec.stakes()).into_iter().filter(|_| fault.kind == FaultKind::Crash) {
                if begins { self.simulation.crash(victim) } else { self.simulation.restart(victim) }
            }
        }
        let situation = Situation::new(spec, &self.in_force);
        for validator in (0..spec.validators).filter(|_| !episodes.is_empty()) {
            let links = spec.network.shaping(validator, spec.validators, self.run.seed());
            self.simulation.submit_to(validator, situation.conditions(validator, Some(links)));
        }
        for (number, _) in episodes.iter().enumerate().filter(|(_, it)| it.end.unwrap_or(it.start) == now) {
            self.simulation.mark(&Mark { number, excused: situation.isolated() });
        }
    }
}
