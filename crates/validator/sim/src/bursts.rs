//! Gathers the batches of a large committee on a chain, which are nearly all of its messages.
//!
//! Their arrivals are rounded to a tick. Those that reach a validator at one tick are a burst,
//! which [`crate::burst_jobs`] reads and stores as a whole.

use std::{collections::VecDeque, rc::Rc, sync::Arc};

use quorumbench_consensus::BatchRef;
use quorumbench_netmodel::{Shaping, tcp};
use quorumbench_spec::Spec;

use crate::{
    Nanos,
    agenda::{Agenda, SLICE},
    events::SimEvent,
    links::SentMessage,
    records::Hint,
};

/// Smaller committees are quick enough without bursts.
const LEAST_VALIDATORS: usize = 64;
/// A tick is this part of the mean one-way delay, so that rounding to it hardly moves a round.
const TICKS_PER_DELAY: Nanos = 10;
/// A shorter one would gather too few batches.
const SHORTEST_TICK: Nanos = 500_000;

/// What each recipient needs of a batch that travels in bursts.
pub(crate) struct BurstBatch {
    pub reference: Arc<BatchRef>,
    /// What it costs a thread that is awake to store it.
    pub storing: Nanos,
    pub hint: Hint,
}

/// Its sums are made as the batches are sent, while they are in the CPU's cache.
#[derive(Clone, Default)]
pub(crate) struct Burst {
    pub batches: Vec<Rc<SentMessage>>,
    pub bytes: u64,
    pub acks: u64,
    pub reading: Nanos,
    pub storing: Nanos,
}

/// The bursts that are on their way.
pub(crate) struct Bursts {
    pub are_used: bool,
    pub tick: Nanos,
    validators: usize,
    /// By tick from `first_tick` on, and then by recipient.
    coming: VecDeque<Vec<Burst>>,
    first_tick: u64,
    /// Emptied lists, whose memory is still in the cache.
    pub spare: Vec<Vec<Rc<SentMessage>>>,
}

impl Bursts {
    pub fn new(spec: &Spec, shapings: &[Shaping]) -> Self {
        let size = spec.validators;
        let delays = shapings.iter().flat_map(|it| &it.delay_micros);
        let mean_delay = 1_000 * delays.sum::<u64>() / (size * size) as u64;
        let tick = mean_delay / TICKS_PER_DELAY;
        // Otherwise a validator may do more with a batch than to store it.
        let only_stores = spec.protocol.name.traits().has_chain()
            && !spec.protocol.batch_acks
            && spec.byzantine().is_empty();
        Self {
            are_used: only_stores && size >= LEAST_VALIDATORS && tick >= SHORTEST_TICK,
            tick,
            validators: size,
            coming: VecDeque::new(),
            first_tick: 0,
            spare: Vec::new(),
        }
    }

    /// For a batch that its link brings at `time`.
    #[inline]
    pub fn add(
        &mut self,
        now: Nanos,
        time: Nanos,
        to: usize,
        sent: Rc<SentMessage>,
        agenda: &mut Agenda<SimEvent>,
    ) {
        let mut tick = (time + self.tick / 2) / self.tick;
        // The agenda may have taken the recipient to the end of the present slice.
        if tick * self.tick < time.min(now + SLICE) {
            tick += 1;
        }
        let place = (tick - self.first_tick) as usize;
        while self.coming.len() <= place {
            self.coming
                .push_back(vec![Burst::default(); self.validators]);
        }
        let burst = &mut self.coming[place][to];
        if burst.batches.is_empty() {
            burst.batches = self.spare.pop().unwrap_or_default();
            agenda.push(tick * self.tick, to, SimEvent::Burst);
        }
        burst.bytes += sent.bytes;
        burst.acks += tcp::acks(sent.bytes);
        burst.reading += sent.reading;
        burst.storing += sent.in_bursts.as_ref().map_or(0, |batch| batch.storing);
        burst.batches.push(sent);
    }

    /// The burst that is due now.
    pub fn take(&mut self, now: Nanos, to: usize) -> Burst {
        while self.first_tick * self.tick + SLICE < now {
            self.coming.pop_front();
            self.first_tick += 1;
        }
        let place = (now / self.tick - self.first_tick) as usize;
        std::mem::take(&mut self.coming[place][to])
    }
}
