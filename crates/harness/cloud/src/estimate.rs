//! What an experiment may cost, on the high side: every drain runs to its end, and every search
//! takes its most expensive path.

use std::time::Duration;

use quorumbench_analysis::search::Search;
use quorumbench_spec::{
    Spec,
    limits::LENGTH_PREFIX_BYTES,
    quantity::{Dollars, Rate},
    rates::RateProfile,
    support::Refusal,
    trial::Trial,
};
use serde::Serialize;

use super::Cloud;

/// Nodes boot before a run, and the autoscaler keeps them a while after the last.
const BOOT_HOURS: f64 = 4.0 / 60.0;
pub(super) const LINGER_HOURS: f64 = 6.0 / 60.0;
/// The time that deploying and tearing down add to a trial.
const STEP_SECONDS: f64 = 60.0;
/// What TCP's and IP's headers and acknowledgements add to the bytes sent.
const WIRE_FACTOR: f64 = 1.08;
/// A batch's frame, and its digest in a block.
const BATCH_BYTES: f64 = 200.0;
/// Proposals, votes, polls and scrapes, each second at each validator.
const CONTROL_BYTES_PER_SECOND: f64 = 50_000.0;

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Estimate {
    pub instances_usd: f64,
    pub transfer_usd: f64,
    pub hours: f64,
    /// The most vCPUs that validators take in any one AWS region.
    pub vcpus: Option<u64>,
}

impl Estimate {
    pub(super) fn of<'a>(cloud: &Cloud, runs: impl Iterator<Item = &'a Spec>) -> Self {
        let mut nodes = vec![0; cloud.clusters.len()];
        let mut hours = 0.0;
        let mut transfer_usd = 0.0;
        let mut previous_size = 0;
        for spec in runs {
            // The nodes that a smaller committee left idle may have gone.
            if spec.validators > previous_size {
                hours += BOOT_HOURS;
            }
            previous_size = spec.validators;
            for (most, count) in std::iter::zip(&mut nodes, cloud.node_counts(spec)) {
                *most = count.max(*most);
            }
            let seconds =
                |trial: Trial| (spec.warmup.0 + trial.window.0 + spec.drain()).as_secs_f64();
            // Every validator stores every transaction, so a committee commits no more than one
            // disk takes.
            let max_tps =
                cloud.validators.disk_mib_per_second * f64::from(1 << 20) / spec.load.mean_bytes();
            let prices = cloud.byte_prices(spec);
            let shares = spec.load_shares();
            let trial_transfer_usd = |trial: Trial| {
                let rate = sent_tps(spec, trial).min(max_tps);
                let usd_per_second: f64 = std::iter::zip(&prices, &shares)
                    .map(|(price, share)| price * upload(spec, share * rate))
                    .sum();
                usd_per_second * seconds(trial)
            };
            let trial_hours = |trial: Trial| (seconds(trial) + STEP_SECONDS) / 3_600.0;
            transfer_usd += worst_run_cost(spec, max_tps, &trial_transfer_usd);
            hours += worst_run_cost(spec, max_tps, &trial_hours);
        }
        // Repeats are interleaved, so the nodes of the largest committee are taken to stay
        // throughout.
        let instances_usd = cloud.nodes_usd_per_hour(&nodes) * (hours + LINGER_HOURS);
        let vcpus = std::iter::zip(&cloud.clusters, &nodes)
            .filter(|(cluster, _)| cluster.eks.is_some())
            .filter_map(|(cluster, count)| Some(*count as u64 * cluster.cpu?.0 / 1_000));
        Self {
            instances_usd,
            transfer_usd,
            hours,
            vcpus: vcpus.max(),
        }
    }

    pub fn total(&self) -> Dollars {
        Dollars(self.instances_usd + self.transfer_usd)
    }

    /// Refuses an experiment that has no ceiling, or that may cost more than it.
    pub fn check(&self, ceiling: Option<Dollars>) -> Result<(), Refusal> {
        let total = self.total();
        let enough = self.total().0.ceil();
        let problem = match ceiling {
            Some(ceiling) if total <= ceiling => return Ok(()),
            Some(ceiling) => {
                format!("this may cost {total}, which is over {ceiling}; make it smaller, or set")
            }
            None => format!("a cloud needs a ceiling, and this may cost {total}; set"),
        };
        Err(Refusal::new(
            "maxCost",
            format!("{problem} `maxCost: {enough}`"),
        ))
    }
}

/// The mean rate at which clients send in a trial. Those that fail over are taken to send everything
/// twice.
fn sent_tps(spec: &Spec, trial: Trial) -> f64 {
    let whole_trial = Duration::ZERO..spec.warmup.0 + trial.window.0 + spec.drain();
    let copies = if spec.load.failover.is_some() {
        2.0
    } else {
        1.0
    };
    copies * RateProfile::of(spec, trial.rate).mean(&whole_trial)
}

/// The bytes that a validator sends in a second, if it takes in `own` transactions.
fn upload(spec: &Spec, own: f64) -> f64 {
    let payload = own * (spec.load.mean_bytes() + LENGTH_PREFIX_BYTES as f64);
    let batches = own.min(
        1.0 / spec.protocol.batch_delay.0.as_secs_f64()
            + payload / spec.protocol.batch_size.0 as f64,
    );
    WIRE_FACTOR * (spec.validators - 1) as f64 * (payload + BATCH_BYTES * batches)
        + CONTROL_BYTES_PER_SECOND
}

/// The highest sum of `cost` over the trials of one run, if no rate above `max_tps` can pass.
fn worst_run_cost(spec: &Spec, max_tps: f64, cost: &dyn Fn(Trial) -> f64) -> f64 {
    let window = spec.duration;
    match spec.load.rate {
        Rate::Fixed(rate) => cost(Trial { rate, window }),
        Rate::ClosedLoop => cost(Trial {
            rate: max_tps as u64,
            window,
        }),
        Rate::Search => worst_search_cost(Search::new(spec), max_tps, cost),
    }
}

/// The same for the rest of a search, which is taken to end with its second confirmation.
fn worst_search_cost(search: Search, max_tps: f64, cost: &dyn Fn(Trial) -> f64) -> f64 {
    if search.failed_confirmations() >= 2 {
        return 0.0;
    }
    let Some(trial) = search.next_trial() else {
        return 0.0;
    };
    let cost_after = |has_passed: bool| {
        let mut search = search;
        search.record(has_passed);
        worst_search_cost(search, max_tps, cost)
    };
    let may_pass = trial.rate as f64 <= max_tps;
    let rest = if may_pass {
        cost_after(true).max(cost_after(false))
    } else {
        cost_after(false)
    };
    cost(trial) + rest
}
