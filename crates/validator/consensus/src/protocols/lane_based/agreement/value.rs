//! What an epoch agrees on, and which such values are valid.

use std::sync::Arc;

use quorumbench_crypto::{Certificate, Digest};
use serde::{Deserialize, Serialize};

use crate::{
    core::{BatchRef, Handle, Statement, encode},
    parts::counting::Quorums,
    protocols::lane_based::{lanes, lanes::Content},
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Vector {
    /// How many slots of each lane it orders.
    pub advances: Vec<u64>,
    /// The last batch of each lane that advances. It is empty in a protocol without certificates.
    pub tips: Vec<Handle>,
    /// One for each tip, or their aggregate.
    pub certificates: Vec<Certificate>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Body {
    Vector(Arc<Vector>),
    /// A quorum has stored its parts of the vector that `dealer` coded.
    Dispersal {
        dealer: u16,
        root: Digest,
        certificate: Certificate,
    },
}

/// A [`Body`] with its digest. Decoding computes the digest, so the protocol's thread need not.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "Body", into = "Body")]
pub struct Value {
    pub digest: Digest,
    pub body: Body,
}

impl From<Body> for Value {
    fn from(body: Body) -> Self {
        Self {
            digest: Digest::of(&encode(&body)),
            body,
        }
    }
}

impl From<Value> for Body {
    fn from(value: Value) -> Self {
        value.body
    }
}

impl Value {
    pub fn certificate_bytes(&self) -> usize {
        match &self.body {
            Body::Vector(vector) => vector.certificates.iter().map(|it| it.0.len()).sum(),
            Body::Dispersal { certificate, .. } => certificate.0.len(),
        }
    }

    pub fn vector(&self) -> Option<&Arc<Vector>> {
        if let Body::Vector(vector) = &self.body {
            Some(vector)
        } else {
            None
        }
    }
}

/// The part of an epoch's validity that is the same at every validator.
#[derive(Clone)]
pub(crate) struct Predicate {
    pub quorums: Quorums,
    /// The last ordered slot of each lane when the epoch began.
    pub ordered: Vec<u64>,
    pub max_advance: u64,
    /// JUMBO's β, or 0 for no limit.
    pub fairness: f64,
}

impl Predicate {
    /// How far any lane may advance, given these advances: 1/β times as far as a quorum of them
    /// does.
    pub fn limit(&self, advances: &[u64]) -> u64 {
        let level = self.quorums.level_reached_by(self.quorums.quorum, advances);
        if self.fairness > 0.0 {
            self.max_advance.min((level as f64 / self.fairness) as u64)
        } else if level == 0 {
            0
        } else {
            self.max_advance
        }
    }

    /// Whether a quorum of lanes advances, and none too far.
    pub fn allows(&self, advances: &[u64]) -> bool {
        advances.len() == self.quorums.size
            && (1..=self.limit(advances)).contains(advances.iter().max().unwrap_or(&0))
    }

    /// The last batch of each lane that `vector` advances.
    pub fn tips(&self, vector: &Vector) -> impl Iterator<Item = BatchRef> {
        let lanes = vector
            .advances
            .iter()
            .zip(&self.ordered)
            .enumerate()
            .filter(|(_, (advance, _))| **advance > 0);
        lanes
            .zip(&vector.tips)
            .map(|((author, (advance, ordered)), handle)| BatchRef {
                author,
                sequence: ordered + advance,
                handle: *handle,
            })
    }

    /// What the certificates of a vector must prove, if nothing else is wrong with it.
    pub fn statements(&self, vector: &Vector) -> Option<Vec<Statement>> {
        let is_whole = vector.tips.len()
            == vector
                .advances
                .iter()
                .filter(|advance| **advance > 0)
                .count();
        let statement =
            |tip: BatchRef| lanes::statement(tip.author, tip.sequence, &Content::Batch(tip.handle));
        (is_whole && self.allows(&vector.advances))
            .then(|| self.tips(vector).map(statement).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lanes_count_with_their_stake() {
        let predicate = Predicate {
            quorums: Quorums::with_stakes(&[9, 1, 1, 9]),
            ordered: vec![0; 4],
            max_advance: 64,
            fairness: 0.5,
        };
        assert!(predicate.allows(&[2, 0, 0, 4]) && !predicate.allows(&[0, 1, 1, 1]));
        assert!(!predicate.allows(&[1, 3, 3, 3]));
    }

    #[test]
    fn a_quorum_must_advance_and_the_fastest_lane_only_so_much_further() {
        let allows = |fairness, advances: &[u64]| {
            let quorums = Quorums::with_stakes(&[1; 4]);
            Predicate {
                quorums,
                ordered: vec![0; 4],
                max_advance: 64,
                fairness,
            }
            .allows(advances)
        };
        assert!(allows(0.5, &[0, 2, 3, 4]) && allows(0.0, &[1, 0, 1, 64]) && allows(0.9, &[1; 4]));
        assert!(
            !allows(0.5, &[0, 2, 3, 5])
                && !allows(0.0, &[1, 0, 1, 65])
                && !allows(0.5, &[u64::MAX; 4])
        );
        assert!(!allows(0.0, &[0, 0, 1, 1]) && !allows(0.0, &[0; 4]) && !allows(0.0, &[1; 3]));
    }
}
