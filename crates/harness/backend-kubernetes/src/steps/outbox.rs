//! Hands results to Argo, which copies them to the cloud's bucket when the step ends.

use std::{fs, path::Path};

use super::Steps;
use crate::volume;

/// The platform chart makes this folder an artifact.
const OUTBOX: &str = "/tmp/outbox";

impl Steps {
    /// The experiment's own files and those of one `run`, or of all, which makes up for any copy that failed.
    pub(super) fn send_to_bucket(&self, run: Option<&str>) -> anyhow::Result<()> {
        if self
            .backend
            .site
            .cloud
            .as_ref()
            .is_none_or(|cloud| cloud.bucket.is_none())
        {
            return Ok(());
        }
        let is_wanted = |file: &Path| match (file.strip_prefix("runs"), run) {
            (Ok(below), Some(run)) => below.starts_with(run),
            _ => true,
        };
        for file in volume::files(&self.folder)?
            .into_iter()
            .filter(|file| is_wanted(file))
        {
            let copy = Path::new(OUTBOX).join(&self.name).join(&file);
            copy.parent().map_or(Ok(()), fs::create_dir_all)?;
            fs::copy(self.folder.join(file), copy)?;
        }
        Ok(())
    }
}
