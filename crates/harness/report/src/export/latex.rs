//! The summary as a LaTeX `tabular`, which needs no package.

use crate::table::Table;

pub(super) fn render(verdict: &str, table: &Table) -> String {
    let line = |cells: &Vec<String>| {
        let cells: Vec<_> = cells.iter().map(|cell| escape(cell)).collect();
        format!("{} \\\\\n", cells.join(" & "))
    };
    let alignment: String = (0..table.head.len())
        .map(|column| {
            if column < table.first_figure {
                'l'
            } else {
                'r'
            }
        })
        .collect();
    let mut text = format!("% {}\n", escape(verdict));
    text += &format!("\\begin{{tabular}}{{{alignment}}}\n\\hline\n");
    text += &line(&table.head);
    text += "\\hline\n";
    text.extend(table.rows.iter().map(line));
    text += "\\hline\n\\end{tabular}\n";
    for note in &table.notes {
        text += &format!("\n{{\\footnotesize {}\\par}}\n", escape(note));
    }
    text
}

fn escape(text: &str) -> String {
    let escape = |character: char| match character {
        '#' | '$' | '%' | '&' | '_' | '{' | '}' => format!("\\{character}"),
        // At the start of a row, the `\\` before would take these for its own arguments.
        '[' | '*' => format!("{{{character}}}"),
        '\\' => "\\textbackslash{}".into(),
        '~' => "\\textasciitilde{}".into(),
        '^' => "\\textasciicircum{}".into(),
        '<' => "\\textless{}".into(),
        '>' => "\\textgreater{}".into(),
        '|' => "\\textbar{}".into(),
        '±' => "$\\pm$".into(),
        '≥' => "$\\geq$".into(),
        '×' => "$\\times$".into(),
        'β' => "$\\beta$".into(),
        '…' => "\\ldots{}".into(),
        '–' => "--".into(),
        _ if character.is_control() => " ".into(),
        _ => character.into(),
    };
    text.chars().map(escape).collect()
}
