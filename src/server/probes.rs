//! What needs no token: liveness, readiness and metrics.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use async_trait::async_trait;
use axum::{
    Router,
    http::{StatusCode, header::CONTENT_TYPE},
    routing::get,
};

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

#[async_trait]
pub trait Exporter: Send + Sync {
    /// The metrics, in the OpenMetrics text format.
    async fn export(&self) -> String;
}

/// `ready` stays set through a repository outage: workers are better served by an answer than by no endpoint.
pub fn probes(ready: Arc<AtomicBool>, exporter: Arc<dyn Exporter>) -> Router {
    let readiness =
        async move || if ready.load(Ordering::Relaxed) { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
    let metrics = async move || ([(CONTENT_TYPE, OPEN_METRICS)], exporter.export().await);
    Router::new()
        .route("/healthz", get(async || StatusCode::OK))
        .route("/readyz", get(readiness))
        .route("/metrics", get(metrics))
}
