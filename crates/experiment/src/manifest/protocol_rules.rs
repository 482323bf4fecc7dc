//! Which protocol has which setting, and what each cannot do.

use super::{problem::Finding, rules::Review};
use crate::{
    network::MAX_HEAD_BYTES,
    spec::{Protocol, ProtocolName, Signatures, Spec, spelling},
};

pub(super) fn fill_defaults(protocol: &mut Protocol) {
    match protocol.name {
        ProtocolName::Moonshot => _ = protocol.commit_votes.get_or_insert_default(),
        ProtocolName::Hotstuff => _ = protocol.leader.get_or_insert_default(),
        ProtocolName::Jumbo => _ = protocol.fairness.get_or_insert(0.5),
        _ => {}
    }
}

pub(super) fn drop_inapplicable(Spec { protocol, signatures, .. }: &mut Spec) -> Vec<Finding> {
    let Protocol { name, commit_votes, leader, fairness, vote_grace, .. } = protocol;
    let is_default = |it: Signatures| it.variant() == Signatures::default().variant() && !it.verifies_each();
    let taken = [
        (
            "protocol.commitVotes",
            "`name: moonshot`",
            commit_votes.take_if(|_| *name != ProtocolName::Moonshot).is_some(),
        ),
        ("protocol.leader", "`name: hotstuff`", leader.take_if(|_| *name != ProtocolName::Hotstuff).is_some()),
        ("protocol.fairness", "`name: jumbo`", fairness.take_if(|_| *name != ProtocolName::Jumbo).is_some()),
        (
            "protocol.voteGrace",
            "a leader-based protocol",
            name.is_asynchronous() && !std::mem::take(vote_grace).0.is_zero(),
        ),
        (
            "signatures",
            "a protocol that has certificates",
            !name.has_certificates() && !is_default(std::mem::take(signatures)),
        ),
    ];
    let dropped = taken.into_iter().filter(|(.., was_taken)| *was_taken);
    dropped.map(|(path, needs, _)| Finding::new(path, format!("applies only with {needs}"))).collect()
}

pub(super) fn check(spec: &Spec, review: &mut Review) {
    let (name, size) = (spec.protocol.name, spec.validators);
    if spec.protocol.fairness.is_some_and(|beta| !(0.0..=1.0).contains(&beta)) {
        review.refuse("protocol.fairness", "use 0, for no limit, to 1");
    }
    if name.is_asynchronous() && spec.stakes().windows(2).any(|pair| pair[0] != pair[1]) {
        review.refuse(
            "stake",
            format!("the coin of `{}` counts validators and cannot weigh them; make it equal", spelling(&name)),
        );
    }
    let certificate = 200 + size / 8 + (size - (size - 1) / 3) * spec.signatures.scheme.bytes_per_signer();
    // JUMBO sends its vector in parts, of which a third of the committee's make the whole.
    let certificates = match name {
        ProtocolName::DumboNg => size + 4,
        ProtocolName::Jumbo => 8,
        _ => 1,
    };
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
