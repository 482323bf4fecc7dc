//! What a validator's work costs on some machine. The simulator charges these.

use quorumbench_spec::{SchemeName, Signatures, Spec, Verify};
use rand::{RngExt, SeedableRng, rngs::StdRng};
use serde::{Deserialize, Serialize};
use statrs::distribution::{ContinuousCDF, Normal};

use crate::Environment;

/// No operation takes a minute, and the bound keeps sums of costs far from overflow.
const MAX_MICROS: f64 = 60e6;

/// How many certificates go into the aggregate that the calibration times.
pub const AGGREGATED: usize = 8;
/// How many shards the coding makes that the calibration times.
pub const CODED_SHARDS: usize = 16;

/// The contents of a costs file: one machine's calibration.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Costs {
    /// Where they were measured.
    pub environment: Environment,
    pub host: HostCosts,
    /// Half the width of the 95% interval of each of those.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub host_margins: Option<HostCosts>,
    /// The most threads that sign and verify at once; one for each core when null.
    pub crypto_threads: Option<u8>,
    pub schemes: Vec<SchemeCosts>,
}

/// CPU time in microseconds, for all that is not a signature.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct HostCosts {
    /// One message, at each end of a link.
    pub message: f64,
    pub message_per_kb: f64,
    /// What the built-in emulator adds to a message. Only validators on shared cores are charged
    /// for it.
    pub emulation: f64,
    pub hash_per_kb: f64,
    /// Erasure coding of a batch, with the hashing of its shards.
    pub encode: f64,
    pub encode_per_kb: f64,
    pub decode: f64,
    pub decode_per_kb: f64,
    /// One step of a protocol.
    pub event: f64,
    /// One record that is written or read.
    pub store: f64,
    pub store_per_kb: f64,
    /// How long the disk takes to make a record durable. This is waiting, not CPU time.
    pub sync: f64,
    /// The parts of `message`, `emulation` and `store` that go into waking threads on idle cores.
    /// A thread that has other work is spared them.
    #[serde(default)]
    pub message_wake: f64,
    #[serde(default)]
    pub emulation_wake: f64,
    #[serde(default)]
    pub store_wake: f64,
    /// The parts of those three that a sleeping thread costs on a busy core of its validator too.
    #[serde(default)]
    pub message_switch: f64,
    #[serde(default)]
    pub emulation_switch: f64,
    #[serde(default)]
    pub store_switch: f64,
    /// Checking one hash of a Merkle proof.
    #[serde(default)]
    pub merkle_step: f64,
    /// What each shard beyond [`CODED_SHARDS`] adds to `encode`, with its proof.
    #[serde(default)]
    pub encode_per_shard: f64,
}

impl HostCosts {
    /// Every cost, in the order of the fields. Seeded draws depend on that order.
    pub fn figures(&mut self) -> Vec<&mut f64> {
        vec![
            &mut self.message,
            &mut self.message_per_kb,
            &mut self.emulation,
            &mut self.hash_per_kb,
            &mut self.encode,
            &mut self.encode_per_kb,
            &mut self.decode,
            &mut self.decode_per_kb,
            &mut self.event,
            &mut self.store,
            &mut self.store_per_kb,
            &mut self.sync,
            &mut self.message_wake,
            &mut self.emulation_wake,
            &mut self.store_wake,
            &mut self.merkle_step,
            &mut self.encode_per_shard,
            &mut self.message_switch,
            &mut self.emulation_switch,
            &mut self.store_switch,
        ]
    }

    /// Gives each cost's parts the share of it that they have in `measured`. What is left of a
    /// cost without them is small, and parts that were drawn apart would swamp it.
    fn keep_shares(&mut self, measured: &Self) {
        let factor = |drawn: f64, whole: f64| if whole > 0.0 { drawn / whole } else { 0.0 };
        let message = factor(self.message, measured.message);
        self.message_wake = message * measured.message_wake;
        self.message_switch = message * measured.message_switch;
        let emulation = factor(self.emulation, measured.emulation);
        self.emulation_wake = emulation * measured.emulation_wake;
        self.emulation_switch = emulation * measured.emulation_switch;
        let store = factor(self.store, measured.store);
        self.store_wake = store * measured.store_wake;
        self.store_switch = store * measured.store_switch;
    }
}

/// The operations of one scheme for one size of committee.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct SchemeCosts {
    /// Without `verify`, which chooses among the operations and changes none.
    pub signatures: Signatures,
    pub validators: usize,
    /// The size of the quorum that signed the certificate.
    pub signers: usize,
    pub signature_bytes: usize,
    pub certificate_bytes: usize,
    pub sign: Timing,
    pub verify: Timing,
    /// Packs signatures into a certificate without checking them.
    pub combine: Timing,
    pub verify_certificate: Timing,
    /// The same for a certificate whose signers are split between two messages.
    pub verify_split_certificate: Timing,
    /// The part of verifying a certificate that sums the signers' keys, where there is one.
    pub aggregate_keys: Option<Timing>,
    /// For [`AGGREGATED`] certificates on different messages, made into one.
    pub aggregate: Timing,
    pub verify_aggregate: Timing,
    pub aggregate_bytes: usize,
}

/// CPU time on one thread.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Timing {
    pub micros: f64,
    /// Half the width of the 95% interval of that mean.
    pub margin: Option<f64>,
}

impl Timing {
    /// Adds `times` of `other`. The margins are independent, so they add in quadrature.
    fn plus(self, times: usize, other: Self) -> Self {
        let margin = self
            .margin
            .zip(other.margin)
            .map(|(ours, theirs)| ours.hypot(times as f64 * theirs));
        Self {
            micros: self.micros + times as f64 * other.micros,
            margin,
        }
    }
}

impl SchemeCosts {
    /// What it takes to get from a quorum's votes to a certificate that is known to be good.
    pub fn form(&self, verify: Verify) -> Option<Timing> {
        match verify {
            Verify::Each => Some(self.combine.plus(self.signers, self.verify)),
            Verify::Optimistic => self
                .signatures
                .scheme
                .checks_at_once()
                .then(|| self.combine.plus(1, self.verify_certificate)),
        }
    }

    pub(crate) fn timings(&mut self) -> impl Iterator<Item = &mut Timing> {
        let Self {
            sign,
            verify,
            combine,
            verify_certificate,
            verify_split_certificate,
            aggregate,
            verify_aggregate,
            ..
        } = self;
        let always = [
            sign,
            verify,
            combine,
            verify_certificate,
            verify_split_certificate,
            aggregate,
            verify_aggregate,
        ];
        always.into_iter().chain(&mut self.aggregate_keys)
    }
}

/// Draws from the normal distribution whose 95% interval is `mean` ± `margin`.
fn draw(mean: f64, margin: f64, random: &mut StdRng) -> f64 {
    let normal = Normal::standard();
    let deviation =
        normal.inverse_cdf(random.random_range(0.001..0.999)) / normal.inverse_cdf(0.975);
    (mean + deviation * margin).max(0.0)
}

impl Costs {
    pub fn from_json(text: &str) -> Result<Self, String> {
        let mut input = serde_json::Deserializer::from_str(text.trim_start_matches('\u{feff}'));
        let mut costs: Self =
            serde_path_to_error::deserialize(&mut input).map_err(|error| error.to_string())?;
        input.end().map_err(|error| error.to_string())?;
        let in_range = |micros: f64| (0.0..=MAX_MICROS).contains(&micros);
        let all_in_range =
            |host: &mut HostCosts| host.figures().into_iter().all(|micros| in_range(*micros));
        if !all_in_range(&mut costs.host) {
            return Err(format!("host: use 0 to {MAX_MICROS} microseconds"));
        }
        if !costs.host_margins.as_mut().is_none_or(all_in_range) {
            return Err(format!("hostMargins: use 0 to {MAX_MICROS} microseconds"));
        }
        if costs.crypto_threads == Some(0) {
            return Err("cryptoThreads: use 1 or more, or null".into());
        }
        for (index, row) in costs.schemes.iter_mut().enumerate() {
            row.signatures = row.signatures.variant();
            if !row
                .timings()
                .all(|timing| in_range(timing.micros) && timing.margin.is_none_or(in_range))
            {
                return Err(format!(
                    "schemes[{index}]: use 0 to {MAX_MICROS} microseconds"
                ));
            }
            if !(1..=row.validators).contains(&row.signers) {
                return Err(format!(
                    "schemes[{index}].signers: use 1 to {}",
                    row.validators
                ));
            }
        }
        Ok(costs)
    }

    /// The rows for `signatures`, by rising number of signers.
    pub fn of(&self, signatures: &Signatures) -> Vec<&SchemeCosts> {
        let mut rows: Vec<_> = self
            .schemes
            .iter()
            .filter(|row| row.signatures == signatures.variant())
            .collect();
        rows.sort_by_key(|row| (row.signers, row.validators));
        rows
    }

    /// Whether `validators` lies among the sizes that were measured.
    pub fn covers(&self, signatures: &Signatures, validators: usize) -> bool {
        let rows = self.of(signatures);
        rows.iter().any(|row| row.validators <= validators)
            && rows.iter().any(|row| row.validators >= validators)
    }

    /// Estimates one figure for a number of `signers`: linearly between the two nearest rows, and
    /// beyond the last row along the line from the first.
    pub fn interpolate(
        &self,
        signatures: &Signatures,
        figure: impl Fn(&SchemeCosts) -> f64,
        signers: usize,
    ) -> Option<f64> {
        let rows = self.of(signatures);
        let (low, high) = match rows.iter().position(|row| row.signers >= signers) {
            Some(next) => (rows[next.saturating_sub(1)], rows[next]),
            None => (*rows.first()?, *rows.last()?),
        };
        let slope = (figure(high) - figure(low)) / (high.signers - low.signers).max(1) as f64;
        Some((figure(high) + slope * (signers as f64 - high.signers as f64)).max(0.0))
    }

    /// Whether both make the same simulation of `spec`.
    pub fn charges_like(&self, other: &Self, spec: &Spec) -> bool {
        // Sizes beyond the first that covers the committee play no part.
        let rows = |costs: &Self, signatures: &Signatures| {
            let rows = costs.of(signatures);
            let needed = rows
                .iter()
                .position(|row| row.validators >= spec.validators)
                .map_or(rows.len(), |at| at + 1);
            rows[..needed].iter().copied().cloned().collect::<Vec<_>>()
        };
        self.host == other.host
            && self.host_margins == other.host_margins
            && self.crypto_threads == other.crypto_threads
            && spec
                .schemes()
                .all(|signatures| rows(self, &signatures) == rows(other, &signatures))
    }

    /// The costs that another calibration might have found. Contenders with the same `seed` get the
    /// same draws.
    pub fn drawn(&self, seed: u64) -> Self {
        let mut costs = self.clone();
        let margins = costs.host_margins.iter_mut().flat_map(HostCosts::figures);
        let mut random = StdRng::seed_from_u64(seed);
        for (micros, margin) in std::iter::zip(costs.host.figures(), margins) {
            *micros = draw(*micros, *margin, &mut random);
        }
        costs.host.keep_shares(&self.host);
        for row in &mut costs.schemes {
            // Every row starts anew, so that a draw does not depend on what else was calibrated.
            let mut random = StdRng::seed_from_u64(!seed);
            for timing in row.timings() {
                timing.micros = draw(timing.micros, timing.margin.unwrap_or(0.0), &mut random);
            }
        }
        costs
    }

    /// Makes every cryptographic operation free, which bounds what any scheme could achieve.
    pub fn with_free_crypto(mut self) -> Self {
        for timing in self.schemes.iter_mut().flat_map(SchemeCosts::timings) {
            *timing = Timing::default();
        }
        self
    }

    /// The validator of Li, Sonnino and Jovanovic (ApPLIED 2023), as timed on an AMD EPYC: any BLS
    /// multi-signature check takes 2.4 ms, on the one thread that runs consensus, and a leader that
    /// verifies each vote needs 74 ms for the certificate of 40 validators and 196 ms for that of
    /// 100.
    pub fn with_slow_bls(mut self) -> Self {
        const VERIFY: f64 = 2_400.0;
        const EACH_FURTHER_SIGNER: f64 = (196e3 - 74e3) / (67.0 - 27.0);
        for row in self
            .schemes
            .iter_mut()
            .filter(|row| row.signatures.scheme == SchemeName::BlsMulti)
        {
            let signers = row.signers as f64;
            let exactly = |micros| Timing {
                micros,
                margin: None,
            };
            // The quorums of 40 and 100 validators have 27 and 67 signers.
            let leader = (74e3 / 27.0 * signers).max(74e3 + EACH_FURTHER_SIGNER * (signers - 27.0));
            row.verify = exactly(VERIFY);
            row.combine = exactly(leader - signers * VERIFY);
            row.verify_certificate = exactly(VERIFY);
            row.verify_split_certificate = exactly(2.0 * VERIFY);
            row.verify_aggregate = exactly(AGGREGATED as f64 * VERIFY);
        }
        Self {
            crypto_threads: Some(1),
            ..self
        }
    }
}
