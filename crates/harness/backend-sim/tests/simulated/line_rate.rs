//! Random settings on links whose line rate is known. `SEEDS=20` tries twenty times as many.

use quorumbench_results::{Run, RunStatus};
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};

use crate::{costs, plan, run};

pub const PROTOCOLS: [&str; 12] = [
    "jolteon",
    "moonshot",
    "hotstuff",
    "tusk",
    "dumbo-ng",
    "jumbo",
    "fin",
    "fin-ng",
    "simplex",
    "tendermint",
    "bullshark",
    "mysticeti",
];

struct Setting {
    /// A flow map's entries, without the load.
    spec: String,
    line_rate: f64,
    /// The share of that rate which the protocol's own way of spreading a batch leaves.
    efficiency: f64,
    random: StdRng,
}

fn settings(count: u64) -> impl Iterator<Item = Setting> {
    let factor: u64 = std::env::var("SEEDS").map_or(1, |seeds| seeds.parse().unwrap());
    (0..count * factor).map(|seed| {
        let mut random = StdRng::seed_from_u64(seed);
        let protocol = PROTOCOLS[seed as usize % PROTOCOLS.len()];
        let validators = *[4, 5, 7, 10].choose(&mut random).unwrap();
        let rtt = *[20, 100, 200].choose(&mut random).unwrap();
        let mbit = *[10, 20].choose(&mut random).unwrap();
        // As many windows are under 11 s as over.
        let seconds = (2.0 * 30f64.powf(random.random())).round();
        let at = random.random_range(0..4 + seconds as u64);
        let faults = [
            String::new(),
            format!("{{kind: slow, validators: 1, delay: 1ms, at: {at}s, for: 1s}}"),
            format!("{{kind: slow, validators: f, delay: 10ms, at: {at}s}}"),
            format!("{{kind: partition, validators: 1, at: {at}s, for: 300ms}}"),
            format!("{{kind: network, rtt: {}ms, at: {at}s, for: 1s, every: 3s}}", rtt + 10),
        ];
        let spec = format!(
            "protocol: {{name: {protocol}}}, validators: {validators}, network: {{rtt: {rtt}ms, bandwidth: {mbit}Mbit}}, \
             duration: {seconds}s, faults: [{}], seed: {seed}",
            faults.choose(&mut random).unwrap()
        );
        // Each validator sends its share of the load to all others. FIN's all send a shard of every
        // batch to all.
        let line_rate = f64::from(mbit) * 1e6 / 8.0 / 512.0 * f64::from(validators) / f64::from(validators - 1);
        let shards_needed = validators - 2 * ((validators - 1) / 3);
        let efficiency = if protocol == "fin" { f64::from(shards_needed) / f64::from(validators + 1) } else { 1.0 };
        Setting { spec, line_rate, efficiency, random }
    })
}

impl Setting {
    fn run(&self, rate: &str) -> Run {
        run(
            &plan(&format!("{{{}, load: {{rate: {rate}}}}}", self.spec)).runs[0],
            &costs(),
        )
    }

    fn run_at(&mut self, shares: std::ops::Range<f64>) -> Run {
        let rate = self.random.random_range(shares) * self.line_rate * self.efficiency;
        self.run(&rate.ceil().to_string())
    }

    fn describe(&self, run: &Run) -> String {
        let it = &run.measurement;
        format!(
            "{}: {} of {:.0} tx/s: {:?} {:?}",
            self.spec, it.offered_tps, self.line_rate, it.status, it.reason
        )
    }
}

#[test]
fn no_run_over_the_line_rate_by_a_tenth_is_ok() {
    for mut setting in settings(32) {
        let most = *[1.11, 1.3, 3.0].choose(&mut setting.random).unwrap();
        let run = setting.run_at(1.1..most);
        assert_ne!(
            run.measurement.status,
            RunStatus::Ok,
            "{}",
            setting.describe(&run)
        );
    }
}

#[test]
fn nineteen_in_twenty_runs_well_under_the_line_rate_are_ok() {
    let mut count = 0;
    let mut misses = Vec::new();
    for mut setting in settings(32) {
        let run = setting.run_at(0.05..0.6);
        misses.extend((run.measurement.status != RunStatus::Ok).then(|| setting.describe(&run)));
        count += 1;
    }
    println!("{} of {count} were not ok: {misses:#?}", misses.len());
    assert!(20 * misses.len() <= count);
}

#[test]
fn no_search_reports_more_than_the_line_rate() {
    for setting in settings(12) {
        let run = setting.run("search");
        let reported =
            (run.measurement.offered_tps as f64).max(run.measurement.throughput_tps.unwrap());
        let share = reported / (setting.line_rate * setting.efficiency);
        println!(
            "{share:.3} in {} trials: {}",
            run.trials.len(),
            setting.describe(&run)
        );
        assert!(
            run.measurement.status == RunStatus::Ok && (0.4..=1.0).contains(&share),
            "{}",
            setting.describe(&run)
        );
    }
}
