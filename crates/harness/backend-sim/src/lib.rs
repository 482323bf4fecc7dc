//! The simulator as a backend. A trial is a pure function of its run, its rate and the costs.

pub mod run;
pub mod workers;

use std::{collections::BTreeSet, time::Duration};

use quorumbench_analysis::{OrderAudit, TrialResult, analyse, is_decided};
use quorumbench_contract::ActiveFaults;
use quorumbench_load::Mark;
use quorumbench_machine::costs::Costs;
use quorumbench_netmodel::Shaping;
use quorumbench_results::{
    FaultReport,
    observations::{Observations, Snapshot, Snapshots},
    tally::INTERVAL,
};
use quorumbench_runner::{Emulation, probe};
use quorumbench_sim::Simulation;
use quorumbench_spec::{
    Emulator, Episode, FaultKind, Spec,
    plan::PlannedRun,
    support::{self, Field, Refusal, Support},
    trial::{Timing, Trial},
};

const SNAPSHOT_PERIOD: Duration = Duration::from_secs(1);

pub const SUPPORT: Support = Support {
    backend: "sim",
    title: "the simulator",
    fields: &[
        support::SHARED,
        &[
            Field::Only("transport.congestionControl", &["cubic"]),
            Field::Any("network.loss"),
            Field::Only("network.emulator", &["auto", "builtin", "packets", "none"]),
            Field::Any("simulation.costs"),
            Field::Any("simulation.sharedCores"),
            Field::Any("simulation.machine"),
            Field::Any("simulation.download"),
            Field::Any("simulation.disk.speed"),
            Field::Any("simulation.disk.sync"),
            Field::Any("committee.members.machine"),
            Field::Any("committee.members.disk.speed"),
            Field::Any("committee.members.disk.sync"),
        ],
    ],
    limits,
};

fn limits(spec: &Spec) -> Result<(), Refusal> {
    if spec.topology().needs_real_regions() {
        let reason = "the simulator has no real regions; use `auto`, or `--backend kubernetes`";
        return Err(Refusal::new("network.emulator", reason));
    }
    Ok(())
}

/// What `auto` means: TCP on packets, as on a real network. A network that is not shaped has no
/// emulator, though TCP is modelled there too.
pub fn auto_emulation() -> Emulation {
    Emulator::Packets.into()
}

/// The caller has ended a simulation early.
#[derive(Debug)]
pub struct Abandoned;

/// Simulates one trial. `costs` must cover the run. `on_progress` gets the length of each stretch
/// of warm-up and window that has been simulated, and may abandon the trial.
pub fn trial(
    planned: &PlannedRun,
    trial: Trial,
    costs: &Costs,
    on_progress: impl Fn(Duration) -> Result<(), Abandoned>,
) -> Result<TrialResult, Abandoned> {
    let run = &planned.for_trial(trial);
    let simulated = SimulatedTrial {
        run,
        simulation: Simulation::new(run, trial.rate, &costs.drawn(run.seed())),
        episodes: run.parameters.episodes(),
        in_force: BTreeSet::new(),
    };
    Ok(analyse(run, &simulated.observe(on_progress)?))
}

struct SimulatedTrial<'a> {
    run: &'a PlannedRun,
    simulation: Simulation,
    episodes: Vec<Episode>,
    /// Indices into the spec's faults.
    in_force: BTreeSet<usize>,
}

impl SimulatedTrial<'_> {
    /// Runs until the trial is decided, or its longest extension is over.
    fn observe(
        mut self,
        on_progress: impl Fn(Duration) -> Result<(), Abandoned>,
    ) -> Result<Observations, Abandoned> {
        let spec = &self.run.parameters;
        let timing = Timing::of(spec);
        let faults: Vec<_> = self
            .episodes
            .iter()
            .map(|episode| FaultReport::of(spec, *episode))
            .collect();
        let window_edges = [timing.window.start, timing.window.end];
        // The simulation advances an interval at a time, and also stops at each of these times.
        let mut stops = BTreeSet::from([timing.window.start, timing.window.end, timing.end]);
        for episode in &self.episodes {
            stops.insert(episode.start);
            stops.extend(episode.end);
        }

        let mut audit = OrderAudit::new(spec.validators).ignoring(spec.byzantine());
        let mut snapshots = Snapshots::new(spec);
        let mut next_snapshot = Duration::ZERO;
        let mut now = Duration::ZERO;
        let tallies = loop {
            self.simulation.run_until(now);
            if stops.contains(&now) {
                self.switch_faults(now);
            }
            audit.is_in_window = timing.window.start < now && now <= timing.window.end;
            for validator in 0..spec.validators {
                audit.record(validator, self.simulation.take_order(validator));
            }
            if now >= next_snapshot || window_edges.contains(&now) {
                snapshots.record(now, self.snapshot(now));
                next_snapshot = now + SNAPSHOT_PERIOD;
            }

            let has_drained = now >= timing.drain_end
                || (now >= timing.window.end && self.simulation.is_resolved());
            if has_drained {
                let tallies = self.simulation.tallies();
                if now >= timing.end
                    || audit.divergence.is_some()
                    || is_decided(self.run, &tallies, &faults, now)
                {
                    break tallies;
                }
            }

            let next_stop = stops
                .iter()
                .find(|stop| **stop > now)
                .unwrap_or(&Duration::MAX);
            let next = (now + INTERVAL).min(*next_stop);
            on_progress(next.min(timing.window.end).saturating_sub(now))?;
            now = next;
        };

        let emulation = if spec.topology().is_shaped() {
            auto_emulation().of(spec)
        } else {
            Emulator::None.into()
        };
        // The links are exactly as asked for, so there is nothing to probe.
        let network = probe::unprobed(spec, &emulation);
        Ok(Observations {
            tallies,
            snapshots,
            last_snapshot: self.snapshot(now),
            end: now,
            faults,
            compared: audit.compared(),
            first_commit_lead_ms: audit.first_commit_lead_ms(),
            divergence: audit.divergence,
            network: Some(network),
            network_fault: None,
            placement: None,
        })
    }

    fn snapshot(&mut self, taken: Duration) -> Snapshot {
        Snapshot {
            taken,
            statuses: self.simulation.statuses(),
            machine_time: None,
        }
    }

    /// Begins the episodes that start at `now`, and ends those that end then.
    fn switch_faults(&mut self, now: Duration) {
        if self.episodes.is_empty() {
            return;
        }
        let spec = &self.run.parameters;
        for episode in &self.episodes {
            let fault = &spec.faults[episode.fault];
            let crashed = if fault.kind == FaultKind::Crash {
                fault.victims(spec.topology())
            } else {
                Vec::new()
            };
            if episode.start == now {
                self.in_force.insert(episode.fault);
                for victim in crashed {
                    self.simulation.crash(victim);
                }
            } else if episode.end == Some(now) {
                self.in_force.remove(&episode.fault);
                for victim in crashed {
                    self.simulation.restart(victim);
                }
            }
        }

        let active_faults = ActiveFaults::new(spec, &self.in_force);
        for validator in 0..spec.validators {
            let links = Shaping::of(spec, validator, self.run.seed());
            self.simulation
                .set_conditions(validator, active_faults.conditions(validator, Some(links)));
        }

        // Recovery is timed from a fault's end, or from its start if it lasts.
        for (number, episode) in self.episodes.iter().enumerate() {
            if episode.end.unwrap_or(episode.start) == now {
                self.simulation.mark(&Mark {
                    number,
                    excused: active_faults.isolated(),
                });
            }
        }
    }
}
