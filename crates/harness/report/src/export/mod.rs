//! The report's plots and summary as files, for a paper, a pull request or a spreadsheet.

mod latex;
mod markdown;

use std::{collections::HashSet, path::PathBuf};

use quorumbench_results::figures::{self, Table};

use crate::{
    Study, panels,
    plot::Plot,
    ranking::Ranking,
    spreadsheet::{runs_csv, summary_csv},
    table::{explanations, remarks, summary, with_ranked},
    verdict::headline,
};

/// Well within what any file system allows, also with a number and an extension.
const MAX_NAME_CHARACTERS: usize = 120;

/// Each file's path below the export's folder, with its content.
pub fn files(study: &Study) -> csv::Result<Vec<(PathBuf, Vec<u8>)>> {
    let mut columns = figures::in_table(Table::Summary);
    if study.has_faults() {
        let mut of_faults = figures::in_table(Table::Faults);
        of_faults.retain(|figure| !figure.tables.contains(&Table::Summary));
        columns.extend(of_faults);
    }
    let mut table = summary(study, &with_ranked(study, columns)).without_empty_columns();
    table.notes.extend(explanations(study));
    table.notes.extend(remarks(study));
    let verdict = headline(study);
    let results = study.sources.iter().map(|source| &source.results);
    let mut files: Vec<(PathBuf, Vec<u8>)> = vec![
        ("runs.csv".into(), runs_csv(results)?),
        ("summary.csv".into(), summary_csv(study)?),
        (
            "summary.md".into(),
            markdown::render(&verdict, &table).into(),
        ),
        ("summary.tex".into(), latex::render(&verdict, &table).into()),
    ];

    let mut taken = HashSet::new();
    let mut add = |folder: &str, prefix: &str, plot: &Plot| {
        let stem = format!("{folder}/{}", slug(&format!("{prefix} {}", plot.title)));
        let mut path = format!("{stem}.svg");
        let mut count = 1;
        while !taken.insert(path.clone()) {
            count += 1;
            path = format!("{stem}-{count}.svg");
        }
        files.push((path.into(), plot.svg().into()));
    };
    for panel in panels::all(study, &Ranking::all(study)) {
        for plot in panel.plots() {
            add("plots", panel.id, plot);
        }
    }
    for cell in &study.cells {
        for run in &cell.runs {
            let panels = panels::run::panels(study, cell, run);
            for plot in panels.iter().flat_map(|panel| panel.plots()) {
                add("plots/runs", &run.id, plot);
            }
        }
    }
    Ok(files)
}

/// Lower-case letters and digits with hyphens between, so that no text can name another folder.
fn slug(text: &str) -> String {
    let text = text.replace('’', "").to_ascii_lowercase();
    let words = text.split(|c: char| !c.is_ascii_alphanumeric());
    let slug = Vec::from_iter(words.filter(|word| !word.is_empty())).join("-");
    format!("{slug:.MAX_NAME_CHARACTERS$}")
}
