//! `quorumbench schema`: prints the manifest's schema, the CRD or a reference table.

use quorumbench_results::figures;
use quorumbench_spec::manifest::{json_schema, reference_table};

use crate::exit::{CommandResult, say};

#[derive(clap::Args)]
pub struct Arguments {
    /// Print a Markdown table of the fields instead
    #[arg(long)]
    markdown: bool,
    /// Print the Kubernetes CustomResourceDefinition instead
    #[arg(long, conflicts_with = "markdown")]
    crd: bool,
    /// Print a Markdown table of the figures of a run instead
    #[arg(long, conflicts_with_all = ["markdown", "crd"])]
    figures: bool,
}

pub fn main(arguments: Arguments) -> CommandResult {
    let text = if arguments.markdown {
        reference_table()
    } else if arguments.figures {
        figures::reference_table()
    } else if arguments.crd {
        serde_json::to_string_pretty(&quorumbench_backend_kubernetes::crd::crd())?
    } else {
        serde_json::to_string_pretty(&json_schema())?
    };
    say(text.trim_end());
    Ok(())
}
