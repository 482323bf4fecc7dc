//! Which protocol has which setting, and what each cannot do.

use super::rules::Review;
use crate::{
    Protocol, ProtocolName, Signatures, Spec,
    limits::MAX_HEAD_BYTES,
    spelling,
    weights::{CoinShares, ErasureCode, Weights},
};

pub(super) fn fill_defaults(protocol: &mut Protocol) {
    match protocol.name {
        ProtocolName::Moonshot => _ = protocol.commit_votes.get_or_insert_default(),
        ProtocolName::Hotstuff => _ = protocol.leader.get_or_insert_default(),
        ProtocolName::Jumbo => _ = protocol.fairness.get_or_insert(0.5),
        _ => {}
    }
}

/// Takes out the settings that this protocol does not have, and notes them in `review`.
pub(super) fn drop_inapplicable(spec: &mut Spec, review: &mut Review) {
    let protocol = &mut spec.protocol;
    let name = protocol.name;
    if name != ProtocolName::Moonshot {
        review.drop_field(
            &mut protocol.commit_votes,
            "protocol.commitVotes",
            "`name: moonshot`",
        );
    }
    if name != ProtocolName::Hotstuff {
        review.drop_field(&mut protocol.leader, "protocol.leader", "`name: hotstuff`");
    }
    if name != ProtocolName::Jumbo {
        review.drop_field(&mut protocol.fairness, "protocol.fairness", "`name: jumbo`");
    }
    if !name.traits().has_leaders {
        review.drop_field(
            &mut protocol.vote_grace,
            "protocol.voteGrace",
            "a leader-based protocol",
        );
    }
    if !name.traits().has_certificates {
        let given = std::mem::take(&mut spec.signatures);
        let is_default =
            given.variant() == Signatures::default().variant() && !given.verifies_each();
        if !is_default {
            review.note_dropped("signatures", "a protocol that has certificates");
        }
    }
}

pub(super) fn check(spec: &Spec, review: &mut Review) {
    let name = spec.protocol.name;
    let size = spec.validators;
    if spec
        .protocol
        .fairness
        .is_some_and(|beta| !(0.0..=1.0).contains(&beta))
    {
        review.refuse("protocol.fairness", "use 0, for no limit, to 1");
    }
    let topology = spec.topology();
    if spec.signatures.scheme.needs_equal_stake() && !topology.has_equal_stake() {
        review.refuse(
            topology.stake_field(),
            "`bls-threshold` counts signers and cannot weigh them; make the stake equal, or use `bls-multi`",
        );
    }
    let weights = Weights::new(&topology.stakes());
    if !weights.are_equal() {
        warn_of_rounded_stake(spec, &weights, review);
    }
    // A certificate has about 200 fixed bytes, the bitmap, and a part for each signer of a quorum.
    let signers = weights.most_signers();
    let certificate_bytes = 200 + size / 8 + signers * spec.signatures.scheme.bytes_per_signer();
    let certificates = (name.traits().certificates_in_a_message)(weights.erasure_code());
    let message_bytes = certificates * certificate_bytes;
    if message_bytes > MAX_HEAD_BYTES {
        let megabytes = message_bytes / 1_000_000;
        review.refuse(
            "signatures.scheme",
            format!(
                "a message would hold {megabytes} MB of certificates, and may have 8 MiB; use BLS or fewer validators"
            ),
        );
    }
}

/// Quorums count stake exactly. A threshold key and an erasure code cannot.
fn warn_of_rounded_stake(spec: &Spec, weights: &Weights, review: &mut Review) {
    let traits = spec.protocol.name.traits();
    let field = spec.topology().stake_field();
    if traits.has_coin {
        let shares = CoinShares::new(weights);
        let message = format!(
            "the common coin rounds stake to {} shares of its key; a toss takes {}, which every quorum has, \
             and f of the stake has at most {}",
            shares.total(),
            shares.threshold(),
            shares.most_faulty,
        );
        review.warn(field, message);
    }
    let code = weights.erasure_code();
    let among_equals = ErasureCode::among_equals(code.shards);
    if traits.has_erasure_code && code != among_equals {
        let message = format!(
            "`{}` gives each validator one shard whatever its stake, so {} of {} must decode; \
             coded data is {:.1} times its size, where equal stake gives {:.1}",
            spelling(&spec.protocol.name),
            code.needed,
            code.shards,
            code.expansion(),
            among_equals.expansion(),
        );
        review.warn(field, message);
    }
}
