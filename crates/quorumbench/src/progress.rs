//! A bar with the time left on a terminal, and plain lines elsewhere.

use std::{
    cell::{Cell, RefCell},
    time::{Duration, Instant},
};

use indicatif::{ProgressBar, ProgressStyle};

use crate::exit::note;

const PLAIN_LINE_EVERY: Duration = Duration::from_secs(10);

pub struct Progress {
    bar: ProgressBar,
    started: Instant,
    total: Duration,
    /// The expected time of the finished runs.
    done_expected: Cell<Duration>,
    /// The time that they took.
    done_actual: Cell<Duration>,
    /// The label and the expected time of the run in progress.
    current_label: RefCell<String>,
    current_expected: Cell<Duration>,
    last_line: Cell<Instant>,
}

/// `45s`, `3m05s` or `2h10m`.
pub fn roughly(time: Duration) -> String {
    match time.as_secs() {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3_600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h{:02}m", seconds / 3_600, seconds / 60 % 60),
    }
}

impl Progress {
    pub fn new(total: Duration) -> Self {
        let style = ProgressStyle::with_template("{bar:24} {wide_msg}")
            .unwrap_or_else(|_| ProgressStyle::default_bar());
        let bar = ProgressBar::new(total.as_millis() as u64).with_style(style);
        let now = Instant::now();
        Self {
            bar,
            started: now,
            total,
            done_expected: Cell::default(),
            done_actual: Cell::default(),
            current_label: RefCell::default(),
            current_expected: Cell::default(),
            last_line: now.into(),
        }
    }

    pub fn begin_run(&self, label: String, expected: Duration) {
        self.done_expected
            .set(self.done_expected.get() + self.current_expected.get());
        self.done_actual.set(self.started.elapsed());
        self.current_label.replace(label);
        self.current_expected.set(expected);
        self.show("starting");
    }

    pub fn live(&self, committed_tps: Option<f64>) {
        self.update(&committed_tps.map_or("no load".into(), |rate| format!("{rate:.0} tx/s")));
    }

    /// For runs that go on side by side, and have got through `passed` of the total.
    pub fn paced(&self, passed: Duration, state: &str) {
        self.done_expected.set(passed);
        self.done_actual.set(self.started.elapsed());
        self.update(state);
    }

    /// For work whose length nothing foretells.
    pub fn open_ended(&self, state: &str) {
        self.bar.set_message(state.to_owned());
        self.line_if_due(state);
    }

    fn update(&self, state: &str) {
        self.line_if_due(&self.show(state));
    }

    fn line_if_due(&self, line: &str) {
        if self.bar.is_hidden() && self.last_line.get().elapsed() > PLAIN_LINE_EVERY {
            self.line(line);
        }
    }

    pub fn line(&self, line: &str) {
        self.last_line.set(Instant::now());
        self.bar.suspend(|| note(line));
    }

    /// The expected time that has passed, and the time left at the pace so far.
    fn estimate(&self) -> (Duration, Duration) {
        let expected = self.done_expected.get();
        let actual = self.done_actual.get();
        let passed = expected + (self.started.elapsed() - actual).min(self.current_expected.get());
        let pace = if expected.is_zero() {
            1.0
        } else {
            actual.div_duration_f64(expected)
        };
        (passed, self.total.saturating_sub(passed).mul_f64(pace))
    }

    fn show(&self, state: &str) -> String {
        let (passed, left) = self.estimate();
        let message = format!(
            "{} left, {state}, {}",
            roughly(left),
            self.current_label.borrow()
        );
        let message = message.trim_end_matches(", ").to_owned();
        self.bar.set_position(passed.as_millis() as u64);
        self.bar.set_message(message.clone());
        message
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
