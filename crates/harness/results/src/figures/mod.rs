//! A figure is one number about one run. Each is defined once, in [`ALL`], with every place where
//! it appears.

pub mod stages;
mod table;

use std::fmt::Write;

use quorumbench_spec::{RankBy, quantity::Rate};
pub use table::{
    ADAPTER_BUSIEST, ADAPTER_CPU, ADAPTER_MEMORY, ALL, CERTIFICATE, CPU, GAP, MEAN, MEDIAN, P90,
    P99, RECOVERY, RETRANSMISSIONS, THROUGHPUT, UNREACHABLE,
};
use table::{COMMITS_DURING, MEAN_DURING, MEDIAN_DURING, P90_DURING, P99_DURING};

use crate::Run;

#[derive(Clone, Copy)]
pub struct Figure {
    /// Its column in `runs.csv`.
    pub column: &'static str,
    /// Its value in that column.
    pub read: fn(&Run) -> Option<f64>,
    /// Its name in sentences and plots.
    pub name: &'static str,
    /// Its name in the head of a table.
    pub short: &'static str,
    /// The unit in which it is shown, and how many of the column's units make one of those.
    pub unit: &'static str,
    pub shown_divisor: f64,
    /// A run that did not keep up gives only a lower bound on a latency.
    pub is_latency: bool,
    pub more_is_better: bool,
    /// Whether the report's tables give its confidence interval.
    pub has_interval: bool,
    pub tables: &'static [Table],
    pub compared: Compared,
    pub series: Option<Series>,
}

/// The defaults for an entry of [`ALL`]: the figure is in the CSV, and nowhere else.
const PLAIN: Figure = Figure {
    column: "",
    read: |_| None,
    name: "",
    short: "",
    unit: "",
    shown_divisor: 1.0,
    is_latency: false,
    more_is_better: false,
    has_interval: false,
    tables: &[],
    compared: Compared::Never,
    series: None,
};

/// A table in which a figure can appear.
#[derive(Clone, Copy, PartialEq)]
pub enum Table {
    /// What a command prints. It leaves out the figures of [`Self::Faults`] when there are no
    /// faults.
    Terminal,
    /// The report's first table.
    Summary,
    Certificates,
    Faults,
}

/// The kinds of load under which `compare` tests a figure.
#[derive(Clone, Copy, PartialEq)]
pub enum Compared {
    Never,
    Always,
    /// Two searches end at different rates, where latencies differ for that reason alone.
    UnlessSearching,
    /// A closed loop that got faster uses more of everything.
    AtFixedRate,
}

impl Compared {
    pub fn applies_to(self, rate: Rate) -> bool {
        match self {
            Self::Never => false,
            Self::Always => true,
            Self::UnlessSearching => rate != Rate::Search,
            Self::AtFixedRate => matches!(rate, Rate::Fixed(_)),
        }
    }
}

/// A figure's series in Prometheus.
#[derive(Clone, Copy)]
pub struct Series {
    /// Without the prefix `quorumbench_`.
    pub name: &'static str,
    pub help: &'static str,
    /// Prometheus wants base units, such as seconds.
    pub divisor: f64,
    /// The name and the value of a label, where several figures share a series.
    pub label: Option<(&'static str, &'static str)>,
}

impl Series {
    const fn new(name: &'static str, help: &'static str) -> Self {
        Self {
            name,
            help,
            divisor: 1.0,
            label: None,
        }
    }

    /// For a column in milliseconds.
    const fn in_seconds(name: &'static str, help: &'static str) -> Self {
        Self {
            divisor: 1e3,
            ..Self::new(name, help)
        }
    }

    /// For a column in percent.
    const fn busiest(name: &'static str) -> Self {
        Self {
            divisor: 100.0,
            ..Self::new(name, "The use of this resource by the busiest validator.")
        }
    }

    const fn in_phase(name: &'static str, percentile: &'static str) -> Self {
        Self {
            label: Some(("percentile", percentile)),
            ..Self::in_seconds(name, "Latency of the load that was due in this phase.")
        }
    }

    const fn latency(percentile: &'static str) -> Self {
        Self {
            label: Some(("percentile", percentile)),
            ..Self::in_seconds("run_latency_seconds", "Latency in an ok run.")
        }
    }
}

impl Figure {
    /// The figure's value for `run`, in [`Self::unit`].
    pub fn of(&self, run: &Run) -> Option<f64> {
        Some((self.read)(run)? / self.shown_divisor)
    }

    /// The title of a plot's axis.
    pub fn axis(&self) -> String {
        format!("{} ({})", self.name, self.unit)
    }

    pub fn ranked_by(rank_by: RankBy) -> Self {
        match rank_by {
            RankBy::P50 => MEDIAN,
            RankBy::P90 => P90,
            RankBy::P99 => P99,
            RankBy::Mean => MEAN,
            RankBy::Throughput => THROUGHPUT,
            RankBy::LongestGap => GAP,
            RankBy::Recovery => RECOVERY,
            RankBy::Cpu => CPU,
            RankBy::CertificateBytes => CERTIFICATE,
        }
    }

    /// The same figure for the time during faults, where there is one.
    pub fn during_faults(rank_by: RankBy) -> Option<Self> {
        match rank_by {
            RankBy::P50 => Some(MEDIAN_DURING),
            RankBy::P90 => Some(P90_DURING),
            RankBy::P99 => Some(P99_DURING),
            RankBy::Mean => Some(MEAN_DURING),
            RankBy::Throughput => Some(COMMITS_DURING),
            _ => None,
        }
    }
}

pub fn in_table(table: Table) -> Vec<Figure> {
    ALL.iter()
        .filter(|figure| figure.tables.contains(&table))
        .copied()
        .collect()
}

/// The Markdown table of `docs/figures.md`.
pub fn reference_table() -> String {
    let mut text = String::from(
        "| column of `runs.csv` | figure | Prometheus series | `compare` tests it |\n|---|---|---|---|\n",
    );
    for figure in ALL {
        let series = figure
            .series
            .map_or(String::new(), |series| match series.label {
                Some((label, value)) => format!("`{}{{{label}=\"{value}\"}}`", series.name),
                None => format!("`{}`", series.name),
            });
        let compared = match figure.compared {
            Compared::Never => "",
            Compared::Always => "always",
            Compared::UnlessSearching => "except in a search",
            Compared::AtFixedRate => "at a fixed rate",
        };
        // Writing to a string cannot fail.
        _ = writeln!(
            text,
            "| `{}` | {} | {series} | {compared} |",
            figure.column, figure.name
        );
    }
    text
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::ALL;

    #[test]
    fn every_figure_has_a_column_of_its_own_and_what_its_tables_need() {
        assert_eq!(
            BTreeSet::from_iter(ALL.iter().map(|figure| figure.column)).len(),
            ALL.len()
        );
        for figure in ALL {
            assert!(!figure.column.is_empty() && !figure.name.is_empty());
            let has_head = !figure.short.is_empty() && !figure.unit.is_empty();
            assert!(figure.tables.is_empty() || has_head, "{}", figure.column);
        }
    }
}
