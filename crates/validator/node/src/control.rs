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

use crate::{NodeState, assignment, validator::Validator};

const HONOURS: [&str; 5] = ["protocol", "signatures", "transport", "storage", "stake"];

type NodeRef = State<Arc<NodeState>>;

pub(crate) fn router(node: Arc<NodeState>) -> Router {
    let router = Router::new()
        .route("/v1/info", get(info))
        .route("/v1/assignment", put(assign))
        .route("/v1/conditions", put(conditions))
        .route("/v1/status", get(status))
        .route("/v1/commits", get(commits))
        .route("/v1/probe", post(probe));
    require_token(router, &node.options.token)
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .route("/metrics", get(metrics))
        .with_state(node)
}

fn assigned(node: &NodeState) -> ApiResult<&Validator> {
    node.validator.get().ok_or_else(idle)
}

async fn info(State(node): NodeRef) -> ApiResult<Json<Info>> {
    Ok(Json(Info {
        contract: contract::VERSION,
        implementation: concat!("quorumbench ", env!("CARGO_PKG_VERSION")).into(),
        version: Some(env!("CARGO_PKG_VERSION").into()),
        honours: Some(HONOURS.map(String::from).into()),
        capabilities: [
            contract::EMULATION,
            contract::LINK_BANDWIDTH,
            contract::EXECUTION,
            contract::PROBE,
            contract::CONDITIONS,
            contract::LEADER_ORDER,
            contract::LEADER_DRAWS,
            contract::LEADER_REPUTATION,
            contract::STAGES,
        ]
        .map(String::from)
        .into(),
        peer_port: node.peer.tcp.local_addr().map_err(internal_error)?.port(),
        client_port: node.client.local_addr().map_err(internal_error)?.port(),
        run: node
            .validator
            .get()
            .map(|validator| validator.assignment.run.clone()),
    }))
}

async fn assign(State(node): NodeRef, Json(offered): Json<Assignment>) -> ApiResult<StatusCode> {
    // On a thread of its own, the work also finishes when the caller hangs up.
    let task = tokio::task::spawn_blocking(move || apply_assignment(&node, offered));
    task.await.map_err(internal_error)??;
    Ok(StatusCode::NO_CONTENT)
}

fn apply_assignment(node: &NodeState, offered: Assignment) -> ApiResult<()> {
    let _one_at_a_time = node.assigning.blocking_lock();
    if let Some(Validator { assignment, .. }) = node.validator.get() {
        return already_assigned(assignment, &offered);
    }
    let checked = assignment::check(offered).map_err(unprocessable)?;
    let path = node.options.data.join(saved::ASSIGNMENT);
    saved::save(&path, &checked.assignment).map_err(internal_error)?;
    node.start_validator(checked).map_err(internal_error)
}

async fn conditions(
    State(node): NodeRef,
    Json(conditions): Json<Conditions>,
) -> ApiResult<StatusCode> {
    let task = tokio::task::spawn_blocking(move || apply_conditions(&node, &conditions));
    task.await.map_err(internal_error)??;
    Ok(StatusCode::NO_CONTENT)
}

fn apply_conditions(node: &NodeState, conditions: &Conditions) -> ApiResult<()> {
    let _one_at_a_time = node.assigning.blocking_lock();
    let validator = assigned(node)?;
    conditions
        .check(&validator.assignment)
        .map_err(unprocessable)?;
    validator.set_conditions(conditions.clone());
    let path = node.options.data.join(saved::CONDITIONS);
    saved::save(&path, conditions).map_err(internal_error)
}

async fn status(State(node): NodeRef) -> ApiResult<Json<ValidatorStatus>> {
    Ok(Json(assigned(&node)?.status()))
}

async fn commits(
    State(node): NodeRef,
    Query(query): Query<CommitsQuery>,
) -> ApiResult<Json<Vec<OrderCheckpoint>>> {
    Ok(Json(assigned(&node)?.counters.commits_after(query.after)))
}

async fn probe(
    State(node): NodeRef,
    Json(request): Json<ProbeRequest>,
) -> ApiResult<Json<ProbeReport>> {
    let Validator {
        assignment, prober, ..
    } = assigned(&node)?;
    request
        .check(assignment.index, assignment.members.len())
        .map_err(unprocessable)?;
    Ok(Json(prober.probe(&request).await))
}

/// An idle validator has no series.
async fn metrics(State(node): NodeRef) -> impl IntoResponse {
    let page = node
        .validator
        .get()
        .map(|running| validator::page(&running.status()));
    (
        [(header::CONTENT_TYPE, CONTENT_TYPE)],
        page.unwrap_or_default().render(),
    )
}
