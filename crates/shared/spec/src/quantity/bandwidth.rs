//! Bandwidths, such as `100Mbit`.

use std::{fmt, str::FromStr};

use super::{in_largest_unit, scale, split};

const UNITS: [(&str, u64); 4] = [
    ("Gbit", 1_000_000_000),
    ("Mbit", 1_000_000),
    ("Kbit", 1_000),
    ("bit", 1),
];

/// Bits a second, such as `100Mbit`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Bandwidth(pub u64);

impl Bandwidth {
    pub fn as_mbit(self) -> f64 {
        self.0 as f64 / 1e6
    }
}

impl FromStr for Bandwidth {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let unreadable =
            || format!("`{text}` is not a bandwidth; write it like `100Mbit` or `1Gbit`");
        let (number, name) = split(text).ok_or_else(unreadable)?;
        if matches!(name, "mbps" | "gbps") {
            let prefix = name[..1].to_uppercase();
            return Err(format!(
                "`{name}` means bytes to tc and Chaos Mesh, and bits to most people; \
                 write `{number}{prefix}bit` or `{number}{prefix}B/s`"
            ));
        }
        let spellings = [
            ("bit", 1),
            ("bit/s", 1),
            ("bps", 1),
            ("b/s", 1),
            ("Bps", 8),
            ("B/s", 8),
        ];
        spellings
            .iter()
            .find_map(|(suffix, bits)| {
                let prefix = name.strip_suffix(suffix)?;
                let (_, unit) = UNITS.iter().find(|(known, _)| {
                    known.trim_end_matches("bit").eq_ignore_ascii_case(prefix)
                })?;
                scale(number, unit * bits)
            })
            .map(Self)
            .ok_or_else(unreadable)
    }
}

impl fmt::Display for Bandwidth {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&in_largest_unit(self.0, &UNITS))
    }
}

impl serde::Serialize for Bandwidth {
    fn serialize<S: serde::Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        output.collect_str(self)
    }
}
