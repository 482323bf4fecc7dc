//! The number of validators that a fault affects.

use std::str::FromStr;

/// A number of validators, or `f`: as many as the committee tolerates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Count {
    Exactly(usize),
    Tolerated,
}

impl FromStr for Count {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text {
            "f" => Ok(Self::Tolerated),
            _ => text
                .parse()
                .map(Self::Exactly)
                .map_err(|_| format!("`{text}` is not a count; write a number or `f`")),
        }
    }
}

impl serde::Serialize for Count {
    fn serialize<S: serde::Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Exactly(count) => output.serialize_u64(*count as u64),
            Self::Tolerated => output.serialize_str("f"),
        }
    }
}
