//! `report.html`: one file that needs no network. Its sections are the reader's questions.

mod appendix;
mod committee;
mod engines;
mod filters;
pub mod index;
mod page;
mod reasons;
mod run;
mod tables;

use maud::{Markup, html};
use page::has;
pub(crate) use page::{page_with_plots, place};
use quorumbench_results::figures::{
    Figure,
    Table::{Certificates, Faults, Summary},
    in_table,
};
use quorumbench_spec::spelling;
use tables::folded;
pub(crate) use tables::table;

use crate::{
    Study, decision,
    format::{count, list},
    panels,
    plot::Panel,
    ranking::Ranking,
    table::{explanations, phase_figures, remarks, summary, with_ranked},
    verdict::{headline, verdicts},
};

/// A longer verdict, in bytes, would push the plot off a phone's first screen.
const MAX_VERDICT_ABOVE_PLOT: usize = 240;

pub fn render(study: &Study) -> String {
    let title = distinct(study, |source| source.results.experiment.clone()).join(", ");
    let rankings = Ranking::all(study);
    let panels = panels::all(study, &rankings);
    let (filters, settings) = filters::render(study);
    let choice = decision::choice(study, &rankings);
    let verdict = headline(study);
    let is_below_plot = choice.is_some() && verdict.len() > MAX_VERDICT_ABOVE_PLOT;
    let verdict = html! { p #verdict { (verdict) } };
    let is_simulated = study.cells.iter().all(|cell| cell.is_simulated());
    let body = html! {
        main {
            header {
                h1 { (title) }
                p.note { (scope(study)) }
                @if let Some(choice) = choice {
                    p #choice { (choice) @if is_simulated { span.note { " (simulated)" } } }
                }
                @if !is_below_plot { (verdict) }
            }
            (filters)
            (place(&panels, "answer"))
            @if is_below_plot { (verdict) }
            @if let [only] = study.cells.as_slice() { @for found in only.bottlenecks() {
                p { b { "Bottleneck: " (spelling(&found.resource)) ". " } (found.reason) " " (found.remedy) }
            } }
            @for remark in remarks(study) { p.warning { (remark) } }
            (how_sure(study, &rankings, &panels))
            (why(study, &panels))
            (over_time(study, &panels))
            (what_would_change(study, &rankings, &panels))
            section {
                h2 { "How was it measured?" }
                (engines::render(study))
                (committee::render(study))
                (appendix::network(study))
                (appendix::method(study))
                (appendix::dashboards(study))
            }
        }
        (run::all(study))
        (page::script(&panels, &settings))
    };
    page::page(&title, body)
}

fn distinct(study: &Study, of: fn(&crate::Source) -> String) -> Vec<String> {
    let mut values = Vec::new();
    for value in study.sources.iter().map(of) {
        if !values.contains(&value) {
            values.push(value);
        }
    }
    values
}

/// `18 runs of 6 settings · local and sim · 2026-03-01`.
fn scope(study: &Study) -> String {
    let runs = count(study.run_count(), "run");
    let settings = count(study.cells.len(), "setting");
    let backends = list(&distinct(study, |source| source.results.backend.clone()));
    let starts = study.cells.iter().map(|cell| &cell.runs[0].started_at);
    let day = starts.min().map(|start| format!(" · {start:.10}"));
    format!(
        "{runs} of {settings} · backend: {backends}{}",
        day.unwrap_or_default()
    )
}

/// A table of `columns`, or nothing if no run has any of them.
fn figures(study: &Study, columns: &[Figure]) -> Markup {
    let is_measured = |figure: &Figure| study.cells.iter().any(|it| it.estimate(*figure).is_some());
    html! {
        @if columns.iter().any(is_measured) { (table(&summary(study, columns).without_empty_columns())) }
    }
}

fn how_sure(study: &Study, rankings: &[Ranking], panels: &[Panel]) -> Markup {
    let has_rivals = rankings.iter().any(|ranking| ranking.entries.len() > 1);
    let main = summary(study, &with_ranked(study, in_table(Summary)));
    let sentences = html! {
        ul.paged { @for (ranking, verdict) in std::iter::zip(rankings, verdicts(study)) {
            @let cells = Vec::from_iter(ranking.entries.iter().map(|it| it.cell.index.to_string()));
            li data-setting=(cells.join(" ")) { (verdict) }
        } }
    };
    html! {
        section {
            h2 { @if has_rivals { "By how much, and how sure?" } @else { "What was measured, and how sure?" } }
            (place(panels, "ranking"))
            p.note.hint { "Select a contender, a bar or a point to open its runs." }
            div #summary { (table(&main.without_empty_columns())) }
            @for note in explanations(study) { p.note { (note) } }
            @if rankings.len() > 1 { (folded("The verdict for each set of conditions", sentences)) }
            (reasons::not_ok(study))
        }
    }
}

fn why(study: &Study, panels: &[Panel]) -> Markup {
    let costs = html! {
        (place(panels, "costs"))
        p.note { "“network” is sockets, hashing and the runtime. “payload” is the network and the store." }
    };
    html! {
        section {
            h2 { "Why?" }
            (place(panels, "stages"))
            (reasons::bottlenecks(study))
            (reasons::limits(study))
            (place(panels, "busiest"))
            @if has(panels, "costs") { h3 { "Where CPU time and bytes went" } (costs) }
            (folded("Rounds and certificates", figures(study, &in_table(Certificates))))
        }
    }
}

fn over_time(study: &Study, panels: &[Panel]) -> Markup {
    html! {
        @if study.has_faults() || has(panels, "phases") {
            section {
                h2 { "What did the " @if study.has_faults() { "faults" } @else { "bursts" } " do?" }
                (place(panels, "phases"))
                (figures(study, &phase_figures()))
                @if study.has_faults() { (figures(study, &in_table(Faults))) }
                p.note {
                    "Recovery runs from a fault’s end, or from its start if it lasts, until every live, correct \
                     validator has committed a later transaction, and the outage that a lasting fault brings is over. \
                     A run that never recovered has no figure."
                }
            }
        }
        @if has(panels, "time") {
            section {
                h2 { "What happened over time?" }
                p.note {
                    "These are the first repeat of each setting. "
                    span.hint { "Drag the handles below a plot to zoom." }
                }
                (place(panels, "time"))
            }
        }
    }
}

fn what_would_change(study: &Study, rankings: &[Ranking], panels: &[Panel]) -> Markup {
    let caveats = decision::caveats(study, rankings);
    html! {
        @if !caveats.is_empty() || has(panels, "sweeps") || has(panels, "load") {
            section {
                h2 { "What would change the answer?" }
                ul #caveats { @for sentence in caveats { li { (sentence) } } }
                (place(panels, "sweeps"))
                (place(panels, "load"))
            }
        }
    }
}
