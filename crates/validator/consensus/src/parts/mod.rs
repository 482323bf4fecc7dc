//! What protocols are built from. No part knows a protocol, so any family may use any of them.

pub mod bracha;
pub mod coding;
pub mod coin;
pub mod collector;
pub mod compute;
pub mod counting;
pub mod fetcher;
pub mod inbox;
pub mod leaders;
pub mod mempool;
pub mod requests;
