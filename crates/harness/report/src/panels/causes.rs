//! Where the time, the CPU and the bytes went.

use std::collections::BTreeMap;

use quorumbench_results::{Run, Utilisation, figures::MEAN};
use quorumbench_stats::Estimate;

use super::{mark, plot, row};
use crate::{
    Study,
    format::number,
    plot::{Bars, Panel, Plot, Row, Shape, View},
    study::Cell,
};

/// The named parts of a whole, in the plot's unit. Empty where a run did not measure them.
type Parts = Vec<(String, f64)>;

/// A whole that is shown as a split bar.
pub(super) struct Split {
    title: &'static str,
    unit: &'static str,
    of: fn(&Run) -> Parts,
}

pub(super) const LATENCY: Split = Split {
    title: "Where the mean latency went",
    unit: "ms",
    of: stage_parts,
};

const SIGNATURES: Split = Split {
    title: "What a commit waited for signatures",
    unit: "ms",
    of: |run| {
        let time = run.measurement.signatures_ms;
        owned(time.iter().flat_map(|it| it.named()))
    },
};

const COSTS: [Split; 4] = [
    Split {
        title: "CPU time of the mean validator, by activity",
        unit: "ms/s",
        of: |run| cpu(run, &run.measurement.cpu_seconds_by_activity),
    },
    Split {
        title: "CPU time of the mean validator, by content",
        unit: "ms/s",
        of: |run| cpu(run, &run.measurement.cpu_seconds_by_content),
    },
    Split {
        title: "Upload of the mean validator, by kind of message",
        unit: "Mbit/s",
        of: |run| upload(run, &run.measurement.sent_bytes_by_kind),
    },
    Split {
        title: "Upload of the mean validator, by content",
        unit: "Mbit/s",
        of: |run| upload(run, &run.measurement.sent_bytes_by_content),
    },
];

fn owned<'a>(parts: impl IntoIterator<Item = (&'a str, f64)>) -> Parts {
    let owned = parts.into_iter().map(|(name, it)| (name.to_owned(), it));
    owned.collect()
}

/// The five stages, with the time for signatures taken out of `agreement` and put after it.
fn stage_parts(run: &Run) -> Parts {
    let mut parts = Vec::new();
    for (name, ms) in run.measurement.stages_ms.iter().flat_map(|it| it.named()) {
        match run.measurement.signatures_ms {
            Some(time) if name == "agreement" => {
                let signatures = time.total().min(ms);
                parts.extend([
                    (name, ms - signatures),
                    ("agreement: signatures", signatures),
                ]);
            }
            _ => parts.push((name, ms)),
        }
    }
    owned(parts)
}

fn validator_seconds(run: &Run) -> f64 {
    run.parameters.validators as f64 * run.window_seconds()
}

fn cpu(run: &Run, seconds: &Option<BTreeMap<String, f64>>) -> Parts {
    let parts = seconds.iter().flatten();
    owned(parts.map(|(name, seconds)| (name.as_str(), 1e3 * seconds / validator_seconds(run))))
}

fn upload(run: &Run, bytes: &Option<BTreeMap<String, u64>>) -> Parts {
    let mbit = |bytes: u64| 8e-6 * bytes as f64 / validator_seconds(run);
    owned(
        bytes
            .iter()
            .flatten()
            .map(|(name, it)| (name.as_str(), mbit(*it))),
    )
}

/// Each resource's name and percentage.
pub(crate) fn resources(used: Utilisation) -> [(&'static str, Option<f64>); 6] {
    [
        ("CPU", used.cpu),
        ("upload", used.upload),
        ("download", used.download),
        ("link", used.link),
        ("disk", used.disk),
        ("execution", used.execution),
    ]
}

impl Split {
    /// Stages keep their order and their colours in every plot, even where one took no time.
    fn keeps_zeros(&self) -> bool {
        self.unit == LATENCY.unit
    }

    /// A bar for each cell that has the parts, with their means over its runs.
    pub fn plot(&self, cells: &[&Cell], row: impl Fn(&Cell) -> Row) -> Plot {
        let mut names: Vec<String> = Vec::new();
        let mut rows = Vec::new();
        for cell in cells {
            let runs = cell.measured().map(self.of);
            let runs: Vec<_> = runs.filter(|parts| !parts.is_empty()).collect();
            if runs.is_empty() {
                continue;
            }
            let mut values = vec![0.0; names.len()];
            for (name, value) in runs
                .iter()
                .flatten()
                .filter(|(_, it)| self.keeps_zeros() || *it > 0.0)
            {
                let index = names.iter().position(|known| known == name);
                if index.is_none() {
                    names.push(name.clone());
                    values.push(0.0);
                }
                values[index.unwrap_or(names.len() - 1)] += value / runs.len() as f64;
            }
            let is_lower_bound = self.title == LATENCY.title && cell.is_lower_bound(MEAN);
            let prefix = if is_lower_bound { "≥ " } else { "" };
            let text = format!(
                "{prefix}{}{}",
                number(values.iter().sum()),
                mark(false, cell)
            );
            rows.push(Row {
                values,
                text,
                ..row(cell)
            });
        }
        let bars = Bars {
            unit: self.unit,
            parts: names,
            rows,
        };
        plot(self.title.into(), cells, Shape::Bars(bars))
    }
}

pub(super) fn stages(study: &Study) -> Plot {
    LATENCY.plot(&study.all_ordered(), |cell| row(study, cell))
}

pub(super) fn panels(study: &Study) -> [Panel; 3] {
    let cells = study.all_ordered();
    let view = |split: &Split| View {
        choices: vec![split.title.into()],
        plots: vec![split.plot(&cells, |cell| row(study, cell))],
    };
    // The stages of a single setting are its first plot already.
    let times = [LATENCY, SIGNATURES];
    let times = times.iter().skip(usize::from(cells.len() == 1));
    [
        Panel::new("stages", &["Show"], times.map(view).collect()),
        busiest(study, &cells),
        Panel::new("costs", &["Show"], COSTS.iter().map(view).collect()),
    ]
}

/// A view for each resource, the most used first.
fn busiest(study: &Study, cells: &[&Cell]) -> Panel {
    let mut views = Vec::new();
    for (index, (name, _)) in resources(Utilisation::default()).into_iter().enumerate() {
        let bar = |cell: &&Cell| {
            let used = cell
                .measured()
                .filter_map(|run| run.measurement.busiest_percent);
            let estimate = Estimate::of(used.filter_map(|used| resources(used)[index].1))?;
            Some(Row {
                values: vec![estimate.mean],
                text: format!("{}%{}", number(estimate.mean), mark(false, cell)),
                ..row(study, cell)
            })
        };
        let rows: Vec<_> = cells.iter().filter_map(bar).collect();
        let most = rows.iter().map(|row| row.values[0]).fold(0.0, f64::max);
        let bars = Bars {
            unit: "% of what it has",
            parts: Vec::new(),
            rows,
        };
        let title = format!("The busiest validator’s use of its {name}");
        let view = View {
            choices: vec![name.into()],
            plots: vec![plot(title, cells, Shape::Bars(bars))],
        };
        views.push((most, view));
    }
    views.sort_by(|(a, _), (b, _)| b.total_cmp(a));
    let views = views.into_iter().map(|(_, view)| view).collect();
    Panel::new("busiest", &["Resource"], views)
}
