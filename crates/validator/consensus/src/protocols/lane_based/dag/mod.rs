//! Protocols in which the validators' slots form a DAG. Some vertices are leaders, and every
//! validator reads off its own copy of the DAG which of them commit.
//!
//! [`narwhal`] certifies each vertex before it counts, and has Tusk and Bullshark. [`mysticeti`]
//! certifies none.

mod leader_wait;
mod mysticeti;
mod narwhal;
mod schedule;

pub(crate) use mysticeti::Mysticeti;
pub use mysticeti::SignedBlock;
pub use narwhal::Vertex;
pub(crate) use narwhal::{Bullshark, Narwhal, RoundRobin, Tusk};
