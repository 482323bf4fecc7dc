//! `quorumbench crypto`: times the signature schemes' operations on this machine.

use std::path::PathBuf;

use anyhow::anyhow;
use clap::builder::RangedU64ValueParser;
use quorumbench_runner::archive;
use quorumbench_spec::{SchemeName, Signatures, VALIDATORS, spelling};

use crate::{
    costs,
    exit::{CommandResult, Failure, note, say},
};

const PAGE: &str = "crypto.html";
const MAX_SIZES: usize = 32;

#[derive(clap::Args)]
pub struct Arguments {
    /// Up to 32 committee sizes, from 4 to 1,000
    #[arg(long, value_delimiter = ',', default_value = "4,40,100,256,1000", value_parser = committee_size())]
    validators: Vec<usize>,
    /// Only the variants of these schemes [default: all]
    #[arg(long, value_delimiter = ',', value_parser = scheme)]
    schemes: Vec<SchemeName>,
    /// Print JSON, which `simulation.costs` and `advise --costs` take
    #[arg(long)]
    json: bool,
    /// Also write plots (crypto.html) and the JSON (costs.json) into this new folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

pub fn committee_size() -> RangedU64ValueParser<usize> {
    (*VALIDATORS.start() as u64..=*VALIDATORS.end() as u64).into()
}

fn scheme(name: &str) -> Result<SchemeName, String> {
    let known = SchemeName::ALL
        .into_iter()
        .find(|scheme| spelling(scheme) == name);
    known.ok_or_else(|| {
        format!(
            "use one of: {}",
            SchemeName::ALL.map(|scheme| spelling(&scheme)).join(", ")
        )
    })
}

pub fn main(arguments: Arguments) -> CommandResult {
    let Arguments {
        mut validators,
        schemes,
        json,
        out,
    } = arguments;
    if validators.len() > MAX_SIZES {
        return Err(Failure::BadCall(anyhow!(
            "--validators: list at most {MAX_SIZES} sizes"
        )));
    }
    if let Some(out) = &out {
        archive::claim_empty(out).map_err(Failure::BadCall)?;
    }
    let mut costs = costs::time_host(&out.clone().unwrap_or_else(std::env::temp_dir))?;
    validators.sort_unstable();
    for size in validators {
        note(&format!("{size} validators"));
        for variant in Signatures::variants()
            .iter()
            .filter(|it| schemes.is_empty() || schemes.contains(&it.scheme))
        {
            costs::time_scheme(&mut costs, variant, size)?;
        }
    }
    say(&if json {
        serde_json::to_string_pretty(&costs)?
    } else {
        quorumbench_report::costs::text(&costs)
    });
    if let Some(out) = out {
        costs::save(&costs, &out)?;
        archive::write(
            &out.join(PAGE),
            quorumbench_report::costs::html(&costs).as_bytes(),
        )?;
        note(&format!(
            "Plots: {}",
            std::path::absolute(out.join(PAGE))?.display()
        ));
    }
    Ok(())
}
