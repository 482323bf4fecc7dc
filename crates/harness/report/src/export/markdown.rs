//! The summary as GitHub's Markdown.

use crate::table::Table;

pub(super) fn render(verdict: &str, table: &Table) -> String {
    let line = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
    let escaped = |cells: &Vec<String>| line(cells.iter().map(|it| escape(it)).collect());
    let alignment = |column| {
        if column < table.first_figure {
            "---"
        } else {
            "--:"
        }
        .to_owned()
    };
    let mut text = format!("{}\n\n", escape(verdict));
    text += &escaped(&table.head);
    text += &line((0..table.head.len()).map(alignment).collect());
    text.extend(table.rows.iter().map(escaped));
    text.extend(
        table
            .notes
            .iter()
            .map(|note| format!("\n{}\n", escape(note))),
    );
    text
}

fn escape(text: &str) -> String {
    let mut escaped = String::new();
    let mut starts_line = true;
    for character in text.trim().chars() {
        // After only digits, these would start a list.
        let starts_list = starts_line && "-+.)".contains(character);
        if starts_list || "\\`*_[]<>|~&#$".contains(character) {
            escaped.push('\\');
        }
        escaped.push(if character.is_control() {
            ' '
        } else {
            character
        });
        starts_line &= character.is_ascii_digit() && text.contains(char::is_alphabetic);
    }
    escaped
}
