//! The page that lists stored results, and links to their reports.

use maud::{Markup, html};

use super::page::page;

/// One results folder.
pub struct Entry {
    pub name: String,
    pub started_at: String,
    pub runs_done: usize,
    pub runs_planned: usize,
    /// The verdict, and whatever went wrong.
    pub findings: Vec<String>,
    /// The report's address, relative to the index, once there is a report.
    pub report: Option<String>,
}

/// Both lists come oldest first.
pub fn render(experiments: &[Entry], nights: &[Entry]) -> String {
    let body = html! {
        main {
            h1 { "Results" }
            (list("Experiments", experiments))
            (list("Nights", nights))
        }
    };
    page("Results", body)
}

fn list(title: &str, entries: &[Entry]) -> Markup {
    html! {
        section {
            h2 { (title) }
            @if entries.is_empty() { p.note { "There are none yet." } }
            @for entry in entries.iter().rev() {
                article {
                    h3 {
                        @if let Some(report) = &entry.report { a href=(report) { (entry.name) } }
                        @else { (entry.name) }
                    }
                    p.note { (entry.started_at) " · " (entry.runs_done) " of " (entry.runs_planned) " runs" }
                    @for finding in &entry.findings { p { (finding) } }
                }
            }
        }
    }
}
