//! Sizes in bytes, such as `500KB`.

use std::{fmt, str::FromStr};

use super::{in_largest_unit, scale, split};

const UNITS: [(&str, u64); 9] = [
    ("TiB", 1 << 40),
    ("TB", 1_000_000_000_000),
    ("GiB", 1 << 30),
    ("GB", 1_000_000_000),
    ("MiB", 1 << 20),
    ("MB", 1_000_000),
    ("KiB", 1 << 10),
    ("KB", 1_000),
    ("B", 1),
];

/// A number of bytes, such as `500KB` or `1GiB`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Size(pub u64);

fn bytes(text: &str) -> Option<u64> {
    let (number, name) = split(text)?;
    let prefix = name.strip_suffix(['b', 'B']).unwrap_or(name);
    let (_, unit) = UNITS
        .iter()
        .find(|(known, _)| known.trim_end_matches('B').eq_ignore_ascii_case(prefix))?;
    scale(number, *unit)
}

impl FromStr for Size {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        bytes(text).map(Self).ok_or_else(|| {
            format!(
                "`{text}` is not a size in whole bytes; write it like `512B`, `500KB` or `1GiB`"
            )
        })
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&in_largest_unit(self.0, &UNITS))
    }
}

impl serde::Serialize for Size {
    fn serialize<S: serde::Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        output.collect_str(self)
    }
}
