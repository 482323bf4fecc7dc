//! Tables as HTML.

use maud::{Markup, html};

use crate::table::Table;

/// A row that has a run is hidden with its setting, and has a button that opens the run.
pub(crate) fn table(table: &Table) -> Markup {
    let class = |column: usize| (column >= table.first_figure).then_some("figure");
    let opener = table.head.iter().position(|name| name == "contender");
    html! {
        div.table {
            table {
                thead { tr { @for (column, name) in table.head.iter().enumerate() {
                    th class=[class(column)] { (name) }
                } } }
                tbody.paged { @for (index, row) in table.rows.iter().enumerate() {
                    @let run = table.runs.get(index);
                    tr data-setting=[run.map(|it| it.setting)] { @for (column, text) in row.iter().enumerate() {
                        td class=[class(column)] {
                            @if let Some(run) = run.filter(|_| column == opener.unwrap_or(0)) {
                                button data-run=(run.position) { (text) }
                            } @else { (text) }
                        }
                    } }
                } }
            }
        }
        @for note in &table.notes { p.note { (note) } }
    }
}

/// The columns from `first_figure` on hold numbers.
pub(super) fn plain_table(head: &[&str], first_figure: usize, rows: Vec<Vec<String>>) -> Markup {
    table(&Table::new(head, first_figure, rows).without_empty_columns())
}

/// Keeps what few readers need out of the way, and out of the browser's first layout.
pub(super) fn folded(title: &str, content: Markup) -> Markup {
    html! { details { summary { (title) } (content) } }
}
