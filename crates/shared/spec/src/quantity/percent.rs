//! Percentages, such as `0.5%`.

use std::{fmt, str::FromStr};

use super::{scale, split};

/// A share in millionths, written like `0.5%`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Percent(pub u64);

impl Percent {
    pub const ALL: Self = Self(1_000_000);

    pub fn value(self) -> f64 {
        self.0 as f64 / 1e4
    }

    /// This share of `whole`, rounded down. The share must be at most 100%.
    pub fn of(self, whole: u128) -> u128 {
        let millionths = u128::from(self.0.min(Self::ALL.0));
        // In two parts, since the whole product could overflow.
        whole / 1_000_000 * millionths + whole % 1_000_000 * millionths / 1_000_000
    }
}

impl FromStr for Percent {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // A bare 0.5 could be a half or a two-hundredth.
        let percent = split(text)
            .filter(|(number, unit)| *unit == "%" || (unit.is_empty() && *number == 0.0));
        let millionths = percent.and_then(|(number, _)| scale(number, 10_000));
        millionths
            .map(Self)
            .ok_or_else(|| format!("`{text}` is not a percentage; write it like `0.5%`"))
    }
}

impl fmt::Display for Percent {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}%", self.value())
    }
}

impl serde::Serialize for Percent {
    fn serialize<S: serde::Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        output.collect_str(self)
    }
}
