//! What a validator's work costs on some machine. The simulator charges these.

use serde::{Deserialize, Serialize};

use crate::{
    results::Environment,
    spec::{SchemeName, Signatures, Spec},
};

/// No operation takes a minute, and the bound keeps sums of costs far from overflow.
const MAX_MICROS: f64 = 60e6;

/// The meaning of `simulation.costs`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Source<'a> {
    Calibrated,
    SlowBls,
    FreeCrypto,
    File(&'a str),
}

impl<'a> Source<'a> {
    pub const NAMES: [&'static str; 3] = ["calibrated", "slow-bls", "free-crypto"];

    pub fn name_in(spec: &'a Spec) -> &'a str {
        spec.simulation.costs.as_deref().unwrap_or(Self::NAMES[0])
    }

    pub fn of(spec: &'a Spec) -> Self {
        let name = Self::name_in(spec);
        let mut known = std::iter::zip(Self::NAMES, [Self::Calibrated, Self::SlowBls, Self::FreeCrypto]);
        known.find(|(known, _)| *known == name).map_or(Self::File(name), |(_, source)| source)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Costs {
    /// Where they were measured.
    pub environment: Environment,
    pub host: HostCosts,
    /// The most threads that sign and verify at once; one for each core when null.
    pub crypto_threads: Option<u8>,
    pub schemes: Vec<SchemeCosts>,
}

/// CPU time in microseconds, for all that is not a signature.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct HostCosts {
    /// At each end of a link.
    pub message: f64,
    pub message_per_kb: f64,
    pub hash_per_kb: f64,
    /// One step of a protocol.
    pub event: f64,
    /// One record that is written or read.
    pub store: f64,
    pub store_per_kb: f64,
    /// How long the disk takes to make a record durable. This one is no CPU time.
    pub sync: f64,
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
}

/// CPU time on one thread.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Timing {
    pub micros: f64,
    /// Half the width of the 95% interval of that mean.
    pub margin: Option<f64>,
}

impl SchemeCosts {
    fn timings(&mut self) -> [&mut Timing; 5] {
        let Self { sign, verify, combine, verify_certificate, verify_split_certificate, .. } = self;
        [sign, verify, combine, verify_certificate, verify_split_certificate]
    }
}

impl Costs {
    pub fn from_json(text: &str) -> Result<Self, String> {
        let mut input = serde_json::Deserializer::from_str(text.trim_start_matches('\u{feff}'));
        let mut costs: Self = serde_path_to_error::deserialize(&mut input).map_err(|error| error.to_string())?;
        let in_range = |micros: f64| (0.0..=MAX_MICROS).contains(&micros);
        let HostCosts { message, message_per_kb, hash_per_kb, event, store, store_per_kb, sync } = costs.host;
        if ![message, message_per_kb, hash_per_kb, event, store, store_per_kb, sync].into_iter().all(in_range) {
            return Err(format!("host: use 0 to {MAX_MICROS} microseconds"));
        }
        if costs.crypto_threads == Some(0) {
            return Err("cryptoThreads: use 1 or more, or null".into());
        }
        for (index, row) in costs.schemes.iter_mut().enumerate() {
            row.signatures = row.signatures.variant();
            if !row.timings().iter().all(|timing| in_range(timing.micros)) {
                return Err(format!("schemes[{index}]: use 0 to {MAX_MICROS} microseconds"));
            }
            if !(1..=row.validators).contains(&row.signers) {
                return Err(format!("schemes[{index}].signers: use 1 to {}", row.validators));
            }
        }
        Ok(costs)
    }

    /// The rows for `signatures`, by rising number of signers.
    pub fn of(&self, signatures: &Signatures) -> Vec<&SchemeCosts> {
        let mut rows: Vec<_> = self.schemes.iter().filter(|row| row.signatures == signatures.variant()).collect();
        rows.sort_by_key(|row| row.signers);
        rows.dedup_by_key(|row| row.signers);
        rows
    }

    /// Whether the committee of `spec` lies among the sizes that were measured.
    pub fn covers(&self, spec: &Spec) -> bool {
        let rows = self.of(&spec.signatures);
        rows.iter().any(|row| row.validators <= spec.validators)
            && rows.iter().any(|row| row.validators >= spec.validators)
    }

    /// What no scheme can do better than.
    pub fn with_free_crypto(mut self) -> Self {
        self.schemes.iter_mut().flat_map(SchemeCosts::timings).for_each(|timing| *timing = Timing::default());
        self
    }

    /// The validator of Li, Sonnino and Jovanovic (ApPLIED 2023), as timed on an AMD EPYC: any BLS
    /// verification takes 2.4 ms, on the one thread that runs consensus, and a leader that verifies
    /// each vote needs 74 ms for the certificate of 40 validators and 196 ms for that of 100.
    pub fn with_slow_bls(mut self) -> Self {
        const VERIFY: f64 = 2_400.0;
        const EACH_FURTHER_SIGNER: f64 = (196e3 - 74e3) / (67.0 - 27.0);
        for row in self.schemes.iter_mut().filter(|row| row.signatures.scheme == SchemeName::BlsMulti) {
            let (signers, exactly) = (row.signers as f64, |micros| Timing { micros, margin: None });
            let leader = (74e3 / 27.0 * signers).max(74e3 + EACH_FURTHER_SIGNER * (signers - 27.0));
            (row.verify, row.combine) = (exactly(VERIFY), exactly(leader - signers * VERIFY));
            (row.verify_certificate, row.verify_split_certificate) = (exactly(VERIFY), exactly(2.0 * VERIFY));
        }
        Self { crypto_threads: Some(1), ..self }
    }
}
