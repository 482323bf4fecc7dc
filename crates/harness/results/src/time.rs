//! Times as results write them, such as `2027-01-31T12:00:00Z`.

use jiff::Timestamp;

pub fn now() -> String {
    format!("{:.0}", Timestamp::now())
}

pub fn unix_now() -> i64 {
    Timestamp::now().as_second()
}

pub fn unix_seconds(time: &str) -> Option<i64> {
    Some(time.parse::<Timestamp>().ok()?.as_second())
}
