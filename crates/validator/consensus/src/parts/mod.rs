//! What protocols are built from. No part knows a protocol, so any family may use any of them.

pub mod acks;
pub mod bracha;
pub mod coding;
pub mod coin;
pub mod collector;
pub mod compute;
pub mod counting;
pub mod fetcher;
pub mod flaw;
pub mod hashed;
pub mod inbox;
pub mod leaders;
pub mod mempool;
pub mod outbox;
pub mod reputation;
pub mod requests;
pub mod round_timer;
