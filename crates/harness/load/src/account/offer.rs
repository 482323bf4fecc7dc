//! Divides a trial's load among the validators' accounts.

use std::{sync::Arc, time::Duration};

use quorumbench_results::phases::timetable;
use quorumbench_spec::{Arrivals, FaultKind, Ingress, Spec, rates::RateProfile, trial::Timing};

use super::{Account, Phases, first_id_of};
use crate::{
    Schedule,
    failover::Failover,
    pace::{ClosedLoop, Pace},
    poisson::Poisson,
    schedule::Share,
};

/// The load of one trial.
#[derive(Clone, Copy)]
pub struct Offer<'a> {
    pub spec: &'a Spec,
    /// That of the whole committee. A closed loop ignores it.
    pub rate: u64,
    pub seed: u64,
    /// Whether a client that fails over must wait out the round trip to the other validator,
    /// because nothing delays its connection.
    pub adds_distance: bool,
}

impl Offer<'_> {
    /// Every validator's schedule in an open loop.
    pub fn schedules(self) -> Vec<Schedule> {
        let profile = Arc::new(RateProfile::of(self.spec, self.rate));
        let schedule = |(validator, share)| {
            let is_poisson = self.spec.load.arrivals == Arrivals::Poisson;
            let poisson = is_poisson.then(|| Poisson::new(self.seed ^ first_id_of(validator)));
            Schedule::new(profile.clone(), share, poisson)
        };
        let shares = Share::of_each(&self.spec.ingress_weights());
        shares.into_iter().enumerate().map(schedule).collect()
    }

    /// An account for each validator that is `wanted`, in the order of the committee.
    pub fn accounts(self, wanted: impl Fn(usize) -> bool) -> Vec<Account> {
        let spec = self.spec;
        let load = &spec.load;
        let timing = Timing::of(spec);
        let mut faulty = spec.byzantine();
        faulty.extend(
            spec.victims_of(|fault| fault.kind == FaultKind::Partition && fault.length.is_none()),
        );
        let quotas = load
            .outstanding
            .map(|total| apportion(total, &spec.ingress_weights()));
        let is_uneven =
            load.varies() || load.arrivals != Arrivals::Even || load.ingress != Ingress::Even;
        let timetable = timetable(spec);
        let account = |(validator, schedule): (usize, Schedule)| {
            let failover = load
                .failover
                .map(|wait| Failover::new(wait.0, spec.topology(), validator, self.adds_distance));
            let mut account = Account {
                is_faulty: faulty.contains(&validator),
                is_uneven,
                failover,
                phases: Phases::new(&timetable, |time| schedule.due_before(time)),
                ..Account::new(validator, schedule, timing.clone())
            };
            if let Some(quotas) = &quotas {
                account.pace = Pace::Closed(ClosedLoop::new(quotas[validator]));
                account.window = 0..0;
                account.phases = Phases::new(&timetable, |_| 0);
                account.release(Duration::ZERO, quotas[validator]);
            }
            account
        };
        let schedules = self.schedules().into_iter().enumerate();
        schedules
            .filter(|(validator, _)| wanted(*validator))
            .map(account)
            .collect()
    }
}

/// Splits `total` by the method of the largest remainder.
fn apportion(total: u64, weights: &[u64]) -> Vec<u64> {
    let sum: u64 = weights.iter().sum();
    let mut quotas: Vec<u64> = weights.iter().map(|weight| total * weight / sum).collect();
    let mut order: Vec<usize> = (0..weights.len()).collect();
    order.sort_by_key(|validator| std::cmp::Reverse(total * weights[*validator] % sum));
    let left = total - quotas.iter().sum::<u64>();
    for validator in order.into_iter().take(left as usize) {
        quotas[validator] += 1;
    }
    quotas
}
