//! The answer of `quorumbench advise`, with its arithmetic.

use quorumbench_analysis::advice::{Advice, Candidate, Question, Term};
use quorumbench_spec::spelling;

use crate::{
    format::{number, printable, with_decimals_of},
    table::Table,
};

pub fn text(advice: &Advice) -> String {
    let Question {
        pattern,
        validators,
        bandwidth,
        rtt,
        ..
    } = &advice.question;
    let ranked = |candidate: &Candidate, of: fn(&Candidate) -> f64| {
        let better = advice
            .ranking
            .iter()
            .filter(|other| of(other) < of(candidate))
            .count();
        format!("{} (#{})", number(of(candidate)), better + 1)
    };
    let figures: [fn(&Candidate) -> f64; 4] = [
        |it| it.path_ms,
        |it| it.cpu_ms,
        |it| it.bytes_per_round / 1e3,
        |it| it.storage_bytes_per_year / 1e9,
    ];
    let row = |candidate: &Candidate| {
        [candidate.signatures.to_string()]
            .into_iter()
            .chain(figures.map(|of| ranked(candidate, of)))
            .collect()
    };
    let table = Table {
        head: [
            "scheme",
            "CPU and upload (ms)",
            "CPU (ms)",
            "upload (KB)",
            "stored a year (GB)",
        ]
        .map(String::from)
        .into(),
        rows: advice.ranking.iter().map(row).collect(),
        first_figure: 1,
        ..Table::default()
    };
    let mut lines = vec![
        format!("{}: {}.", spelling(pattern), pattern.describe()),
        format!(
            "One round of {validators} validators, of which {} sign, on the critical path: one core of {}, and {bandwidth}.",
            advice.signers, advice.machine
        ),
        format!("Storage is for a round every {rtt}.\n\n{}\n", table.text()),
    ];
    lines.extend(advice.ranking.iter().map(arithmetic));
    lines.extend(advice.excluded.iter().map(|it| {
        format!(
            "{} is left out: it cannot weigh unequal stake.",
            spelling(it)
        )
    }));
    if let Some(best) = advice.ranking.first() {
        let close = advice.ranking[1..]
            .iter()
            .filter(|other| other.path_ms - best.path_ms < 0.01 * rtt.as_ms())
            .count();
        let caveat = if close == 0 {
            String::new()
        } else {
            format!(" {close} more are within 1% of a round trip of it.")
        };
        lines.push(format!("\nAdvice: {}.{caveat}", best.signatures));
    }
    printable(&lines.join("\n"))
}

fn arithmetic(candidate: &Candidate) -> String {
    let sum = |terms: &[Term], unit: &str| {
        let term = |Term { count, what, each }: &Term| {
            format!(
                "{} × {} {unit} ({what})",
                with_decimals_of(*count, 1e3),
                number(*each)
            )
        };
        terms.iter().map(term).collect::<Vec<_>>().join(" + ")
    };
    let Candidate {
        signatures,
        cpu_terms,
        byte_terms,
        storage_terms,
        ..
    } = candidate;
    format!(
        "{signatures}\n  CPU     {}\n  upload  {}\n  stored  {}",
        sum(cpu_terms, "ms"),
        sum(byte_terms, "B"),
        sum(storage_terms, "B")
    )
}
