//! Turns stored results into a verdict, tables, one offline HTML file, exports, and comparisons with a
//! baseline.

pub mod advice;
mod axes;
pub mod comparison;
pub mod costs;
mod decision;
mod engines;
mod export;
mod format;
mod html;
mod model_error;
mod panels;
mod plot;
mod ranking;
mod spreadsheet;
mod study;
mod table;
mod verdict;

pub use export::files as export;
pub use html::{index, render as html};
pub use spreadsheet::runs_csv;
pub use study::{Source, Study};
pub use table::text as table;
pub use verdict::headline;
