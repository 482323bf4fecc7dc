//! Decides when this validator opens its next slot, and what goes into it. A slot of a DAG is a
//! vertex with any number of batches, and any other slot is one batch.

use std::{collections::VecDeque, time::Duration};

use super::{
    lanes::Worker,
    ordering::{Context, Opening, Ordering},
};
use crate::core::{Observation, Payload, Setup, Time};

/// A driver needs a moment to notice that there is room for a batch.
const LEAST_BATCH_DELAY: Duration = Duration::from_millis(5);

pub(super) struct Filling {
    payloads: VecDeque<Payload>,
    batch_delay: Duration,
    header_delay: Duration,
    is_inline: bool,
    batch_bytes: u64,
    pub has_room: bool,
    /// When the last slot opened, and what share of a full batch it had.
    last_opened: Time,
    last_fullness: f64,
    /// Since when this validator could have opened a slot.
    idle_since: Option<Time>,
}

impl Filling {
    pub fn new(setup: &Setup) -> Self {
        let protocol = &setup.spec.protocol;
        Self {
            payloads: VecDeque::new(),
            batch_delay: protocol.batch_delay.0.max(LEAST_BATCH_DELAY),
            header_delay: protocol.header_delay.unwrap_or_default().0,
            is_inline: protocol.inline_batches,
            batch_bytes: setup.spec.batch_bytes(),
            has_room: false,
            last_opened: Time::ZERO,
            last_fullness: 0.0,
            idle_since: None,
        }
    }

    pub fn push(&mut self, payload: Payload) {
        self.payloads.push_back(payload);
    }

    /// Opens the next slot if it can. Otherwise returns when that is due without more batches, if
    /// ever.
    pub fn fill(&mut self, ordering: &mut impl Ordering, context: &mut Context) -> Option<Time> {
        let now = context.fx.now;
        let opening = if context.lanes.may_open() {
            ordering.opening(context.lanes, now)
        } else {
            Opening::NotYet
        };
        self.idle_since = match opening {
            Opening::NotYet => None,
            _ => self.idle_since.or(Some(now)),
        };
        if context.lanes.mode.is_dag() {
            self.fill_vertex(opening, ordering, context)
        } else {
            self.fill_slot(opening, context)
        }
    }

    fn fill_vertex(
        &mut self,
        opening: Opening,
        ordering: &mut impl Ordering,
        context: &mut Context,
    ) -> Option<Time> {
        let Context {
            lanes,
            services,
            fx,
        } = context;
        for payload in self.payloads.drain(..) {
            let slot = ordering.next_slot(lanes);
            lanes.worker.spread(slot, payload, services, fx);
        }
        lanes.worker.release_acknowledged(fx.now);
        let due = if self.is_inline {
            self.inline_vertex_due(opening, &lanes.worker, fx.now)?
        } else {
            self.vertex_due(opening, &lanes.worker, fx.now)?
        };
        if due > fx.now {
            return Some(due);
        }
        self.on_opening(opening, context);
        ordering.open_vertex(context);
        None
    }

    /// As in Narwhal, a vertex waits until it is full, or until `headerDelay` after the last one.
    fn vertex_due(&mut self, opening: Opening, worker: &Worker, now: Time) -> Option<Time> {
        self.has_room = worker.has_room();
        match opening {
            Opening::NotYet => None,
            Opening::Now { is_needed: false } if worker.is_empty() => None,
            Opening::Now { .. } if !worker.is_full() => Some(self.last_opened + self.header_delay),
            Opening::Now { .. } | Opening::Late => Some(now),
        }
    }

    /// With `inlineBatches`, there is room for a batch only from when its vertex could be made.
    fn inline_vertex_due(&mut self, opening: Opening, worker: &Worker, now: Time) -> Option<Time> {
        self.has_room = false;
        let idle_since = self.idle_since?;
        let ready_at = match opening {
            Opening::Late => idle_since,
            _ => idle_since.max(self.last_opened + self.header_delay),
        };
        if ready_at > now || !worker.is_empty() {
            return Some(ready_at);
        }
        let empty_at = opening.is_needed().then_some(ready_at + LEAST_BATCH_DELAY);
        self.has_room = worker.has_room() && empty_at.is_none_or(|time| now < time);
        empty_at
    }

    fn fill_slot(&mut self, opening: Opening, context: &mut Context) -> Option<Time> {
        self.has_room = false;
        let idle_since = self.idle_since?;
        let may_fill = context.lanes.may_fill();
        let wait = self.wait_for_a_batch(idle_since, context.services.timeout);
        let empty_at = opening.is_needed().then_some(idle_since + wait);
        let payload = if may_fill && let Some(payload) = self.payloads.pop_front() {
            payload
        } else if empty_at.is_some_and(|time| time <= context.fx.now) {
            Payload::empty()
        } else {
            self.has_room = may_fill;
            return empty_at;
        };
        self.on_opening(opening, context);
        self.last_fullness = (f64::from(payload.handle.length) / self.batch_bytes as f64).min(1.0);
        context.lanes.open(payload, context.services, context.fx);
        None
    }

    fn on_opening(&mut self, opening: Opening, context: &mut Context) {
        let now = context.fx.now;
        let idle_since = self.idle_since.take().unwrap_or(now);
        if opening.is_needed() && now >= idle_since + LEAST_BATCH_DELAY {
            context.fx.observe(Observation::WaitedForClients);
        }
        self.last_opened = now;
    }

    /// A slot settles with a quorum, while its batch is still on its way to the other peers, and
    /// the driver holds the next batch back until then. Going out empty meanwhile would leave a
    /// full upload idle for the next round.
    fn wait_for_a_batch(&self, idle_since: Time, timeout: Duration) -> Duration {
        let still_sending = idle_since
            .saturating_sub(self.last_opened)
            .mul_f64(self.last_fullness)
            .min(timeout / 2);
        self.batch_delay.max(still_sending)
    }
}
