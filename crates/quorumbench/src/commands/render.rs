//! `quorumbench render`: prints a manifest whole, for `kubectl apply`.

use crate::{
    exit::{CommandResult, note, say},
    manifest::{self, ManifestArguments},
};

/// `kubectl apply` keeps a copy of the object, as JSON, in an annotation of at most this size.
const MAX_ANNOTATION_BYTES: usize = 256 << 10;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    manifest: ManifestArguments,
}

pub fn main(arguments: Arguments) -> CommandResult {
    let plans = manifest::plan(&arguments.manifest.file, &arguments.manifest.set)?;
    for plan in &plans {
        if plan.resolved_document().to_string().len() > MAX_ANNOTATION_BYTES {
            note(&format!(
                "warning: {} is too large for a plain `kubectl apply`; add `--server-side`",
                plan.name
            ));
        }
    }
    let documents: Vec<String> = plans.iter().map(|plan| plan.resolved_manifest()).collect();
    say(documents.join("---\n").trim_end_matches('\n'));
    Ok(())
}
