//! Holds processes to their share of the cores, without root or cgroups. Like a container's limit,
//! it lets a process run at full speed, and pauses it once it has used more than its share.

use std::{
    io,
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use nix::{
    sys::signal::{Signal, kill},
    time::ClockId,
    unistd::Pid,
};
use parking_lot::Mutex;
use quorumbench_spec::quantity::Cores;

const TICK: Duration = Duration::from_millis(4);
/// A process may save up its share of this much time. A container's limit allows 100 ms, and so
/// makes longer pauses.
const LONGEST_SAVING: Duration = Duration::from_millis(20);
/// The CPU time that a new process gets for free. Early in it, a validator asks the kernel to
/// resume it when the runner dies, so that no paused process is ever left behind.
const START_UP: Duration = Duration::from_millis(100);

/// One thread watches all the processes, and ends with the last of them.
#[derive(Default)]
pub(crate) struct Limiter {
    watched: Weak<Watched>,
}

type Watched = Mutex<Vec<Limited>>;

/// The limit holds until this is dropped. Drop it when the process ends, since its id may then be
/// used again.
pub(crate) struct Limit {
    watched: Arc<Watched>,
    process: Pid,
}

struct Limited {
    process: Pid,
    clock: ClockId,
    budget: Budget,
    is_paused: bool,
}

impl Limiter {
    pub fn limit(&mut self, process: Pid, cores: Cores) -> io::Result<Limit> {
        let watched = match self.watched.upgrade() {
            Some(watched) => watched,
            None => self.start()?,
        };
        watched.lock().push(Limited {
            process,
            clock: ClockId::pid_cpu_clock_id(process)?,
            budget: Budget::new(cores),
            is_paused: false,
        });
        Ok(Limit { watched, process })
    }

    fn start(&mut self) -> io::Result<Arc<Watched>> {
        let watched = Arc::default();
        self.watched = Arc::downgrade(&watched);
        let shared = self.watched.clone();
        std::thread::Builder::new()
            .name("cpu-limit".into())
            .spawn(move || watch(&shared))?;
        Ok(watched)
    }
}

fn watch(watched: &Weak<Watched>) {
    let mut last_tick = Instant::now();
    while let Some(processes) = watched.upgrade() {
        let now = Instant::now();
        for process in processes.lock().iter_mut() {
            process.enforce(now - last_tick);
        }
        last_tick = now;
        std::thread::sleep(TICK);
    }
}

impl Limited {
    fn enforce(&mut self, elapsed: Duration) {
        // A process that has ended has no clock.
        let Ok(used) = self.clock.now() else {
            return;
        };
        let is_over = self.budget.is_exceeded(elapsed, used.into());
        if is_over != self.is_paused {
            let signal = if is_over {
                Signal::SIGSTOP
            } else {
                Signal::SIGCONT
            };
            _ = kill(self.process, signal);
            self.is_paused = is_over;
        }
    }
}

impl Drop for Limit {
    fn drop(&mut self) {
        let mut processes = self.watched.lock();
        for limited in processes.extract_if(.., |limited| limited.process == self.process) {
            if limited.is_paused {
                _ = kill(limited.process, Signal::SIGCONT);
            }
        }
    }
}

struct Budget {
    cores: f64,
    /// What the process's CPU clock may read by now.
    allowed: Duration,
}

impl Budget {
    fn new(cores: Cores) -> Self {
        Self {
            cores: cores.0 as f64 / 1e3,
            allowed: START_UP,
        }
    }

    /// `elapsed` is the time since the last call, and `used` what the process's CPU clock reads.
    fn is_exceeded(&mut self, elapsed: Duration, used: Duration) -> bool {
        let most = START_UP.max(used + LONGEST_SAVING.mul_f64(self.cores));
        self.allowed = most.min(self.allowed + elapsed.mul_f64(self.cores));
        used > self.allowed
    }
}

#[cfg(test)]
mod tests {
    use std::process::{Command, Stdio};

    use super::*;

    /// The cores that a process gets over ten seconds, if it wants `wanted` after a minute of rest.
    fn granted(limit: u64, wanted: f64) -> f64 {
        let mut budget = Budget::new(Cores(limit));
        let mut used = START_UP;
        let mut is_paused = budget.is_exceeded(Duration::from_secs(60), used);
        for _ in 0..2_500 {
            if !is_paused {
                used += TICK.mul_f64(wanted);
            }
            is_paused = budget.is_exceeded(TICK, used);
        }
        (used - START_UP).as_secs_f64() / 10.0
    }

    #[test]
    fn a_process_gets_what_it_wants_up_to_its_limit_and_saves_little() {
        for (limit, wanted, expected) in [(250, 2.0, 0.25), (3_000, 8.0, 3.0), (500, 0.4, 0.4)] {
            let found = granted(limit, wanted);
            assert!((found / expected - 1.0).abs() < 0.01, "{limit}: {found}");
        }
    }

    #[test]
    fn a_busy_process_is_paused_and_runs_again_once_the_limit_is_dropped() {
        let start = Instant::now();
        let mut busy = Command::new("yes").stdout(Stdio::null()).spawn().unwrap();
        let process = Pid::from_raw(busy.id() as i32);
        let limit = Limiter::default().limit(process, Cores(10)).unwrap();
        let is_stopped = || {
            let status = std::fs::read_to_string(format!("/proc/{process}/status")).unwrap();
            status.contains("State:\tT")
        };
        let mut was_stopped = false;
        while !was_stopped && start.elapsed() < Duration::from_secs(60) {
            std::thread::sleep(TICK);
            was_stopped = is_stopped();
        }
        drop(limit);
        let is_left_stopped = is_stopped();
        busy.kill().unwrap();
        busy.wait().unwrap();
        assert!(was_stopped && !is_left_stopped);
    }
}
