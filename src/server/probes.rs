//! Liveness and readiness.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use axum::{Router, http::StatusCode, routing::get};

/// `ready` stays set through a repository outage: workers are better served by an answer than by no endpoint.
pub fn probes(ready: Arc<AtomicBool>) -> Router {
    let readiness =
        async move || if ready.load(Ordering::Relaxed) { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
    Router::new().route("/healthz", get(async || StatusCode::OK)).route("/readyz", get(readiness))
}
