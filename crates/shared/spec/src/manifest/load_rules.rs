//! The limits on the load and its execution, and warnings of load that cannot be carried.

use std::time::Duration;

use super::{fault_rules::unknown_site, rules::Review};
use crate::{
    Arrivals, Execution, ExecutionMode, Fault, FaultKind, Ingress, Load, Spec, Trace,
    limits::{LONGEST_WINDOW, MAX_RATE, MAX_TRANSACTION_BYTES, MIN_TRANSACTION_BYTES},
    quantity::{Bandwidth, Percent, Rate, Size, Span},
};

const MAX_SIZES: usize = 32;
const MAX_BURSTS: usize = 100;
const MAX_INGRESS_SITES: usize = 1_000;
/// Three shares of 33.3% pass for a whole.
const SHARE_TOLERANCE: Percent = Percent(1_000);
/// The generator keeps 8 bytes for every 256 Poisson arrivals.
const MAX_POISSON_ARRIVALS: f64 = 5e9;

/// Gives the window a trace's length and the rate its mean, unless the manifest states them.
pub(crate) fn follow_trace(spec: &mut Spec, has_duration: bool, has_rate: bool) {
    let Some(trace) = &spec.load.trace else {
        return;
    };
    // What is out of range here is refused as the trace's mistake, and not as these fields'.
    if !has_duration {
        spec.duration = Span::secs(trace.0.len() as u64).clamp(Span::secs(1), LONGEST_WINDOW);
    }
    if !has_rate {
        let mean = trace.mean_over(spec.duration.min(LONGEST_WINDOW).0);
        spec.load.rate = Rate::Fixed(mean.clamp(1, MAX_RATE));
    }
}

pub(super) fn drop_inapplicable(spec: &mut Spec, review: &mut Review) {
    let load = &mut spec.load;
    if load.rate == Rate::ClosedLoop {
        let needs = "a `rate` that is a number or `search`";
        review.drop_field(&mut load.arrivals, "load.arrivals", needs);
        review.drop_field(&mut load.bursts, "load.bursts", needs);
        review.drop_field(&mut load.trace, "load.trace", needs);
        review.drop_field(&mut load.failover, "load.failover", needs);
    } else {
        let needs = "`rate: closed-loop`";
        review.drop_field(&mut load.outstanding, "load.outstanding", needs);
    }
    if load.rate != Rate::Search {
        review.drop_field(&mut load.max_p99, "load.maxP99", "`rate: search`");
    }
    let default_size = Load::default().transaction_size;
    if !load.sizes.is_empty() && load.transaction_size != default_size {
        load.transaction_size = default_size;
        review.note_dropped("load.transactionSize", "a load that has no `sizes`");
    }
    if !spec.execution.takes_time() {
        let needs = "a `perTransaction` above 0";
        if spec.execution.threads != Execution::default().threads {
            review.note_dropped("execution.threads", needs);
        }
        if spec.execution.mode != ExecutionMode::Auto {
            review.note_dropped("execution.mode", needs);
        }
        spec.execution = Execution::default();
    }
}

pub(super) fn check_ranges(spec: &Spec, review: &mut Review) {
    let load = &spec.load;
    if let Rate::Fixed(rate) = load.rate {
        review.within("load.rate", rate, 1, MAX_RATE);
    }
    if let Some(count) = load.outstanding {
        let fewest = spec.validators as u64;
        review.within("load.outstanding", count, fewest, 10_000_000);
    }
    if let Some(limit) = load.max_p99 {
        review.within("load.maxP99", limit, Span::millis(1), Span::secs(3_600));
    }
    if let Some(wait) = load.failover {
        review.within("load.failover", wait, Span::millis(100), Span::secs(600));
    }
    check_sizes(load, review);
    let execution = spec.execution;
    review.within(
        "execution.perTransaction",
        execution.per_transaction,
        Span::default(),
        Span::secs(1),
    );
    review.within("execution.threads", execution.threads, 1, 256);
}

fn check_sizes(load: &Load, review: &mut Review) {
    let smallest = Size(MIN_TRANSACTION_BYTES as u64);
    let largest = Size(MAX_TRANSACTION_BYTES as u64);
    let size = load.transaction_size;
    review.within("load.transactionSize", size, smallest, largest);
    if load.sizes.len() > MAX_SIZES {
        return review.refuse("load.sizes", format!("list at most {MAX_SIZES}"));
    }
    for (index, part) in load.sizes.iter().enumerate() {
        let field = format!("load.sizes[{index}].size");
        review.within(&field, part.size, smallest, largest);
    }
    let total = Percent(load.size_mix().iter().map(|part| part.share.0).sum());
    if total.0.abs_diff(Percent::ALL.0) > SHARE_TOLERANCE.0 {
        review.refuse(
            "load.sizes",
            format!("the shares add up to {total}; make them 100%"),
        );
    }
}

/// Needs the ranges checked, and the sites resolved.
pub(super) fn check(spec: &Spec, review: &mut Review) {
    check_bursts(spec, review);
    if let Some(trace) = &spec.load.trace {
        check_trace(spec, trace, review);
    }
    check_ingress(spec, review);
    check_retention(spec, review);
    // What follows works out the load, which only a valid one has.
    if !review.errors.is_empty() {
        return;
    }
    warn_of_early_failover(spec, review);
    let Some(rate) = spec.mean_rate() else {
        return;
    };
    check_poisson(spec, rate, review);
    warn_of_full_uploads(spec, rate, review);
    if let Some(capacity) = spec.execution_capacity()
        && rate > capacity
    {
        warn_of_overload(
            spec,
            format!("execution carries at most {capacity:.0} tx/s"),
            review,
        );
    }
}

fn check_bursts(spec: &Spec, review: &mut Review) {
    let bursts = &spec.load.bursts;
    if bursts.len() > MAX_BURSTS {
        let message = format!("list at most {MAX_BURSTS}, or use a `trace`");
        return review.refuse("load.bursts", message);
    }
    if !bursts.is_empty() && spec.load.trace.is_some() {
        return review.refuse(
            "load.bursts",
            "`trace` also gives the rate over time; remove one of the two",
        );
    }
    let window_end = spec.warmup.0 + spec.duration.0;
    for (index, burst) in bursts.iter().enumerate() {
        let field = |name: &str| format!("load.bursts[{index}].{name}");
        review.within(&field("times"), burst.times, 0.0, 1_000.0);
        review.within(&field("for"), burst.length, Span::millis(1), LONGEST_WINDOW);
        if let Rate::Fixed(rate) = spec.load.rate
            && rate as f64 * burst.times > MAX_RATE as f64
        {
            let message = format!("this makes over {MAX_RATE} tx/s; lower it or `rate`");
            review.refuse(&field("times"), message);
        }
        let during = burst.during();
        let overlapping = bursts[..index].iter().position(|earlier| {
            earlier.during().start < during.end && during.start < earlier.during().end
        });
        if during.end > window_end {
            let message = format!(
                "the burst ends at {}, and the window at {} with the warm-up; start it sooner, or raise `duration`",
                Span(during.end),
                Span(window_end)
            );
            review.refuse(&field("at"), message);
        } else if let Some(earlier) = overlapping {
            let message = format!("this overlaps bursts[{earlier}]; move one of the two");
            review.refuse(&field("at"), message);
        } else if burst.at < spec.warmup {
            let message = format!(
                "the burst begins in the warm-up, which is not measured; use {} or more",
                spec.warmup
            );
            review.warn(&field("at"), message);
        }
    }
}

fn check_trace(spec: &Spec, trace: &Trace, review: &mut Review) {
    const FIELD: &str = "load.trace";
    let length = Span::secs(trace.0.len() as u64);
    let window = spec.duration;
    if length > LONGEST_WINDOW {
        let message = format!("it lasts {length}; shorten it to {LONGEST_WINDOW}");
        return review.refuse(FIELD, message);
    }
    let mean = trace.mean_over(window.0);
    if mean == 0 {
        let message = format!("it has no load in the window of {window}; give a rate above 0");
        return review.refuse(FIELD, message);
    }
    let scale = match spec.load.rate {
        Rate::Fixed(rate) => rate as f64 / mean as f64,
        Rate::Search | Rate::ClosedLoop => 1.0,
    };
    let peak = trace.0.iter().copied().max().unwrap_or(0) as f64;
    if peak.max(peak * scale) > MAX_RATE as f64 {
        return review.refuse(FIELD, format!("it peaks above {MAX_RATE} tx/s; lower it"));
    }
    if length > window {
        let message = format!(
            "it lasts {length}, and only the first {window} are run; remove `duration` to run all of it"
        );
        review.warn(FIELD, message);
    } else if length < window {
        let message = format!("it lasts {length}, so it repeats to fill the window of {window}");
        review.warn(FIELD, message);
    }
    if scale != 1.0 {
        let message = format!(
            "`rate` scales it from its own mean of {mean} tx/s; remove `rate` to run it as it is"
        );
        review.warn(FIELD, message);
    }
}

fn check_ingress(spec: &Spec, review: &mut Review) {
    let Ingress::Sites(sites) = &spec.load.ingress else {
        return;
    };
    if sites.is_empty() || sites.len() > MAX_INGRESS_SITES {
        let message = format!("list 1 to {MAX_INGRESS_SITES} sites, or use `even` or `stake`");
        return review.refuse("load.ingress", message);
    }
    for (index, site) in sites.iter().enumerate() {
        if let Some(message) = unknown_site(spec.topology(), site) {
            return review.refuse(&format!("load.ingress[{index}]"), message);
        }
    }
}

fn largest_batch(spec: &Spec) -> u64 {
    spec.protocol.batch_size.max(spec.load.largest_size()).0
}

/// Four batches of every validator, in whole MiB.
pub(super) fn least_retention(spec: &Spec) -> Size {
    Size((4 * largest_batch(spec) * spec.validators as u64).next_multiple_of(1 << 20))
}

fn check_retention(spec: &Spec, review: &mut Review) {
    if spec.mempool_window() < largest_batch(spec) && !spec.has_foreign_engine() {
        let needed = least_retention(spec).0 >> 20;
        review.refuse(
            "storage.retention",
            format!("must hold four batches of every validator; use {needed}MiB or more, or lower batchSize"),
        );
    }
}

fn check_poisson(spec: &Spec, rate: f64, review: &mut Review) {
    let arrivals = rate * (spec.warmup.0 + spec.duration.0).as_secs_f64();
    if spec.load.arrivals == Arrivals::Poisson && arrivals > MAX_POISSON_ARRIVALS {
        review.refuse(
            "load.arrivals",
            format!("`poisson` takes up to {MAX_POISSON_ARRIVALS} transactions in a run; lower `rate` or `duration`"),
        );
    }
}

fn warn_of_early_failover(spec: &Spec, review: &mut Review) {
    let Some(wait) = spec.load.failover else {
        return;
    };
    let round_trips = spec.protocol.name.traits().round_trips_to_first_commit;
    let latency = round_trips * spec.topology().longest_round_trip() + spec.protocol.batch_delay.0;
    if wait.0 < latency {
        let message = format!(
            "a commit may take {} here, so clients of a healthy committee would send twice; use more than that",
            Span(latency)
        );
        review.warn("load.failover", message);
    }
}

fn warn_of_overload(spec: &Spec, limit: String, review: &mut Review) {
    let mean = match spec.mean_rate() {
        Some(rate) if spec.load.varies() => format!(", and the window's mean is {rate:.0}"),
        _ => String::new(),
    };
    review.warn("load.rate", format!("{limit}{mean}; expect `saturated`"));
}

/// What holds one validator's batches back: its upload, or its link to each peer.
struct SendingLimit {
    bandwidth: Bandwidth,
    /// How many copies of a batch share `bandwidth`.
    copies: usize,
    /// The rate of the whole committee at which it is full.
    ceiling: f64,
}

/// A validator takes in its share of the load, and sends all of that to every live peer.
fn tightest_limit(spec: &Spec) -> Option<SendingLimit> {
    let is_down_throughout = |fault: &Fault| {
        fault.kind == FaultKind::Crash && fault.at.0.is_zero() && fault.length.is_none()
    };
    let down = spec.victims_of(is_down_throughout);
    let peers = (spec.validators - 1).saturating_sub(down.len());
    let bits = 8.0 * spec.load.mean_bytes();
    let mut limits = Vec::new();
    for (validator, share) in spec.load_shares().into_iter().enumerate() {
        if down.contains(&validator) {
            continue;
        }
        let upload = spec.topology().upload(validator).zip(Some(peers));
        let link = spec.network.link_bandwidth.zip(Some(1));
        for (bandwidth, copies) in upload.into_iter().chain(link) {
            limits.push(SendingLimit {
                bandwidth,
                copies,
                ceiling: bandwidth.0 as f64 / (bits * share * copies as f64),
            });
        }
    }
    limits
        .into_iter()
        .min_by(|one, other| one.ceiling.total_cmp(&other.ceiling))
}

fn warn_of_full_uploads(spec: &Spec, rate: f64, review: &mut Review) {
    let Some(limit) = tightest_limit(spec).filter(|limit| rate > limit.ceiling) else {
        return;
    };
    let SendingLimit {
        bandwidth,
        copies,
        ceiling,
    } = limit;
    warn_of_overload(
        spec,
        format!("{bandwidth} carries at most {ceiling:.0} tx/s"),
        review,
    );
    let batch_bits = 8.0 * largest_batch(spec) as f64 * copies as f64;
    if Duration::from_secs_f64(batch_bits / bandwidth.0 as f64) > spec.protocol.timeout.0 / 2 {
        review.warn(
            "protocol.batchSize",
            "a full batch takes over half a timeout to send to everyone; lower it",
        );
    }
}
