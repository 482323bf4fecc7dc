//! Which transport has which setting, and their limits.

use super::rules::Review;
use crate::{Transport, TransportName, quantity::Span};

/// Takes out the settings that this transport does not have, and notes them in `review`.
pub(super) fn drop_inapplicable(transport: &mut Transport, review: &mut Review) {
    let name = transport.name;
    if name == TransportName::Quic && transport.secure == Some(false) {
        let needs = "transports other than `quic`, when it is `false`";
        review.drop_field(&mut transport.secure, "transport.secure", needs);
    }
    if name != TransportName::Tcp {
        let needs = "`tcp`";
        review.drop_field(&mut transport.no_delay, "transport.noDelay", needs);
        let path = "transport.congestionControl";
        review.drop_field(&mut transport.congestion_control, path, needs);
    }
    if !name.has_all_timers() {
        let needs = "`rudp` and `sctp`";
        review.drop_field(&mut transport.timers, "transport.timers", needs);
        review.drop_field(&mut transport.initial_rto, "transport.initialRto", needs);
    }
    if !name.has_all_timers() && name != TransportName::Tcp {
        let needs = "`tcp`, `rudp` and `sctp`";
        review.drop_field(&mut transport.min_rto, "transport.minRto", needs);
        review.drop_field(&mut transport.max_rto, "transport.maxRto", needs);
        review.drop_field(&mut transport.ack_delay, "transport.ackDelay", needs);
    }
}

pub(super) fn check(transport: &Transport, review: &mut Review) {
    // The ranges are in milliseconds. Linux sets those of TCP.
    let is_tcp = transport.name == TransportName::Tcp;
    let timers = [
        ("initialRto", transport.initial_rto, [1, 120_000]),
        (
            "minRto",
            transport.min_rto,
            if is_tcp { [10, 200] } else { [1, 120_000] },
        ),
        (
            "maxRto",
            transport.max_rto,
            [if is_tcp { 1_000 } else { 1 }, 120_000],
        ),
        (
            "ackDelay",
            transport.ack_delay,
            if is_tcp { [10, 200] } else { [0, 500] },
        ),
    ];
    for (field, value, [low, high]) in timers {
        if let Some(value) = value {
            let path = format!("transport.{field}");
            review.within(&path, value, Span::millis(low), Span::millis(high));
        }
    }
    let timeouts = [transport.min_rto, transport.initial_rto, transport.max_rto];
    if !timeouts.into_iter().flatten().is_sorted() {
        review.refuse(
            "transport.minRto",
            "minRto, initialRto and maxRto must not fall in that order; lower it, or raise those",
        );
    }
}
