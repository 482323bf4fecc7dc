//! Serves the results volume and its metrics, read-only.

use std::{fs, net::Ipv4Addr, path::PathBuf, sync::Arc};

use axum::{
    Json, Router,
    extract::{self, State},
    http::StatusCode,
    routing::get,
};
use futures::future::join_all;
use quorumbench_listener::serve_http;
use quorumbench_publish::Exporter;
use tokio::net::TcpListener;

use super::{CloudState, Progress, RESULTS_PORT, files, folder, idle, pages, stored};
use crate::{Cluster, controller::Controller, kinds::TRIAL_LABEL};

const MAX_ARCHIVE_BYTES: usize = 1 << 30;

type Root = State<Arc<PathBuf>>;
type Name = extract::Path<String>;

/// Serves the metrics on `listener`, and the results on a loopback port of their own.
pub async fn serve(listener: TcpListener, controller: &Controller) -> anyhow::Result<()> {
    let root = controller.volume.clone();
    let schedule = controller.schedule.clone();
    let spokes = controller.spokes.clone();
    let metrics = Exporter::router(root.clone(), move |last_night| schedule.due(last_night))?;
    let metrics = metrics.route("/healthz", get(async || "ok"));
    let cloud = controller.cloud.clone();
    let cloud_state = async move |State(root): Root| {
        let idle = cloud.as_ref().and_then(|cloud| idle(&root, cloud));
        Json(CloudState {
            cloud,
            troubles: troubles(&spokes).await,
            idle,
        })
    };
    let results = Router::new()
        .route("/v1/cloud", get(cloud_state))
        .route("/v1/results", get(list))
        .route("/v1/results/{name}", get(progress))
        .route("/v1/results/{name}/archive", get(archive))
        .merge(pages::router())
        .with_state(Arc::new(root));
    let private = TcpListener::bind((Ipv4Addr::LOCALHOST, RESULTS_PORT)).await?;
    tokio::select! {
        never = serve_http(listener, metrics) => never,
        never = serve_http(private, results) => never,
    }
}

/// What keeps the hub from using the other clusters.
async fn troubles(spokes: &[Cluster]) -> Vec<String> {
    let answers = join_all(spokes.iter().map(|spoke| spoke.pods(TRIAL_LABEL))).await;
    answers
        .into_iter()
        .filter_map(|answer| Some(format!("{:#}", answer.err()?)))
        .collect()
}

async fn list(State(root): Root) -> Json<Vec<Progress>> {
    let brief = |(_, progress)| Progress {
        trials: Vec::new(),
        dashboards: Vec::new(),
        ..progress
    };
    Json(stored(&root).into_iter().map(brief).collect())
}

async fn progress(
    State(root): Root,
    extract::Path(name): Name,
) -> Result<Json<Progress>, StatusCode> {
    folder(&root, &name)
        .ok()
        .and_then(|folder| Progress::read(&folder))
        .map(Json)
        .ok_or(StatusCode::NOT_FOUND)
}

async fn archive(
    State(root): Root,
    extract::Path(name): Name,
) -> Result<Vec<u8>, (StatusCode, String)> {
    let folder = folder(&root, &name)
        .ok()
        .filter(|folder| folder.is_dir())
        .ok_or((StatusCode::NOT_FOUND, String::new()))?;
    let packed = tokio::task::spawn_blocking(move || {
        let mut tar = tar::Builder::new(Vec::new());
        for file in files(&folder)? {
            tar.append_file(&file, &mut fs::File::open(folder.join(&file))?)?;
            anyhow::ensure!(
                tar.get_ref().len() < MAX_ARCHIVE_BYTES,
                "these results are over 1 GiB"
            );
        }
        anyhow::Ok(tar.into_inner()?)
    });
    packed
        .await
        .unwrap_or_else(|error| Err(error.into()))
        .map_err(|error| (StatusCode::INTERNAL_SERVER_ERROR, format!("{error:#}")))
}
