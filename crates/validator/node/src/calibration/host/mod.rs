//! Times everything but signatures: links, hashing, the store, coding and a step of the protocol.
//! All costs are in microseconds.

mod links;
mod protocol;
mod store;

use std::{path::Path, time::Duration};

use anyhow::Context;
use bytes::Bytes;
use nix::{
    sched::{CpuSet, sched_getcpu, sched_setaffinity},
    unistd::Pid,
};
use quorumbench_machine::costs::HostCosts;
use quorumbench_stats::{Estimate, median};
use quorumbench_transport::Body;
use tokio::runtime::Builder;

use self::{
    links::{time_links, time_small_frames},
    protocol::{time_coding, time_event, time_merkle},
    store::{time_busy_store, time_store, time_sync},
};
use super::time;
use crate::usage::thread_cpu;

const SPAN: Duration = Duration::from_millis(36);
/// Several costs are differences, which a drifting machine spoils, so each is the median of this many.
const PASSES: usize = 7;
/// A fixed cost and one for each KB follow from these two sizes.
const SIZES: [usize; 2] = [1_000, 129_000];
/// So many messages or records at once keep a thread awake.
const BURST: usize = 32;

/// Nothing else in this process may run meanwhile. `scratch` is a folder on the disk that stores would use.
/// Gives the costs, and half the width of each one's 95% interval.
pub fn time_host(scratch: &Path) -> anyhow::Result<(HostCosts, HostCosts)> {
    // The caller's thread may be driving a runtime already.
    let pass = |_| {
        std::thread::scope(|scope| scope.spawn(|| time_parts(scratch)).join())
            .ok()
            .context("the timing broke off")?
    };
    let mut passes = (0..PASSES).map(pass).collect::<anyhow::Result<Vec<_>>>()?;
    let mut costs = passes[0];
    let mut margins = costs;
    for (index, (cost, margin)) in std::iter::zip(costs.figures(), margins.figures()).enumerate() {
        let samples: Vec<f64> = passes
            .iter_mut()
            .map(|pass| *pass.figures()[index])
            .collect();
        *cost = median(samples.iter().copied()).unwrap_or_default();
        *margin = Estimate::of(samples)
            .and_then(|estimate| estimate.margin())
            .unwrap_or_default();
    }
    Ok((costs, margins))
}

fn time_parts(scratch: &Path) -> anyhow::Result<HostCosts> {
    let runtime = Builder::new_current_thread().enable_all().build()?;
    let bytes = Bytes::from(vec![1; SIZES[1]]);
    let hash = time(thread_cpu, SPAN, || Body::new(bytes.clone()));
    let hash_per_kb = hash.micros / (SIZES[1] as f64 / 1e3);
    let links = time_links(&runtime)?;
    let [small, _] = links.transfer;
    let (transfer, transfer_per_kb) = fit_line(links.transfer);
    let appending = time_store(&runtime, scratch)?;
    let (store, store_per_kb) = fit_line(appending);
    let (merkle_step, encode_per_shard) = time_merkle()?;
    let [encoding, decoding] = time_coding()?;
    let (encode, encode_per_kb) = fit_line(encoding);
    let (decode, decode_per_kb) = fit_line(decoding);
    let sync = time_sync(&runtime, scratch)?;
    let busy_store = time_busy_store(&runtime, scratch)?;
    let event = time_event();

    // With all threads on one core, each still sleeps, but the core never does.
    stay_on_this_core()?;
    let (switched_transfer, switched_emulation) = time_small_frames(&runtime)?;
    let [switched_store, _] = time_store(&runtime, scratch)?;
    Ok(HostCosts {
        // A transfer has two ends, and the simulator charges each.
        message: transfer / 2.0,
        // The receiver's hashing is charged by itself.
        message_per_kb: (transfer_per_kb - hash_per_kb).max(0.0) / 2.0,
        emulation: links.emulation,
        hash_per_kb,
        encode,
        encode_per_kb,
        decode,
        decode_per_kb,
        event,
        store,
        store_per_kb,
        sync,
        message_wake: (small - links.awake_transfer).max(0.0) / 2.0,
        emulation_wake: (links.emulation - links.awake_emulation).max(0.0),
        store_wake: (appending[0] - busy_store).max(0.0),
        message_switch: (switched_transfer - links.awake_transfer).max(0.0) / 2.0,
        emulation_switch: (switched_emulation - links.awake_emulation).max(0.0),
        store_switch: (switched_store - busy_store).max(0.0),
        merkle_step,
        encode_per_shard,
    })
}

/// It holds for the calling thread, and for those that it starts.
fn stay_on_this_core() -> nix::Result<()> {
    let mut cores = CpuSet::new();
    cores.set(sched_getcpu()?)?;
    sched_setaffinity(Pid::from_raw(0), &cores)
}

/// The cost at no bytes and for each KB, from the costs at [`SIZES`].
fn fit_line([small, large]: [f64; 2]) -> (f64, f64) {
    let [few, many] = SIZES.map(|bytes| bytes as f64 / 1e3);
    let slope = ((large - small) / (many - few)).max(0.0);
    ((small - slope * few).max(0.0), slope)
}
