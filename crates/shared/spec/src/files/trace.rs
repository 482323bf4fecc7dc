//! Reads `load.trace`: a rate for each second.

use super::{
    numbers::DecimalMark,
    sheet::{MAX_ROWS_BEFORE_HEADER, Row, Sheet},
};

const RATE: &[&str] = &[
    "rate",
    "tps",
    "txs",
    "transactions",
    "tx",
    "txcount",
    "count",
];
const SECOND: &[&str] = &["second", "seconds", "time", "t", "timestamp"];

pub(crate) fn parse(text: &str) -> Result<Vec<u64>, String> {
    let sheet = Sheet::parse(text)?;
    if let Some(rows) = sheet.bare_column() {
        let above = &sheet.rows[..sheet.rows.len() - rows.len()];
        if let Some(header) = above.last().filter(|row| row.column(SECOND).is_some()) {
            return Err(header.problem("these are only times; add a column called `rate`"));
        }
        return rates(rows, 0, sheet.separator);
    }
    let mut candidates = sheet
        .rows
        .iter()
        .enumerate()
        .take(MAX_ROWS_BEFORE_HEADER + 1);
    let (above, column) = candidates
        .find_map(|(index, row)| Some((index, row.column(RATE).filter(|_| row.cells.len() > 1)?)))
        .ok_or("give one rate on each line, or a header with a column called `rate`")?;
    let header = &sheet.rows[above];
    let rows = &sheet.rows[above + 1..];
    rows.iter().try_for_each(|row| row.fits_under(header))?;
    if let Some(seconds) = header.column(SECOND) {
        check_steps(rows, seconds)?;
    }
    rates(rows, column, sheet.separator)
}

/// A row that is missing, or rows a minute apart, would otherwise squeeze the trace.
fn check_steps(rows: &[Row], column: usize) -> Result<(), String> {
    let second = |row: &Row| {
        let cell = row.cell(column);
        cell.replace(',', ".").parse::<f64>().map_err(|_| {
            row.problem(format!(
                "`{cell:.40}` is not a number of seconds; count them, or remove the column"
            ))
        })
    };
    for pair in rows.windows(2) {
        let step = second(&pair[1])? - second(&pair[0])?;
        if (step - 1.0).abs() > 1e-3 {
            return Err(pair[1].problem(format!(
                "this is {step} s after the row before; give one row for each second"
            )));
        }
    }
    Ok(())
}

fn rates(rows: &[Row], column: usize, separator: u8) -> Result<Vec<u64>, String> {
    let mark = DecimalMark::of(rows.iter().map(|row| row.cell(column)), separator)?;
    let rate = |row: &Row| {
        let cell = row.cell(column);
        let rate = mark.number(cell).ok_or_else(|| {
            row.problem(format!(
                "`{cell:.40}` is not a rate; write transactions a second, like `2500`"
            ))
        })?;
        Ok(rate.round() as u64)
    };
    rows.iter().map(rate).collect()
}
