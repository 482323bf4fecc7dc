//! Times one of our operations and another's in turns.

use std::{
    hint::black_box,
    sync::Arc,
    time::{Duration, Instant},
};

use quorumbench_crypto::{Certificate, Committee, Group, Scheme, Signed, schemes};
use quorumbench_spec::{SchemeName, Signatures};

pub const SIZES: [usize; 5] = [4, 40, 100, 256, 1_000];
pub const SEED: [u8; 32] = [1; 32];
pub const MESSAGE: &[u8] = &[1; 81];

/// The smallest quorum's votes, the first of which is from `ours`.
pub struct Fixture {
    pub ours: Arc<dyn Scheme>,
    pub votes: Vec<Signed>,
    pub certificate: Certificate,
}

impl Fixture {
    pub fn new(scheme: SchemeName, size: usize) -> Self {
        let (settings, committee) = (
            Signatures {
                scheme,
                ..Signatures::default()
            },
            Committee::new(&vec![1; size]),
        );
        let members = schemes::members(&settings, &committee, &SEED).unwrap();
        let signers =
            (0..size).filter(|index| index % 3 != 2 || index / 3 >= committee.tolerated() as usize);
        let votes: Vec<_> = signers
            .map(|signer| Signed {
                signer,
                signature: members[signer].sign(MESSAGE),
            })
            .collect();
        let certificate = members[0]
            .combine(&[Group {
                message: MESSAGE,
                signatures: &votes,
            }])
            .unwrap();
        Self {
            ours: members[0].clone(),
            votes,
            certificate,
        }
    }

    pub fn groups(&self) -> [Group<'_>; 1] {
        [Group {
            message: MESSAGE,
            signatures: &self.votes,
        }]
    }

    pub fn sign(&self) -> bool {
        !self.ours.sign(MESSAGE).0.is_empty()
    }

    pub fn verify(&self, count: usize) -> bool {
        self.votes
            .iter()
            .take(count)
            .all(|vote| self.ours.verify(vote.signer, MESSAGE, &vote.signature))
    }

    pub fn follow(&self) -> bool {
        self.ours.verify_certificate(&[MESSAGE], &self.certificate)
    }
}

/// For each operation, our time in microseconds and its ratio at each size.
#[derive(Default)]
pub struct Table(pub Vec<(String, Vec<(f64, f64)>)>);

impl Table {
    /// Takes the median over pairs of samples, so that a drifting machine touches both alike.
    pub fn race(&mut self, name: &str, ours: impl Fn() -> bool, other: impl Fn() -> bool) {
        let sample = |work: &dyn Fn() -> bool| {
            let start = Instant::now();
            let mut calls = 0;
            while start.elapsed() < Duration::from_millis(8) {
                assert!(black_box(work()), "{name}");
                calls += 1;
            }
            1e6 * start.elapsed().as_secs_f64() / f64::from(calls)
        };
        let mut pairs: Vec<_> = (0..11)
            .map(|_| (sample(&ours), sample(&other)))
            .map(|(ours, other)| (ours, ours / other))
            .collect();
        pairs.sort_by(|a, b| a.1.total_cmp(&b.1));
        match self.0.iter_mut().find(|(known, _)| *known == name) {
            Some((_, row)) => row.push(pairs[5]),
            None => self.0.push((name.into(), vec![pairs[5]])),
        }
    }

    pub fn print(&self, other: &str) {
        let sizes = SIZES.map(|size| size.to_string()).join(" | ");
        println!(
            "| µs (× {other}) | {sizes} |\n|---{}|",
            "|---".repeat(SIZES.len())
        );
        for (name, row) in &self.0 {
            let cell = |at: usize| {
                row.get(at).map_or(String::new(), |(micros, ratio)| {
                    format!("{micros:.0} ({ratio:.2})")
                })
            };
            println!(
                "| {name} | {} |",
                (0..SIZES.len()).map(cell).collect::<Vec<_>>().join(" | ")
            );
        }
    }
}
