//! Checks a run against the limits in its manifest's `require`.

use quorumbench_spec::{
    quantity::{Rate, Span},
    spelling,
};

use crate::{Results, Run, RunStatus};

impl Run {
    /// A sentence for each limit that the run misses. A figure that the run cannot vouch for is a
    /// miss.
    pub fn missed_requirements(&self) -> Vec<String> {
        let require = &self.parameters.require;
        let measurement = &self.measurement;
        let status = measurement.status;
        let latency = measurement
            .latency_ms
            .filter(|_| measurement.has_whole_latency());
        // A stalled run's last gap has no end.
        let longest_gap = measurement
            .longest_gap_ms
            .filter(|_| status > RunStatus::Stalled);
        let recovery = measurement.recovery_ms().filter(|_| status.is_measured());
        let throughput = measurement.throughput_tps.filter(|_| status.is_measured());

        let unknown = |name: &str| {
            format!(
                "require.{name}: the run ended {}, without that figure.",
                spelling(&status)
            )
        };
        let at_most = |name: &str, limit: Option<Span>, found_ms: Option<f64>| {
            let limit = limit?;
            let Some(ms) = found_ms else {
                return Some(unknown(name));
            };
            (ms > limit.as_ms()).then(|| format!("require.{name}: {ms:.1} ms is over {limit}."))
        };
        let low_throughput = match (require.throughput, throughput) {
            (Some(Rate::Fixed(least)), Some(tps)) if tps < least as f64 => Some(format!(
                "require.throughput: {tps:.1} tx/s is under {least}."
            )),
            (Some(_), None) => Some(unknown("throughput")),
            _ => None,
        };
        let misses = [
            at_most("p50", require.p50, latency.map(|it| it.p50)),
            at_most("p99", require.p99, latency.map(|it| it.p99)),
            low_throughput,
            at_most("longestGap", require.longest_gap, longest_gap),
            at_most("recovery", require.recovery, recovery),
        ];
        misses.into_iter().flatten().collect()
    }
}

impl Results {
    /// A message that counts the runs that miss a requirement and quotes the first miss. `None` if
    /// no run misses any.
    pub fn missed_requirements(&self) -> Option<String> {
        let missed = |run: &Run| {
            Some(format!(
                "Run {}: {}",
                run.id,
                run.missed_requirements().first()?
            ))
        };
        let misses: Vec<_> = self.runs.iter().filter_map(missed).collect();
        let first = misses.first()?;
        Some(format!(
            "{} of {} runs missed a requirement. {first}",
            misses.len(),
            self.runs.len()
        ))
    }
}
