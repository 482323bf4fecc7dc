//! Machines whose cores are shared evenly by the threads that have work, as a fair scheduler shares them.

use std::collections::VecDeque;

use quorumbench_spec::quantity::Cores;

use crate::{CONGESTED_AFTER, Nanos};

/// Names some threads of one machine that take jobs from one queue, in order.
#[derive(Clone, Copy)]
pub(crate) struct Pool(usize);

pub(crate) struct Machines<J> {
    machines: Vec<Machine>,
    pools: Vec<PoolState<J>>,
    /// How many pools are overloaded.
    overloaded: usize,
}

/// When a machine next finishes a job. The caller must then call [`Machines::finish`].
pub(crate) struct Forecast {
    pub time: Nanos,
    pub machine: usize,
}

struct Machine {
    cores: Cores,
    /// The one that is done first comes last.
    running: Vec<Running>,
    /// The work that one thread would have done by `updated`, had it always run.
    progress: Nanos,
    updated: Nanos,
    forecast: Option<Nanos>,
}

struct Running {
    /// The machine's `progress` at which the job is done.
    done_at: Nanos,
    pool: u32,
    thread: u32,
}

struct PoolState<J> {
    machine: usize,
    /// What each thread is doing.
    threads: Vec<Option<J>>,
    idle_threads: usize,
    waiting: VecDeque<(Nanos, J)>,
    /// The sum of the costs in `waiting`.
    backlog: Nanos,
}

impl Machine {
    /// The thousandths of a core that the running threads ask for, if the machine has fewer.
    fn excess_demand(&self) -> Option<u128> {
        let demand = 1_000 * self.running.len() as u64;
        (demand > self.cores.0).then_some(demand.into())
    }

    fn advance(&mut self, now: Nanos) {
        let elapsed = now - self.updated;
        self.updated = now;
        self.progress += match self.excess_demand() {
            Some(demand) => (u128::from(elapsed) * u128::from(self.cores.0) / demand) as Nanos,
            None => elapsed,
        };
    }

    fn start(&mut self, cost: Nanos, pool: usize, thread: usize) {
        let done_at = self.progress + cost;
        let place = self.running.partition_point(|job| job.done_at > done_at);
        let job = Running {
            done_at,
            pool: pool as u32,
            thread: thread as u32,
        };
        self.running.insert(place, job);
    }

    /// When it next finishes a job, if that has changed.
    fn new_forecast(&mut self) -> Option<Nanos> {
        let work_left = self.running.last()?.done_at.saturating_sub(self.progress);
        let time_left = match self.excess_demand() {
            Some(demand) => (u128::from(work_left) * demand).div_ceil(self.cores.0.into()) as Nanos,
            None => work_left,
        };
        let time = self.updated + time_left;
        (self.forecast.replace(time) != Some(time)).then_some(time)
    }
}

impl<J> PoolState<J> {
    fn is_overloaded(&self) -> bool {
        self.backlog > CONGESTED_AFTER
    }
}

impl<J> Machines<J> {
    /// Takes the cores of each machine.
    pub fn new(cores: impl IntoIterator<Item = Cores>) -> Self {
        let machine = |cores| Machine {
            cores,
            running: Vec::new(),
            progress: 0,
            updated: 0,
            forecast: None,
        };
        Self {
            machines: cores.into_iter().map(machine).collect(),
            pools: Vec::new(),
            overloaded: 0,
        }
    }

    pub fn add_pool(&mut self, machine: usize, threads: usize) -> Pool {
        self.pools.push(PoolState {
            machine,
            threads: (0..threads).map(|_| None).collect(),
            idle_threads: threads,
            waiting: VecDeque::new(),
            backlog: 0,
        });
        Pool(self.pools.len() - 1)
    }

    /// A pool of one thread on the machine of `other`.
    pub fn add_thread_beside(&mut self, other: Pool) -> Pool {
        self.add_pool(self.pools[other.0].machine, 1)
    }

    /// Whether so much work waits for the pool that the links behind it count as congested.
    pub fn is_overloaded(&self, pool: Pool) -> bool {
        self.pools[pool.0].is_overloaded()
    }

    /// The work that waits for the pool's threads.
    pub fn backlog(&self, pool: Pool) -> Nanos {
        self.pools[pool.0].backlog
    }

    pub fn is_any_overloaded(&self) -> bool {
        self.overloaded > 0
    }

    /// Whether the machine of `pool` has one.
    pub fn has_idle_core(&self, pool: Pool) -> bool {
        let machine = &self.machines[self.pools[pool.0].machine];
        1_000 * (machine.running.len() as u64) < machine.cores.0
    }

    /// Whether a job for `pool` would have to wake a thread.
    pub fn is_asleep(&self, pool: Pool) -> bool {
        self.pools[pool.0].idle_threads > 0
    }

    /// Drops the jobs that wait. Those that run still finish.
    pub fn clear(&mut self, pool: Pool) {
        self.pools[pool.0].waiting = VecDeque::new();
        self.set_backlog(pool.0, 0);
    }

    #[inline]
    #[must_use]
    pub fn submit(&mut self, now: Nanos, pool: Pool, cost: Nanos, job: J) -> Option<Forecast> {
        let queue = &mut self.pools[pool.0];
        let Some(thread) = queue.threads.iter().position(Option::is_none) else {
            queue.waiting.push_back((cost, job));
            let backlog = queue.backlog + cost;
            self.set_backlog(pool.0, backlog);
            return None;
        };
        queue.threads[thread] = Some(job);
        queue.idle_threads -= 1;
        let index = queue.machine;
        let machine = &mut self.machines[index];
        machine.advance(now);
        machine.start(cost, pool.0, thread);
        self.forecast(index)
    }

    /// The job that is done now. `None` if the machine has had another forecast since this one.
    #[inline]
    pub fn finish(&mut self, now: Nanos, index: usize) -> Option<J> {
        let machine = &mut self.machines[index];
        machine.forecast.take_if(|time| *time == now)?;
        machine.advance(now);
        let job = machine.running.pop()?;
        let [pool, thread] = [job.pool, job.thread].map(|it| it as usize);
        let queue = &mut self.pools[pool];
        let done = queue.threads[thread].take();
        if let Some((cost, job)) = queue.waiting.pop_front() {
            queue.threads[thread] = Some(job);
            machine.start(cost, pool, thread);
            let backlog = queue.backlog - cost;
            self.set_backlog(pool, backlog);
        } else {
            queue.idle_threads += 1;
        }
        done
    }

    /// Call it after [`Self::finish`]. `None` if the last forecast holds, or no job runs.
    #[inline]
    #[must_use]
    pub fn forecast(&mut self, machine: usize) -> Option<Forecast> {
        let time = self.machines[machine].new_forecast()?;
        Some(Forecast { time, machine })
    }

    fn set_backlog(&mut self, pool: usize, backlog: Nanos) {
        let queue = &mut self.pools[pool];
        self.overloaded -= usize::from(queue.is_overloaded());
        queue.backlog = backlog;
        self.overloaded += usize::from(queue.is_overloaded());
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
        let mut next = None;
        for (job, (pool, cost)) in jobs.iter().enumerate() {
            next = machines.submit(0, pools[*pool], *cost, job).or(next);
        }
        std::iter::from_fn(|| {
            let time = next.take()?.time;
            let job = machines.finish(time, 0).unwrap();
            next = machines.forecast(0);
            Some((job, time))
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
