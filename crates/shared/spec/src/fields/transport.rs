//! The manifest's `transport` section, and the defaults of its timers.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::quantity::Span;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Transport {
    /// The transport between validators. Clients always use plain TCP.
    pub name: TransportName,
    /// Whether links use mutual TLS or DTLS; `quic` always does, and the others do not when left out. Links are always authenticated.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secure: Option<bool>,
    /// `tcp`: whether a small segment leaves at once, as it does when left out. `false` leaves [Nagle's algorithm](transports.md#tcp) on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub no_delay: Option<bool>,
    /// `tcp`: the kernel's congestion control. When left out it is the host's default, and `cubic` in the simulator.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub congestion_control: Option<CongestionControl>,
    /// `rudp` and `sctp`: a ready set of the four timers below, each of which overrides it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timers: Option<Timers>,
    /// `rudp` and `sctp`: the retransmission timeout before any round trip was measured.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub initial_rto: Option<Span>,
    /// `tcp`, `rudp` and `sctp`: the shortest retransmission timeout, from 1ms; for TCP from 10ms to 200ms.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_rto: Option<Span>,
    /// `tcp`, `rudp` and `sctp`: the longest, up to 2m; for TCP from 1s.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_rto: Option<Span>,
    /// `tcp`, `rudp` and `sctp`: the longest that an acknowledgement waits, up to 500ms; for TCP from 10ms to 200ms.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ack_delay: Option<Span>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum TransportName {
    #[default]
    Tcp,
    Udp,
    Rudp,
    Sctp,
    Quic,
}

/// Each is spelt as Linux names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum CongestionControl {
    Cubic,
    Bbr,
    Reno,
}

/// Table 2 of von Seck et al.'s study of HotStuff over four transports.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Timers {
    Default,
    TcpMock,
    S100,
    S50,
}

impl TransportName {
    /// Whether its retransmission is ours to set in full, as opposed to the kernel's or QUIC's own.
    pub fn has_all_timers(self) -> bool {
        matches!(self, Self::Rudp | Self::Sctp)
    }
}

impl Transport {
    pub fn is_secure(&self) -> bool {
        self.secure == Some(true) || self.name == TransportName::Quic
    }

    pub fn uses_nagle(&self) -> bool {
        self.no_delay == Some(false)
    }

    pub(crate) fn fill_defaults(&mut self) {
        self.secure = Some(self.is_secure());
        if self.name == TransportName::Tcp {
            self.no_delay.get_or_insert(true);
        }
        let millis = match (self.timers, self.name) {
            (Some(Timers::Default), _) | (None, TransportName::Sctp) => [3_000, 1_000, 60_000, 200],
            (Some(Timers::TcpMock), _) => [200, 200, 120_000, 200],
            (Some(Timers::S100), _) => [100; 4],
            (Some(Timers::S50), _) => [50; 4],
            (None, TransportName::Rudp) => [1_000, 10, 60_000, 0],
            (None, _) => return,
        };
        let [initial, min, max, ack_delay] = millis.map(Span::millis);
        // The set's values give way to those that the manifest gives, so that min ≤ initial ≤ max.
        let given = [self.initial_rto, self.max_rto].into_iter().flatten();
        let default_min = given.fold(min, Span::min);
        let min = *self.min_rto.get_or_insert(default_min);
        let default_max = max.max(min).max(self.initial_rto.unwrap_or(min));
        let max = *self.max_rto.get_or_insert(default_max);
        self.initial_rto.get_or_insert(initial.max(min).min(max));
        self.ack_delay.get_or_insert(ack_delay);
    }
}
