//! Thousands separators, which YAML reads as something else.

/// The fields in which `1.000` can only be a fraction, and those whose content is not checked.
const FRACTIONS: [&str; 4] = ["cpu", "sharedCores", "fairness", "maxCost"];
const FREE_FORM: [&str; 3] = ["settings", "metadata", "status"];
/// The lists whose items are too small to need a thousands separator.
const SMALL_NUMBERS: [&str; 2] = ["validators", "ids"];

fn has_part(path: &str, names: &[&str]) -> bool {
    path.split(['.', '[']).any(|part| names.contains(&part))
}

pub(super) fn is_free_form(path: &str) -> bool {
    has_part(path, &FREE_FORM)
}

/// An error message if `written` is like `10.000`: ten to YAML, and ten thousand in much of the
/// world.
pub(super) fn dotted_thousands(path: &str, written: &str) -> Option<String> {
    let whole: u16 = written.strip_suffix(".000")?.parse().ok()?;
    let is_ambiguous =
        (1..1_000).contains(&whole) && !has_part(path, &FRACTIONS) && !is_free_form(path);
    is_ambiguous.then(|| format!("`{written}` is ambiguous; write `{whole}000` or `{whole}`"))
}

/// A comma between two whole numbers in a list.
pub(super) struct Comma {
    pub before: String,
    pub after: String,
    /// Whether no space follows it.
    pub is_tight: bool,
    pub line: u64,
}

/// How likely it is that a comma was meant as a thousands separator.
pub(super) enum Doubt {
    None,
    Possible,
    Certain,
}

impl Comma {
    /// `all` are the commas of its list.
    pub fn doubt(&self, path: &str, all: &[Self]) -> Doubt {
        if !self.is_tight || self.before.len() > 3 || self.after.len() != 3 {
            return Doubt::None;
        }
        // `[40,100]` is how many people write any list, but `[2,500, 7,500]` and a rate of
        // `[2,500]` are not.
        let stands_out = all.iter().any(|other| !other.is_tight)
            || (self.before.len() == 1 && path.ends_with("rate"));
        if self.after.starts_with('0') {
            Doubt::Certain
        } else if stands_out && !has_part(path, &SMALL_NUMBERS) {
            Doubt::Possible
        } else {
            Doubt::None
        }
    }

    pub fn advice(&self) -> String {
        let Self { before, after, .. } = self;
        format!(
            "YAML reads `{before},{after}` in a list as two numbers; write `{before}{after}` for one, \
             or put a space after the comma for two"
        )
    }
}
