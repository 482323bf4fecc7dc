//! `quorumbench advise`: ranks the signature schemes for a pattern of communication.

use std::{fs::File, io::Write, path::PathBuf};

use anyhow::{Context, anyhow, ensure};
use quorumbench_analysis::advice::{Pattern, Question};
use quorumbench_machine::costs::Costs;
use quorumbench_spec::{
    Network, Spec, Storage,
    quantity::{Bandwidth, Size, Span, Stake},
};

use super::crypto::committee_size;
use crate::{
    costs,
    exit::{CommandResult, Failure, note, say},
};

#[derive(clap::Args)]
pub struct Arguments {
    /// splm, spqm, mpqm, mpcm, simplex or tendermint, or another protocol's name
    #[arg(long, visible_alias = "protocol")]
    pattern: Pattern,
    /// The size of the committee, from 4 to 1,000
    #[arg(long, value_parser = committee_size())]
    validators: usize,
    /// Each validator's upload
    #[arg(long, default_value = "1Gbit")]
    bandwidth: Bandwidth,
    /// The round trip between validators; storage is for one round in that time
    #[arg(long, default_value = "200ms")]
    rtt: Span,
    /// One weight for each validator [default: equal]
    #[arg(long, value_delimiter = ',')]
    stake: Option<Vec<Stake>>,
    /// The output of `quorumbench crypto --json` [default: time this machine now]
    #[arg(long, value_name = "FILE")]
    costs: Option<PathBuf>,
    /// Also write a manifest that tries the three best schemes into this new file
    #[arg(long, value_name = "FILE")]
    manifest: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn main(arguments: Arguments) -> CommandResult {
    let Arguments {
        pattern,
        validators,
        bandwidth,
        rtt,
        stake,
        costs,
        manifest,
        json,
    } = arguments;
    let question = Question {
        pattern,
        validators,
        stake,
        bandwidth,
        rtt,
    };
    check(&question).map_err(Failure::BadCall)?;
    if let Some(path) = &manifest {
        if let Err(reason) = question.manifest(&[]) {
            return Err(Failure::BadCall(anyhow!("--manifest: {reason}")));
        }
        if path.exists() {
            return Err(Failure::BadCall(anyhow!(
                "--manifest: {} exists; name a new file",
                path.display()
            )));
        }
    }
    let costs = match costs {
        Some(path) => costs::read(&path)
            .with_context(|| format!("--costs: {}", path.display()))
            .map_err(Failure::BadCall)?,
        None => measure(&question)?,
    };
    let missing: Vec<_> = question
        .variants()
        .filter(|variant| !costs.covers(variant, validators))
        .collect();
    let advice = question.advise(&costs);
    if advice.ranking.is_empty() {
        return Err(Failure::BadCall(anyhow!(
            "--costs: no scheme was timed around {validators} validators; leave it out"
        )));
    }
    for variant in &missing {
        note(&format!(
            "warning: --costs has no {variant} around {validators} validators"
        ));
    }
    say(&if json {
        serde_json::to_string_pretty(&advice)?
    } else {
        quorumbench_report::advice::text(&advice)
    });
    if let Some(path) = manifest {
        let text = advice
            .question
            .manifest(&advice.shortlist())
            .map_err(anyhow::Error::msg)?;
        let written = File::create_new(&path).and_then(|mut file| file.write_all(text.as_bytes()));
        written.with_context(|| format!("--manifest: writing {}", path.display()))?;
        note(&format!(
            "Test it with: quorumbench run {} --backend sim",
            path.display()
        ));
    }
    Ok(())
}

/// Holds the question to a manifest's limits.
fn check(question: &Question) -> anyhow::Result<()> {
    let Question {
        validators,
        stake,
        bandwidth,
        rtt,
        ..
    } = question.clone();
    ensure!(rtt >= Span::millis(1), "--rtt: use 1ms or more");
    let network = Network {
        rtt: Some(rtt),
        bandwidth: Some(bandwidth),
        ..Network::default()
    };
    // Retention and timeout are generous, so that only the user's own values can be refused.
    let mut spec = Spec {
        validators,
        stake,
        network,
        storage: Storage {
            retention: Size(1 << 40),
            ..Storage::default()
        },
        ..Spec::default()
    };
    spec.protocol.timeout = Span::secs(600);
    spec.resolved()
        .map(drop)
        .map_err(|reason| anyhow!("--{}", reason.trim_start_matches("network.")))
}

fn measure(question: &Question) -> anyhow::Result<Costs> {
    let mut costs = costs::time_host(&std::env::temp_dir())?;
    for variant in question.variants() {
        costs::time_scheme(&mut costs, &variant, question.validators)?;
        if question.has_unequal_stake() {
            // A quorum has another number of signers then, whose cost takes two sizes to find.
            costs::time_scheme(&mut costs, &variant, 4)?;
        }
    }
    Ok(costs)
}
