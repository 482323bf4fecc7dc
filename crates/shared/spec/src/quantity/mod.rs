//! Numbers with units, as a manifest writes them.

mod bandwidth;
mod coordinates;
mod cores;
mod count;
mod disk_speed;
mod dollars;
mod percent;
mod rate;
mod size;
mod span;
mod stake;

pub use bandwidth::Bandwidth;
pub use coordinates::Coordinates;
pub use cores::Cores;
pub use count::Count;
pub use disk_speed::DiskSpeed;
pub use dollars::Dollars;
pub use percent::Percent;
pub use rate::Rate;
pub use size::Size;
pub use span::Span;
pub use stake::Stake;

/// Reads a quantity from a number or a string, and describes it as int-or-string unless given
/// other `types`.
macro_rules! int_or_string {
    ($quantity:ident) => {
        int_or_string!($quantity, ["integer", "string"]);
    };
    ($quantity:ident, $types:tt) => {
        impl<'de> serde::Deserialize<'de> for $quantity {
            fn deserialize<D: serde::Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                match serde_json::Value::deserialize(input)? {
                    serde_json::Value::String(text) => text.parse(),
                    other => other.to_string().parse(),
                }
                .map_err(serde::de::Error::custom)
            }
        }

        impl schemars::JsonSchema for $quantity {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($quantity).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({"type": $types})
            }
        }
    };
}
int_or_string!(Bandwidth);
int_or_string!(Cores);
int_or_string!(Count);
int_or_string!(Dollars);
int_or_string!(Percent);
int_or_string!(Rate);
int_or_string!(Size);
int_or_string!(Span);
int_or_string!(Stake, ["number", "string"]);
int_or_string!(Coordinates, "string");
int_or_string!(DiskSpeed, "string");

/// Splits `1.5 MB` into its number and its unit.
fn split(text: &str) -> Option<(f64, &str)> {
    let text = text.trim();
    let end = text
        .find(|c: char| !c.is_ascii_digit() && c != '.')
        .unwrap_or(text.len());
    Some((text[..end].parse().ok()?, text[end..].trim_start()))
}

/// `number` times `unit`, if that is a whole number that a float holds exactly.
fn scale(number: f64, unit: u64) -> Option<u64> {
    let product = number * unit as f64;
    (product < 9e15 && (product - product.round()).abs() < 1e-4).then(|| product.round() as u64)
}

/// Writes `value` in the first of `units` that divides it.
fn in_largest_unit(value: u64, units: &[(&str, u64)]) -> String {
    let (name, unit) = units
        .iter()
        .find(|(_, unit)| value >= *unit && value.is_multiple_of(*unit))
        .or(units.last())
        .unwrap_or(&("", 1));
    format!("{}{name}", value / unit)
}
