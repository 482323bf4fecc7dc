//! Formats numbers and lists for people to read.

use std::collections::BTreeSet;

/// Three significant digits, and all the digits of a larger number: `0.0712`, `43.1`, `120,003`.
pub(crate) fn number(value: f64) -> String {
    with_decimals_of(value, value)
}

/// `value` with as many decimals as `model` gets.
pub(crate) fn with_decimals_of(value: f64, model: f64) -> String {
    let decimals = if model == 0.0 {
        0.0
    } else {
        2.0 - model.abs().log10().floor()
    };
    let text = format!("{:.*}", decimals.clamp(0.0, 4.0) as usize, value.abs());
    let whole = text.find('.').unwrap_or(text.len());
    let mut grouped = String::from(if value < 0.0 { "-" } else { "" });
    for (position, digit) in text.chars().enumerate() {
        if position > 0 && position < whole && (whole - position) % 3 == 0 {
            grouped.push(',');
        }
        grouped.push(digit);
    }
    grouped
}

/// Without trailing zeros, for the ticks of an axis.
pub(crate) fn tick(value: f64) -> String {
    let text = number(value);
    if text.contains('.') {
        text.trim_end_matches('0').trim_end_matches('.').into()
    } else {
        text
    }
}

pub(crate) fn or_dash(value: Option<f64>) -> String {
    value.map_or("–".into(), number)
}

/// `1 run`, or `2 runs`.
pub(crate) fn count(how_many: usize, noun: &str) -> String {
    let plural = if how_many == 1 { "" } else { "s" };
    format!("{} {noun}{plural}", with_decimals_of(how_many as f64, 1e3))
}

/// `0–3, 7`. A long list ends with its length.
pub(crate) fn id_ranges(ids: &[usize]) -> String {
    const MAX_RANGES: usize = 40;
    let range = |ids: &[usize]| match ids {
        [first, .., last] => format!("{first}–{last}"),
        _ => ids[0].to_string(),
    };
    let stretches = ids.chunk_by(|a, b| b.checked_sub(*a) == Some(1));
    let mut ranges: Vec<_> = stretches.map(range).collect();
    if ranges.len() > MAX_RANGES {
        ranges.truncate(MAX_RANGES);
        ranges.push(format!("… ({} in all)", ids.len()));
    }
    ranges.join(", ")
}

/// `a, b and c`.
pub(crate) fn list(items: &[String]) -> String {
    match items {
        [most @ .., last] if !most.is_empty() => format!("{} and {last}", most.join(", ")),
        _ => items.concat(),
    }
}

/// The note that names the emulators. It stands beside all figures, since two emulators give
/// different ones.
pub(crate) fn emulator_note(emulators: &BTreeSet<String>) -> Option<String> {
    let names = Vec::from_iter(emulators.iter().cloned());
    (!names.is_empty()).then(|| format!("network emulator: {}", list(&names)))
}

/// Replaces control characters, so that text from results cannot drive the reader's terminal.
pub(crate) fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n', " ")
}

#[cfg(test)]
mod tests {
    #[test]
    fn numbers_keep_three_digits_and_group_thousands() {
        let printed = [0.0, 0.071_23, 43.14, 999.6, 120_003.4, -1_500.0].map(super::number);
        assert_eq!(
            printed,
            ["0", "0.0712", "43.1", "1,000", "120,003", "-1,500"]
        );
    }
}
