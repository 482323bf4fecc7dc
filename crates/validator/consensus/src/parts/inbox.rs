//! Holds messages that carry certificates until those are verified.

use std::collections::VecDeque;

use crate::core::{Effects, Message, Task, TaskId};

const MAX_WAITING_PER_SENDER: usize = 8;

/// Verifies one message at a time. A certificate that many validators send is then verified once,
/// because the messages behind the first no longer need it.
pub(crate) struct Inbox {
    queue: VecDeque<(usize, Message)>,
    waiting: Vec<usize>,
    current: Option<Checking>,
}

struct Checking {
    from: usize,
    message: Message,
    tasks: Vec<TaskId>,
    valid: bool,
}

impl Inbox {
    pub fn new(validators: usize) -> Self {
        Self {
            queue: VecDeque::new(),
            waiting: vec![0; validators],
            current: None,
        }
    }

    pub fn push(&mut self, from: usize, message: Message) {
        if self.waiting[from] < MAX_WAITING_PER_SENDER {
            self.waiting[from] += 1;
            self.queue.push_back((from, message));
        }
    }

    /// The next message to look at, unless one is being verified.
    pub fn pop(&mut self) -> Option<(usize, Message)> {
        if self.current.is_some() {
            return None;
        }
        let (from, message) = self.queue.pop_front()?;
        self.waiting[from] -= 1;
        Some((from, message))
    }

    pub fn verify(&mut self, from: usize, message: Message, checks: Vec<Task>, fx: &mut Effects) {
        let tasks = checks.into_iter().map(|check| fx.compute(check)).collect();
        self.current = Some(Checking {
            from,
            message,
            tasks,
            valid: true,
        });
    }

    /// Returns the message once all its checks have passed.
    pub fn on_verified(&mut self, task: TaskId, valid: bool) -> Option<(usize, Message)> {
        let current = self
            .current
            .as_mut()
            .filter(|current| current.tasks.contains(&task))?;
        current.tasks.retain(|other| *other != task);
        current.valid &= valid;
        let done = self.current.take_if(|current| current.tasks.is_empty())?;
        done.valid.then_some((done.from, done.message))
    }
}
