//! Stake as chains print it, such as `17000000000000000` or `22379189.16855359`.

use std::{fmt, str::FromStr};

/// The largest whole number that every reader of JSON keeps exactly.
const EXACT_IN_JSON: u128 = 1 << 53;
/// Far more than any chain's token has, and few enough for a `u128` to hold that power of ten.
const MAX_DECIMALS: u32 = 30;

/// An exact decimal number: `digits` divided by ten to the power of `decimals`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stake {
    digits: u128,
    /// As few as the number needs, so that equal numbers compare equal.
    decimals: u32,
}

impl Stake {
    /// The most that one validator may have, in the smallest unit that any validator's stake uses.
    /// Three times the stake of the largest committee then fits in a `u128`.
    pub const MAX_UNITS: u128 = 10u128.pow(34);

    pub fn is_zero(self) -> bool {
        self.digits == 0
    }

    /// The number itself, once a plan has made every stake whole.
    pub fn units(self) -> u128 {
        self.digits
    }

    /// Multiplies all by the one power of ten that makes them whole. An error holds the index of
    /// one that would pass [`Self::MAX_UNITS`].
    pub fn make_whole(stakes: &[Self]) -> Result<Vec<Self>, usize> {
        let decimals = stakes.iter().map(|it| it.decimals).max().unwrap_or(0);
        let whole = |(index, stake): (usize, &Self)| {
            let factor = 10u128.pow(decimals - stake.decimals);
            let units = stake.digits.checked_mul(factor);
            units
                .filter(|units| *units <= Self::MAX_UNITS)
                .map(Self::from)
                .ok_or(index)
        };
        stakes.iter().enumerate().map(whole).collect()
    }

    fn parse(text: &str) -> Option<Self> {
        let (number, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let written = format!("{whole}{fraction}");
        if written.is_empty() || !written.bytes().all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        let significant = written.trim_end_matches('0');
        if significant.is_empty() {
            return Some(Self::from(0));
        }
        let zeros = (written.len() - significant.len()) as i64;
        let power = i64::from(exponent.parse::<i16>().ok()?) + zeros - fraction.len() as i64;
        let digits: u128 = significant.parse().ok()?;
        let shift = u32::try_from(power.abs()).ok()?;
        if power >= 0 {
            let digits = digits.checked_mul(10u128.checked_pow(shift)?)?;
            return Some(Self::from(digits));
        }
        (shift <= MAX_DECIMALS).then_some(Self {
            digits,
            decimals: shift,
        })
    }
}

impl From<u128> for Stake {
    fn from(digits: u128) -> Self {
        Self {
            digits,
            decimals: 0,
        }
    }
}

impl FromStr for Stake {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Self::parse(text.trim()).ok_or_else(|| {
            format!(
                "`{text:.60}` is not a stake; write a number of up to 34 digits without a sign, \
                 like `500` or `22379189.17`"
            )
        })
    }
}

impl fmt::Display for Stake {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.decimals == 0 {
            return write!(f, "{}", self.digits);
        }
        let one = 10u128.pow(self.decimals);
        let width = self.decimals as usize;
        write!(f, "{}.{:0width$}", self.digits / one, self.digits % one)
    }
}

impl serde::Serialize for Stake {
    fn serialize<S: serde::Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        if self.decimals == 0 && self.digits <= EXACT_IN_JSON {
            output.serialize_u64(self.digits as u64)
        } else {
            output.collect_str(self)
        }
    }
}
