//! Which protocol has which setting, and what each cannot do.

use super::{problem::Finding, rules::Review};
use crate::{Protocol, ProtocolName, Signatures, Spec, limits::MAX_HEAD_BYTES, spelling};

pub(super) fn fill_defaults(protocol: &mut Protocol) {
    match protocol.name {
        ProtocolName::Moonshot => _ = protocol.commit_votes.get_or_insert_default(),
        ProtocolName::Hotstuff => _ = protocol.leader.get_or_insert_default(),
        ProtocolName::Jumbo => _ = protocol.fairness.get_or_insert(0.5),
        _ => {}
    }
}

pub(super) fn drop_inapplicable(
    Spec {
        protocol,
        signatures,
        ..
    }: &mut Spec,
) -> Vec<Finding> {
    let Protocol {
        name,
        commit_votes,
        leader,
        fairness,
        vote_grace,
        ..
    } = protocol;
    let is_default =
        |it: Signatures| it.variant() == Signatures::default().variant() && !it.verifies_each();
    let taken = [
        (
            "protocol.commitVotes",
            "`name: moonshot`",
            commit_votes
                .take_if(|_| *name != ProtocolName::Moonshot)
                .is_some(),
        ),
        (
            "protocol.leader",
            "`name: hotstuff`",
            leader
                .take_if(|_| *name != ProtocolName::Hotstuff)
                .is_some(),
        ),
        (
            "protocol.fairness",
            "`name: jumbo`",
            fairness.take_if(|_| *name != ProtocolName::Jumbo).is_some(),
        ),
        (
            "protocol.voteGrace",
            "a leader-based protocol",
            !name.traits().has_leaders && !std::mem::take(vote_grace).0.is_zero(),
        ),
        (
            "signatures",
            "a protocol that has certificates",
            !name.traits().has_certificates && !is_default(std::mem::take(signatures)),
        ),
    ];
    let dropped = taken.into_iter().filter(|(.., was_taken)| *was_taken);
    dropped
        .map(|(path, needs, _)| Finding::new(path, format!("applies only with {needs}")))
        .collect()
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
    let certificate =
        200 + size / 8 + (size - (size - 1) / 3) * spec.signatures.scheme.bytes_per_signer();
    let certificates = (name.traits().certificates_in_a_message)(size);
    if certificates * certificate > MAX_HEAD_BYTES {
        let megabytes = certificates * certificate / 1_000_000;
        review.refuse(
            "signatures.scheme",
            format!(
                "a message would hold {megabytes} MB of certificates, and may have 8 MiB; use BLS or fewer validators"
            ),
        );
    }
}
