//! Reads `network.roundTrips`: a square table, or one with a row for each direction.

use std::time::Duration;

use super::{
    numbers::DecimalMark,
    sheet::{self, MAX_ROWS_BEFORE_HEADER, Row, Sheet},
};
use crate::topology::RoundTrips;

const FROM: &[&str] = &["from", "source", "src", "sendingregion", "origin"];
const TO: &[&str] = &["to", "destination", "dst", "receivingregion", "target"];
const ROUND_TRIP: &[&str] = &[
    "rtt",
    "rttms",
    "avgrtt",
    "roundtrip",
    "roundtripms",
    "latency",
    "latencyms",
    "ping",
    "ms",
];
const GAPS: [&str; 9] = ["", "-", "–", "—", "n/a", "#n/a", "na", "nan", "null"];
const LONGEST_MS: f64 = 10_000.0;
const SHAPES: &str = "give a square table with the sites in its first row and column, \
                      or the columns `from`, `to` and `rtt`";

struct Entry<'a> {
    row: &'a Row,
    from: &'a str,
    to: &'a str,
    cell: &'a str,
}

pub(crate) fn parse(text: &str) -> Result<RoundTrips, String> {
    let sheet = Sheet::parse(text)?;
    let is_header = |row: &Row| row.column(FROM).and(row.column(TO)).is_some();
    let mut leading = sheet.rows.iter().take(MAX_ROWS_BEFORE_HEADER + 1);
    let entries = match leading.position(is_header) {
        Some(above) => directions(&sheet.rows[above], &sheet.rows[above + 1..])?,
        None => square(&sheet.rows)?,
    };
    let mark = DecimalMark::of(entries.iter().map(|entry| entry.cell), sheet.separator)?;
    let mut table = RoundTrips::default();
    for entry in entries {
        let added = round_trip(entry.cell, mark).and_then(|it| table.add(entry.from, entry.to, it));
        added.map_err(|message| entry.row.problem(message))?;
    }
    Ok(table)
}

fn directions<'a>(header: &Row, rows: &'a [Row]) -> Result<Vec<Entry<'a>>, String> {
    let [Some(from), Some(to), Some(time)] = [FROM, TO, ROUND_TRIP].map(|it| header.column(it))
    else {
        return Err(
            header.problem("no column is called `rtt`; rename the one with the round trips in ms")
        );
    };
    if let Some(unit) = sheet::unit(header.cell(time)).filter(|it| !it.eq_ignore_ascii_case("ms")) {
        return Err(header.problem(format!("give round trips in ms, not in `{unit:.20}`")));
    }
    let entry = |row: &'a Row| {
        row.fits_under(header)?;
        Ok(Entry {
            row,
            from: row.cell(from),
            to: row.cell(to),
            cell: without_unit(row.cell(time)),
        })
    };
    rows.iter().map(entry).collect()
}

fn square(rows: &[Row]) -> Result<Vec<Entry<'_>>, String> {
    // A title is one cell, or at least no longer than the header below it.
    let leading = rows.iter().enumerate().take(MAX_ROWS_BEFORE_HEADER + 1);
    let (above, header) = leading
        .take_while(|(_, row)| !has_numbers(row))
        .max_by_key(|(index, row)| (row.cells.len(), std::cmp::Reverse(*index)))
        .ok_or(format!("it has no header; {SHAPES}"))?;
    let rows = &rows[above + 1..];
    // The header may lack the cell above the rows' names.
    let has_corner = !rows.iter().any(|row| row.cell(0) == header.cell(0));
    let sites = &header.cells[usize::from(has_corner)..];
    let mut entries = Vec::new();
    for row in rows {
        if row.cells.len() > sites.len() + 1 {
            return Err(row.problem(format!(
                "it has {} round trips, and the header has {} sites; {SHAPES}",
                row.cells.len() - 1,
                sites.len()
            )));
        }
        entries.extend(sites.iter().enumerate().map(|(column, to)| Entry {
            row,
            from: row.cell(0),
            to,
            cell: without_unit(row.cell(column + 1)),
        }));
        if entries.len() > RoundTrips::MAX_SITES.pow(2) {
            return Err(RoundTrips::too_many_sites());
        }
    }
    if entries.is_empty() {
        return Err(format!("it has no round trips; {SHAPES}"));
    }
    Ok(entries)
}

fn has_numbers(row: &Row) -> bool {
    let is_number = |cell: &String| without_unit(cell).replace(',', ".").parse::<f64>().is_ok();
    row.cells.len() > 1 && row.cells[1..].iter().any(is_number)
}

fn without_unit(cell: &str) -> &str {
    cell.strip_suffix("ms").map_or(cell, str::trim_end)
}

/// `None` for a gap or a zero, since no two machines are without delay.
fn round_trip(cell: &str, mark: DecimalMark) -> Result<Option<Duration>, String> {
    if GAPS.contains(&cell.to_lowercase().as_str()) {
        return Ok(None);
    }
    let millis = mark.number(cell).filter(|millis| *millis <= LONGEST_MS);
    let millis = millis.ok_or_else(|| {
        format!("`{cell:.40}` is not a round trip; write milliseconds up to {LONGEST_MS}, or leave the cell empty")
    })?;
    let micros = (millis * 1e3).round() as u64;
    Ok((micros > 0).then(|| Duration::from_micros(micros)))
}
