//! Lengths of time, such as `50ms`.

use std::{fmt, str::FromStr, time::Duration};

use super::{in_largest_unit, scale, split};

const UNITS: [(&str, u64); 5] = [
    ("h", 3_600_000_000),
    ("m", 60_000_000),
    ("s", 1_000_000),
    ("ms", 1_000),
    ("us", 1),
];

/// A length of time in whole microseconds, such as `50ms` or `1m30s`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span(pub Duration);

impl Span {
    pub const fn millis(millis: u64) -> Self {
        Self(Duration::from_millis(millis))
    }

    pub const fn secs(secs: u64) -> Self {
        Self(Duration::from_secs(secs))
    }

    pub fn as_ms(self) -> f64 {
        self.0.as_secs_f64() * 1e3
    }
}

fn micros(text: &str) -> Option<u64> {
    let mut rest = text;
    let mut total = 0u64;
    loop {
        let (number, tail) = split(rest)?;
        let end = tail
            .find(|c: char| c.is_ascii_digit())
            .unwrap_or(tail.len());
        let name = match tail[..end].trim() {
            "µs" => "us",
            "sec" => "s",
            "min" => "m",
            "" if number == 0.0 => "s",
            name => name,
        };
        let (_, unit) = UNITS.iter().find(|(known, _)| *known == name)?;
        total = total.checked_add(scale(number, *unit)?)?;
        rest = &tail[end..];
        if rest.is_empty() {
            return Some(total);
        }
    }
}

impl FromStr for Span {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match (micros(text), split(text)) {
            (Some(micros), _) => Ok(Self(Duration::from_micros(micros))),
            (None, Some((_, ""))) => Err(format!(
                "`{text}` has no unit; write `{text}s` or `{text}ms`"
            )),
            _ => Err(format!(
                "`{text}` is not a length of time; write it like `50ms`, `5s` or `2m` (units: us, ms, s, m, h)"
            )),
        }
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.0.as_micros() as u64 {
            0 => f.write_str("0ms"),
            micros => f.write_str(&in_largest_unit(micros, &UNITS)),
        }
    }
}

impl serde::Serialize for Span {
    fn serialize<S: serde::Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        output.collect_str(self)
    }
}
