//! Errors and warnings about a manifest, and suggestions for misspelt names.

use std::fmt;

/// Something wrong or doubtful in a manifest, with what to do about it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    pub place: Place,
    /// A dotted path, empty when the problem concerns the whole file.
    pub field: String,
    pub message: String,
}

/// Where a value was written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Line(u64),
    CommandLine,
}

impl Problem {
    pub(crate) fn of_file(message: impl Into<String>) -> Self {
        Self {
            place: Place::Line(1),
            field: String::new(),
            message: message.into(),
        }
    }

    /// `file:line: field: message`, the form that editors can jump to.
    pub fn render(&self, file: &str) -> String {
        match self.place {
            Place::Line(line) => format!("{file}:{line}: {self}"),
            Place::CommandLine => format!("--set: {self}"),
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let text = match self.field.as_str() {
            "" => self.message.clone(),
            field => format!("{field}: {}", self.message),
        };
        // Both parts can quote the manifest, which must not drive the reader's terminal.
        for c in text.chars() {
            if c.is_control() {
                write!(f, "{}", c.escape_default())?;
            } else {
                write!(f, "{c}")?;
            }
        }
        Ok(())
    }
}

/// A finding about a dotted path, before it is traced to the place that set it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Finding {
    pub path: String,
    pub message: String,
}

impl Finding {
    pub fn new(path: impl Into<String>, message: impl Into<String>) -> Self {
        Self {
            path: path.into(),
            message: message.into(),
        }
    }
}

/// The known name that `written` most likely meant.
fn closest<'a>(written: &str, known: &[&'a str]) -> Option<&'a str> {
    let plain = |name: &str| name.to_lowercase().replace(['-', '_', ' '], "");
    let written = match plain(written).as_str() {
        "eddsa" => "ed25519".to_owned(),
        other => other.chars().take(64).collect(),
    };
    known
        .iter()
        .map(|name| (strsim::jaro_winkler(&written, &plain(name)), *name))
        .filter(|(likeness, _)| *likeness > 0.82)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, name)| name)
}

/// Suggests one of a table's sites only for a slip of one letter, since like names are often other
/// places.
pub(crate) fn suggest_site(written: &str, known: &[&str]) -> Option<String> {
    let letters = |name: &str| name.to_lowercase().replace([' ', '_'], "");
    let marks = |name: &str| name.replace(|c: char| !c.is_ascii_digit() && c != '-', "");
    let is_close = |name: &&&str| {
        marks(name) == marks(written)
            && strsim::damerau_levenshtein(&letters(name), &letters(written)) == 1
    };
    known
        .iter()
        .find(is_close)
        .map(|name| format!("did you mean `{name}`?"))
}

/// Suggests the closest of `known`, or lists them all.
pub fn suggest(written: &str, known: &[&str]) -> String {
    match closest(written, known) {
        Some(name) => format!("did you mean `{name}`?"),
        None => format!("use one of: {}", known.join(", ")),
    }
}
