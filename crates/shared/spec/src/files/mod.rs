//! The formats of the files that a manifest may name. Each reader takes the file's text.

pub(crate) mod chains;
pub(crate) mod members;
mod numbers;
pub(crate) mod round_trips;
mod sheet;
pub(crate) mod trace;

pub const MAX_FILE_BYTES: usize = 16 << 20;

/// A file's content, with a warning for each part of the file that it leaves out.
pub(crate) struct Parsed<T> {
    pub content: T,
    pub warnings: Vec<String>,
}

/// `a, b, c and 4 more`.
pub(crate) fn some_of(items: &[String]) -> String {
    const SHOWN: usize = 3;
    match items.split_at_checked(SHOWN) {
        Some((shown, rest)) if !rest.is_empty() => {
            format!("{} and {} more", shown.join(", "), rest.len())
        }
        _ => items.join(", "),
    }
}
