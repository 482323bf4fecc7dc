//! Speeds of disks, such as `125MB/s`.

use std::{fmt, str::FromStr};

use super::Size;

/// Bytes a second, such as `125MB/s`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct DiskSpeed(pub u64);

impl FromStr for DiskSpeed {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // A small `b` may mean bits.
        let size = text
            .trim()
            .strip_suffix("/s")
            .filter(|it| it.ends_with('B'));
        match size.map(str::parse) {
            Some(Ok(Size(bytes))) => Ok(Self(bytes)),
            _ => Err(format!(
                "`{text}` is not a speed in bytes a second; write it like `125MB/s` or `1GiB/s`"
            )),
        }
    }
}

impl fmt::Display for DiskSpeed {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/s", Size(self.0))
    }
}

impl serde::Serialize for DiskSpeed {
    fn serialize<S: serde::Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        output.collect_str(self)
    }
}
