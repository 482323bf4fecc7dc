//! Rows of cells, as a spreadsheet saves them or a person types them.

use unicode_normalization::UnicodeNormalization;

/// Titles and notes may come before the header, but not more than this many.
pub(super) const MAX_ROWS_BEFORE_HEADER: usize = 20;
const MAX_CELLS: usize = 2_000_000;

pub(super) struct Sheet {
    /// Without the rows that are empty or start with `#`.
    pub rows: Vec<Row>,
    pub separator: u8,
}

pub(super) struct Row {
    pub line: u64,
    /// Trimmed, and without the empty ones at the end.
    pub cells: Vec<String>,
}

impl Sheet {
    pub fn parse(text: &str) -> Result<Self, String> {
        let separator = separator_of(text);
        let mut reader = csv::ReaderBuilder::new()
            .delimiter(separator)
            .has_headers(false)
            .flexible(true)
            .from_reader(text.as_bytes());
        let mut rows = Vec::new();
        let mut count = 0;
        for record in reader.records() {
            let record = record.map_err(|error| error.to_string())?;
            count += record.len();
            if count > MAX_CELLS {
                return Err(format!("it has over {MAX_CELLS} cells; shorten it"));
            }
            let row = Row::of(&record, text);
            if row.has_content() {
                rows.push(row);
            }
        }
        if rows.is_empty() {
            return Err("it is empty".into());
        }
        Ok(Self { rows, separator })
    }

    /// The rows of a sheet that is one column of numbers, below any title.
    pub fn bare_column(&self) -> Option<&[Row]> {
        let starts_with_digit = |row: &Row| row.cell(0).starts_with(|c: char| c.is_ascii_digit());
        let first = self.rows.iter().position(starts_with_digit)?;
        let rows = &self.rows[first..];
        let is_bare = rows.iter().all(|row| row.cells.len() == 1);
        (is_bare && first <= MAX_ROWS_BEFORE_HEADER).then_some(rows)
    }
}

impl Row {
    fn of(record: &csv::StringRecord, text: &str) -> Self {
        // Some systems save an accent apart from its letter, and a site must match either way.
        let composed = |cell: &str| cell.trim().nfc().collect();
        let mut cells: Vec<String> = record.iter().map(composed).collect();
        while cells.pop_if(|cell| cell.is_empty()).is_some() {}
        // A record's position is where the reader resumed, which is before any empty lines.
        let line = record.position().map_or(1, |position| {
            let rest = text.bytes().skip(position.byte() as usize);
            let skipped = rest.take_while(|byte| matches!(byte, b'\r' | b'\n'));
            position.line() + skipped.filter(|byte| *byte == b'\n').count() as u64
        });
        Self { line, cells }
    }

    fn has_content(&self) -> bool {
        // A `#` alone heads a column of row numbers.
        let is_comment = self.cell(0).starts_with('#') && self.cells.len() == 1;
        let is_excels_hint = self.line == 1 && self.cell(0).starts_with("sep=");
        !self.cells.is_empty() && !is_comment && !is_excels_hint
    }

    pub fn cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", String::as_str)
    }

    /// The first column whose heading is one of `names`. Earlier names are preferred.
    pub fn column(&self, names: &[&str]) -> Option<usize> {
        names
            .iter()
            .find_map(|name| self.cells.iter().position(|cell| heading(cell) == *name))
    }

    pub fn problem(&self, message: impl std::fmt::Display) -> String {
        format!("line {}: {message}", self.line)
    }

    /// Refuses cells beyond the header's, since an unquoted separator has then shifted the others.
    pub fn fits_under(&self, header: &Self) -> Result<(), String> {
        if self.cells.len() <= header.cells.len() {
            return Ok(());
        }
        Err(self.problem(format!(
            "it has {} cells, and the header has {}; put quotes round a cell that holds the separator",
            self.cells.len(),
            header.cells.len()
        )))
    }
}

/// `Voting power (ATOM)` becomes `votingpower`.
fn heading(cell: &str) -> String {
    let name = cell.split(['(', '[']).next().unwrap_or_default();
    let letters = name.chars().filter(|c| c.is_alphanumeric());
    letters.flat_map(char::to_lowercase).collect()
}

/// The `Mbit` of `Upload (Mbit)`.
pub(super) fn unit(heading: &str) -> Option<&str> {
    let (_, rest) = heading.split_once(['(', '['])?;
    Some(rest.trim_end_matches([')', ']']).trim())
}

/// A comma comes last, because it is also a decimal mark and a part of many names.
fn separator_of(text: &str) -> u8 {
    let is_filled = |line: &&str| !line.trim().is_empty() && !line.starts_with('#');
    let lines: Vec<&str> = text
        .split(['\r', '\n'])
        .filter(is_filled)
        .take(100)
        .collect();
    let is_in_most = |separator: &u8| {
        let has_it = |line: &&&str| has_unquoted(line, *separator);
        2 * lines.iter().filter(has_it).count() > lines.len()
    };
    // In a column of numbers alone, a comma is part of a number.
    let is_number = |line: &str| {
        line.chars()
            .all(|c| c.is_ascii_digit() || ",.' eE+-%".contains(c))
    };
    let has_cells =
        |line: &&str| has_unquoted(line, b',') && (!is_number(line) || line.ends_with(','));
    let fallback = if lines.iter().any(has_cells) {
        b','
    } else {
        b'\t'
    };
    [b'\t', b';', b'|']
        .into_iter()
        .find(is_in_most)
        .unwrap_or(fallback)
}

fn has_unquoted(line: &str, separator: u8) -> bool {
    let mut outside_quotes = line.split('"').step_by(2);
    outside_quotes.any(|part| part.contains(char::from(separator)))
}
