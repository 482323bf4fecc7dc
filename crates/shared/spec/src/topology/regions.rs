//! Measured round trips between AWS regions.

use std::{collections::HashMap, sync::LazyLock, time::Duration};

use crate::quantity::Coordinates;

/// A triangular table: each region with its round trips, in milliseconds, to the regions before it
/// and to itself.
static ROWS: LazyLock<Vec<(&str, Vec<f64>)>> = LazyLock::new(|| {
    include_str!("aws-round-trips.txt")
        .lines()
        .filter(|line| !line.starts_with('#'))
        .filter_map(|line| line.split_once(' '))
        .map(|(name, row)| {
            (
                name,
                row.split(' ').filter_map(|ms| ms.parse().ok()).collect(),
            )
        })
        .collect()
});

static PLACES: LazyLock<HashMap<&str, Coordinates>> = LazyLock::new(|| {
    include_str!("aws-coordinates.txt")
        .lines()
        .filter_map(|line| line.split_once(' '))
        .filter_map(|(name, place)| Some((name, place.parse().ok()?)))
        .collect()
});

pub const SITE_NAMES: &str = "up to 40 lower-case letters, digits and inner hyphens";

/// Whether one of a team's own clusters may be called so. The name goes into labels and file names.
pub fn is_site_name(name: &str) -> bool {
    let is_plain = name
        .chars()
        .all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-');
    is_plain && (1..=40).contains(&name.len()) && !name.starts_with('-') && !name.ends_with('-')
}

pub fn names() -> Vec<&'static str> {
    ROWS.iter().map(|(name, _)| *name).collect()
}

pub fn is_region(name: &str) -> bool {
    PLACES.contains_key(name)
}

pub fn coordinates(region: &str) -> Option<Coordinates> {
    PLACES.get(region).copied()
}

/// The region of which `name` is a misspelling. Other clouds' names, such as Google's `us-east1`
/// or Oracle's `eu-frankfurt-1`, look like AWS's and are other places, so they match none.
pub(crate) fn misspelt(name: &str) -> Option<&'static str> {
    let (stem, number) = name.rsplit_once('-')?;
    // Letters that were swapped, doubled or dropped; `east` for `west` is another place.
    let is_close = |region: &&str| {
        region
            .rsplit_once('-')
            .is_some_and(|(its_stem, its_number)| {
                its_number == number
                    && strsim::damerau_levenshtein(stem, its_stem) == 1
                    && stem.get(..2) == its_stem.get(..2)
            })
    };
    names().into_iter().find(is_close)
}

pub fn round_trip(from: &str, to: &str) -> Option<Duration> {
    let index = |region| ROWS.iter().position(|(name, _)| *name == region);
    let from = index(from)?;
    let to = index(to)?;
    let millis = ROWS[from.max(to)].1.get(from.min(to))?;
    Some(Duration::from_micros((millis * 1e3).round() as u64))
}
