//! Times frames over loopback, with and without the emulator.

use std::{net::Ipv4Addr, sync::Arc, time::Duration};

use anyhow::Context;
use quorumbench_netmodel::{Priority, Shaping};
use quorumbench_transport::{
    self as transport, Body, Channel, Deliver, Frame, Peer, Port, Received, Settings, Transport,
};
use tokio::{
    runtime::{Builder, Runtime},
    sync::mpsc,
};

use super::{SIZES, SPAN};
use crate::{calibration::time, usage::process_cpu};

const TIMEOUT: Duration = Duration::from_secs(30);

/// The cost of both ends of one transfer, at each of [`SIZES`]. The third figure is for the small
/// size again, with every second transfer through the emulator.
///
/// A second validator echoes on a thread of its own, so that each frame has to wake a thread.
pub(super) fn time_links(runtime: &Runtime) -> anyhow::Result<[f64; 3]> {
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
        let deliver: Deliver = Arc::new(move |received| _ = sender.send(received));
        let links = transport::start(&ports[me], settings, deliver)?;
        anyhow::Ok((links, inbox))
    };
    let echo_runtime = Builder::new_multi_thread()
        .worker_threads(1)
        .enable_all()
        .build()?;
    let (links, mut inbox) = start(0, runtime)?;
    let (echo, mut echo_inbox) = start(1, &echo_runtime)?;
    echo_runtime.spawn(async move {
        while let Some(received) = echo_inbox.recv().await {
            echo.send(0, Priority::Bulk, received.frame);
        }
    });
    let mut all_answered = true;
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
            trace: [0; 8],
            head: vec![0; 4].into(),
            body: Some(Body::new(vec![1; size].into())),
        };
        let round_trip = time(process_cpu, SPAN, || {
            links.send(1, Priority::Bulk, frame.clone());
            all_answered = all_answered
                && runtime
                    .block_on(async { tokio::time::timeout(TIMEOUT, inbox.recv()).await })
                    .is_ok();
        });
        round_trip.micros / 2.0
    });
    all_answered
        .then_some(costs)
        .context("no answer over loopback")
}
