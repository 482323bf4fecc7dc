//! Estimates a round trip from a distance.
//!
//! Both constants are medians over our table of AWS regions. Light in a straight fibre would take
//! 1 ms for each 100 km there and back, and real routes are longer.

use std::time::Duration;

use crate::quantity::Coordinates;

/// Between two machines in one city or region.
pub const WITHIN_A_SITE: Duration = Duration::from_millis(3);
const MICROS_PER_KM: f64 = 17.0;

pub fn round_trip(from: Coordinates, to: Coordinates) -> Duration {
    WITHIN_A_SITE + Duration::from_micros((from.km_to(to) * MICROS_PER_KM).round() as u64)
}
