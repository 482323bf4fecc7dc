//! Times the code that validators run, piece by piece, for the simulator to charge.

mod host;
mod schemes;

use std::time::Duration;

pub use host::time_host;
use quorumbench_machine::costs::Timing;
use quorumbench_stats::Estimate;
pub use schemes::time_scheme;

const SAMPLES: usize = 9;

/// Repeats `work` for about `span` of `clock`, which is CPU time so that other programs matter little.
fn time<T>(clock: fn() -> Duration, span: Duration, mut work: impl FnMut() -> T) -> Timing {
    let mut seconds_per_call = |calls: u32| {
        let start = clock();
        for _ in 0..calls {
            std::hint::black_box(work());
        }
        (clock() - start).as_secs_f64() / f64::from(calls)
    };
    // The first call warms the caches, and the next two say how many fit in a sample.
    seconds_per_call(1);
    let roughly = seconds_per_call(2).max(1e-7);
    let calls = (span.as_secs_f64() / SAMPLES as f64 / roughly).ceil() as u32;
    let estimate = Estimate::of((0..SAMPLES).map(|_| 1e6 * seconds_per_call(calls)));
    estimate.map_or_else(Timing::default, |estimate| Timing {
        micros: estimate.mean,
        margin: estimate.margin(),
    })
}
