//! Measured round trips between AWS regions.

use std::{sync::LazyLock, time::Duration};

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

pub fn round_trip(from: &str, to: &str) -> Option<Duration> {
    let index = |region| ROWS.iter().position(|(name, _)| *name == region);
    let from = index(from)?;
    let to = index(to)?;
    let millis = ROWS[from.max(to)].1.get(from.min(to))?;
    Some(Duration::from_micros((millis * 1e3).round() as u64))
}
