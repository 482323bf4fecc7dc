//! Times each operation of one signature scheme.

use std::time::Duration;

use anyhow::{Context, ensure};
use quorumbench_crypto::{Committee, Digest, Group, Signed, schemes};
use quorumbench_machine::costs::{AGGREGATED, SchemeCosts};
use quorumbench_spec::Signatures;

use super::time;
use crate::usage::thread_cpu;

const SPAN: Duration = Duration::from_millis(45);
/// As long as a vote's statement.
const MESSAGES: [&[u8]; 2] = [&[1; 81], &[2; 81]];

/// With the smallest quorum, whose members are scattered through the committee.
pub fn time_scheme(signatures: &Signatures, validators: usize) -> anyhow::Result<SchemeCosts> {
    let committee = Committee::new(&vec![1; validators]);
    let members = schemes::members(signatures, &committee, &[1; 32])?;
    let mut quorum: Vec<usize> = (0..validators).collect();
    quorum.sort_by_cached_key(|signer| Digest::of(&signer.to_be_bytes()));
    quorum.truncate(committee.quorum() as usize);
    quorum.sort_unstable();
    let sign = |signer: &usize, message| Signed {
        signer: *signer,
        signature: members[*signer].sign(message),
    };
    let votes: Vec<_> = quorum
        .iter()
        .map(|signer| sign(signer, MESSAGES[0]))
        .collect();
    let dissent = [sign(&quorum[0], MESSAGES[1])];
    let group = |message: usize, signatures| Group {
        message: MESSAGES[message],
        signatures,
    };

    let scheme = &*members[0];
    let whole = scheme
        .combine(&[group(0, &votes)])
        .context("no certificate")?;
    // As in a timeout certificate, whose signers may sign different messages.
    let split = scheme
        .combine(&[group(0, &votes[1..]), group(1, &dissent)])
        .context("no certificate")?;
    // Only checks that pass are timed, since one that fails may be quicker.
    ensure!(
        scheme.verify_certificate(&MESSAGES[..1], &whole)
            && scheme.verify_certificate(&MESSAGES, &split)
    );
    // Repeating a message spares signing more, and saves no scheme any work.
    let many = vec![whole.clone(); AGGREGATED];
    let messages = [MESSAGES[0]; AGGREGATED];
    let aggregate = scheme
        .aggregate(&many)
        .filter(|aggregate| scheme.verify_aggregate(&messages, aggregate))
        .context("no aggregate")?;
    let mut next_votes = votes.iter().cycle();
    let mut count = 0u64;
    Ok(SchemeCosts {
        signatures: signatures.variant(),
        validators,
        signers: quorum.len(),
        signature_bytes: votes[0].signature.0.len(),
        certificate_bytes: whole.0.len(),
        sign: time(thread_cpu, SPAN, || {
            count += 1;
            scheme.sign(&[&count.to_be_bytes(), &MESSAGES[0][8..]].concat())
        }),
        verify: time(thread_cpu, SPAN, || {
            next_votes
                .next()
                .map(|vote| scheme.verify(vote.signer, MESSAGES[0], &vote.signature))
        }),
        combine: time(thread_cpu, SPAN, || scheme.combine(&[group(0, &votes)])),
        verify_certificate: time(thread_cpu, SPAN, || {
            scheme.verify_certificate(&MESSAGES[..1], &whole)
        }),
        verify_split_certificate: time(thread_cpu, SPAN, || {
            scheme.verify_certificate(&MESSAGES, &split)
        }),
        aggregate_keys: scheme
            .aggregate_keys(&quorum)
            .map(|()| time(thread_cpu, SPAN / 4, || scheme.aggregate_keys(&quorum))),
        aggregate: time(thread_cpu, SPAN / 4, || scheme.aggregate(&many)),
        verify_aggregate: time(thread_cpu, SPAN / 4, || {
            scheme.verify_aggregate(&messages, &aggregate)
        }),
        aggregate_bytes: aggregate.0.len(),
    })
}
