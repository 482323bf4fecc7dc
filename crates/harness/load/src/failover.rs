//! Which other validators one validator's clients try, and when.
//!
//! A transaction that has not committed after one wait goes to the first backup that is up, after
//! two waits also to the second, and so on. No connection carries it twice.

use std::time::Duration;

use quorumbench_spec::Topology;

use crate::id_set::IdSet;

/// A transaction is sent to at most this many of the backups that are up.
const MAX_TRIES: usize = 8;

pub(crate) struct Failover {
    pub wait: Duration,
    /// In the order in which they are tried.
    backups: Vec<Backup>,
    /// The transactions that went to any backup.
    pub resent: IdSet,
    /// How often one of the window's was announced after it had committed already.
    pub duplicates: u64,
}

pub(crate) struct Backup {
    pub validator: usize,
    /// The round trip from the clients, unless the real network adds it.
    distance: Duration,
    is_up: bool,
    /// Every lower number has committed, or was sent over the present connection.
    pub next: u64,
}

impl Failover {
    pub fn new(wait: Duration, topology: Topology, home: usize, adds_distance: bool) -> Self {
        let backup = |(validator, distance)| Backup {
            validator,
            distance: if adds_distance {
                distance
            } else {
                Duration::ZERO
            },
            is_up: true,
            next: 0,
        };
        Self {
            wait,
            backups: nearest_first(topology, home).map(backup).collect(),
            resent: IdSet::default(),
            duplicates: 0,
        }
    }

    /// The backups in use, each with the age at which a transaction goes to it.
    pub fn tries(&mut self) -> impl Iterator<Item = (&mut Backup, Duration)> {
        let wait = self.wait;
        let live = self.backups.iter_mut().filter(|backup| backup.is_up);
        live.take(MAX_TRIES).zip(1..).map(move |(backup, waits)| {
            let age = wait * waits + backup.distance;
            (backup, age)
        })
    }

    pub fn set_up(&mut self, validator: usize, is_up: bool) {
        let mut backups = self.backups.iter_mut();
        if let Some(backup) = backups.find(|backup| backup.validator == validator) {
            backup.is_up = is_up;
            // What a broken connection carried may be lost.
            if !is_up {
                backup.next = 0;
            }
        }
    }
}

/// The other validators with their round trips from `home`: one from each site, nearest first, then
/// a second from each, and so on. A site that is cut off thus costs one wait, however large it is.
fn nearest_first(topology: Topology, home: usize) -> impl Iterator<Item = (usize, Duration)> {
    let mut ranked = Vec::new();
    for mut site in topology.by_site().into_values() {
        // Different homes start at different validators of a site, which spreads their load.
        let place = site.iter().position(|validator| *validator == home);
        let first = place.unwrap_or(home % site.len());
        site.rotate_left(first);
        site.retain(|validator| *validator != home);
        let Some(other) = site.first() else {
            continue;
        };
        let distance = topology.there_and_back(home, *other);
        for (rank, validator) in site.into_iter().enumerate() {
            let after_home = (validator + topology.size() - home) % topology.size();
            ranked.push((rank, distance, after_home, validator));
        }
    }
    ranked.sort();
    ranked
        .into_iter()
        .map(|(_, distance, _, validator)| (validator, distance))
}
