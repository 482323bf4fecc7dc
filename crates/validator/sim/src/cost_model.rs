//! How long each piece of work takes in one run, from a machine's calibration.

use quorumbench_consensus::{Message, Task};
use quorumbench_crypto::schemes::{self, Sizes};
use quorumbench_machine::costs::{AGGREGATED, CODED_SHARDS, Costs, HostCosts, SchemeCosts, Timing};
use quorumbench_spec::{
    Signatures, Spec,
    weights::{CoinShares, ErasureCode, Weights},
};

use crate::Nanos;

fn nanos(micros: f64) -> Nanos {
    (1e3 * micros) as Nanos
}

pub(crate) struct CostModel {
    /// As they are for a thread that is awake.
    host: HostCosts,
    pub wakes: Wakes,
    /// One step of the protocol.
    pub event: Nanos,
    /// The scheme for certificates, and the one for the coin. Their costs are by the number of signers.
    pub schemes: [(Sizes, Vec<OperationCosts>); 2],
    /// `None` where each validator holds one share, or there is no coin.
    pub coin_shares: Option<CoinShares>,
    /// Coding is timed with equal stake, and its work follows the bytes of all shards. This is how
    /// many times as many they are in this committee.
    coded_bytes: f64,
}

pub(crate) struct Wakes {
    pub socket: Wake,
    pub emulation: Wake,
    pub store: Wake,
}

/// What work costs more when it finds its thread asleep.
#[derive(Clone, Copy)]
pub(crate) struct Wake {
    pub on_idle_core: Nanos,
    pub on_busy_core: Nanos,
}

impl Wake {
    pub fn cost(self, has_idle_core: bool) -> Nanos {
        if has_idle_core {
            self.on_idle_core
        } else {
            self.on_busy_core
        }
    }
}

#[derive(Clone, Copy, Default)]
pub(crate) struct OperationCosts {
    pub sign: Nanos,
    pub verify: Nanos,
    pub combine: Nanos,
    pub verify_certificate: Nanos,
    /// What each message after the first adds to that.
    pub further_message: Nanos,
    /// For each certificate that goes into an aggregate.
    pub aggregate: Nanos,
    /// What each certificate after the first adds to verifying an aggregate.
    pub further_certificate: Nanos,
}

fn operations(costs: &Costs, signatures: &Signatures, most_signers: usize) -> Vec<OperationCosts> {
    let rows = costs.of(signatures);
    let sign = nanos(rows[0].sign.micros);
    let verify = nanos(rows[0].verify.micros);
    let for_signers = |signers| {
        let interpolate = |timing: fn(&SchemeCosts) -> Timing| {
            costs
                .interpolate(signatures, |row| timing(row).micros, signers)
                .map_or(0, nanos)
        };
        let verify_certificate = interpolate(|row| row.verify_certificate);
        let parts = AGGREGATED as Nanos;
        OperationCosts {
            sign,
            verify,
            combine: interpolate(|row| row.combine),
            verify_certificate,
            further_message: interpolate(|row| row.verify_split_certificate)
                .saturating_sub(verify_certificate),
            aggregate: interpolate(|row| row.aggregate) / parts,
            further_certificate: interpolate(|row| row.verify_aggregate)
                .saturating_sub(verify_certificate)
                / (parts - 1),
        }
    };
    (0..=most_signers).map(for_signers).collect()
}

impl CostModel {
    /// `costs` must cover `spec`.
    pub fn new(costs: &Costs, spec: &Spec) -> Self {
        let coin = spec.schemes().last().unwrap_or_default();
        let weights = Weights::new(&spec.topology().stakes());
        let has_weighted_coin = spec.protocol.name.traits().has_coin && !weights.are_equal();
        let coin_shares = has_weighted_coin.then(|| CoinShares::new(&weights));
        let most_signers = coin_shares
            .as_ref()
            .map_or(spec.validators, CoinShares::total);
        let schemes = [spec.signatures, coin].map(|signatures| {
            let by_signers = operations(costs, &signatures, most_signers);
            (schemes::sizes(&signatures), by_signers)
        });
        let is_emulated = spec.topology().is_shaped()
            || spec.faults.iter().any(|fault| fault.kind.reshapes_links());
        // Validators with cores of their own stand for a real network, which needs no emulator.
        let mut host = costs.host;
        let shares_cores = spec.simulation.shared_cores.is_some();
        if !is_emulated || !shares_cores {
            host.emulation = 0.0;
        }
        let split_off = |cost: &mut f64, wake: f64, switch: f64, times: f64| {
            let wake = wake.min(*cost);
            *cost -= wake;
            // After other validators have had the core, a thread starts as cold as after an idle time.
            let switch = if shares_cores { wake } else { switch };
            Wake {
                on_idle_core: nanos(times * wake),
                on_busy_core: nanos(times * switch.min(wake)),
            }
        };
        let wakes = Wakes {
            // The calibration gives each end half, but only the receiver ever sleeps.
            socket: split_off(
                &mut host.message,
                host.message_wake,
                host.message_switch,
                2.0,
            ),
            emulation: split_off(
                &mut host.emulation,
                host.emulation_wake,
                host.emulation_switch,
                1.0,
            ),
            store: split_off(&mut host.store, host.store_wake, host.store_switch, 1.0),
        };
        Self {
            host,
            wakes,
            event: nanos(host.event),
            schemes,
            coin_shares,
            coded_bytes: weights.erasure_code().expansion()
                / ErasureCode::among_equals(spec.validators).expansion(),
        }
    }

    pub fn coding(&self, task: &Task) -> Nanos {
        let kb = |bytes: usize| self.coded_bytes * bytes as f64 / 1e3;
        let encode = |bytes: usize, code: &ErasureCode| {
            let further_shards = code.shards as f64 - CODED_SHARDS as f64;
            let proofs = further_shards * self.host.encode_per_shard;
            nanos(self.host.encode + proofs + kb(bytes) * self.host.encode_per_kb)
        };
        let decode = |bytes: usize| nanos(self.host.decode + kb(bytes) * self.host.decode_per_kb);
        match task {
            Task::Encode { payload, code } => encode(payload.handle.length as usize, code),
            Task::Decode { whole, .. } => decode(whole.length as usize),
            Task::Recast { shards, code, .. } => {
                let bytes = shards.iter().map(|(_, bytes)| bytes.len()).sum();
                decode(bytes) + encode(bytes, code)
            }
            _ => 0,
        }
    }

    /// Checking the Merkle proof in a message, if it has one.
    pub fn proof(&self, message: &Message) -> Nanos {
        nanos(message.merkle_steps() as f64 * self.host.merkle_step)
    }

    /// Writing to a socket, or reading from one, `times` over with `bytes` in all.
    pub fn transfer(&self, times: u64, bytes: u64) -> Nanos {
        nanos(times as f64 * self.host.message + bytes as f64 / 1e3 * self.host.message_per_kb)
    }

    pub fn emulation(&self) -> Nanos {
        nanos(self.host.emulation)
    }

    pub fn hash(&self, bytes: u64) -> Nanos {
        nanos(bytes as f64 / 1e3 * self.host.hash_per_kb)
    }

    pub fn store(&self, bytes: u64) -> Nanos {
        nanos(self.host.store + bytes as f64 / 1e3 * self.host.store_per_kb)
    }

    pub fn sync(&self) -> Nanos {
        nanos(self.host.sync)
    }
}
