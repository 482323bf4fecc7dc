//! Machines whose cores are shared evenly by the threads that have work, as a fair scheduler shares them.

use std::collections::VecDeque;

use quorumbench_spec::quantity::Cores;

use crate::{Nanos, agenda::Agenda};

/// Names some threads of one machine that take jobs from one queue, in order.
#[derive(Clone, Copy)]
pub(crate) struct Pool(usize);

pub(crate) struct Machines<J> {
    machines: Vec<Machine>,
    pools: Vec<Queue<J>>,
    /// When each machine next finishes a job, unless it has a newer forecast.
    forecasts: Agenda<usize>,
}

struct Machine {
    cores: Cores,
    /// The pool and the thread of each running job, by the `progress` at which it is done.
    running: Agenda<(usize, usize)>,
    /// The work that one thread would have done by `updated`, had it always run.
    progress: Nanos,
    updated: Nanos,
    forecast: Option<Nanos>,
}

struct Queue<J> {
    machine: usize,
    /// What each thread is doing.
    threads: Vec<Option<J>>,
    waiting: VecDeque<(Nanos, J)>,
    backlog: Nanos,
}

impl Machine {
    /// The thousandths of a core that the running threads ask for, if the machine has fewer.
    fn excess_demand(&self) -> Option<u128> {
        Some(1_000 * self.running.len() as u128).filter(|demand| *demand > self.cores.0.into())
    }

    fn advance(&mut self, now: Nanos) {
        let elapsed = now - std::mem::replace(&mut self.updated, now);
        let share =
            |demand: u128| (u128::from(elapsed) * u128::from(self.cores.0) / demand) as Nanos;
        self.progress += self.excess_demand().map_or(elapsed, share);
    }

    fn next_finish(&self) -> Option<Nanos> {
        let left = self.running.first()?.0.saturating_sub(self.progress);
        let stretched =
            |demand: u128| (u128::from(left) * demand).div_ceil(self.cores.0.into()) as Nanos;
        Some(self.updated + self.excess_demand().map_or(left, stretched))
    }
}

impl<J> Machines<J> {
    pub fn new(count: usize, cores: Cores) -> Self {
        let machine = |_| Machine {
            cores,
            running: Agenda::default(),
            progress: 0,
            updated: 0,
            forecast: None,
        };
        Self {
            machines: (0..count).map(machine).collect(),
            pools: Vec::new(),
            forecasts: Agenda::default(),
        }
    }

    pub fn add_pool(&mut self, machine: usize, threads: usize) -> Pool {
        let threads = (0..threads).map(|_| None).collect();
        self.pools.push(Queue {
            machine,
            threads,
            waiting: VecDeque::new(),
            backlog: 0,
        });
        Pool(self.pools.len() - 1)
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
            return queue.waiting.push_back((cost, job));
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
        if let Some(time) = machine
            .next_finish()
            .filter(|time| machine.forecast != Some(*time))
        {
            machine.forecast = Some(time);
            self.forecasts.push(time, index);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The finishing order and times of jobs, each a pool and a cost, on one machine with pools of 1 and 3 threads.
    fn finishes(thousandths: u64, jobs: &[(usize, Nanos)]) -> Vec<(usize, Nanos)> {
        let mut machines = Machines::new(1, Cores(thousandths));
        let pools = [1, 3].map(|threads| machines.add_pool(0, threads));
        jobs.iter()
            .enumerate()
            .for_each(|(job, (pool, cost))| machines.submit(0, pools[*pool], *cost, job));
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
