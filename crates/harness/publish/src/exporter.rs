//! Serves live trials and stored results to Prometheus.

use std::{
    collections::HashMap,
    net::SocketAddr,
    path::PathBuf,
    sync::Arc,
    time::{Duration, SystemTime},
};

use axum::{Router, extract::State, http::header, response::IntoResponse, routing::get};
use futures::future::join_all;
use quorumbench_metrics::{CONTENT_TYPE, Labels, Page, Relay};
use quorumbench_results::Results;
use quorumbench_runner::{
    LiveFile,
    archive::{self, ResultsFolder},
};
use tokio::sync::Mutex;

use crate::{Night, run_series};

/// Only the newest runs are exported, since each is a dozen series.
const MAX_RUNS: usize = 5_000;
/// Well within a scrape's timeout, so that one frozen validator does not hide the others.
const RELAY_TIMEOUT: Duration = Duration::from_millis(600);

/// Serves the results folders in one folder: `/metrics` has the trials under load, and
/// `/metrics/results` the finished runs, which are many and change seldom.
pub struct Exporter {
    root: PathBuf,
    http: reqwest::Client,
    /// The results of each folder, with the time at which their file was modified.
    cache: Mutex<HashMap<PathBuf, (SystemTime, Arc<Results>)>>,
    due: Box<dyn Fn(Option<i64>) -> Option<f64> + Send + Sync>,
}

impl Exporter {
    /// `due` says, from the end of the last night, when the next is overdue. Both are in Unix
    /// seconds.
    pub fn router(
        root: PathBuf,
        due: impl Fn(Option<i64>) -> Option<f64> + Send + Sync + 'static,
    ) -> anyhow::Result<Router> {
        let http = reqwest::Client::builder()
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none());
        let http = http.timeout(RELAY_TIMEOUT).build()?;
        let exporter = Arc::new(Self {
            root,
            http,
            cache: Mutex::default(),
            due: Box::new(due),
        });
        let live = async |State(exporter): State<Arc<Self>>| answer(exporter.live().await);
        let finished = async |State(exporter): State<Arc<Self>>| {
            answer(
                tokio::task::spawn_blocking(move || exporter.finished())
                    .await
                    .unwrap_or_default(),
            )
        };
        Ok(Router::new()
            .route("/metrics", get(live))
            .route("/metrics/results", get(finished))
            .with_state(exporter))
    }

    async fn live(&self) -> String {
        let mut page = Page::default();
        let mut relay = Relay::default();
        for trial in ResultsFolder::all(&self.root)
            .iter()
            .filter_map(|stored| LiveFile::read(&stored.folder))
        {
            trial.add_to(&mut page);
            let texts = join_all(
                trial
                    .relayed
                    .iter()
                    .map(|(address, _)| self.fetch(*address)),
            )
            .await;
            for (text, (_, labels)) in std::iter::zip(texts, &trial.relayed) {
                relay.add(&text.unwrap_or_default(), labels);
            }
        }
        page.render() + &relay.render()
    }

    async fn fetch(&self, address: SocketAddr) -> Option<String> {
        // The address comes from a file, which may have come from anywhere.
        if !address.ip().is_loopback() {
            return None;
        }
        self.http
            .get(format!("http://{address}/metrics"))
            .send()
            .await
            .ok()?
            .text()
            .await
            .ok()
    }

    fn finished(&self) -> String {
        let changed = |stored: ResultsFolder| {
            let time = stored
                .folder
                .join(archive::RESULTS)
                .metadata()
                .and_then(|file| file.modified());
            Some((time.ok()?, stored))
        };
        let mut folders: Vec<_> = ResultsFolder::all(&self.root)
            .into_iter()
            .filter_map(changed)
            .collect();
        folders.sort_by_key(|(changed, _)| std::cmp::Reverse(*changed));
        let mut page = Page::default();
        let mut runs_left = MAX_RUNS;
        let mut cache = self.cache.blocking_lock();
        let mut known = std::mem::take(&mut *cache);
        for (changed, ResultsFolder { name, folder }) in folders {
            let cached = known
                .remove(&folder)
                .filter(|(then, _)| *then == changed)
                .map(|(_, results)| results);
            let Some(results) = cached.or_else(|| archive::read(&folder).ok().map(Arc::new)) else {
                continue;
            };
            for run in results.runs.iter().rev().take(runs_left) {
                run_series::add(&mut page, &name, &results, run);
            }
            runs_left = runs_left.saturating_sub(results.runs.len());
            cache.insert(folder, (changed, results));
            if runs_left == 0 {
                break;
            }
        }
        if let Some(due) = (self.due)(Night::export(&self.root, &mut page)) {
            let help = "When the next night is overdue; infinite while none is scheduled.";
            page.add(
                "nightly_due_timestamp_seconds",
                help,
                &Labels::default(),
                due,
            );
        }
        page.render()
    }
}

fn answer(text: String) -> impl IntoResponse {
    ([(header::CONTENT_TYPE, CONTENT_TYPE)], text)
}
