//! Which protocol has which setting, and what each cannot do.

use super::rules::Review;
use crate::{
    Coin, KeyAggregation, Leader, Protocol, ProtocolName, SchemeName, Signatures, Spec, Verify,
    limits::{MAX_HEAD_BYTES, MEMPOOL_BATCHES},
    quantity::Span,
    spelling,
    weights::{CoinShares, ErasureCode, Weights},
};

const HAS_CERTIFICATES: &str = "a protocol that has certificates";
const HAS_DAG: &str = "`name: tusk`, `bullshark` or `mysticeti`";
/// A longer `headerDelay` would set the pace of Mysticeti's short rounds even between continents.
const LONGEST_DEFAULT_MYSTICETI_DELAY: Span = Span::millis(50);

pub(super) fn fill_defaults(spec: &mut Spec) {
    let protocol = &mut spec.protocol;
    match protocol.name {
        ProtocolName::Moonshot => _ = protocol.commit_votes.get_or_insert_default(),
        ProtocolName::Hotstuff => _ = protocol.leader.get_or_insert_default(),
        ProtocolName::Jumbo => _ = protocol.fairness.get_or_insert(0.5),
        ProtocolName::Tusk | ProtocolName::Bullshark => {
            protocol.header_delay.get_or_insert(protocol.batch_delay);
        }
        ProtocolName::Mysticeti => {
            let delay = protocol.batch_delay.min(LONGEST_DEFAULT_MYSTICETI_DELAY);
            protocol.header_delay.get_or_insert(delay);
            protocol.leaders_per_round.get_or_insert(2);
            spec.signatures.verify = Some(Verify::Each);
        }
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
    if name != ProtocolName::Mysticeti {
        review.drop_field(
            &mut protocol.leaders_per_round,
            "protocol.leadersPerRound",
            "`name: mysticeti`",
        );
    }
    protocol.coin.take_if(|coin| *coin == Coin::Threshold);
    if name != ProtocolName::Tusk {
        review.drop_field(&mut protocol.coin, "protocol.coin", "`name: tusk`");
    }
    drop_batch_settings(protocol, review);
    let traits = name.traits();
    if !traits.has_chain() {
        review.drop_field(
            &mut protocol.vote_grace,
            "protocol.voteGrace",
            "a leader-based protocol on a chain",
        );
    }
    if !traits.has_dag() {
        review.drop_field(&mut protocol.header_delay, "protocol.headerDelay", HAS_DAG);
    }
    if !traits.has_leaders {
        review.drop_field(
            &mut protocol.timeout_backoff,
            "protocol.timeoutBackoff",
            "a protocol that waits for leaders",
        );
    }
    let takes_turns = traits.has_leaders && protocol.leader != Some(Leader::Stable);
    if protocol.has_reputation() && !takes_turns {
        review.drop_field(
            &mut protocol.leader_order,
            "protocol.leaderOrder",
            "a protocol whose leaders take turns, for `reputation`",
        );
    }
    if !traits.has_signatures {
        let given = std::mem::take(&mut spec.signatures);
        let is_default =
            given.variant() == Signatures::default().variant() && !given.verifies_each();
        if !is_default {
            review.note_dropped("signatures", HAS_CERTIFICATES);
        }
    } else if !traits.has_certificates {
        drop_certificate_settings(&mut spec.signatures, review);
    }
}

fn drop_batch_settings(protocol: &mut Protocol, review: &mut Review) {
    let traits = protocol.name.traits();
    if !traits.has_dag() {
        review.drop_field(
            &mut protocol.inline_batches,
            "protocol.inlineBatches",
            HAS_DAG,
        );
    }
    if !traits.has_dag() || protocol.inline_batches {
        let needs = format!("{HAS_DAG}, without `inlineBatches`");
        review.drop_field(
            &mut protocol.header_batches,
            "protocol.headerBatches",
            &needs,
        );
    }
    if !traits.takes_batch_acks() || protocol.inline_batches {
        let needs = "a protocol on a chain, or `tusk` or `bullshark` without `inlineBatches`";
        review.drop_field(&mut protocol.batch_acks, "protocol.batchAcks", needs);
    }
    if !traits.has_chain() || !protocol.batch_acks {
        review.drop_field(
            &mut protocol.optimistic_batches,
            "protocol.optimisticBatches",
            "a protocol on a chain, with `batchAcks: true`",
        );
    }
}

/// Leaves what decides how one validator signs, and how another checks that signature.
fn drop_certificate_settings(signatures: &mut Signatures, review: &mut Review) {
    if signatures.verify == Some(Verify::Optimistic) {
        let needs = format!("{HAS_CERTIFICATES}, for `optimistic`");
        review.drop_field(&mut signatures.verify, "signatures.verify", &needs);
    }
    if signatures.key_aggregation == Some(KeyAggregation::Recompute) {
        review.drop_field(
            &mut signatures.key_aggregation,
            "signatures.keyAggregation",
            HAS_CERTIFICATES,
        );
    }
    if signatures.scheme == SchemeName::BlsThreshold {
        // Its shares are plain BLS signatures.
        signatures.scheme = SchemeName::BlsMulti;
        let needs = format!("{HAS_CERTIFICATES}, for `bls-threshold`");
        review.note_dropped("signatures.scheme", &needs);
    }
}

pub(super) fn check_ranges(spec: &Spec, review: &mut Review) {
    let protocol = &spec.protocol;
    if protocol
        .timeout_backoff
        .is_some_and(|factor| !(1.0..=4.0).contains(&factor))
    {
        review.refuse(
            "protocol.timeoutBackoff",
            "use 1, for a fixed timeout, to 4",
        );
    }
    // The default follows `batchDelay`, whose own limit is the same.
    if let Some(delay) = protocol.header_delay
        && delay != protocol.batch_delay
    {
        let path = "protocol.headerDelay";
        review.within(path, delay, Span::default(), Span::secs(5));
    }
    if let Some(batches) = protocol.header_batches {
        review.within("protocol.headerBatches", batches, 1, MEMPOOL_BATCHES);
    }
    if let Some(leaders) = protocol.leaders_per_round {
        review.within("protocol.leadersPerRound", leaders, 1, spec.validators);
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
