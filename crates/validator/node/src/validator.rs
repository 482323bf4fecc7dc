//! Puts the parts of an assigned validator together.

use std::{sync::Arc, time::Instant};

use anyhow::{Context, ensure};
use quorumbench_consensus::{Event, Message, Setup};
use quorumbench_contract::{
    Assignment, Conditions, MAX_UPLOAD_PROBE_BYTES, ValidatorStatus, machine_clock, saved,
};
use quorumbench_crypto::Digest;
use quorumbench_intake::{Batcher, Gate, PathTime, StageClock};
use quorumbench_spec::limits::{LENGTH_PREFIX_BYTES, MAX_TRANSACTION_BYTES};
use quorumbench_transport::{
    self as transport, Channel, Deliver, Emulated, Received, Transport, tunnel::Tunnel,
};
use tokio::sync::mpsc;

use crate::{
    NodeState,
    assignment::CheckedAssignment,
    clients::{Admission, ClientPort, Notices},
    compute::ComputePool,
    counters::Counters,
    driver::{Driver, Input, Inputs},
    execution::Execution,
    payload,
    probe::{Arrival, Prober},
    store::{Store, expected_bytes},
};

pub(crate) struct Validator {
    pub assignment: Assignment,
    pub counters: Arc<Counters>,
    pub prober: Prober,
    transport: Arc<dyn Transport>,
    emulated: Option<Arc<Emulated>>,
    tunnel: Option<Arc<Tunnel>>,
    store: Store,
    inputs: Inputs,
}

impl Validator {
    pub fn start(checked: CheckedAssignment, node: &NodeState) -> anyhow::Result<Self> {
        let CheckedAssignment {
            assignment,
            spec,
            schemes,
            peers,
            rotation,
        } = checked;
        let spec = &spec;
        let me = assignment.index;
        let setup = Setup {
            rotation,
            ..Setup::new(me, spec)
        };
        let code = setup.committee.erasure_code();
        let counters = Arc::new(Counters::default());
        let (inputs, inbox) = mpsc::unbounded_channel();
        let (store, registers) = Store::open(
            &node.options.data,
            &spec.storage,
            expected_bytes(spec),
            &counters,
            &node.fail,
        )?;

        // The transaction that fills a batch may run over its size.
        let max_body_bytes =
            spec.protocol.batch_size.0 as usize + LENGTH_PREFIX_BYTES + MAX_TRANSACTION_BYTES;
        let (probes, probe_inbox) = mpsc::unbounded_channel();
        if let Some(tunnel) = &node.tunnel {
            let shaping = assignment
                .emulation
                .clone()
                .context("emulation: an isolated validator needs it")?;
            tunnel.connect(peers.iter().map(|peer| peer.address).collect(), shaping)?;
        }
        let tls_key = assignment
            .tls_key
            .clone()
            .map(|key| key.0)
            .unwrap_or_default();
        let settings = transport::Settings {
            me,
            peers,
            max_body_bytes,
            transport: spec.transport.clone(),
            tls_key,
        };
        let mut transport =
            transport::start(&node.peer, settings, deliver(inputs.clone(), probes))?;
        // An isolated validator's tunnel shapes its packets. Any other shapes whole frames here.
        let mut emulated = None;
        if node.tunnel.is_none()
            && let Some(shaping) = assignment.emulation.clone()
        {
            ensure!(
                shaping.loss == 0,
                "emulation.loss: only an isolated validator drops packets"
            );
            let link_bytes =
                2 * (spec.mempool_window() as usize + max_body_bytes) + MAX_UPLOAD_PROBE_BYTES;
            let links = transport::emulate(transport, shaping, link_bytes)?;
            transport = links.clone();
            emulated = Some(links);
        }

        let notices = Notices::start(store.clone());
        let execution = Execution::start(spec, me, &notices, &counters)?;
        let admission = Arc::new(Admission::new(
            Gate::new(spec),
            setup.committee.clone(),
            transport.clone(),
            store.clone(),
            execution.clone(),
            counters.clone(),
        ));
        let client_port = ClientPort {
            token: node.options.token.clone(),
            batcher: Batcher::new(spec),
            admission: admission.clone(),
            notices: notices.clone(),
            inputs: inputs.clone(),
        };
        let listener = tokio::net::TcpListener::from_std(node.client.try_clone()?)?;
        tokio::spawn(client_port.accept(listener));

        let instance = Digest::of(assignment.run.as_bytes());
        let driver = Driver {
            protocol: quorumbench_consensus::create(setup, &registers),
            clock: StageClock::new((!registers.is_empty()).then(machine_clock)),
            me,
            validators: spec.validators,
            code,
            pool: ComputePool::start(node.options.threads, &schemes, instance, &inputs, &counters)?,
            transport: transport.clone(),
            store: store.clone(),
            counters: counters.clone(),
            admission,
            execution,
            notices,
            inputs: inputs.clone(),
        };
        let prober = Prober::start(transport.clone(), node.tunnel.clone(), probe_inbox);
        let validator = Self {
            prober,
            assignment,
            counters,
            transport,
            emulated,
            tunnel: node.tunnel.clone(),
            store,
            inputs,
        };
        if let Some(conditions) = saved::load(&node.options.data.join(saved::CONDITIONS))? {
            validator.set_conditions(conditions);
        }
        tokio::spawn(driver.run(inbox));
        Ok(validator)
    }

    pub fn set_conditions(&self, conditions: Conditions) {
        match (conditions.emulation, &self.emulated, &self.tunnel) {
            (Some(shaping), Some(links), _) => links.reshape(shaping),
            (Some(shaping), _, Some(tunnel)) => tunnel.reshape(shaping),
            _ => {}
        }
        _ = self
            .inputs
            .send(Event::Misbehave(conditions.behaviours).into());
    }

    pub fn status(&self) -> ValidatorStatus {
        let links: Vec<_> = (0..self.assignment.members.len())
            .map(|peer| self.transport.link(peer))
            .collect();
        let sending = links.iter().map(|link| link.queued_bytes as u64).sum();
        ValidatorStatus {
            connected_peers: links.iter().filter(|link| link.connected).count(),
            retransmissions: self.transport.retransmissions(),
            queued_bytes: [
                ("send".into(), sending),
                ("store".into(), self.store.queued_bytes() as u64),
            ]
            .into(),
            ..self.counters.status()
        }
    }
}

/// Decodes on the transport's tasks, off the protocol's thread. What does not decode is dropped.
fn deliver(inputs: Inputs, probes: mpsc::UnboundedSender<Arrival>) -> Deliver {
    Arc::new(move |received| match received.frame.channel {
        Channel::Probe => _ = probes.send((received, Instant::now())),
        Channel::Protocol => {
            let Received {
                from,
                frame,
                budget,
            } = received;
            let cause = PathTime::from_bytes(frame.trace);
            let payload = frame.body.map(payload::from_body);
            if let Some(message) = Message::decode(&frame.head, payload) {
                _ = inputs.send(Input {
                    _budget: Some(budget),
                    ..Input::caused_by(cause, Event::Message { from, message })
                });
            }
        }
    })
}
