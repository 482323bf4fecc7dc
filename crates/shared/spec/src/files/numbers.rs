//! Numbers as people write them: `1,234.5`, `1.234,5` or `1 234,5`.

/// Separators of thousands that are never a decimal mark.
const SPACERS: [char; 6] = [' ', '\u{a0}', '\u{202f}', '\'', '’', '_'];

/// The decimal mark of one column. The other of `.` and `,` then separates thousands.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum DecimalMark {
    Point,
    Comma,
}

impl DecimalMark {
    /// Decides from the whole column, since `1,234` alone may mean either.
    pub fn of<'a>(cells: impl Iterator<Item = &'a str>, separator: u8) -> Result<Self, String> {
        let mut needs_point = None;
        let mut needs_comma = None;
        let mut unclear = None;
        for cell in cells {
            match (Self::Point.plain(cell), Self::Comma.plain(cell)) {
                (Some(_), None) => needs_point = needs_point.or(Some(cell)),
                (None, Some(_)) => needs_comma = needs_comma.or(Some(cell)),
                (Some(one), Some(other)) if one != other => unclear = unclear.or(Some(cell)),
                _ => {}
            }
        }
        match (needs_point, needs_comma, unclear) {
            (Some(point), Some(comma), _) => Err(format!(
                "`{point}` has a decimal point, and `{comma}` a decimal comma; use one of the two"
            )),
            (None, Some(_), _) => Ok(Self::Comma),
            // Programs that separate cells with commas write decimal points.
            (None, None, Some(cell)) if separator != b',' || cell.contains(',') => Err(format!(
                "the mark in `{cell}` may separate thousands or decimals; \
                 remove separators of thousands, or write one number with a fourth decimal"
            )),
            _ => Ok(Self::Point),
        }
    }

    /// The number as programs write it, or `None` if the cell holds no number with this mark.
    pub fn plain(self, cell: &str) -> Option<String> {
        let (mark, thousands) = match self {
            Self::Point => ('.', ','),
            Self::Comma => (',', '.'),
        };
        let (number, exponent) = cell.split_at(cell.find(['e', 'E']).unwrap_or(cell.len()));
        let (whole, fraction) = number.split_once(mark).unwrap_or((number, ""));
        let is_separator = |c: char| c == thousands || SPACERS.contains(&c);
        let groups: Vec<&str> = whole.split(is_separator).collect();
        let is_grouped = (1..=3).contains(&groups[0].len())
            && !groups[0].starts_with('0')
            && groups[1..].iter().all(|group| group.len() == 3);
        let whole = groups.concat();
        let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
        let plain = format!("{whole}.{fraction}{exponent}");
        let is_number = is_digits(&whole) && is_digits(fraction) && plain.parse::<f64>().is_ok();
        (is_number && (groups.len() == 1 || is_grouped)).then_some(plain)
    }

    pub fn number(self, cell: &str) -> Option<f64> {
        self.plain(cell)?.parse().ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(cells: &[&str], separator: u8) -> Result<Vec<Option<f64>>, String> {
        let mark = DecimalMark::of(cells.iter().copied(), separator)?;
        Ok(cells.iter().map(|cell| mark.number(cell)).collect())
    }

    #[test]
    fn one_clear_number_decides_for_its_column() {
        let both = Ok(vec![Some(1_500.0), Some(2.5)]);
        assert_eq!(read(&["1,500", "2.5"], b';'), both);
        assert_eq!(read(&["1.500", "2,5"], b','), both);
        assert_eq!(read(&["1 500", "0,25E+1"], b';'), both);
        assert_eq!(read(&["1.500"], b','), Ok(vec![Some(1.5)]));
        assert_eq!(read(&["1,2,3", "-1", "e", ""], b';'), Ok(vec![None; 4]));
    }

    #[test]
    fn an_unclear_or_mixed_column_is_refused() {
        assert!(read(&["1.500", "800"], b';').unwrap_err().contains("1.500"));
        assert!(read(&["1,500", "800"], b',').unwrap_err().contains("1,500"));
        assert!(read(&["1.5", "2,5"], b';').unwrap_err().contains("2,5"));
    }
}
