//! Deals committed transactions out to the threads that execute them, and says when their notices
//! may leave. The caller spends the time.
//!
//! A backlog pushes back in two stages. First the validator takes no more batches from its own
//! clients. If the others' batches still make the backlog grow, it stops reading their messages
//! too, so the committee orders no faster than a quorum executes.

use std::{collections::VecDeque, time::Duration};

use quorumbench_spec::Spec;

/// Small batches of one commit are executed together until they take this long.
const STEP: Duration = Duration::from_millis(10);
/// Clients are held back at this backlog, plus the time in which consensus could refill it.
const BASE_BACKLOG: Duration = Duration::from_secs(1);
/// Peers' messages are held back at this many times that.
const MESSAGE_FACTOR: u32 = 4;
/// While admissions are paced, the whole committee's add up to about this many times what it can
/// execute.
const PACE_FACTOR: f64 = 2.0;

/// `N` is what the caller needs to announce a batch.
pub struct Executor<N> {
    per_transaction: Duration,
    /// How many cores its threads can keep busy.
    cores: f64,
    client_limit: Duration,
    /// Set from when the backlog passes the limit until it is gone. Admissions are paced meanwhile,
    /// or all that clients have queued would get in before the first of it commits.
    next_admission: Option<Duration>,
    /// The part of the executor's speed at which it then admits.
    pace: f64,
    /// The steps whose notices have not left, oldest first.
    steps: VecDeque<Step<N>>,
    /// The number of the first of `steps`.
    first_step: usize,
    /// For each thread, the step and the transactions of each share that it has yet to finish.
    threads: Vec<VecDeque<(usize, u32)>>,
    next_thread: usize,
    unexecuted: u64,
}

struct Step<N> {
    unexecuted: u32,
    notices: Vec<N>,
}

/// One thread's part of a step. A thread takes its shares in order.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Share {
    pub thread: usize,
    pub cpu: Duration,
    /// How long that takes if the validator's cores do nothing but execute.
    pub elapsed: Duration,
}

impl<N> Executor<N> {
    /// `None` if execution takes no time.
    pub fn new(spec: &Spec, validator: usize) -> Option<Self> {
        let round_trips = spec.protocol.name.traits().round_trips_to_first_commit;
        spec.execution.takes_time().then(|| Self {
            per_transaction: spec.execution.per_transaction.0,
            cores: spec.execution_cores(validator),
            client_limit: BASE_BACKLOG + round_trips * spec.topology().longest_round_trip(),
            next_admission: None,
            pace: PACE_FACTOR * spec.load_shares()[validator].max(1.0 / spec.validators as f64),
            steps: VecDeque::new(),
            first_step: 0,
            threads: vec![VecDeque::new(); spec.execution.threads],
            next_thread: 0,
            unexecuted: 0,
        })
    }

    /// Takes a commit's batches in order: the transactions in each, and its notice if it has one.
    pub fn push(&mut self, batches: impl IntoIterator<Item = (u32, Option<N>)>) -> Vec<Share> {
        let mut shares = Vec::new();
        let mut transactions = 0;
        let mut notices = Vec::new();
        let mut batches = batches
            .into_iter()
            .filter(|(count, _)| *count > 0)
            .peekable();
        while let Some((count, notice)) = batches.next() {
            transactions += count;
            notices.extend(notice);
            if batches.peek().is_none() || self.time_for(transactions.into()) >= STEP {
                let step = Step {
                    unexecuted: std::mem::take(&mut transactions),
                    notices: std::mem::take(&mut notices),
                };
                self.deal(step, &mut shares);
            }
        }
        if self.is_over_limit() {
            self.next_admission.get_or_insert_default();
        }
        shares
    }

    /// Gives the step's transactions to the threads in turn.
    fn deal(&mut self, step: Step<N>, shares: &mut Vec<Share>) {
        let number = self.first_step + self.steps.len();
        let threads = self.threads.len();
        let transactions = step.unexecuted as usize;
        for turn in 0..threads.min(transactions) {
            let thread = (self.next_thread + turn) % threads;
            let count = (transactions - turn).div_ceil(threads) as u32;
            self.threads[thread].push_back((number, count));
            let cpu = self.per_transaction * count;
            shares.push(Share {
                thread,
                cpu,
                elapsed: cpu.mul_f64(threads as f64 / self.cores),
            });
        }
        self.next_thread = (self.next_thread + transactions) % threads;
        self.unexecuted += transactions as u64;
        self.steps.push_back(step);
    }

    /// The thread has finished its oldest share. Gives the notices that may leave now, in order.
    pub fn finish(&mut self, thread: usize) -> Vec<N> {
        if let Some((number, count)) = self.threads[thread].pop_front() {
            self.steps[number - self.first_step].unexecuted -= count;
            self.unexecuted -= u64::from(count);
        }
        if self.unexecuted == 0 {
            self.next_admission = None;
        }
        let done = self
            .steps
            .iter()
            .take_while(|step| step.unexecuted == 0)
            .count();
        self.first_step += done;
        self.steps
            .drain(..done)
            .flat_map(|step| step.notices)
            .collect()
    }

    /// Whether a batch from the validator's clients must wait.
    pub fn holds_clients(&self, now: Duration) -> bool {
        self.is_over_limit() || self.next_admission.is_some_and(|time| now < time)
    }

    /// A batch from the validator's clients has gone to the protocol.
    pub fn admitted(&mut self, now: Duration, transactions: u32) {
        let pause = self.time_for(transactions.into()).div_f64(self.pace);
        if let Some(time) = &mut self.next_admission {
            *time = now + pause;
        }
    }

    /// Whether peers' messages must wait. The protocol still gets its other events, so that a
    /// leader passes on the commit that holds it up.
    pub fn holds_messages(&self) -> bool {
        self.time_for(self.unexecuted) > MESSAGE_FACTOR * self.client_limit
    }

    fn is_over_limit(&self) -> bool {
        self.time_for(self.unexecuted) > self.client_limit
    }

    fn time_for(&self, transactions: u64) -> Duration {
        self.per_transaction
            .mul_f64(transactions as f64 / self.cores)
    }
}

#[cfg(test)]
mod tests {
    use quorumbench_spec::quantity::{Cores, Span};

    use super::*;

    /// Each transaction takes 1 ms.
    fn spec(threads: usize) -> Spec {
        let mut spec = Spec::default();
        spec.execution.per_transaction = Span::millis(1);
        spec.execution.threads = threads;
        spec
    }

    fn millis(shares: &[Share]) -> Vec<(usize, u128)> {
        let of = |share: &Share| (share.thread, share.cpu.as_millis());
        shares.iter().map(of).collect()
    }

    #[test]
    fn a_notice_waits_for_everything_before_it_and_not_for_the_rest_of_a_large_commit() {
        let mut executor = Executor::new(&spec(1), 0).unwrap();
        let shares = executor.push([
            (30, None),
            (2, Some('a')),
            (0, None),
            (9, Some('b')),
            (4, Some('c')),
        ]);
        assert_eq!(millis(&shares), [(0, 30), (0, 11), (0, 4)]);
        let notices = [(); 3].map(|()| executor.finish(0));
        assert_eq!(notices, [vec![], vec!['a', 'b'], vec!['c']]);
    }

    #[test]
    fn threads_take_transactions_in_turn_and_notices_keep_their_order() {
        let mut executor = Executor::new(&spec(3), 0).unwrap();
        assert_eq!(millis(&executor.push([(1, Some('a'))])), [(0, 1)]);
        assert_eq!(millis(&executor.push([(2, Some('b'))])), [(1, 1), (2, 1)]);
        assert_eq!(
            millis(&executor.push([(7, None)])),
            [(0, 3), (1, 2), (2, 2)]
        );
        let notices = [1, 2, 0].map(|thread| executor.finish(thread));
        assert_eq!(notices, [vec![], vec![], vec!['a', 'b']]);
    }

    #[test]
    fn threads_beyond_a_validators_cores_gain_nothing() {
        let mut spec = spec(4);
        spec.resources.cpu = Some(Cores(2_000));
        let shares = Executor::<()>::new(&spec, 0).unwrap().push([(400, None)]);
        assert_eq!(shares[0].elapsed, Duration::from_millis(200));
    }

    #[test]
    fn admissions_are_paced_only_from_an_overload_until_the_backlog_is_gone() {
        let mut executor = Executor::<()>::new(&spec(1), 0).unwrap();
        let at = Duration::from_millis;
        executor.admitted(at(0), 100);
        assert!(!executor.holds_clients(at(0)));
        executor.push([(900, None), (200, None)]);
        executor.finish(0);
        // One of four validators gets half the executor's speed.
        executor.admitted(at(900), 50);
        assert!(executor.holds_clients(at(999)) && !executor.holds_clients(at(1_000)));
        executor.admitted(at(1_000), 900);
        executor.finish(0);
        assert!(!executor.holds_clients(at(1_100)));
    }

    #[test]
    fn a_backlog_holds_back_the_clients_and_then_the_peers() {
        let mut executor = Executor::<()>::new(&spec(1), 0).unwrap();
        let holds = |executor: &Executor<()>| {
            (
                executor.holds_clients(Duration::ZERO),
                executor.holds_messages(),
            )
        };
        executor.push([(900, None)]);
        assert_eq!(holds(&executor), (false, false));
        executor.push([(3_000, None)]);
        assert_eq!(holds(&executor), (true, false));
        executor.push([(200, None)]);
        assert_eq!(holds(&executor), (true, true));
        executor.finish(0);
        assert_eq!(holds(&executor), (true, false));
        executor.finish(0);
        assert_eq!(holds(&executor), (false, false));
    }
}
