use quorumbench_experiment::manifest::{json_schema, reference_table};

use crate::exit::{Outcome, say};

#[derive(clap::Args)]
pub struct Arguments {
    /// Print a Markdown table of the fields instead
    #[arg(long)]
    markdown: bool,
    /// Print the Kubernetes CustomResourceDefinition instead
    #[arg(long, conflicts_with = "markdown")]
    crd: bool,
}

pub fn main(arguments: Arguments) -> Outcome {
    let schema = if arguments.crd { quorumbench_cluster::crd::crd() } else { json_schema() };
    let text = if arguments.markdown { reference_table() } else { serde_json::to_string_pretty(&schema)? };
    say(text.trim_end());
    Ok(())
}
