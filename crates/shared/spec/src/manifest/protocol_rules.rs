//! Which protocol has which setting, and what each cannot do.

use super::rules::Review;
use crate::{Protocol, ProtocolName, Signatures, Spec, limits::MAX_HEAD_BYTES, spelling};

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
    if !name.traits().weighs_stake && !spec.topology().has_equal_stake() {
        review.refuse(
            "stake",
            format!(
                "the coin of `{}` counts validators and cannot weigh them; make it equal",
                spelling(&name)
            ),
        );
    }
    // A certificate has about 200 fixed bytes, the bitmap, and a part for each signer of a quorum.
    let quorum = size - (size - 1) / 3;
    let certificate_bytes = 200 + size / 8 + quorum * spec.signatures.scheme.bytes_per_signer();
    let message_bytes = (name.traits().certificates_in_a_message)(size) * certificate_bytes;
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
