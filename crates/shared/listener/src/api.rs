//! What the control APIs of our validator and of the adapter share.

use axum::http::StatusCode;
use quorumbench_contract::Assignment;
use serde::Deserialize;

/// The ML-DSA keys of 1,000 validators take 2.6 MB, their other keys 1 MB, and the spec 1 MiB.
pub const MAX_BODY_BYTES: usize = 8 << 20;

pub type ApiError = (StatusCode, String);
pub type ApiResult<T> = Result<T, ApiError>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CommitsQuery {
    #[serde(default)]
    pub after: u64,
}

pub fn internal_error(error: impl std::fmt::Display) -> ApiError {
    (StatusCode::INTERNAL_SERVER_ERROR, format!("{error:#}"))
}

pub fn unprocessable(reason: String) -> ApiError {
    (StatusCode::UNPROCESSABLE_ENTITY, reason)
}

pub fn idle() -> ApiError {
    let advice = "this validator is idle; PUT /v1/assignment first";
    (StatusCode::CONFLICT, advice.into())
}

/// The same assignment may be sent again, so that the runner can retry.
pub fn already_assigned(own: &Assignment, offered: &Assignment) -> ApiResult<()> {
    if own == offered {
        return Ok(());
    }
    let conflict = format!("this validator has another assignment, in run {}", own.run);
    Err((StatusCode::CONFLICT, conflict))
}
