//! What the runner knows of the trial that is under load.

use std::net::SocketAddr;

use serde::{Deserialize, Serialize};

use crate::{Labels, Page};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Stage {
    #[default]
    Warmup,
    Window,
    Drain,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Trial {
    pub labels: Labels,
    pub stage: Stage,
    /// Each kind of planned fault, with the number of validators that it has now.
    pub faulty: Vec<(String, usize)>,
    /// Processes on this machine, which no Prometheus discovers by itself.
    pub relayed: Vec<(SocketAddr, Labels)>,
    /// When to stop exporting the trial, in Unix seconds, since a runner that was killed cannot
    /// withdraw it.
    pub expires: i64,
}

impl Trial {
    pub fn add_to(&self, page: &mut Page) {
        let measuring = if self.stage == Stage::Window {
            1.0
        } else {
            0.0
        };
        page.add(
            "live_measuring",
            "1 in the measured window, 0 in warm-up and drain.",
            &self.labels,
            measuring,
        );
        for (kind, count) in &self.faulty {
            let labels = self.labels.with("kind", kind);
            page.add(
                "live_faulty_validators",
                "Validators under a planned fault.",
                &labels,
                *count as f64,
            );
        }
    }
}
