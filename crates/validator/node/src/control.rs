//! The control API. Everything under `/v1` needs the run's token.

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::{DefaultBodyLimit, Query, State},
    http::{StatusCode, header},
    response::IntoResponse,
    routing::{get, post, put},
};
use quorumbench_contract::{
    self as contract, Assignment, Conditions, Info, OrderCheckpoint, ProbeReport, ProbeRequest,
    ValidatorStatus,
};
use quorumbench_listener::require_token;
use quorumbench_metrics::{CONTENT_TYPE, validator};
use serde::Deserialize;

use crate::{Shared, assignment, validator::Validator};

type Node = State<Arc<Shared>>;
type Answer<T> = Result<T, (StatusCode, String)>;

pub(crate) fn router(node: Arc<Shared>) -> Router {
    let router = Router::new()
        .route("/v1/info", get(info))
        .route("/v1/assignment", put(assign))
        .route("/v1/conditions", put(conditions))
        .route("/v1/status", get(status))
        .route("/v1/commits", get(commits))
        .route("/v1/probe", post(probe));
    require_token(router, &node.options.token)
        // The ML-DSA keys of 1,000 validators take 2.6 MB.
        .layer(DefaultBodyLimit::max(4 << 20))
        .route("/metrics", get(metrics))
        .with_state(node)
}

fn broken(error: impl std::fmt::Display) -> (StatusCode, String) {
    (StatusCode::INTERNAL_SERVER_ERROR, format!("{error:#}"))
}

fn assigned(node: &Shared) -> Answer<&Validator> {
    node.validator.get().ok_or((
        StatusCode::CONFLICT,
        "this validator is idle; PUT /v1/assignment first".into(),
    ))
}

async fn info(State(node): Node) -> Answer<Json<Info>> {
    Ok(Json(Info {
        contract: contract::VERSION,
        implementation: concat!("quorumbench ", env!("CARGO_PKG_VERSION")).into(),
        capabilities: [
            contract::EMULATION,
            contract::PROBE,
            contract::CONDITIONS,
            contract::LEADER_ORDER,
        ]
        .map(String::from)
        .into(),
        peer_port: node.peer.tcp.local_addr().map_err(broken)?.port(),
        client_port: node.client.local_addr().map_err(broken)?.port(),
        run: node
            .validator
            .get()
            .map(|validator| validator.assignment.run.clone()),
    }))
}

async fn assign(State(node): Node, Json(offered): Json<Assignment>) -> Answer<StatusCode> {
    // On a thread of its own, the work also finishes when the caller hangs up.
    let assigning = tokio::task::spawn_blocking(move || {
        let _one_at_a_time = node.assigning.blocking_lock();
        if let Some(Validator { assignment, .. }) = node.validator.get() {
            let conflict = format!(
                "this validator has another assignment, in run {}",
                assignment.run
            );
            return if *assignment == offered {
                Ok(())
            } else {
                Err((StatusCode::CONFLICT, conflict))
            };
        }
        let checked = assignment::check(offered)
            .map_err(|reason| (StatusCode::UNPROCESSABLE_ENTITY, reason))?;
        assignment::save(
            &node.options.data.join(assignment::ASSIGNMENT),
            &checked.assignment,
        )
        .map_err(broken)?;
        node.take_up(checked).map_err(broken)
    });
    assigning
        .await
        .map_err(broken)?
        .map(|()| StatusCode::NO_CONTENT)
}

async fn conditions(State(node): Node, Json(conditions): Json<Conditions>) -> Answer<StatusCode> {
    let changing = tokio::task::spawn_blocking(move || {
        let _one_at_a_time = node.assigning.blocking_lock();
        let validator = assigned(&node)?;
        assignment::check_conditions(&conditions, &validator.assignment)
            .map_err(|reason| (StatusCode::UNPROCESSABLE_ENTITY, reason))?;
        validator.set_conditions(conditions.clone());
        assignment::save(&node.options.data.join(assignment::CONDITIONS), &conditions)
            .map_err(broken)
    });
    changing
        .await
        .map_err(broken)?
        .map(|()| StatusCode::NO_CONTENT)
}

async fn status(State(node): Node) -> Answer<Json<ValidatorStatus>> {
    Ok(Json(assigned(&node)?.status()))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct After {
    #[serde(default)]
    after: u64,
}

async fn commits(
    State(node): Node,
    Query(After { after }): Query<After>,
) -> Answer<Json<Vec<OrderCheckpoint>>> {
    Ok(Json(assigned(&node)?.counters.commits_after(after)))
}

async fn probe(State(node): Node, Json(request): Json<ProbeRequest>) -> Answer<Json<ProbeReport>> {
    let Validator {
        assignment, prober, ..
    } = assigned(&node)?;
    request
        .check(assignment.index, assignment.members.len())
        .map_err(|reason| (StatusCode::UNPROCESSABLE_ENTITY, reason))?;
    Ok(Json(prober.probe(&request).await))
}

/// An idle validator has no series.
async fn metrics(State(node): Node) -> impl IntoResponse {
    let page = node
        .validator
        .get()
        .map(|running| validator::page(&running.status()));
    (
        [(header::CONTENT_TYPE, CONTENT_TYPE)],
        page.unwrap_or_default().render(),
    )
}
