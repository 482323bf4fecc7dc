//! Runs that go side by side.

use std::collections::BTreeMap;

use quorumbench_backend_sim::{
    run::Update,
    workers::{News, Workers},
};
use quorumbench_spec::CostSource;

use crate::{costs, plan, run};

#[tokio::test]
async fn runs_that_give_way_for_memory_end_later_with_the_same_results() {
    // Long enough for all four to be under way when they are asked.
    let plan = plan("{duration: 5m, repeats: 5, network: {rtt: 20ms}, load: {rate: 1000}}");
    let runs = plan.runs.iter().cloned().enumerate().collect();
    let all_costs = BTreeMap::from([(CostSource::CALIBRATED.into(), costs())]);
    let mut workers = Workers::new(runs, all_costs, 4);

    let mut postponed = Vec::new();
    let mut concluded = Vec::new();
    while let Some((index, news)) = workers.next().await.unwrap() {
        match news {
            News::Postponed => postponed.push(index),
            News::Update(Update::Concluded(run)) => concluded.push((index, run.0.measurement)),
            News::Update(_) => {}
        }
        // Memory stays short, and yet the last run must go on.
        workers.free_memory();
    }

    assert_eq!(workers.jobs(), 1);
    postponed[..2].sort_unstable();
    assert_eq!(postponed, [2, 3, 1]);
    concluded.sort_by_key(|(index, _)| *index);
    let order: Vec<_> = concluded.iter().map(|(index, _)| *index).collect();
    assert_eq!(order, [0, 1, 2, 3, 4]);
    assert_eq!(concluded[3].1, run(&plan.runs[3], &costs()).measurement);
}
