//! What a night adds to an experiment: one image throughout, and a comparison at the end.

use anyhow::ensure;
use quorumbench_machine::Environment;
use quorumbench_publish::Night;
use quorumbench_runner::RunRecord;

use super::{Steps, Work, state::State};
use crate::{installation::Image, nightly, volume::Progress, workflow::Request};

impl Steps {
    pub async fn plan_night(&self, request: Request, build: Environment) -> anyhow::Result<Work> {
        ensure!(
            !self.resumes,
            "parameter `resume`: a night starts afresh; leave it out"
        );
        nightly::check_plan(&request.plan()?)?;
        let settings = &self.backend.installation.nightly;
        nightly::prune(&self.volume, settings)?;
        let work = self.plan(request, build, |_, _| Ok(())).await?;
        let mut state = self.state()?;
        state.night_image = Some(Image {
            name: settings.image.clone(),
            pull_policy: settings.pull_policy.clone(),
        });
        state.save()?;
        Progress::update(&self.folder, |progress| progress.nightly = true)?;
        Ok(work)
    }

    /// Accepts the regressions of the night that the workflow's `resume` names.
    pub fn accept(&self) -> anyhow::Result<()> {
        let is_night = Progress::read(&self.folder).is_some_and(|progress| progress.nightly);
        ensure!(
            is_night,
            "there is no night named {}; see `quorumbench results list`",
            self.name
        );
        Night::accept(&self.folder)
    }

    /// Compares this night with the earlier ones, and fails on a regression.
    pub fn compare(&self, show: impl FnOnce(&str)) -> anyhow::Result<()> {
        // A night that was never planned has failed already, with its own reason.
        let Some(image) = self.state().ok().and_then(|state| state.night_image) else {
            return Ok(());
        };
        let night = nightly::judge(
            &self.volume,
            &self.folder,
            &image.name,
            &self.backend.installation.nightly,
        )?;
        let headline = night.comparison.headline();
        if !night.comparison.rows.is_empty() {
            Progress::update(&self.folder, |progress| {
                progress.headline = Some(headline.clone())
            })?;
        }
        self.send_to_bucket(None)?;
        show(&night.comparison.markdown());
        let advice = format!(
            "It stays reported until it is mended, or accepted with `quorumbench results accept {}`.",
            self.name
        );
        ensure!(night.regressions() == 0, "{headline} {advice}");
        Ok(())
    }
}

impl State {
    /// Once the tag has been looked up, the rest of the night takes that digest, wherever the tag
    /// moves.
    pub(super) fn pin_image(&mut self, record: &RunRecord) {
        let first = record
            .deployment
            .iter()
            .flat_map(|deployment| &deployment.validators)
            .next();
        let resolved = first
            .and_then(|validator| validator.image.clone())
            .filter(|name| name.contains('@'));
        if let Some((image, name)) = self.night_image.as_mut().zip(resolved)
            && image.pull_policy == "Always"
            && record.run.parameters.image.is_none()
            && !record.run.parameters.has_foreign_engine()
        {
            *image = Image {
                name,
                pull_policy: "IfNotPresent".into(),
            };
        }
    }
}
