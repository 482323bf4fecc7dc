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

use super::{BURST, SIZES, SPAN};
use crate::{calibration::time, usage::process_cpu};

const TIMEOUT: Duration = Duration::from_secs(30);

pub(super) struct LinkCosts {
    /// Both ends of one transfer that has to wake a thread, at each of [`SIZES`].
    pub transfer: [f64; 2],
    /// What the emulator adds to a small one.
    pub emulation: f64,
    /// The same two for the small size, when no thread has to be woken.
    pub awake_transfer: f64,
    pub awake_emulation: f64,
}

fn echo_runtime() -> std::io::Result<Runtime> {
    Builder::new_multi_thread()
        .worker_threads(1)
        .enable_all()
        .build()
}

/// Only [`LinkCosts::transfer`] at the small size, and [`LinkCosts::emulation`].
pub(super) fn time_small_frames(runtime: &Runtime) -> anyhow::Result<(f64, f64)> {
    let echo_runtime = echo_runtime()?;
    let mut echo = Echo::start(runtime, &echo_runtime)?;
    let plain = echo.time(false, SIZES[0], 1)?;
    let emulated = echo.time(true, SIZES[0], 1)?;
    Ok((plain / 2.0, (emulated - plain).max(0.0)))
}

pub(super) fn time_links(runtime: &Runtime) -> anyhow::Result<LinkCosts> {
    let echo_runtime = echo_runtime()?;
    let mut apart = Echo::start(runtime, &echo_runtime)?;
    let small = apart.time(false, SIZES[0], 1)?;
    let large = apart.time(false, SIZES[1], 1)?;
    let emulated = apart.time(true, SIZES[0], 1)?;
    let burst = apart.time(false, SIZES[0], BURST)?;
    let emulated_burst = apart.time(true, SIZES[0], BURST)?;
    let on_one_thread = Echo::start(runtime, runtime)?.time(false, SIZES[0], 1)?;
    // A round trip has two transfers, of which one goes through the emulator.
    Ok(LinkCosts {
        transfer: [small / 2.0, large / 2.0],
        emulation: (emulated - small).max(0.0),
        awake_transfer: on_one_thread / 2.0,
        awake_emulation: (emulated_burst - burst).max(0.0),
    })
}

/// The links to a second validator, which sends every frame back.
struct Echo<'a> {
    runtime: &'a Runtime,
    plain: Arc<dyn Transport>,
    emulated: Arc<dyn Transport>,
    inbox: mpsc::UnboundedReceiver<Received>,
}

impl<'a> Echo<'a> {
    fn start(runtime: &'a Runtime, echo_runtime: &Runtime) -> anyhow::Result<Self> {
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
        let (plain, inbox) = start(0, runtime)?;
        let (echo, mut echo_inbox) = start(1, echo_runtime)?;
        echo_runtime.spawn(async move {
            while let Some(received) = echo_inbox.recv().await {
                echo.send(0, Priority::Bulk, received.frame);
            }
        });
        Ok(Self {
            runtime,
            emulated: transport::emulate(plain.clone(), Shaping::neutral(2, 0, 0), usize::MAX)?,
            plain,
            inbox,
        })
    }

    /// The cost of one frame's round trip, when `count` of them are sent at once.
    fn time(&mut self, is_emulated: bool, size: usize, count: usize) -> anyhow::Result<f64> {
        let links = if is_emulated {
            &self.emulated
        } else {
            &self.plain
        };
        let frame = Frame {
            channel: Channel::Protocol,
            trace: [0; 8],
            head: vec![0; 4].into(),
            body: Some(Body::new(vec![1; size].into())),
        };
        let mut all_answered = true;
        let round_trips = time(process_cpu, SPAN, || {
            for _ in 0..count {
                links.send(1, Priority::Bulk, frame.clone());
            }
            let answers = async {
                for _ in 0..count {
                    self.inbox.recv().await;
                }
            };
            all_answered = all_answered
                && self
                    .runtime
                    .block_on(async { tokio::time::timeout(TIMEOUT, answers).await })
                    .is_ok();
        });
        all_answered
            .then_some(round_trips.micros / count as f64)
            .context("no answer over loopback")
    }
}
