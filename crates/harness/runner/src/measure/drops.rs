//! Compares the packets that the emulator's queues dropped in the window with the loss that was
//! asked for.

use quorumbench_shaper::Egress;

/// Drops are excessive above this multiple of the expected number, plus [`EXCESS_DEVIATIONS`]
/// standard deviations. That allows for chance, and for the packets that are queued when a
/// partition rebuilds the queues.
const EXCESS_FACTOR: f64 = 1.5;
const EXCESS_DEVIATIONS: f64 = 4.0;
/// With this many drops due, none at all is no accident.
const CERTAIN_DROPS: f64 = 200.0;

#[derive(Default)]
pub(super) struct Drops {
    last: Vec<Option<Egress>>,
    total: Option<Egress>,
    pub peak_delayed_packets: Option<u32>,
}

impl Drops {
    /// Adds what each validator's counters grew by since the last readings.
    pub fn sample(&mut self, readings: Vec<Option<Egress>>) {
        for (before, now) in
            std::iter::zip(&self.last, &readings).filter_map(|(before, now)| before.zip(*now))
        {
            // The counters start again when the queues are rebuilt.
            let rebuilt = now.packets < before.packets || now.drops < before.drops;
            let before = if rebuilt {
                Egress {
                    drops: before.drops.min(now.drops),
                    packets: 0,
                    ..before
                }
            } else {
                before
            };
            let total = self.total.get_or_insert_default();
            total.packets += now.packets - before.packets;
            total.drops += now.drops - before.drops;
        }
        let fullest = readings
            .iter()
            .flatten()
            .filter_map(|reading| reading.delayed_packets)
            .max();
        self.peak_delayed_packets = self.peak_delayed_packets.max(fullest);
        self.last = readings;
    }

    pub fn percent(&self) -> Option<f64> {
        self.total
            .filter(|total| total.packets > 0)
            .map(|total| 100.0 * total.drops as f64 / (total.packets + total.drops) as f64)
    }

    /// Describes how the drops differ from the loss that was asked for, if they do.
    pub fn fault(&self, asked_percent: f64) -> Option<String> {
        let Egress { packets, drops, .. } = self.total?;
        let percent = self.percent()?;
        let expected = asked_percent / 100.0 * (packets + drops) as f64;
        let excess = drops as f64 > EXCESS_FACTOR * expected + EXCESS_DEVIATIONS * expected.sqrt();
        let advice = if excess {
            " Their queues overflowed; see whether the shaper runs."
        } else {
            ""
        };
        (excess || (drops == 0 && expected > CERTAIN_DROPS)).then(|| {
            format!("The links dropped {drops} packets in the window ({percent:.3}%), and {asked_percent}% was asked for.{advice}")
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fault(readings: &[(u64, u64)], asked_percent: f64) -> Option<String> {
        let mut drops = Drops::default();
        for &(packets, lost) in readings {
            drops.sample(vec![
                Some(Egress {
                    packets,
                    drops: lost,
                    ..Egress::default()
                }),
                None,
            ]);
        }
        drops.fault(asked_percent)
    }

    #[test]
    fn only_drops_in_the_window_that_nobody_asked_for_spoil_a_run() {
        assert_eq!(
            fault(&[(500, 7), (90_000, 7), (100, 0), (4_000, 0)], 0.0),
            None
        );
        assert!(
            fault(&[(500, 7), (90_000, 9)], 0.0)
                .unwrap()
                .contains("dropped 2 packets")
        );
        assert_eq!(fault(&[(0, 0), (100_000, 1_100)], 1.0), None);
        assert!(
            fault(&[(0, 0), (100_000, 3_000)], 1.0)
                .unwrap()
                .contains("overflowed")
        );
        assert!(
            fault(&[(0, 0), (100_000, 0)], 1.0)
                .unwrap()
                .contains("dropped 0 packets")
        );
    }
}
