//! The results service's pages: an index of experiments and nights, and their reports.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use axum::{
    Router,
    extract::{self, State},
    http::StatusCode,
    response::Html,
    routing::get,
};
use quorumbench_publish::{Night, REPORT};
use quorumbench_report::index::{self, Entry};

use super::{Progress, folder, stored};

/// Its state is the volume's root.
pub(super) fn router() -> Router<Arc<PathBuf>> {
    let index = async |State(root): State<Arc<PathBuf>>| Html(index(&root));
    Router::new()
        .route("/", get(index))
        .route("/reports/{name}", get(report))
}

fn index(root: &Path) -> String {
    let mut experiments = Vec::new();
    let mut nights = Vec::new();
    for (folder, progress) in stored(root) {
        match progress {
            Progress { runs: 0, .. } => {}
            Progress { nightly: true, .. } => nights.push(entry(&folder, progress)),
            _ => experiments.push(entry(&folder, progress)),
        }
    }
    index::render(&experiments, &nights)
}

fn entry(folder: &Path, progress: Progress) -> Entry {
    let comparison = Night::read(folder).map(|night| {
        let accepted = if night.accepted {
            " It was accepted."
        } else {
            ""
        };
        format!("Regressions: {}.{accepted}", night.regressions())
    });
    let findings = [
        progress.headline,
        progress.shortfall,
        progress.missed_requirements,
        comparison,
    ];
    Entry {
        report: (folder.join(REPORT).exists()).then(|| format!("reports/{}", progress.name)),
        name: progress.name,
        started_at: progress.started_at,
        runs_done: progress.done,
        runs_planned: progress.runs,
        findings: findings.into_iter().flatten().collect(),
    }
}

async fn report(
    State(root): State<Arc<PathBuf>>,
    extract::Path(name): extract::Path<String>,
) -> Result<Html<Vec<u8>>, StatusCode> {
    let folder = folder(&root, &name).map_err(|_| StatusCode::NOT_FOUND)?;
    let report = fs::read(folder.join(REPORT)).map_err(|_| StatusCode::NOT_FOUND)?;
    Ok(Html(report))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn the_index_parts_nights_from_experiments_and_links_only_reports_that_exist() {
        let volume = tempfile::tempdir().unwrap();
        for (name, nightly) in [("finished", false), ("running", false), ("monday", true)] {
            let folder = volume.path().join(name);
            fs::create_dir(&folder).unwrap();
            fs::write(folder.join("results.json"), "{}").unwrap();
            let progress = Progress {
                name: name.into(),
                runs: 2,
                nightly,
                headline: Some("<b>a wins".into()),
                ..Progress::default()
            };
            progress.save(&folder).unwrap();
            if name != "running" {
                fs::write(folder.join(REPORT), name).unwrap();
            }
        }
        let page = index(volume.path());
        let (experiments, nights) = page.split_once("<h2>Nights").unwrap();
        assert!(experiments.contains("href=\"reports/finished\""));
        assert!(experiments.contains("running") && !page.contains("reports/running"));
        assert!(nights.contains("href=\"reports/monday\"") && !experiments.contains("monday"));
        assert!(page.contains("&lt;b&gt;a wins") && !page.contains("<b>"));

        let root = Arc::new(volume.path().join("running"));
        let outside = report(State(root), extract::Path("../monday".into())).await;
        assert_eq!(outside.err(), Some(StatusCode::NOT_FOUND));
        let root = Arc::new(volume.path().to_owned());
        let found = report(State(root), extract::Path("monday".into())).await;
        assert_eq!(found.unwrap().0, b"monday");
    }
}
