//! Which transport has which setting, and their limits.

use super::{problem::Finding, rules::Review};
use crate::{Transport, TransportName, quantity::Span};

pub(super) fn drop_inapplicable(transport: &mut Transport) -> Vec<Finding> {
    let Transport {
        name,
        secure,
        timers,
        initial_rto,
        min_rto,
        max_rto,
        ack_delay,
    } = transport;
    let has_all = name.has_all_timers();
    let has_some = name.has_all_timers() || *name == TransportName::Tcp;
    let all = "`rudp` and `sctp`";
    let some = "`tcp`, `rudp` and `sctp`";
    let taken = [
        (
            "secure",
            "transports other than `quic`, when it is `false`",
            secure
                .take_if(|it| !*it && *name == TransportName::Quic)
                .is_some(),
        ),
        ("timers", all, timers.take_if(|_| !has_all).is_some()),
        (
            "initialRto",
            all,
            initial_rto.take_if(|_| !has_all).is_some(),
        ),
        ("minRto", some, min_rto.take_if(|_| !has_some).is_some()),
        ("maxRto", some, max_rto.take_if(|_| !has_some).is_some()),
        ("ackDelay", some, ack_delay.take_if(|_| !has_some).is_some()),
    ];
    let dropped = taken.into_iter().filter(|(.., was_taken)| *was_taken);
    dropped
        .map(|(field, needs, _)| {
            Finding::new(
                format!("transport.{field}"),
                format!("applies only with {needs}"),
            )
        })
        .collect()
}

pub(super) fn check(transport: &Transport, review: &mut Review) {
    // Linux sets the limits of TCP.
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
        value.inspect(|value| {
            review.within(
                &format!("transport.{field}"),
                *value,
                Span::millis(low),
                Span::millis(high),
            )
        });
    }
    if ![transport.min_rto, transport.initial_rto, transport.max_rto]
        .into_iter()
        .flatten()
        .is_sorted()
    {
        review.refuse(
            "transport.minRto",
            "minRto, initialRto and maxRto must not fall in that order; lower it, or raise those",
        );
    }
}
