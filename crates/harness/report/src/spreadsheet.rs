//! The spreadsheets: `runs.csv` with a row for each run, and `summary.csv` with one for each setting.

use std::collections::{BTreeMap, BTreeSet};

use quorumbench_results::{Results, figures};
use quorumbench_spec::{
    Spec,
    quantity::{Bandwidth, Cores, Percent, Size, Span},
    settings::flatten,
    spelling,
};

use crate::Study;

/// Settings that a manifest writes with a unit, and how to read one as a number.
struct Quantity {
    unit: &'static str,
    paths: &'static [&'static str],
    read: fn(&str) -> Option<f64>,
}

const QUANTITIES: [Quantity; 5] = [
    Quantity {
        unit: "ms",
        paths: &[
            "duration",
            "execution.perTransaction",
            "load.failover",
            "load.maxP99",
            "network.jitter",
            "network.rtt",
            "protocol.batchDelay",
            "protocol.timeout",
            "protocol.voteGrace",
            "require.longestGap",
            "require.p50",
            "require.p99",
            "require.recovery",
            "simulation.disk.sync",
            "transport.ackDelay",
            "transport.initialRto",
            "transport.maxRto",
            "transport.minRto",
            "warmup",
        ],
        read: |text| text.parse().ok().map(Span::as_ms),
    },
    Quantity {
        unit: "B",
        paths: &[
            "load.transactionSize",
            "protocol.batchSize",
            "resources.memory",
            "storage.retention",
        ],
        read: |text| text.parse().ok().map(|Size(bytes)| bytes as f64),
    },
    Quantity {
        unit: "Mbit/s",
        paths: &[
            "network.bandwidth",
            "network.linkBandwidth",
            "simulation.download",
        ],
        read: |text| text.parse().ok().map(Bandwidth::as_mbit),
    },
    Quantity {
        unit: "%",
        paths: &["network.loss"],
        read: |text| text.parse().ok().map(Percent::value),
    },
    Quantity {
        unit: "cores",
        paths: &["resources.cpu", "simulation.sharedCores"],
        read: |text| text.parse().ok().map(|Cores(milli)| milli as f64 / 1e3),
    },
];

/// The head and the rows for the settings of `specs`: each as a manifest spells it, and then each
/// that has a unit again as a number.
fn settings<'a>(specs: impl Iterator<Item = &'a Spec>) -> (Vec<String>, Vec<Vec<String>>) {
    let all: Vec<BTreeMap<_, _>> = specs.map(|it| flatten(it).into_iter().collect()).collect();
    let paths: BTreeSet<&String> = all.iter().flat_map(BTreeMap::keys).collect();
    let quantity = |path: &str| QUANTITIES.iter().find(|it| it.paths.contains(&path));
    let numeric: Vec<_> = (paths.iter())
        .filter_map(|path| Some((*path, quantity(path)?)))
        .collect();
    let mut head: Vec<_> = paths.iter().map(|path| path.to_string()).collect();
    head.extend(
        numeric
            .iter()
            .map(|(path, it)| format!("{path} ({})", it.unit)),
    );
    let row = |own: &BTreeMap<String, String>| {
        let spelt = (paths.iter()).map(|path| own.get(*path).map(text).unwrap_or_default());
        let numbers = (numeric.iter())
            .map(|(path, it)| number(own.get(*path).and_then(|value| (it.read)(value))));
        spelt.chain(numbers).collect()
    };
    (head, all.iter().map(row).collect())
}

pub fn runs_csv<'a>(all: impl IntoIterator<Item = &'a Results>) -> csv::Result<Vec<u8>> {
    let runs: Vec<_> = all
        .into_iter()
        .flat_map(|results| results.runs.iter().map(move |run| (results, run)))
        .collect();
    let (paths, settings) = settings(runs.iter().map(|(_, run)| &run.parameters));
    let mut head = vec![
        "experiment",
        "backend",
        "id",
        "startedAt",
        "status",
        "reason",
    ];
    head.extend(figures::ALL.iter().map(|figure| figure.column));
    head.extend(paths.iter().map(String::as_str));
    head.extend(["engine", "engineVersion", "bottleneck", "emulator"]);
    let mut output = csv::Writer::from_writer(Vec::new());
    output.write_record(head)?;
    for ((results, run), settings) in runs.iter().zip(settings) {
        let measurement = &run.measurement;
        let mut row = vec![
            text(&results.experiment),
            text(&results.backend),
            text(&run.id),
            text(&run.started_at),
            spelling(&measurement.status),
            measurement.reason.as_ref().map(text).unwrap_or_default(),
        ];
        row.extend(figures::ALL.iter().map(|it| number((it.read)(run))));
        row.extend(settings);
        row.push(text(&run.parameters.engine_name()));
        let version = measurement.engine.as_ref().map(|it| text(&it.version));
        row.push(version.unwrap_or_default());
        let resource = measurement.bottleneck.as_ref().map(|it| it.resource);
        row.push(resource.as_ref().map(spelling).unwrap_or_default());
        row.push(run.emulator().as_ref().map(spelling).unwrap_or_default());
        output.write_record(row)?;
    }
    finish(output)
}

/// Each figure that has a unit is a mean over the repeats, followed by half of its 95% interval.
pub(crate) fn summary_csv(study: &Study) -> csv::Result<Vec<u8>> {
    let cells = study.all_ordered();
    let mut figures = figures::ALL.to_vec();
    figures.retain(|figure| !figure.unit.is_empty());
    let (paths, settings) = settings(cells.iter().map(|cell| cell.spec()));
    let mut head = Vec::from(
        [
            "conditions",
            "contender",
            "backend",
            "emulator",
            "status",
            "bottleneck",
            "measured runs",
            "latency is a lower bound",
            "host saturated",
        ]
        .map(String::from),
    );
    for figure in &figures {
        head.push(figure.axis());
        head.push(format!("{}, 95% margin ({})", figure.name, figure.unit));
    }
    head.extend(paths);
    let mut output = csv::Writer::from_writer(Vec::new());
    output.write_record(head)?;
    for (cell, settings) in cells.iter().zip(settings) {
        let mut row = vec![
            text(&study.describe(cell, None)),
            text(&study.contenders[cell.contender]),
            text(&cell.source.results.backend),
            cell.emulator().unwrap_or_default(),
            spelling(&cell.status()),
            cell.bottleneck_names(),
            cell.measured().count().to_string(),
            u8::from(cell.is_lower_bound(figures::MEDIAN)).to_string(),
            u8::from(cell.host_saturated()).to_string(),
        ];
        for figure in &figures {
            let estimate = cell.estimate(*figure);
            row.push(number(estimate.as_ref().map(|it| it.mean)));
            row.push(number(estimate.and_then(|it| it.margin())));
        }
        row.extend(settings);
        output.write_record(row)?;
    }
    finish(output)
}

fn finish(output: csv::Writer<Vec<u8>>) -> csv::Result<Vec<u8>> {
    output
        .into_inner()
        .map_err(|error| error.into_error().into())
}

fn number(value: Option<f64>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

/// A spreadsheet would run text that starts like a formula.
fn text(text: &impl AsRef<str>) -> String {
    let text = text.as_ref();
    if text.starts_with(['=', '+', '-', '@', '\t', '\r']) {
        format!("'{text}")
    } else {
        text.into()
    }
}
