//! Confidence intervals over repeats, and comparisons that allow for them. Nothing here knows what
//! is measured.

pub mod change;
mod difference;
mod estimate;

pub use difference::{Difference, EQUIVALENCE_MARGIN, Verdict};
pub use estimate::{Estimate, median};
