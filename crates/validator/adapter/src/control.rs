//! The control API. Everything under `/v1` needs the run's token.

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::{self, DefaultBodyLimit, Query},
    http::{StatusCode, header},
    response::IntoResponse,
    routing::{get, post, put},
};
use quorumbench_contract::{
    self as contract, Assignment, Conditions, Info, OrderCheckpoint, ProbeReport, ProbeRequest,
    ValidatorStatus, saved,
};
use quorumbench_listener::{
    api::{
        ApiResult, CommitsQuery, MAX_BODY_BYTES, already_assigned, idle, internal_error,
        unprocessable,
    },
    require_token,
};
use quorumbench_metrics::{CONTENT_TYPE, validator};

use crate::{
    State,
    running::{self, Running},
};

type Shared = extract::State<Arc<State>>;

const CAPABILITIES: [&str; 4] = [
    contract::EMULATION,
    contract::LINK_BANDWIDTH,
    contract::PROBE,
    contract::CONDITIONS,
];

pub(crate) fn router(state: Arc<State>) -> Router {
    let router = Router::new()
        .route("/v1/info", get(info))
        .route("/v1/assignment", put(assign))
        .route("/v1/conditions", put(conditions))
        .route("/v1/status", get(status))
        .route("/v1/commits", get(commits))
        .route("/v1/probe", post(probe));
    require_token(router, &state.options.token)
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .route("/metrics", get(metrics))
        .with_state(state)
}

impl State {
    fn assigned(&self) -> ApiResult<&Running> {
        self.running.get().ok_or_else(idle)
    }
}

async fn info(state: Shared) -> ApiResult<Json<Info>> {
    Ok(Json(Info {
        contract: contract::VERSION,
        implementation: concat!("the adapter of quorumbench ", env!("CARGO_PKG_VERSION")).into(),
        version: Some(state.description.version.clone()),
        honours: Some(state.description.honours.clone()),
        capabilities: CAPABILITIES.map(String::from).into(),
        peer_port: state.peer.local_addr().map_err(internal_error)?.port(),
        client_port: state.client.local_addr().map_err(internal_error)?.port(),
        run: state.running.get().map(|it| it.assignment.run.clone()),
    }))
}

async fn assign(state: Shared, Json(offered): Json<Assignment>) -> ApiResult<StatusCode> {
    let mut engine = state.engine.lock();
    if let Some(running) = state.running.get() {
        already_assigned(&running.assignment, &offered)?;
        return Ok(StatusCode::NO_CONTENT);
    }
    running::check(&offered).map_err(unprocessable)?;
    engine.check(&offered).map_err(unprocessable)?;
    let path = state.options.data.join(saved::ASSIGNMENT);
    saved::save(&path, &offered).map_err(internal_error)?;
    let running = Running::start(&state, engine.as_mut(), offered).map_err(internal_error)?;
    state.running.get_or_init(|| running);
    Ok(StatusCode::NO_CONTENT)
}

async fn conditions(state: Shared, Json(conditions): Json<Conditions>) -> ApiResult<StatusCode> {
    // Saving waits for the disk, which must not hold up the relays.
    let task = tokio::task::spawn_blocking(move || {
        let _one_at_a_time = state.engine.lock();
        let running = state.assigned()?;
        conditions
            .check(&running.assignment)
            .map_err(unprocessable)?;
        if let Some(shaping) = &conditions.emulation {
            running.links.reshape(shaping.clone());
        }
        let path = state.options.data.join(saved::CONDITIONS);
        saved::save(&path, &conditions).map_err(internal_error)
    });
    task.await.map_err(internal_error)??;
    Ok(StatusCode::NO_CONTENT)
}

async fn status(state: Shared) -> ApiResult<Json<ValidatorStatus>> {
    let task = tokio::task::spawn_blocking(move || Ok(Json(state.assigned()?.status())));
    task.await.map_err(internal_error)?
}

async fn commits(
    state: Shared,
    query: Query<CommitsQuery>,
) -> ApiResult<Json<Vec<OrderCheckpoint>>> {
    Ok(Json(state.assigned()?.ledger.order_after(query.after)))
}

async fn probe(state: Shared, Json(request): Json<ProbeRequest>) -> ApiResult<Json<ProbeReport>> {
    let running = state.assigned()?;
    let Assignment { index, members, .. } = &running.assignment;
    request
        .check(*index, members.len())
        .map_err(unprocessable)?;
    Ok(Json(running.links.probe(&request).await))
}

/// An idle validator has no series.
async fn metrics(state: Shared) -> impl IntoResponse {
    let mut page = String::new();
    if let Ok(running) = state.assigned()
        && let Ok(Json(status)) = status(state.clone()).await
    {
        page = validator::page(&status).render();
        page += &running.engine_metrics().await.unwrap_or_default();
    }
    ([(header::CONTENT_TYPE, CONTENT_TYPE)], page)
}
