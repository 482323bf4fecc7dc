use quorumbench_crypto::Committee;

use crate::Round;

/// Gives each validator a share of the rounds equal to its share of the stake. With equal stake
/// that is round robin.
///
/// Faulty validators lead under a third of each cycle, so every cycle has the three correct leaders
/// in a row that a commit needs. Plain round robin loses that when many light validators fail.
#[derive(Clone, Debug)]
pub(crate) struct Leaders {
    /// Where each validator's stretch of the cycle ends.
    ends: Vec<u64>,
    cycle: u64,
    /// Coprime to `cycle`, and about one validator long, so that leaders take turns.
    step: u64,
    /// How many rounds in a row one leader has, unless one of them times out.
    term: Round,
}

impl Leaders {
    pub fn new(committee: &Committee, term: Round) -> Self {
        let stakes = || (0..committee.size()).map(|validator| committee.stake(validator));
        let unit = stakes().fold(0, gcd).max(1);
        let ends = stakes().scan(0, |end, stake| {
            *end += stake / unit;
            Some(*end)
        });
        let cycle = (committee.total() / unit).max(1);
        let average = (cycle / committee.size() as u64).max(1);
        Self { ends: ends.collect(), cycle, term, step: (average..).find(|step| gcd(*step, cycle) == 1).unwrap_or(1) }
    }

    /// The first round of the next term.
    pub fn after_timeout(&self, round: Round) -> Round {
        (round / self.term).saturating_add(1).saturating_mul(self.term)
    }

    pub fn of(&self, round: Round) -> usize {
        let position = (u128::from(round / self.term) * u128::from(self.step) % u128::from(self.cycle)) as u64;
        self.ends.partition_point(|end| *end <= position)
    }
}

fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn schedule(stakes: &[u64], rounds: u64) -> Vec<usize> {
        let leaders = Leaders::new(&Committee::new(stakes), 1);
        (0..rounds).map(|round| leaders.of(round)).collect()
    }

    #[test]
    fn equal_stake_is_round_robin() {
        assert_eq!(schedule(&[7; 5], 7), [0, 1, 2, 3, 4, 0, 1]);
    }

    #[test]
    fn rounds_follow_stake() {
        let cycle = schedule(&[10, 1, 10, 1, 10, 1], 33);
        let led = |validator| cycle.iter().filter(|leader| **leader == validator).count();
        assert_eq!([0, 1, 2, 3, 4, 5].map(led), [10, 1, 10, 1, 10, 1]);
    }
}
