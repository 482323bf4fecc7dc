//! The common coin. A quorum's shares of a [`Kind::Coin`] statement interpolate to one threshold
//! BLS signature, which is the same whoever signed and unknown until they have. Its hash is the
//! toss.

use quorumbench_crypto::{Certificate, Digest};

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

/// One of `sides` outcomes.
pub(crate) fn toss(signature: &Certificate, sides: usize) -> usize {
    let hash = Digest::of(&signature.0).0;
    (u64::from_be_bytes(std::array::from_fn(|at| hash[at])) % sides as u64) as usize
}

#[cfg(test)]
mod tests {
    use quorumbench_crypto::{Committee, Signed, schemes};
    use quorumbench_spec::Signatures;

    use super::*;
    use crate::{
        core::{Task, TaskResult},
        parts::compute::Keyring,
    };

    #[test]
    fn any_quorum_gets_the_same_toss_which_depends_on_the_keys_and_fewer_get_none() {
        let tosses = |secret: u8, signers: &[usize]| -> Option<Vec<usize>> {
            let members =
                schemes::members(&Signatures::COIN, &Committee::new(&[1; 4]), &[secret; 32])
                    .ok()?;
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
