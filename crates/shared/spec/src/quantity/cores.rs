//! Numbers of cores, such as `500m`.

use std::{fmt, str::FromStr};

use super::{in_largest_unit, scale, split};

/// Thousandths of a core, written as Kubernetes does: `2` or `500m`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cores(pub u64);

impl FromStr for Cores {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let thousandths = match split(text) {
            Some((number, "")) => scale(number, 1_000),
            Some((number, "m")) => scale(number, 1),
            _ => None,
        };
        thousandths.map(Self).ok_or_else(|| {
            format!("`{text}` is not a number of cores; write it like `2` or `500m`")
        })
    }
}

impl fmt::Display for Cores {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&in_largest_unit(self.0, &[("", 1_000), ("m", 1)]))
    }
}

impl serde::Serialize for Cores {
    fn serialize<S: serde::Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        output.collect_str(self)
    }
}
