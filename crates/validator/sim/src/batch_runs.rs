//! Joins the batches that a validator has stored into runs.

use quorumbench_consensus::BatchRun;

/// Each author's runs come in the order in which their batches arrived.
pub(crate) fn runs<'a>(
    arrived: impl Iterator<Item = &'a BatchRun>,
    validators: usize,
) -> Vec<BatchRun> {
    let mut runs: Vec<BatchRun> = Vec::with_capacity(validators);
    // By author, the place of the run that may still grow.
    let mut growing: Vec<Option<u32>> = vec![None; validators];
    arrived.for_each(|batch| {
        let place = &mut growing[batch.author()];
        if !place.is_some_and(|place| runs[place as usize].join(batch)) {
            *place = Some(runs.len() as u32);
            runs.push(batch.clone());
        }
    });
    runs
}

#[cfg(test)]
mod tests {
    use quorumbench_consensus::{BatchRef, Handle};
    use rand::{RngExt, SeedableRng, rngs::StdRng};

    use super::*;

    #[test]
    fn runs_hold_what_arrived_despite_restarts_and_batches_that_came_another_way() {
        for seed in 0..50 {
            let mut random = StdRng::seed_from_u64(seed);
            let mut latest: [Option<BatchRun>; 3] = Default::default();
            let mut sequences = [0; 3];
            let mut arrived = Vec::new();
            let mut expected: [Vec<BatchRef>; 3] = Default::default();
            for count in 0..400 {
                let author = random.random_range(0..3);
                sequences[author] += if random.random_bool(0.01) { 512 } else { 1 };
                let batch = BatchRef {
                    author,
                    sequence: sequences[author],
                    handle: Handle {
                        count,
                        ..Handle::default()
                    },
                };
                let run = BatchRun::after(latest[author].as_ref(), batch);
                if random.random_bool(0.98) {
                    arrived.push(run.clone());
                    expected[author].push(batch);
                }
                latest[author] = Some(run);
            }

            let runs = runs(arrived.iter(), 3);
            assert!(runs.len() < arrived.len() / 8);
            let mut told: [Vec<BatchRef>; 3] = Default::default();
            for run in &runs {
                assert!(run.iter().is_sorted_by(|a, b| a.sequence + 1 == b.sequence));
                told[run.author()].extend(run.iter());
            }
            assert_eq!(told, expected);
        }
    }
}
