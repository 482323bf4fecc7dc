//! The echoes and readies of one reliable broadcast (Bracha, 1987). They name a value and do not
//! carry it, which makes the broadcast weak. Whoever stops echoing has abandoned it, and the rest
//! goes on.

use super::counting::{Quorums, Votes};

#[derive(Clone)]
pub(crate) struct Bracha<V> {
    echoes: Votes<V>,
    readies: Votes<V>,
    /// The value for which this validator should send its ready.
    pub supported: Option<V>,
    pub delivered: Option<V>,
}

impl<V> Default for Bracha<V> {
    fn default() -> Self {
        Self {
            echoes: Votes::default(),
            readies: Votes::default(),
            supported: None,
            delivered: None,
        }
    }
}

impl<V: Copy + PartialEq> Bracha<V> {
    pub fn on_echo(&mut self, from: usize, value: V, quorums: &Quorums) {
        if self.echoes.add(from, value, quorums) >= quorums.quorum {
            self.supported.get_or_insert(value);
        }
    }

    pub fn on_ready(&mut self, from: usize, value: V, quorums: &Quorums) {
        let stake = self.readies.add(from, value, quorums);
        if stake > quorums.tolerated {
            self.supported.get_or_insert(value);
        }
        if stake >= quorums.quorum {
            self.delivered.get_or_insert(value);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn seven() -> Quorums {
        Quorums::with_stakes(&[1; 7])
    }

    #[test]
    fn a_quorum_of_distinct_matching_echoes_is_needed() {
        let mut broadcast = Bracha::default();
        for (from, value) in [
            (0, 'a'),
            (0, 'a'),
            (1, 'a'),
            (2, 'a'),
            (3, 'a'),
            (4, 'b'),
            (4, 'a'),
        ] {
            broadcast.on_echo(from, value, &seven());
        }
        assert_eq!(broadcast.supported, None);
        broadcast.on_echo(5, 'a', &seven());
        assert_eq!(
            (broadcast.supported, broadcast.delivered),
            (Some('a'), None)
        );
    }

    #[test]
    fn many_light_validators_move_nothing_and_few_heavy_ones_deliver() {
        let quorums = Quorums::with_stakes(&[1, 1, 1, 1, 1, 9, 9]);
        let mut broadcast = Bracha::default();
        for from in 0..5 {
            broadcast.on_echo(from, 'a', &quorums);
            broadcast.on_ready(from, 'a', &quorums);
        }
        assert_eq!(broadcast.supported, None);
        broadcast.on_ready(5, 'b', &quorums);
        broadcast.on_ready(6, 'b', &quorums);
        assert_eq!(broadcast.delivered, Some('b'));
    }

    #[test]
    fn readies_spread_from_one_correct_validator_and_deliver_at_a_quorum() {
        let mut broadcast = Bracha::default();
        let states = [0, 1, 1, 2, 3, 4].map(|from| {
            broadcast.on_ready(from, 'a', &seven());
            u8::from(broadcast.supported.is_some()) + u8::from(broadcast.delivered.is_some())
        });
        assert_eq!(states, [0, 0, 0, 1, 1, 2]);
    }
}
