//! What the faults that are in force mean for each validator, on every backend.

use std::{collections::BTreeSet, time::Duration};

use quorumbench_netmodel::Shaping;
use quorumbench_spec::{Fault, FaultKind, Spec, Topology, quantity::Bandwidth};

use crate::Conditions;

pub struct ActiveFaults<'a> {
    topology: Topology<'a>,
    /// Each fault with the validators that it affects, in the manifest's order.
    faults: Vec<(&'a Fault, BTreeSet<usize>)>,
}

impl<'a> ActiveFaults<'a> {
    /// `in_force` has indices into the spec's faults.
    pub fn new(spec: &'a Spec, in_force: &BTreeSet<usize>) -> Self {
        let topology = spec.topology();
        let faults = in_force.iter().map(|index| &spec.faults[*index]);
        Self {
            topology,
            faults: faults
                .map(|fault| (fault, fault.affected(topology).into_iter().collect()))
                .collect(),
        }
    }

    /// The validators that are down or cut off.
    pub fn isolated(&self) -> BTreeSet<usize> {
        let isolating = self
            .faults
            .iter()
            .filter(|(fault, _)| fault.kind.isolates());
        isolating
            .flat_map(|(_, victims)| victims)
            .copied()
            .collect()
    }

    /// What validator `me` is to carry out itself. `links` is its shaping without faults, or `None`
    /// if it does not shape its own links.
    pub fn conditions(&self, me: usize, links: Option<Shaping>) -> Conditions {
        let behaviours = self
            .affecting(me)
            .map(|fault| fault.kind)
            .filter(|kind| kind.is_byzantine())
            .collect();
        Conditions {
            emulation: links.map(|links| self.reshape(me, links)),
            behaviours,
        }
    }

    fn reshape(&self, me: usize, mut links: Shaping) -> Shaping {
        let micros = |time: Duration| time.as_micros() as u64;
        for (fault, _) in self.of_kind(FaultKind::Network) {
            if let Some(rtt) = fault.rtt {
                links.delay_micros.fill(micros(rtt.0) / 2);
            }
        }
        for (peer, delay) in links.delay_micros.iter_mut().enumerate() {
            let touching = self
                .of_kind(FaultKind::Slow)
                .filter(|(_, slow)| slow.contains(&me) || slow.contains(&peer));
            *delay += touching
                .filter_map(|(fault, _)| fault.delay)
                .max()
                .map_or(0, |added| micros(added.0));
            let is_cut = self
                .of_kind(FaultKind::Partition)
                .any(|(_, side)| side.contains(&me) != side.contains(&peer));
            if is_cut {
                links.cut.push(peer);
            }
        }
        let upload = self.upload(me, links.bits_per_second.map(Bandwidth));
        links.bits_per_second = upload.map(|upload| upload.0);
        links
    }

    /// The upload of validator `me`, which is `healthy` without faults.
    pub fn upload(&self, me: usize, healthy: Option<Bandwidth>) -> Option<Bandwidth> {
        let network = self
            .of_kind(FaultKind::Network)
            .filter_map(|(fault, _)| fault.bandwidth)
            .last();
        // The network cannot give a member more than its own machine can send.
        let network = network.map(|limit| limit.min(self.topology.own_upload(me).unwrap_or(limit)));
        self.affecting(me)
            .filter(|fault| fault.kind == FaultKind::Slow)
            .filter_map(|fault| fault.bandwidth)
            .chain(network.or(healthy))
            .min()
    }

    fn affecting(&self, me: usize) -> impl Iterator<Item = &'a Fault> {
        self.faults
            .iter()
            .filter(move |(_, victims)| victims.contains(&me))
            .map(|(fault, _)| *fault)
    }

    fn of_kind(&self, kind: FaultKind) -> impl Iterator<Item = &(&'a Fault, BTreeSet<usize>)> {
        self.faults
            .iter()
            .filter(move |(fault, _)| fault.kind == kind)
    }
}
