//! Where the mean latency went. The stages are measured apart from it, so they are checked against it.

use quorumbench_results::{Measurement, tally::Tally};

/// The most by which the stages' sum may miss the mean latency, as a share of it.
const TOLERANCE: f64 = 0.02;

/// Leaves the stages null where validators report none. Where their reports cannot be right, it also
/// says why.
pub(super) fn add(measurement: &mut Measurement, tally: &Tally) {
    let totals = &tally.stages;
    let committed = tally.transactions.committed;
    let Some(latency) = measurement.latency_ms.filter(|_| totals.timed > 0) else {
        return;
    };
    let fault = match totals.mean_stages(committed) {
        None => format!(
            "validators timed only {} of {committed} transactions",
            totals.timed
        ),
        Some(stages) if (stages.total() - latency.mean).abs() > TOLERANCE * latency.mean => {
            format!(
                "they add up to {:.2} ms, and the mean latency is {:.2} ms",
                stages.total(),
                latency.mean
            )
        }
        Some(stages) if stages.agreement == 0.0 => {
            "no validator saw its batches proposed before they committed".into()
        }
        Some(stages) => {
            measurement.stages_ms = Some(stages);
            measurement.signatures_ms = totals.mean_signatures(committed);
            return;
        }
    };
    let warning = format!("the stages are left out, because {fault}");
    measurement.warnings.push(warning);
}

#[cfg(test)]
mod tests {
    use quorumbench_results::{StageTotals, Stages};

    use super::*;

    /// Ten transactions took 100 ms each.
    fn analyse(timed: u64, inclusion: f64, agreement: f64) -> Measurement {
        let mut tally = Tally::default();
        tally.transactions.committed = 10;
        tally.latencies.insert(100_000, 10);
        tally.stages = StageTotals {
            timed,
            stages_ms: Stages {
                inclusion: inclusion * timed as f64,
                agreement: agreement * timed as f64,
                ..Stages::default()
            },
            ..StageTotals::default()
        };
        let mut measurement = Measurement {
            latency_ms: tally.latency_ms(),
            ..Measurement::default()
        };
        add(&mut measurement, &tally);
        measurement
    }

    #[test]
    fn stages_that_cannot_be_right_are_null_with_the_reason() {
        let right = analyse(10, 40.0, 59.0);
        assert_eq!(right.stages_ms.unwrap().agreement, 59.0);
        assert!(right.signatures_ms.is_none() && right.warnings.is_empty());

        let unreported = analyse(0, 0.0, 0.0);
        assert!(unreported.stages_ms.is_none() && unreported.warnings.is_empty());

        for (wrong, reason) in [
            (analyse(9, 40.0, 60.0), "only 9 of 10"),
            (analyse(10, 40.0, 57.0), "add up to 97.00 ms"),
            (analyse(10, 40.0, 63.0), "add up to 103.00 ms"),
            (analyse(10, 100.0, 0.0), "proposed"),
        ] {
            assert!(wrong.stages_ms.is_none());
            assert!(wrong.warnings[0].contains(reason), "{wrong:?}");
        }
    }
}
