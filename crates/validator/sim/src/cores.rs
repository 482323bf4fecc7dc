//! Machines whose cores are shared evenly by the threads that have work, as a fair scheduler shares them.

use std::collections::VecDeque;

use quorumbench_spec::quantity::Cores;

use crate::{Nanos, queue::TimeQueue};

/// Names some threads of one machine that take jobs from one queue, in order.
#[derive(Clone, Copy)]
pub(crate) struct Pool(usize);

pub(crate) struct Machines<J> {
    machines: Vec<Machine>,
    pools: Vec<PoolState<J>>,
    /// When each machine next finishes a job, unless it has a newer forecast.
    forecasts: TimeQueue<usize>,
}

struct Machine {
    cores: Cores,
    /// The pool and the thread of each running job, by the `progress` at which it is done.
    running: TimeQueue<(usize, usize)>,
    /// The work that one thread would have done by `updated`, had it always run.
    progress: Nanos,
    updated: Nanos,
    forecast: Option<Nanos>,
}

struct PoolState<J> {
    machine: usize,
    /// What each thread is doing.
    threads: Vec<Option<J>>,
    waiting: VecDeque<(Nanos, J)>,
    /// The sum of the costs in `waiting`.
    backlog: Nanos,
}

impl Machine {
    /// The thousandths of a core that the running threads ask for, if the machine has fewer.
    fn excess_demand(&self) -> Option<u128> {
        let demand = 1_000 * self.running.len() as u128;
        (demand > u128::from(self.cores.0)).then_some(demand)
    }

    fn advance(&mut self, now: Nanos) {
        let elapsed = now - self.updated;
        self.updated = now;
        self.progress += match self.excess_demand() {
            Some(demand) => (u128::from(elapsed) * u128::from(self.cores.0) / demand) as Nanos,
            None => elapsed,
        };
    }

    fn next_finish(&self) -> Option<Nanos> {
        let (done_at, _) = self.running.first()?;
        let work_left = done_at.saturating_sub(self.progress);
        let time_left = match self.excess_demand() {
            Some(demand) => (u128::from(work_left) * demand).div_ceil(self.cores.0.into()) as Nanos,
            None => work_left,
        };
        Some(self.updated + time_left)
    }
}

impl<J> Machines<J> {
    /// Takes the cores of each machine.
    pub fn new(cores: impl IntoIterator<Item = Cores>) -> Self {
        let machine = |cores| Machine {
            cores,
            running: TimeQueue::default(),
            progress: 0,
            updated: 0,
            forecast: None,
        };
        Self {
            machines: cores.into_iter().map(machine).collect(),
            pools: Vec::new(),
            forecasts: TimeQueue::default(),
        }
    }

    pub fn add_pool(&mut self, machine: usize, threads: usize) -> Pool {
        let threads = (0..threads).map(|_| None).collect();
        self.pools.push(PoolState {
            machine,
            threads,
            waiting: VecDeque::new(),
            backlog: 0,
        });
        Pool(self.pools.len() - 1)
    }

    /// A pool of one thread on the machine of `other`.
    pub fn add_thread_beside(&mut self, other: Pool) -> Pool {
        self.add_pool(self.pools[other.0].machine, 1)
    }

    /// The work that waits for a thread.
    pub fn backlog(&self, pool: Pool) -> Nanos {
        self.pools[pool.0].backlog
    }

    /// Drops the jobs that wait. Those that run still finish.
    pub fn clear(&mut self, pool: Pool) {
        let queue = &mut self.pools[pool.0];
        queue.waiting = VecDeque::new();
        queue.backlog = 0;
    }

    pub fn submit(&mut self, now: Nanos, pool: Pool, cost: Nanos, job: J) {
        let queue = &mut self.pools[pool.0];
        let Some(thread) = queue.threads.iter().position(Option::is_none) else {
            queue.backlog += cost;
            queue.waiting.push_back((cost, job));
            return;
        };
        queue.threads[thread] = Some(job);
        let index = queue.machine;
        let machine = &mut self.machines[queue.machine];
        machine.advance(now);
        machine
            .running
            .push(machine.progress + cost, (pool.0, thread));
        self.forecast(index);
    }

    pub fn next_finish(&mut self) -> Option<Nanos> {
        loop {
            let (time, machine) = self.forecasts.first()?;
            if self.machines[*machine].forecast == Some(time) {
                return Some(time);
            }
            self.forecasts.pop();
        }
    }

    /// The job that is done at the time that [`Self::next_finish`] has just given.
    pub fn finish(&mut self) -> Option<J> {
        let (now, index) = self.forecasts.pop()?;
        let machine = &mut self.machines[index];
        machine.forecast = None;
        machine.advance(now);
        let (_, (pool, thread)) = machine.running.pop()?;
        let queue = &mut self.pools[pool];
        let done = queue.threads[thread].take();
        if let Some((cost, job)) = queue.waiting.pop_front() {
            queue.backlog -= cost;
            queue.threads[thread] = Some(job);
            machine
                .running
                .push(machine.progress + cost, (pool, thread));
        }
        self.forecast(index);
        done
    }

    fn forecast(&mut self, index: usize) {
        let machine = &mut self.machines[index];
        if let Some(time) = machine.next_finish()
            && machine.forecast != Some(time)
        {
            machine.forecast = Some(time);
            self.forecasts.push(time, index);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Runs jobs, each a pool and a cost, on one machine with pools of 1 and 3 threads. Gives each
    /// job's index and the time at which it finished, earliest first.
    fn finishes(thousandths: u64, jobs: &[(usize, Nanos)]) -> Vec<(usize, Nanos)> {
        let mut machines = Machines::new([Cores(thousandths)]);
        let pools = [1, 3].map(|threads| machines.add_pool(0, threads));
        for (job, (pool, cost)) in jobs.iter().enumerate() {
            machines.submit(0, pools[*pool], *cost, job);
        }
        std::iter::from_fn(|| {
            machines
                .next_finish()
                .map(|time| (machines.finish().unwrap(), time))
        })
        .collect()
    }

    #[test]
    fn threads_share_the_cores_and_a_thread_takes_one_job_at_a_time() {
        assert_eq!(finishes(2_000, &[(0, 100), (0, 10)]), [(0, 100), (1, 110)]);
        assert_eq!(
            finishes(2_000, &[(1, 100), (1, 100), (1, 100), (0, 10)]),
            [(3, 20), (0, 155), (1, 155), (2, 155)]
        );
        assert_eq!(finishes(500, &[(1, 100)]), [(0, 200)]);
    }
}
