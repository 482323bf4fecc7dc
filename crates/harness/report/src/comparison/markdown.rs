//! A comparison for a terminal, a pull request or a CI summary.

use quorumbench_spec::spelling;

use super::{Comparison, Row, Value, Verdict};
use crate::format::{emulator_note, number};

const HEAD: [&str; 7] = [
    "setting", "figure", "baseline", "new", "change", "interval", "verdict",
];

impl Comparison {
    pub fn markdown(&self) -> String {
        let rows: Vec<_> = std::iter::once(HEAD.map(String::from))
            .chain(self.rows.iter().map(cells))
            .collect();
        let widths: [usize; 7] = std::array::from_fn(|column| {
            rows.iter()
                .map(|row| row[column].chars().count())
                .max()
                .unwrap_or(0)
        });
        let line = |cells: &[String; 7]| {
            let padded: Vec<_> = std::iter::zip(cells, widths)
                .map(|(cell, width)| format!("{cell:width$}"))
                .collect();
            format!("| {} |", padded.join(" | "))
        };
        let mut parts = vec![format!("**{}**", escape_markdown(&self.headline()))];
        if !self.rows.is_empty() {
            let mut lines: Vec<_> = rows.iter().map(line).collect();
            lines.insert(1, line(&widths.map(|width| "-".repeat(width))));
            parts.push(lines.join("\n"));
            parts.push(format!(
                "The intervals hold all at once with 95% confidence. A change counts when its interval excludes zero and it is over {}%.",
                self.margin_percent
            ));
        }
        if let Some(note) = emulator_note(&self.emulators) {
            parts.push(escape_markdown(&note));
        }
        if !self.notes.is_empty() {
            parts.push(
                self.notes
                    .iter()
                    .map(|note| format!("- {}", escape_markdown(note)))
                    .collect::<Vec<_>>()
                    .join("\n"),
            );
        }
        parts.join("\n\n")
    }
}

fn cells(row: &Row) -> [String; 7] {
    let value = |value: &Value| match value {
        Value::Number(value) => format!("{} {}", number(*value), row.unit),
        Value::Text(text) => text.clone(),
    };
    let verdict = spelling(&row.verdict).replace('-', " ");
    [
        escape_markdown(&row.setting),
        row.figure.clone(),
        value(&row.baseline),
        value(&row.new),
        row.change_percent
            .map_or(String::new(), |change| format!("{change:+.1}%")),
        row.interval_percent.map_or(String::new(), |[low, high]| {
            format!("{low:+.1}% to {high:+.1}%")
        }),
        if row.verdict == Verdict::Regression {
            format!("**{verdict}**")
        } else {
            verdict
        },
    ]
}

/// Text from results must not become markup, or drive a terminal.
fn escape_markdown(text: &str) -> String {
    let escape = |character: char| match character {
        '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '|' | '&' | '~' | '$' => {
            format!("\\{character}")
        }
        _ if character.is_control() => " ".into(),
        _ => character.into(),
    };
    text.chars().map(escape).collect()
}
