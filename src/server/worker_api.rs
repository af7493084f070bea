//! The worker protocol over HTTP.

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::{DefaultBodyLimit, FromRequestParts, Path, State},
    http::{StatusCode, header::AUTHORIZATION, request::Parts},
    response::{IntoResponse, Response},
    routing::post,
};

use super::Authenticator;
use crate::{
    coordinator::{Coordinator, WorkerIdentity},
    protocol::{ATTEMPTS_PATH, Assignment, CLAIM_PATH, ControlError, MAX_REQUEST_BYTES, Reply, Report},
};

#[derive(Clone)]
struct Api {
    coordinator: Arc<Coordinator>,
    authenticator: Arc<dyn Authenticator>,
}

pub fn worker_api(coordinator: Arc<Coordinator>, authenticator: Arc<dyn Authenticator>) -> Router {
    Router::new()
        .route(CLAIM_PATH, post(claim))
        .route(&format!("{ATTEMPTS_PATH}/{{attempt}}"), post(report))
        .layer(DefaultBodyLimit::max(MAX_REQUEST_BYTES))
        .with_state(Api { coordinator, authenticator })
}

async fn claim(State(api): State<Api>, caller: WorkerIdentity) -> Result<Json<Option<Assignment>>, ControlError> {
    api.coordinator.claim(&caller).await.map(Json)
}

async fn report(
    State(api): State<Api>,
    caller: WorkerIdentity,
    Path(attempt): Path<u64>,
    Json(report): Json<Report>,
) -> Result<Json<Reply>, ControlError> {
    api.coordinator.report(&caller, attempt, report).await.map(Json)
}

impl FromRequestParts<Api> for WorkerIdentity {
    type Rejection = Response;

    async fn from_request_parts(request: &mut Parts, api: &Api) -> Result<Self, Response> {
        let token = request.headers.get(AUTHORIZATION).and_then(|header| header.to_str().ok()?.strip_prefix("Bearer "));
        let unauthorized = || (StatusCode::UNAUTHORIZED, "this needs the token of a worker's pod").into_response();
        api.authenticator.worker(token.ok_or_else(unauthorized)?).await.map_err(|error| match error {
            ControlError::Revoked => unauthorized(),
            other => other.into_response(),
        })
    }
}

impl IntoResponse for ControlError {
    fn into_response(self) -> Response {
        match self {
            Self::Revoked => (StatusCode::GONE, self.to_string()).into_response(),
            Self::Refused(why) => (StatusCode::BAD_REQUEST, why).into_response(),
            Self::Unavailable(why) => {
                // The reason may name the repository, which is not the tenant's to know.
                tracing::warn!("cannot serve a worker: {why}");
                (StatusCode::SERVICE_UNAVAILABLE, "try again").into_response()
            }
        }
    }
}
