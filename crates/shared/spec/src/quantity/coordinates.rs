//! A place on the globe, such as `50.1155,8.6842`.

use std::{fmt, str::FromStr};

const EARTH_RADIUS_KM: f64 = 6_371.0;

/// In degrees, with north and east positive.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Coordinates {
    latitude: f64,
    longitude: f64,
}

impl Coordinates {
    /// The distance along the great circle, by the haversine formula.
    pub fn km_to(self, other: Self) -> f64 {
        let haversine = |degrees: f64| (degrees.to_radians() / 2.0).sin().powi(2);
        let narrowing = self.latitude.to_radians().cos() * other.latitude.to_radians().cos();
        let sum = haversine(other.latitude - self.latitude)
            + narrowing * haversine(other.longitude - self.longitude);
        2.0 * EARTH_RADIUS_KM * sum.sqrt().min(1.0).asin()
    }

    fn parse(text: &str) -> Option<Self> {
        let text = text.trim_matches([' ', '(', ')', '[', ']']);
        let apart: Vec<&str> = text
            .split([' ', ';'])
            .map(|part| part.trim_matches(','))
            .filter(|part| !part.is_empty())
            .collect();
        let by_comma: Vec<&str> = text.split(',').collect();
        // Commas may be decimal marks too.
        let numbers = match (apart.as_slice(), by_comma.as_slice()) {
            ([north, east], _) | (_, [north, east]) => [north, east].map(|it| it.replace(',', ".")),
            (_, [a, b, c, d]) => [format!("{a}.{b}"), format!("{c}.{d}")],
            _ => return None,
        };
        let latitude: f64 = numbers[0].parse().ok()?;
        let longitude: f64 = numbers[1].parse().ok()?;
        (latitude.abs() <= 90.0 && longitude.abs() <= 180.0).then_some(Self {
            latitude,
            longitude,
        })
    }
}

impl FromStr for Coordinates {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Self::parse(text).ok_or_else(|| {
            format!(
                "`{text:.60}` is not a pair of coordinates; write the latitude, from -90 to 90, \
                 and then the longitude, like \"50.11,8.68\""
            )
        })
    }
}

impl fmt::Display for Coordinates {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{},{}", self.latitude, self.longitude)
    }
}

impl serde::Serialize for Coordinates {
    fn serialize<S: serde::Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        output.collect_str(self)
    }
}
