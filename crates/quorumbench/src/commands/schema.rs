use quorumbench_experiment::manifest::{json_schema, reference_table};

use crate::exit::{Outcome, say};

#[derive(clap::Args)]
pub struct Arguments {
    /// Print a Markdown table of the fields instead
    #[arg(long)]
    markdown: bool,
}

pub fn main(arguments: Arguments) -> Outcome {
    let text = if arguments.markdown { reference_table() } else { serde_json::to_string_pretty(&json_schema())? };
    say(text.trim_end());
    Ok(())
}
