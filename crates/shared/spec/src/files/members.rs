//! Reads `committee.file`.

use std::str::FromStr;

use super::{
    Parsed, chains,
    numbers::DecimalMark,
    sheet::{self, MAX_ROWS_BEFORE_HEADER, Row, Sheet},
    some_of,
};
use crate::{Member, quantity::Stake};

const NAME: &[&str] = &[
    "name",
    "validatorname",
    "moniker",
    "validator",
    "node",
    "identity",
    "address",
    "id",
];
const STAKE: &[&str] = &[
    "stake",
    "votingpower",
    "activestake",
    "activatedstake",
    "totalstake",
    "weight",
    "power",
    "tokens",
];
const COUNT: &[&str] = &["count"];
const SITE: &[&str] = &["site", "awsregion", "city", "location", "region"];
const COORDINATES: &[&str] = &["coordinates", "coords", "latlon", "latlng", "latlong"];
const LATITUDE: &[&str] = &["latitude", "lat"];
const LONGITUDE: &[&str] = &["longitude", "lon", "lng", "long"];
const CPU: &[&str] = &["cpu", "cpus", "cores", "cpucores", "vcpu", "vcpus"];
const BANDWIDTH: &[&str] = &["bandwidth", "upload", "uplink"];
const ALL: [&[&str]; 9] = [
    NAME,
    STAKE,
    COUNT,
    SITE,
    COORDINATES,
    LATITUDE,
    LONGITUDE,
    CPU,
    BANDWIDTH,
];

pub(crate) fn parse(text: &str) -> Result<Parsed<Vec<Member>>, String> {
    if text.trim_start().starts_with(['{', '[']) {
        return chains::parse(text);
    }
    let sheet = Sheet::parse(text)?;
    if let Some(rows) = sheet.bare_column() {
        return Ok(Parsed {
            content: bare_stakes(rows, sheet.separator)?,
            warnings: Vec::new(),
        });
    }
    // The header names the most columns, and is the first that does.
    let candidates = sheet
        .rows
        .iter()
        .enumerate()
        .take(MAX_ROWS_BEFORE_HEADER + 1);
    let (above, header) = candidates
        .rev()
        .max_by_key(|(_, row)| known_columns(row).len())
        .filter(|(_, row)| !known_columns(row).is_empty())
        .ok_or("it has no header; name its columns in a first row, as in `name,stake,site`")?;
    let table = Table {
        header,
        separator: sheet.separator,
    };
    table.parse(&sheet.rows[above + 1..])
}

fn known_columns(header: &Row) -> Vec<usize> {
    ALL.iter()
        .filter_map(|names| header.column(names))
        .collect()
}

fn bare_stakes(rows: &[Row], separator: u8) -> Result<Vec<Member>, String> {
    let rows: Vec<&Row> = rows.iter().collect();
    let member = |stake| Member {
        stake: Some(stake),
        ..Member::default()
    };
    Ok(stakes(&rows, 0, separator)?
        .into_iter()
        .map(member)
        .collect())
}

fn stakes(rows: &[&Row], column: usize, separator: u8) -> Result<Vec<Stake>, String> {
    // Only proportions count, so percentages serve if every row has one.
    let are_shares = rows.iter().all(|row| row.cell(column).ends_with('%'));
    let suffix: &[char] = if are_shares { &['%', ' '] } else { &[] };
    let cells = rows
        .iter()
        .map(|row| row.cell(column).trim_end_matches(suffix));
    let mark = DecimalMark::of(cells.clone(), separator)?;
    let stake = |(row, cell): (&&Row, &str)| match mark.plain(cell) {
        _ if cell.is_empty() => Err(row.problem("it has no stake; write `0` to leave it out")),
        plain => {
            let text = plain.as_deref().unwrap_or(cell);
            text.parse().map_err(|message| row.problem(message))
        }
    };
    rows.iter().zip(cells).map(stake).collect()
}

struct Table<'a> {
    header: &'a Row,
    separator: u8,
}

impl Table<'_> {
    fn parse(&self, rows: &[Row]) -> Result<Parsed<Vec<Member>>, String> {
        self.check_header()?;
        let (totals, rows): (Vec<&Row>, Vec<&Row>) = rows.iter().partition(|row| is_total(row));
        let mut members = Vec::new();
        for row in &rows {
            row.fits_under(self.header)?;
            members.push(self.member(row).map_err(|message| row.problem(message))?);
        }
        let mut warnings = Vec::from_iter(self.unused_columns());
        if let Some(column) = self.header.column(STAKE) {
            for (member, stake) in members
                .iter_mut()
                .zip(stakes(&rows, column, self.separator)?)
            {
                member.stake = Some(stake);
            }
        }
        warnings.extend(
            totals
                .iter()
                .map(|row| row.problem("left out, since it is a total")),
        );
        Ok(Parsed {
            content: members,
            warnings,
        })
    }

    fn check_header(&self) -> Result<(), String> {
        let header = self.header;
        let has = |names| header.column(names).is_some();
        if has(LATITUDE) != has(LONGITUDE) {
            return Err(header.problem("give both `latitude` and `longitude`, or neither"));
        }
        // One of the others may be the stake, and equal stake would then be a wrong result.
        if !has(STAKE) && self.unused_columns().is_some() {
            return Err(header.problem(format!(
                "no column is called `stake`; rename the one that holds it, or for equal stake remove {}",
                some_of(&self.unused_headings())
            )));
        }
        for column in known_columns(header) {
            let name = header.cell(column);
            let is_same = |cell: &&String| cell.eq_ignore_ascii_case(name);
            if header.cells.iter().filter(is_same).count() > 1 {
                return Err(header.problem(format!("two columns are called `{name}`; keep one")));
            }
        }
        Ok(())
    }

    fn unused_headings(&self) -> Vec<String> {
        let known = known_columns(self.header);
        let headings = self.header.cells.iter().enumerate();
        headings
            .filter(|(column, heading)| !known.contains(column) && !heading.is_empty())
            .map(|(_, heading)| format!("`{heading:.40}`"))
            .collect()
    }

    fn unused_columns(&self) -> Option<String> {
        let unused = self.unused_headings();
        (!unused.is_empty()).then(|| {
            format!(
                "these columns are not used: {}; those that count are name, count, stake, site, coordinates, cpu and bandwidth",
                some_of(&unused)
            )
        })
    }

    /// Everything but the stake, whose decimal mark depends on the other rows.
    fn member(&self, row: &Row) -> Result<Member, String> {
        let cell = |names| {
            let column = self.header.column(names)?;
            Some(row.cell(column)).filter(|cell| !cell.is_empty())
        };
        let coordinates = match (cell(COORDINATES), cell(LATITUDE), cell(LONGITUDE)) {
            (Some(both), _, _) => Some(both.to_owned()),
            (None, None, None) => None,
            (None, Some(north), Some(east)) => Some(format!("{north} {east}")),
            _ => return Err("give both the latitude and the longitude, or neither".into()),
        };
        let count = cell(COUNT).map(|text| {
            text.parse()
                .map_err(|_| format!("`{text:.40}` is not a count; write a whole number"))
        });
        Ok(Member {
            name: cell(NAME).map(one_line),
            count: count.transpose()?,
            stake: None,
            site: cell(SITE).map(one_line),
            coordinates: coordinates.map(|text| text.parse()).transpose()?,
            cpu: cell(CPU).map(|text| quantity(text, "")).transpose()?,
            bandwidth: cell(BANDWIDTH)
                .map(|text| quantity(text, self.unit_of(BANDWIDTH)))
                .transpose()?,
            ..Member::default()
        })
    }

    fn unit_of(&self, names: &[&str]) -> &str {
        let heading = self.header.column(names).map(|it| self.header.cell(it));
        heading.and_then(sheet::unit).unwrap_or_default()
    }
}

fn is_total(row: &Row) -> bool {
    let label = row.cells.iter().find(|cell| !cell.is_empty());
    label.is_some_and(|label| {
        let label = label.trim_end_matches(':').to_lowercase();
        ["total", "grand total", "sum"].contains(&label.as_str())
    })
}

fn one_line(cell: &str) -> String {
    cell.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// A number with the unit that follows it, or else with the unit of its column.
fn quantity<T: FromStr<Err = String>>(cell: &str, column_unit: &str) -> Result<T, String> {
    let (number, unit) = cell.split_at(cell.find(char::is_alphabetic).unwrap_or(cell.len()));
    let number = number.trim();
    let unit = if unit.is_empty() { column_unit } else { unit };
    match DecimalMark::of([number].into_iter(), b',')?.number(number) {
        Some(number) => format!("{number}{unit}").parse(),
        None => cell.parse(),
    }
}
