//! Hands results to Argo, which copies them to the cloud's bucket when the step ends.

use std::{fs, path::Path};

use super::Steps;
use crate::volume;

/// The platform chart makes this folder an artifact.
const OUTBOX: &str = "/tmp/outbox";

impl Steps {
    /// Sends the experiment's own files and those of one `run`. With `None` it sends all runs,
    /// which makes up for any earlier copy that failed.
    pub(super) fn send_to_bucket(&self, run: Option<&str>) -> anyhow::Result<()> {
        let cloud = self.backend.installation.cloud.as_ref();
        if cloud.is_none_or(|cloud| cloud.bucket.is_none()) {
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
            if let Some(parent) = copy.parent() {
                fs::create_dir_all(parent)?;
            }
            fs::copy(self.folder.join(file), copy)?;
        }
        Ok(())
    }
}
