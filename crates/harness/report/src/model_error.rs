//! How far the simulator's latency was from published cloud runs, by the kind of setting.

use std::sync::LazyLock;

use quorumbench_spec::{ProtocolName, Spec, spelling};
use serde::Deserialize;

use crate::study::Cell;

/// So few published runs cannot show that the model is better than this.
pub(crate) const LEAST_ALLOWANCE: f64 = 0.10;
/// With fewer, a small error for one kind of setting may be luck.
const ROWS_FOR_A_PERCENTILE: usize = 10;

/// `make published` writes the file.
#[expect(clippy::expect_used, reason = "the file is compiled in")]
static MEASURED: LazyLock<Measured> = LazyLock::new(|| {
    serde_json::from_str(include_str!("model_error.json")).expect("a test reads this file")
});

#[derive(Deserialize)]
struct Measured {
    all: Errors,
    kinds: Vec<Kind>,
    /// Of the ratio between two schemes' latencies, where all else was the same.
    schemes: Errors,
    collapses: Collapses,
}

/// Sizes of errors, as shares of what was measured.
#[derive(Deserialize)]
struct Errors {
    rows: usize,
    median: f64,
    p90: f64,
}

#[derive(Deserialize)]
struct Kind {
    protocol: ProtocolName,
    faults: bool,
    errors: Errors,
}

#[derive(Deserialize)]
struct Collapses {
    measured: usize,
    predicted: usize,
}

impl Measured {
    fn of(&self, spec: &Spec) -> Option<&Errors> {
        let wanted = (spec.protocol.name, !spec.faults.is_empty());
        let mut kinds = self.kinds.iter();
        let kind = kinds.find(|it| (it.protocol, it.faults) == wanted)?;
        Some(&kind.errors)
    }

    /// Contenders that differ only in their signatures share most of the model's error.
    fn allowance(&self, one: &Spec, other: &Spec) -> f64 {
        let own = |spec| match self.of(spec) {
            Some(errors) if errors.rows >= ROWS_FOR_A_PERCENTILE => errors.p90,
            Some(errors) => errors.p90.max(self.all.p90),
            None => self.all.p90,
        };
        let error = if one.protocol == other.protocol && one.transport == other.transport {
            self.schemes.p90
        } else {
            own(one).max(own(other))
        };
        error.max(LEAST_ALLOWANCE)
    }

    fn sentence(&self, spec: &Spec) -> String {
        let faults = if spec.faults.is_empty() {
            "without"
        } else {
            "with"
        };
        let kind = format!("{} {faults} faults", spelling(&spec.protocol.name));
        let describe = |errors: &Errors| {
            format!(
                "off by {:.0}% at the median, and by {:.0}% at the 90th percentile",
                100.0 * errors.median,
                100.0 * errors.p90
            )
        };
        match self.of(spec) {
            Some(errors) => format!(
                "Against {} published cloud measurements of {kind}, the simulator's latency was {}.",
                errors.rows,
                describe(errors)
            ),
            None => format!(
                "The simulator was checked against no cloud measurement of {kind}; over {} others, its latency was {}.",
                self.all.rows,
                describe(&self.all)
            ),
        }
    }
}

/// The share by which two contenders must differ, since the model errs differently for each.
pub(crate) fn allowance(one: &Cell, other: &Cell) -> f64 {
    if one.is_simulated() || other.is_simulated() {
        MEASURED.allowance(one.spec(), other.spec())
    } else {
        0.0
    }
}

/// A sentence for each kind of setting among the simulated `cells`, and one on collapses.
pub(crate) fn describe(cells: &[Cell]) -> String {
    let mut sentences = Vec::new();
    for cell in cells.iter().filter(|cell| cell.is_simulated()) {
        let sentence = MEASURED.sentence(cell.spec());
        if !sentences.contains(&sentence) {
            sentences.push(sentence);
        }
    }
    let Collapses {
        measured,
        predicted,
    } = MEASURED.collapses;
    sentences.push(format!(
        "It predicted {predicted} of {measured} published collapses, so a real committee may give way at a lower load."
    ));
    sentences.join(" ")
}

#[cfg(test)]
mod tests {
    use quorumbench_spec::SchemeName;
    use serde_json::json;

    use super::*;

    fn spec(name: ProtocolName) -> Spec {
        let mut spec = Spec::default();
        spec.protocol.name = name;
        spec
    }

    #[test]
    fn the_allowance_is_the_error_that_was_measured_for_such_contenders() {
        let errors = |rows: usize, p90: f64| json!({"rows": rows, "median": 0.01, "p90": p90});
        let kind = |name: &str, rows, p90| {
            let errors = errors(rows, p90);
            json!({"protocol": name, "faults": false, "errors": errors})
        };
        let measured: Measured = serde_json::from_value(json!({
            "all": errors(24, 0.4),
            "kinds": [
                kind("jolteon", 10, 0.2),
                kind("tusk", 10, 0.3),
                kind("bullshark", 2, 0.05),
                kind("mysticeti", 2, 0.7),
            ],
            "schemes": errors(5, 0.02),
            "collapses": {"measured": 1, "predicted": 0},
        }))
        .unwrap();
        let jolteon = spec(ProtocolName::Jolteon);
        let mut with_bls = jolteon.clone();
        with_bls.signatures.scheme = SchemeName::BlsMulti;
        let unchecked = spec(ProtocolName::Jumbo);
        let rivals = [&with_bls, &spec(ProtocolName::Tusk), &unchecked];
        let allowances = rivals.map(|rival| measured.allowance(&jolteon, rival));
        assert_eq!(allowances, [LEAST_ALLOWANCE, 0.3, 0.4]);
        let with_few_rows = [ProtocolName::Bullshark, ProtocolName::Mysticeti];
        let allowances = with_few_rows.map(|name| measured.allowance(&jolteon, &spec(name)));
        assert_eq!(allowances, [0.4, 0.7]);
        assert!(measured.sentence(&jolteon).contains("20% at the 90th"));
        assert!(
            measured
                .sentence(&unchecked)
                .contains("no cloud measurement of jumbo")
        );
    }

    #[test]
    fn the_stored_errors_cover_jolteon() {
        assert!(MEASURED.of(&spec(ProtocolName::Jolteon)).is_some());
    }
}
