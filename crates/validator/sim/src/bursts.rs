//! Gathers the batches of a large committee on a chain, which are nearly all of its messages.
//!
//! Their arrivals are rounded to a tick. Those that reach a validator at one tick are a burst,
//! which [`crate::burst_jobs`] reads and stores as a whole. The lists here are read from end to
//! end, since a jump in memory takes as long as all the other work on a batch.

use std::{collections::VecDeque, ops::Range, rc::Rc};

use quorumbench_consensus::{Batch, BatchRun};
use quorumbench_netmodel::{Shaping, tcp};
use quorumbench_spec::{Durability, Spec};

use crate::{
    Nanos,
    agenda::{Agenda, SLICE},
    events::SimEvent,
    links::SentMessage,
};

/// Smaller committees are quick enough without bursts.
const LEAST_VALIDATORS: usize = 64;
/// A tick is this part of the mean one-way delay, so that rounding to it hardly moves a round.
const TICKS_PER_DELAY: Nanos = 8;
/// A shorter one would gather too few batches.
const SHORTEST_TICK: Nanos = 500_000;

/// The bursts that are on their way.
pub(crate) struct Bursts {
    are_used: bool,
    pub tick: Nanos,
    validators: usize,
    /// That of each author's last batch.
    latest: Vec<Option<BatchRun>>,
    /// By tick, from `next_tick` on.
    coming: VecDeque<Coming>,
    next_tick: u64,
    /// How many copies the last tick had. Making room for as many spares the next lists their growth.
    usual_copies: usize,
    /// The last few that have come, with their times. A slice of the agenda may hold several.
    present: VecDeque<(Nanos, Rc<Arrivals>)>,
}

/// What is known so far to arrive at one tick.
struct Coming {
    batches: Vec<Rc<SentMessage>>,
    runs: Vec<BatchRun>,
    /// The recipient of each copy, and its place in `batches`.
    copies: Vec<(u32, u32)>,
    /// How many copies each validator gets.
    counts: Vec<u32>,
}

/// All that arrives at one tick.
struct Arrivals {
    batches: Vec<Rc<SentMessage>>,
    runs: Vec<BatchRun>,
    /// The copies' places in `batches`, by recipient, and where each recipient's end.
    places: Vec<u32>,
    ends: Vec<u32>,
}

pub(crate) struct Burst {
    arrivals: Rc<Arrivals>,
    copies: Range<usize>,
    pub bytes: u64,
    /// The sum of its batches' [`SentMessage::reading`].
    pub reading: Nanos,
    /// The packets that acknowledge it.
    pub acks: u64,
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
            && spec.storage.sync != Durability::All
            && spec.byzantine().is_empty();
        Self {
            are_used: only_stores && size >= LEAST_VALIDATORS && tick >= SHORTEST_TICK,
            tick,
            validators: size,
            latest: vec![None; size],
            coming: VecDeque::new(),
            next_tick: 0,
            usual_copies: 0,
            present: VecDeque::new(),
        }
    }

    /// For a batch that its author sends to all. `None` if it goes by itself.
    pub fn run(&mut self, batch: &Batch) -> Option<BatchRun> {
        if !self.are_used {
            return None;
        }
        let latest = &mut self.latest[batch.author];
        *latest = Some(BatchRun::after(latest.as_ref(), batch.reference()));
        latest.clone()
    }

    /// For a batch that its link brings at `time`.
    #[inline]
    pub fn add(
        &mut self,
        now: Nanos,
        time: Nanos,
        to: usize,
        sent: &Rc<SentMessage>,
        run: &BatchRun,
        agenda: &mut Agenda<SimEvent>,
    ) {
        // The agenda may have taken the recipient to the end of the present slice.
        let tick = (time + self.tick / 2).max(now + SLICE + self.tick) / self.tick;
        let place = (tick - self.next_tick) as usize;
        while self.coming.len() <= place {
            self.coming
                .push_back(Coming::new(self.validators, self.usual_copies));
        }
        let coming = &mut self.coming[place];
        if !coming
            .batches
            .last()
            .is_some_and(|last| Rc::ptr_eq(last, sent))
        {
            coming.runs.push(run.clone());
            coming.batches.push(sent.clone());
        }
        coming
            .copies
            .push((to as u32, coming.batches.len() as u32 - 1));
        coming.counts[to] += 1;
        if coming.counts[to] == 1 {
            agenda.push(tick * self.tick, to, SimEvent::Burst);
        }
    }

    /// The burst that is due now.
    pub fn take(&mut self, now: Nanos, to: usize) -> Option<Burst> {
        while self.next_tick * self.tick <= now {
            let arrivals = Rc::new(self.coming.pop_front()?.close());
            self.usual_copies = arrivals.places.len();
            self.present.retain(|(time, _)| time + SLICE > now);
            self.present
                .push_back((self.next_tick * self.tick, arrivals));
            self.next_tick += 1;
        }
        let (_, arrivals) = self.present.iter().find(|(time, _)| *time == now)?;
        let start = to.checked_sub(1).map_or(0, |before| arrivals.ends[before]);
        let mut burst = Burst {
            arrivals: arrivals.clone(),
            copies: start as usize..arrivals.ends[to] as usize,
            bytes: 0,
            reading: 0,
            acks: 0,
        };
        for place in &arrivals.places[burst.copies.clone()] {
            let sent = &arrivals.batches[*place as usize];
            burst.bytes += sent.bytes;
            burst.reading += sent.reading;
            burst.acks += tcp::acks(sent.bytes);
        }
        Some(burst)
    }
}

/// Where each group starts, if groups of these sizes follow each other.
fn starts(mut sizes: Vec<u32>) -> Vec<u32> {
    let mut start = 0;
    for size in &mut sizes {
        start += std::mem::replace(size, start);
    }
    sizes
}

impl Coming {
    fn new(validators: usize, copies: usize) -> Self {
        Self {
            batches: Vec::new(),
            runs: Vec::new(),
            copies: Vec::with_capacity(copies),
            counts: vec![0; validators],
        }
    }

    fn close(self) -> Arrivals {
        let mut next = starts(self.counts);
        let mut places = vec![0; self.copies.len()];
        for (to, place) in self.copies {
            places[next[to as usize] as usize] = place;
            next[to as usize] += 1;
        }
        Arrivals {
            batches: self.batches,
            runs: self.runs,
            places,
            ends: next,
        }
    }
}

impl Burst {
    pub fn len(&self) -> u64 {
        self.copies.len() as u64
    }

    fn places(&self) -> impl Iterator<Item = usize> {
        let places = &self.arrivals.places[self.copies.clone()];
        places.iter().map(|place| *place as usize)
    }

    pub fn batches(&self) -> impl Iterator<Item = &Rc<SentMessage>> {
        self.places().map(|place| &self.arrivals.batches[place])
    }

    pub fn runs(&self) -> impl Iterator<Item = &BatchRun> {
        self.places().map(|place| &self.arrivals.runs[place])
    }
}
