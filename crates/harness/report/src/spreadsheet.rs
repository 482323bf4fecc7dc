//! `runs.csv`: one row for each run, with every single figure, every setting, and the emulator that
//! was used.

use std::collections::{BTreeMap, BTreeSet};

use quorumbench_results::{Results, figures};
use quorumbench_spec::{settings::flatten, spelling};

pub fn runs_csv<'a>(all: impl IntoIterator<Item = &'a Results>) -> csv::Result<Vec<u8>> {
    let runs: Vec<_> = all
        .into_iter()
        .flat_map(|results| results.runs.iter().map(move |run| (results, run)))
        .collect();
    let settings: Vec<BTreeMap<_, _>> = runs
        .iter()
        .map(|(_, run)| flatten(&run.parameters).into_iter().collect())
        .collect();
    let paths: BTreeSet<&String> = settings.iter().flat_map(BTreeMap::keys).collect();
    let mut output = csv::Writer::from_writer(Vec::new());
    let identity = [
        "experiment",
        "backend",
        "id",
        "startedAt",
        "status",
        "reason",
    ];
    let names = identity
        .into_iter()
        .chain(figures::ALL.iter().map(|figure| figure.column));
    output.write_record(
        names
            .chain(paths.iter().map(|path| path.as_str()))
            .chain(["emulator"]),
    )?;
    for ((results, run), settings) in runs.iter().zip(&settings) {
        let status = spelling(&run.measurement.status);
        let reason = run.measurement.reason.clone().unwrap_or_default();
        let identity = [
            &results.experiment,
            &results.backend,
            &run.id,
            &run.started_at,
            &status,
            &reason,
        ];
        let figures = figures::ALL.iter().map(|figure| {
            (figure.read)(run)
                .map(|value| value.to_string())
                .unwrap_or_default()
        });
        let values = paths
            .iter()
            .map(|path| settings.get(*path).map(escape_formula).unwrap_or_default());
        let emulator = run.emulator().as_ref().map(spelling).unwrap_or_default();
        output.write_record(
            identity
                .map(escape_formula)
                .into_iter()
                .chain(figures)
                .chain(values)
                .chain([emulator]),
        )?;
    }
    output
        .into_inner()
        .map_err(|error| error.into_error().into())
}

/// A spreadsheet would run text that starts like a formula.
fn escape_formula(text: &impl AsRef<str>) -> String {
    let text = text.as_ref();
    if text.starts_with(['=', '+', '-', '@', '\t', '\r']) {
        format!("'{text}")
    } else {
        text.into()
    }
}
