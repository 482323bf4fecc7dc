use std::{
    net::Ipv4Addr,
    path::Path,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::Context;
use bytes::Bytes;
use quorumbench_consensus::{
    Batch, Effects, Event, Handle, Keyring, Message, Payload, Record, Setup, Task, TaskResult, Wire,
};
use quorumbench_crypto::{Committee, Digest, schemes};
use quorumbench_machine::costs::HostCosts;
use quorumbench_netmodel::{Priority, Shaping};
use quorumbench_spec::{Durability, Spec, Storage};
use quorumbench_stats::{Estimate, median};
use quorumbench_transport::{
    self as transport, Body, Channel, Frame, Peer, Port, Received, Settings, Transport,
};
use tokio::{
    runtime::{Builder, Runtime},
    sync::{mpsc, oneshot},
};

use super::time;
use crate::{
    payload,
    store::Store,
    usage::{process_cpu, thread_cpu},
};

const SPAN: Duration = Duration::from_millis(36);
/// Several costs are differences, which a drifting machine spoils, so each is the median of this many.
const PASSES: usize = 7;
/// A fixed cost and one for each KB follow from these two sizes.
const SIZES: [usize; 2] = [1_000, 129_000];
const PATIENCE: Duration = Duration::from_secs(30);

/// Nothing else in this process may run meanwhile. `scratch` is a folder on the disk that stores would use.
/// Gives the costs, and half the width of each one's 95% interval.
pub fn time_host(scratch: &Path) -> anyhow::Result<(HostCosts, HostCosts)> {
    // The caller's thread may be driving a runtime already.
    let pass = |_| {
        std::thread::scope(|scope| scope.spawn(|| time_parts(scratch)).join())
            .ok()
            .context("the timing broke off")?
    };
    let mut passes = (0..PASSES).map(pass).collect::<anyhow::Result<Vec<_>>>()?;
    let mut costs = passes[0];
    let mut margins = costs;
    for (index, (cost, margin)) in std::iter::zip(costs.figures(), margins.figures()).enumerate() {
        let samples: Vec<f64> = passes
            .iter_mut()
            .map(|pass| *pass.figures()[index])
            .collect();
        *cost = median(samples.iter().copied()).unwrap_or_default();
        *margin = Estimate::of(samples)
            .and_then(|estimate| estimate.margin())
            .unwrap_or_default();
    }
    Ok((costs, margins))
}

fn time_parts(scratch: &Path) -> anyhow::Result<HostCosts> {
    let runtime = Builder::new_current_thread().enable_all().build()?;
    let bytes = Bytes::from(vec![1; SIZES[1]]);
    let hash_per_kb =
        time(thread_cpu, SPAN, || Body::new(bytes.clone())).micros / (SIZES[1] as f64 / 1e3);
    let [small, large, emulated] = time_links(&runtime)?;
    let (transfer, transfer_per_kb) = line([small, large]);
    let (store, store_per_kb) = line(time_store(&runtime, scratch)?);
    let [(encode, encode_per_kb), (decode, decode_per_kb)] = time_coding()?.map(line);
    Ok(HostCosts {
        message: transfer / 2.0,
        // The receiver's hashing is charged by itself.
        message_per_kb: (transfer_per_kb - hash_per_kb).max(0.0) / 2.0,
        emulation: 2.0 * (emulated - small).max(0.0),
        hash_per_kb,
        encode,
        encode_per_kb,
        decode,
        decode_per_kb,
        event: time_event(),
        store,
        store_per_kb,
        sync: time_sync(&runtime, scratch)?,
    })
}

/// The cost at no bytes and for each KB, from the costs at [`SIZES`].
fn line([small, large]: [f64; 2]) -> (f64, f64) {
    let [few, many] = SIZES.map(|bytes| bytes as f64 / 1e3);
    let slope = ((large - small) / (many - few)).max(0.0);
    ((small - slope * few).max(0.0), slope)
}

/// Both ends of one transfer. A second validator echoes on a thread of its own, so each frame wakes one.
/// The third figure is for the small size again, with every second transfer through the emulator.
fn time_links(runtime: &Runtime) -> anyhow::Result<[f64; 3]> {
    let ports = [
        Port::bind((Ipv4Addr::LOCALHOST, 0).into())?,
        Port::bind((Ipv4Addr::LOCALHOST, 0).into())?,
    ];
    let addresses = [ports[0].tcp.local_addr()?, ports[1].tcp.local_addr()?];
    let start = |me: usize, runtime: &Runtime| {
        let _inside = runtime.enter();
        let (sender, inbox) = mpsc::unbounded_channel::<Received>();
        let peers = addresses
            .map(|address| Peer {
                address,
                link_key: [1; 32],
                tls_public_key: Vec::new(),
            })
            .into();
        let settings = Settings {
            me,
            peers,
            max_body_bytes: SIZES[1],
            transport: Default::default(),
            tls_key: Vec::new(),
        };
        anyhow::Ok((
            transport::start(
                &ports[me],
                settings,
                Arc::new(move |it| _ = sender.send(it)),
            )?,
            inbox,
        ))
    };
    let far = Builder::new_multi_thread()
        .worker_threads(1)
        .enable_all()
        .build()?;
    let (links, mut inbox) = start(0, runtime)?;
    let (echo, mut heard) = start(1, &far)?;
    far.spawn(async move {
        while let Some(received) = heard.recv().await {
            echo.send(0, Priority::Bulk, received.frame);
        }
    });
    let mut is_whole = true;
    let emulated: Arc<dyn Transport> =
        transport::emulate(links.clone(), Shaping::neutral(2, 0, 0), usize::MAX)?;
    let costs = [
        (&links, SIZES[0]),
        (&links, SIZES[1]),
        (&emulated, SIZES[0]),
    ]
    .map(|(links, size)| {
        let frame = Frame {
            channel: Channel::Protocol,
            head: vec![0; 4].into(),
            body: Some(Body::new(vec![1; size].into())),
        };
        let round_trip = time(process_cpu, SPAN, || {
            links.send(1, Priority::Bulk, frame.clone());
            is_whole = is_whole
                && runtime
                    .block_on(async { tokio::time::timeout(PATIENCE, inbox.recv()).await })
                    .is_ok();
        });
        round_trip.micros / 2.0
    });
    is_whole.then_some(costs).context("no answer over loopback")
}

fn with_store<T>(
    scratch: &Path,
    sync: Durability,
    work: impl FnOnce(&Store) -> T,
) -> anyhow::Result<T> {
    let folder = tempfile::Builder::new()
        .prefix(".store-")
        .tempdir_in(scratch)?;
    let (fail, mut failures) = mpsc::unbounded_channel();
    let (store, _) = Store::open(
        folder.path(),
        &Storage {
            sync,
            ..Storage::default()
        },
        &Arc::default(),
        &fail,
    )?;
    let result = work(&store);
    failures.try_recv().map_or(Ok(result), Err)
}

fn put(runtime: &Runtime, store: &Store, record: Record) {
    let (done, stored) = oneshot::channel();
    store.put(record, |_| _ = done.send(()));
    _ = runtime.block_on(stored);
}

fn time_store(runtime: &Runtime, scratch: &Path) -> anyhow::Result<[f64; 2]> {
    with_store(scratch, Durability::Votes, |store| {
        SIZES.map(|size| {
            let mut batch = Batch {
                author: 0,
                sequence: 0,
                payload: payload::from_body(Body::new(vec![1; size].into())),
            };
            let append = || {
                batch.sequence += 1;
                put(runtime, store, Record::Batch(batch.clone()));
            };
            time(process_cpu, SPAN / 2, append).micros
        })
    })
}

fn time_sync(runtime: &Runtime, scratch: &Path) -> anyhow::Result<f64> {
    let waits = with_store(scratch, Durability::All, |store| {
        median((0..25).map(|value| {
            let start = Instant::now();
            put(runtime, store, Record::Lane(value));
            1e6 * start.elapsed().as_secs_f64()
        }))
    });
    Ok(waits?.unwrap_or_default())
}

/// Encoding and decoding at [`SIZES`], with every third shard. The size of the committee matters little.
fn time_coding() -> anyhow::Result<[[f64; 2]; 2]> {
    const VALIDATORS: usize = 16;
    let members = schemes::members(&Default::default(), &Committee::new(&[1; 4]), &[1; 32])?;
    let keys = Keyring {
        scheme: &*members[0],
        coin: &*members[0],
        instance: Digest::default(),
    };
    let [small, large] = SIZES.map(|size| {
        let payload = payload::from_body(Body::new(vec![1; size].into()));
        let whole = payload.handle;
        let encode = Task::Encode {
            payload,
            validators: VALIDATORS,
        };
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
        [
            encode,
            Task::Decode {
                whole,
                shards,
                validators: VALIDATORS,
            },
        ]
        .map(|task| time(thread_cpu, SPAN / 4, || task.run(&keys)).micros)
    });
    Ok([0, 1].map(|task| [small[task], large[task]]))
}

/// The commonest steps: a batch arrives, and is stored.
fn time_event() -> f64 {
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
            let arrival =
                Message::decode(&head, Some(batch.payload)).map(|message| Event::Message {
                    from: author,
                    message,
                });
            arrival
                .into_iter()
                .chain([Event::Stored(key)])
                .for_each(|event| protocol.handle(event, &mut effects));
            effects.actions.clear();
        }
    };
    time(thread_cpu, SPAN / 4, steps).micros / (2 * BATCHES) as f64
}
