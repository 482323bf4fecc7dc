//! Times erasure coding, and one step of a protocol.

use anyhow::bail;
use quorumbench_consensus::{
    Batch, Effects, Event, Handle, Keyring, Message, Payload, Record, Setup, Task, TaskResult,
    Wire, proves,
};
use quorumbench_crypto::{Committee, Digest, schemes};
use quorumbench_machine::costs::CODED_SHARDS;
use quorumbench_spec::{Spec, weights::ErasureCode};
use quorumbench_transport::Body;

use super::{SIZES, SPAN};
use crate::{calibration::time, payload, usage::thread_cpu};

/// Encoding and decoding at [`SIZES`], with every third shard.
pub(super) fn time_coding() -> anyhow::Result<[[f64; 2]; 2]> {
    let code = ErasureCode::among_equals(CODED_SHARDS);
    let members = schemes::members(&Default::default(), &Committee::new(&[1; 4]), &[1; 32])?;
    let keys = Keyring {
        scheme: &*members[0],
        coin: &*members[0],
        instance: Digest::default(),
    };
    let [small, large] = SIZES.map(|size| {
        let payload = payload::from_body(Body::new(vec![1; size].into()));
        let whole = payload.handle;
        let encode = Task::Encode { payload, code };
        let TaskResult::Encoded(coded) = encode.run(&keys) else {
            return [0.0; 2];
        };
        let shards = coded
            .shards
            .iter()
            .map(|(shard, _)| shard.clone())
            .enumerate()
            .step_by(3)
            .collect();
        let decode = Task::Decode {
            whole,
            shards,
            code,
        };
        [encode, decode].map(|task| time(thread_cpu, SPAN / 4, || task.run(&keys)).micros)
    });
    let encoding = [small[0], large[0]];
    let decoding = [small[1], large[1]];
    Ok([encoding, decoding])
}

/// Checking one hash of a proof, and what each further shard adds to encoding a small batch.
pub(super) fn time_merkle() -> anyhow::Result<(f64, f64)> {
    const MANY_SHARDS: usize = 128;
    let members = schemes::members(&Default::default(), &Committee::new(&[1; 4]), &[1; 32])?;
    let keys = Keyring {
        scheme: &*members[0],
        coin: &*members[0],
        instance: Digest::default(),
    };
    let tasks = [CODED_SHARDS, MANY_SHARDS].map(|shards| Task::Encode {
        payload: payload::from_body(Body::new(vec![1; SIZES[0]].into())),
        code: ErasureCode::among_equals(shards),
    });
    let TaskResult::Encoded(coded) = tasks[1].run(&keys) else {
        bail!("encoding gave no shards");
    };
    let (shard, proof) = &coded.shards[0];
    let check = || proves(proof, &coded.root, 0, &shard.handle.digest, MANY_SHARDS);
    let step = time(thread_cpu, SPAN / 8, check).micros / f64::from(MANY_SHARDS.ilog2());
    let [few, many] = tasks.map(|task| time(thread_cpu, SPAN / 4, || task.run(&keys)).micros);
    let each_shard = (many - few).max(0.0) / (MANY_SHARDS - CODED_SHARDS) as f64;
    Ok((step, each_shard))
}

/// The commonest steps: a batch arrives, and is stored.
pub(super) fn time_event() -> f64 {
    const BATCHES: u64 = 60;
    let spec = Spec::default();
    let mut effects = Effects::default();
    let steps = || {
        let mut protocol = quorumbench_consensus::create(Setup::new(0, &spec), &[]);
        for number in 0..BATCHES {
            let handle = Handle {
                digest: Digest([number as u8; 32]),
                length: 1_000,
                count: 1,
            };
            let author = 1 + number as usize % 3;
            let payload = Payload {
                handle,
                ..Payload::default()
            };
            let batch = Batch {
                author,
                sequence: number / 3,
                payload,
            };
            let key = Record::Batch(batch.clone()).key();
            let head = Message::Batch(batch.clone()).head();
            if let Some(message) = Message::decode(&head, Some(batch.payload)) {
                let arrival = Event::Message {
                    from: author,
                    message,
                };
                protocol.handle(arrival, &mut effects);
            }
            protocol.handle(Event::Stored(key), &mut effects);
            effects.actions.clear();
        }
    };
    time(thread_cpu, SPAN / 4, steps).micros / (2 * BATCHES) as f64
}
