//! The common coin. A quorum's shares of a [`Kind::Coin`] statement interpolate to one threshold
//! BLS signature, which is the same whoever signed and unknown until they have. Its hash is the
//! toss. With unequal stake, it is only sure to be unknown until one correct validator has signed.

use quorumbench_crypto::{Certificate, Digest};

use super::counting::Quorums;
use crate::core::{Kind, Round, Statement};

/// The statement whose signature is the coin of `round`. `detail` tells a round's coins apart.
pub(crate) fn statement(round: Round, detail: u64) -> Statement {
    Statement {
        kind: Kind::Coin,
        round,
        value: Digest::default(),
        detail,
    }
}

fn draw(signature: &Certificate) -> u64 {
    let hash = Digest::of(&signature.0).0;
    u64::from_be_bytes(std::array::from_fn(|at| hash[at]))
}

/// One of `sides` outcomes.
pub(crate) fn toss(signature: &Certificate, sides: usize) -> usize {
    (draw(signature) % sides as u64) as usize
}

/// A validator, each with the chance of its stake. The protocols end soon because what a quorum has
/// done is likely to be elected, and a quorum is most of the stake but may be few of the heads.
pub(crate) fn elect(signature: &Certificate, quorums: &Quorums) -> usize {
    if quorums.weights.are_equal() {
        toss(signature, quorums.size)
    } else {
        quorums.weights.pick(draw(signature))
    }
}

#[cfg(test)]
mod tests {
    use quorumbench_crypto::{Committee, Signed, schemes};

    use super::*;
    use crate::{
        core::{Task, TaskResult},
        parts::compute::Keyring,
    };

    #[test]
    fn a_light_majority_of_heads_is_seldom_elected() {
        let quorums = Quorums::with_stakes(&[vec![1 << 70; 10], vec![30 << 70; 3]].concat());
        let signatures =
            (0..2_000u32).map(|number| Certificate(number.to_be_bytes().to_vec().into()));
        let light = signatures.filter(|it| elect(it, &quorums) < 10).count();
        assert!((150..250).contains(&light), "{light}");
    }

    #[test]
    fn any_quorum_gets_the_same_toss_which_depends_on_the_keys_and_fewer_get_none() {
        let tosses = |secret: u8, signers: &[usize]| -> Option<Vec<usize>> {
            let members = schemes::coin::members(&Committee::new(&[1; 4]), &[secret; 32]).ok()?;
            let run = |task: Task, me: usize| {
                task.run(&Keyring {
                    scheme: &*members[me],
                    coin: &*members[me],
                    instance: Digest::default(),
                })
            };
            let one = |round| {
                let share = |signer: &usize| match run(Task::Sign(statement(round, 0)), *signer) {
                    TaskResult::Signed(signature) => Some(Signed {
                        signer: *signer,
                        signature,
                    }),
                    _ => None,
                };
                let groups = vec![(
                    statement(round, 0),
                    signers.iter().filter_map(share).collect(),
                )];
                let TaskResult::Assembled(formed) = run(
                    Task::Assemble {
                        groups,
                        verified: false,
                    },
                    0,
                ) else {
                    return None;
                };
                Some(toss(&formed.ok()?, 4))
            };
            (0..24).map(one).collect()
        };
        let first = tosses(1, &[0, 1, 2]);
        assert!((0..4).all(|side| first.iter().flatten().any(|toss| *toss == side)));
        assert_eq!(tosses(1, &[1, 2, 3]), first);
        assert_ne!(tosses(2, &[0, 1, 2]), first);
        assert_eq!(tosses(1, &[0, 1]), None);
    }
}
