//! Amounts of money, such as `$12.50`.

use std::{fmt, str::FromStr};

use super::split;

/// US dollars, written like `50` or `$12.50`.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub struct Dollars(pub f64);

impl FromStr for Dollars {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match split(text.trim().trim_start_matches('$')) {
            Some((amount, "" | "USD")) if amount > 0.0 && amount <= 1e6 => Ok(Self(amount)),
            _ => Err(format!(
                "`{text}` is not an amount of US dollars above 0 and up to 1000000; write it like `50`"
            )),
        }
    }
}

impl fmt::Display for Dollars {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "${:.2}", self.0)
    }
}
