//! Rates of load, such as `10k` or `search`.

use std::{fmt, str::FromStr};

use super::{scale, split};

/// Transactions a second over all validators, or a search for the most that they sustain.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rate {
    Fixed(u64),
    Search,
    /// As fast as they commit.
    ClosedLoop,
}

/// Parses a whole number such as `10000`, `10,000` or `10k`.
fn count(text: &str) -> Option<u64> {
    let mut groups = text.split([',', '_']);
    let mut digits = groups.next()?.to_owned();
    for group in groups {
        // Anything but a group of three may be a decimal comma.
        if group.len() != 3 || !group.bytes().all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        digits.push_str(group);
    }
    match split(&digits)? {
        (number, "") => scale(number, 1),
        (number, "k" | "K") => scale(number, 1_000),
        (number, "M") => scale(number, 1_000_000),
        _ => None,
    }
}

impl FromStr for Rate {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let named = [Self::Search, Self::ClosedLoop]
            .into_iter()
            .find(|rate| rate.to_string() == text);
        named.or_else(|| count(text).map(Self::Fixed)).ok_or_else(|| {
            format!("`{text}` is not a rate; write whole transactions a second, like `10000` or `10k`, or `search` or `closed-loop`")
        })
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Fixed(rate) => write!(f, "{rate}"),
            Self::Search => f.write_str("search"),
            Self::ClosedLoop => f.write_str("closed-loop"),
        }
    }
}

impl serde::Serialize for Rate {
    fn serialize<S: serde::Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Fixed(rate) => output.serialize_u64(*rate),
            Self::Search | Self::ClosedLoop => output.collect_str(self),
        }
    }
}
