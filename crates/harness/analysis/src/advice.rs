//! Ranks signature schemes for a pattern of communication, by arithmetic on measured costs. The
//! patterns are those of Kate, Mukherjee, Saleem and Shrestha, "Which Signature Scheme to Pick for
//! Your Distributed Protocol?", and those of Simplex and Tendermint, which vote twice in a round.

use std::str::FromStr;

use quorumbench_machine::costs::{Costs, SchemeCosts, Timing};
use quorumbench_spec::{
    ProtocolName, SchemeName, Signatures, Verify,
    manifest::{self, suggest},
    quantity::{Bandwidth, Span, Stake},
    weights::Weights,
};
use serde::Serialize;
use serde_json::json;

const SECONDS_PER_YEAR: f64 = 365.25 * 86_400.0;
/// How many of the best schemes a manifest tries.
const SHORTLIST: usize = 3;

/// Who sends what to whom in one round. [`Pattern::describe`] spells each one out.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Pattern {
    Splm,
    Spqm,
    Mpqm,
    Mpcm,
    Simplex,
    Tendermint,
}

const NAMES: [(&str, Pattern); 13] = [
    ("splm", Pattern::Splm),
    ("spqm", Pattern::Spqm),
    ("mpqm", Pattern::Mpqm),
    ("mpcm", Pattern::Mpcm),
    ("simplex", Pattern::Simplex),
    ("tendermint", Pattern::Tendermint),
    ("jolteon", Pattern::Splm),
    ("hotstuff", Pattern::Splm),
    ("moonshot", Pattern::Spqm),
    ("tusk", Pattern::Mpqm),
    ("bullshark", Pattern::Mpqm),
    ("dumbo-ng", Pattern::Mpqm),
    ("jumbo", Pattern::Mpqm),
];

/// Parses the name of a pattern, or of a protocol that has it.
impl FromStr for Pattern {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        match NAMES
            .iter()
            .find(|(known, _)| known.eq_ignore_ascii_case(name))
        {
            Some((_, pattern)) => Ok(*pattern),
            None if ["fin", "fin-ng", "mysticeti"].contains(&name.to_lowercase().as_str()) => {
                Err("that protocol has no certificates to choose a scheme for".into())
            }
            None => Err(suggest(name, &NAMES.map(|(known, _)| known))),
        }
    }
}

/// What the busiest validator does in one round.
struct Round {
    signs: usize,
    forms: usize,
    verifies: usize,
    sent_signatures: usize,
    sent_certificates: usize,
    stored_certificates: usize,
}

impl Pattern {
    pub fn describe(self) -> &'static str {
        match self {
            Self::Splm => {
                "one proposer; votes go to one validator, which sends the certificate to all"
            }
            Self::Spqm => {
                "one proposer; votes go to all, and each forms the certificate and sends it to all"
            }
            Self::Mpqm => {
                "all propose; votes go back to each proposer, which sends its certificate to all"
            }
            Self::Mpcm => "all propose; votes go to all, and each forms every certificate",
            Self::Simplex => {
                "one proposer; two votes go to all, and each forms both certificates and sends them to all"
            }
            Self::Tendermint => {
                "one proposer; two votes go to all, each forms both certificates, and the next proposer sends one to all"
            }
        }
    }

    fn round(self, validators: usize) -> Round {
        let all = validators;
        let others = validators - 1;
        match self {
            Self::Splm => Round {
                signs: 1,
                forms: 1,
                verifies: 1,
                sent_signatures: 1,
                sent_certificates: others,
                stored_certificates: 1,
            },
            Self::Spqm => Round {
                signs: 1,
                forms: 1,
                verifies: 0,
                sent_signatures: others,
                sent_certificates: others,
                stored_certificates: 1,
            },
            Self::Mpqm => Round {
                signs: all,
                forms: 1,
                verifies: others,
                sent_signatures: others,
                sent_certificates: others,
                stored_certificates: all,
            },
            Self::Mpcm => Round {
                signs: all,
                forms: all,
                verifies: 0,
                sent_signatures: all * others,
                sent_certificates: 0,
                stored_certificates: all,
            },
            Self::Simplex => Round {
                signs: 2,
                forms: 2,
                verifies: 0,
                sent_signatures: 2 * others,
                sent_certificates: 2 * others,
                stored_certificates: 1,
            },
            Self::Tendermint => Round {
                sent_certificates: others,
                ..Self::Simplex.round(validators)
            },
        }
    }

    fn protocol(self) -> Option<ProtocolName> {
        match self {
            Self::Splm => Some(ProtocolName::Jolteon),
            Self::Spqm => Some(ProtocolName::Moonshot),
            Self::Mpqm => Some(ProtocolName::Tusk),
            Self::Mpcm => None,
            Self::Simplex => Some(ProtocolName::Simplex),
            Self::Tendermint => Some(ProtocolName::Tendermint),
        }
    }
}

/// The committee and the network for which advice is wanted.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Question {
    pub pattern: Pattern,
    pub validators: usize,
    pub stake: Option<Vec<Stake>>,
    pub bandwidth: Bandwidth,
    /// The storage estimate assumes one round for each round trip.
    pub rtt: Span,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Advice {
    #[serde(flatten)]
    pub question: Question,
    pub machine: String,
    /// How many validators sign a certificate, on average.
    pub signers: usize,
    /// Sorted by [`Candidate::path_ms`], the fastest first.
    pub ranking: Vec<Candidate>,
    /// The schemes that cannot weigh unequal stake.
    pub excluded: Vec<SchemeName>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Candidate {
    pub signatures: Signatures,
    /// The critical path: `cpu_ms` plus the time that `bytes_per_round` take to upload.
    pub path_ms: f64,
    pub cpu_ms: f64,
    pub bytes_per_round: f64,
    pub storage_bytes_per_year: f64,
    /// The terms that add up to the CPU time, the bytes and the storage above.
    pub cpu_terms: Vec<Term>,
    pub byte_terms: Vec<Term>,
    pub storage_terms: Vec<Term>,
}

/// One term of a sum: `count` times `what`, at a cost of `each`.
#[derive(Debug, Serialize)]
pub struct Term {
    pub count: f64,
    pub what: &'static str,
    /// In milliseconds or bytes.
    pub each: f64,
}

fn terms<const N: usize>(parts: [(usize, &'static str, f64); N]) -> Vec<Term> {
    let present = parts.into_iter().filter(|(count, ..)| *count > 0);
    present
        .map(|(count, what, each)| Term {
            count: count as f64,
            what,
            each,
        })
        .collect()
}

fn total(terms: &[Term]) -> f64 {
    terms.iter().map(|term| term.count * term.each).sum()
}

impl Question {
    pub fn has_unequal_stake(&self) -> bool {
        self.stake
            .as_ref()
            .is_some_and(|stake| stake.iter().any(|weight| *weight != stake[0]))
    }

    /// The stake must be within a manifest's limits.
    fn usual_signers(&self) -> usize {
        let whole = self
            .stake
            .as_deref()
            .and_then(|stake| Stake::make_whole(stake).ok());
        let stakes = match whole {
            Some(whole) => whole.into_iter().map(Stake::units).collect(),
            None => vec![1; self.validators],
        };
        Weights::new(&stakes).usual_signers()
    }

    /// The variants that could serve this committee.
    pub fn variants(&self) -> impl Iterator<Item = Signatures> {
        Signatures::variants()
            .into_iter()
            .filter(|it| !(self.has_unequal_stake() && it.scheme.needs_equal_stake()))
    }

    /// Ranks the variants that `costs` cover.
    pub fn advise(self, costs: &Costs) -> Advice {
        let signers = self.usual_signers();
        let covered = self
            .variants()
            .filter(|variant| costs.covers(variant, self.validators));
        let mut ranking: Vec<_> = covered
            .filter_map(|variant| self.assess(variant, signers, costs))
            .collect();
        ranking.sort_by(|a, b| a.path_ms.total_cmp(&b.path_ms));
        let excluded = SchemeName::ALL
            .into_iter()
            .filter(|it| self.has_unequal_stake() && it.needs_equal_stake())
            .collect();
        Advice {
            question: self,
            machine: costs.environment.machine(),
            signers,
            ranking,
            excluded,
        }
    }

    fn assess(&self, variant: Signatures, signers: usize, costs: &Costs) -> Option<Candidate> {
        let round = self.pattern.round(self.validators);
        let cost = |of: &dyn Fn(&SchemeCosts) -> f64| costs.interpolate(&variant, of, signers);
        let ms = |of: &dyn Fn(&SchemeCosts) -> Timing| Some(cost(&|row| of(row).micros)? / 1e3);
        let form = |verify| ms(&|row| row.form(verify).unwrap_or_default());
        let is_optimistic =
            variant.scheme.checks_at_once() && form(Verify::Optimistic) < form(Verify::Each);
        let verify = if is_optimistic {
            Verify::Optimistic
        } else {
            Verify::Each
        };
        let signature = cost(&|row| row.signature_bytes as f64)?;
        let certificate = cost(&|row| row.certificate_bytes as f64)?;
        let cpu_terms = terms([
            (round.signs, "sign", ms(&|row| row.sign)?),
            (round.forms, "form and check", form(verify)?),
            (
                round.verifies,
                "verify certificate",
                ms(&|row| row.verify_certificate)?,
            ),
        ]);
        let byte_terms = terms([
            (round.sent_signatures, "signature", signature),
            (round.sent_certificates, "certificate", certificate),
        ]);
        let per_year = (round.stored_certificates as f64 * SECONDS_PER_YEAR
            / self.rtt.0.as_secs_f64()) as usize;
        let storage_terms = terms([(per_year, "certificate", certificate)]);
        let cpu_ms = total(&cpu_terms);
        let bytes_per_round = total(&byte_terms);
        let storage_bytes_per_year = total(&storage_terms);
        Some(Candidate {
            signatures: Signatures {
                verify: Some(verify),
                ..variant
            },
            path_ms: cpu_ms + 8e3 * bytes_per_round / self.bandwidth.0 as f64,
            cpu_ms,
            bytes_per_round,
            storage_bytes_per_year,
            cpu_terms,
            byte_terms,
            storage_terms,
        })
    }

    /// An experiment that tries `schemes` under these conditions, or why there is none.
    pub fn manifest(&self, schemes: &[Signatures]) -> Result<String, String> {
        let protocol = self
            .pattern
            .protocol()
            .ok_or("no protocol here has this pattern; each of the others has one")?;
        let rtt = self.rtt.0;
        // A tenth of the upload, so that the schemes and not the batches decide.
        let rate = (self.bandwidth.0 / (80 * 512)).clamp(1, 10_000);
        let mut spec = json!({
            "validators": self.validators,
            "protocol": {"name": protocol, "timeout": Span::secs(5).max(Span(10 * rtt)), "batchDelay": "200ms"},
            "storage": {"retention": "2GiB"},
            "network": {"rtt": self.rtt, "bandwidth": self.bandwidth},
            "load": {"rate": rate},
            "warmup": Span::secs(5).max(Span(10 * rtt)),
            "duration": Span::secs(15).max(Span(50 * rtt)),
            "matrix": {"signatures": schemes},
        });
        if let Some(stake) = &self.stake {
            spec["stake"] = json!(stake);
        }
        Ok(manifest::write("advice", &spec))
    }
}

impl Advice {
    /// The best variant of each of the best schemes.
    pub fn shortlist(&self) -> Vec<Signatures> {
        let mut best: Vec<Signatures> = Vec::new();
        for Candidate { signatures, .. } in &self.ranking {
            if best.len() < SHORTLIST && best.iter().all(|known| known.scheme != signatures.scheme)
            {
                best.push(*signatures);
            }
        }
        best
    }
}
