//! Times erasure coding, and one step of a protocol.

use quorumbench_consensus::{
    Batch, Effects, Event, Handle, Keyring, Message, Payload, Record, Setup, Task, TaskResult, Wire,
};
use quorumbench_crypto::{Committee, Digest, schemes};
use quorumbench_spec::{Spec, weights::ErasureCode};
use quorumbench_transport::Body;

use super::{SIZES, SPAN};
use crate::{calibration::time, payload, usage::thread_cpu};

/// Encoding and decoding at [`SIZES`], with every third shard. The size of the committee matters little.
pub(super) fn time_coding() -> anyhow::Result<[[f64; 2]; 2]> {
    let code = ErasureCode::among_equals(16);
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
