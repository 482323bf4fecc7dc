//! Turns stored results into a verdict, tables, one offline HTML file, and comparisons with a
//! baseline.

pub mod advice;
pub mod comparison;
pub mod costs;
mod format;
mod html;

mod plot;
mod ranking;
mod spreadsheet;
mod study;
mod table;
mod verdict;

pub use html::render as html;
pub use spreadsheet::runs_csv;
pub use study::{Source, Study};
pub use table::text as table;
pub use verdict::headline;
