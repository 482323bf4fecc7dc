//! What is exported to Prometheus. Nothing here does I/O, and `docs/metrics.md` is the reference.

pub mod labels;
pub mod live;
pub mod load;
mod page;
mod relay;
pub mod validator;

pub use labels::Labels;
pub use page::{CONTENT_TYPE, Page};
pub use relay::Relay;
