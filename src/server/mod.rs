//! HTTP endpoints. Who a caller is, is for the [`Authenticator`] and the [`Tenancy`] to say.

mod dashboard;
mod history;
mod limits;
mod probes;
mod worker_api;

use std::{net::SocketAddr, sync::Arc};

use async_trait::async_trait;
use axum::{
    Router,
    extract::{Request, connect_info::IntoMakeServiceWithConnectInfo},
    http::{StatusCode, header::HOST, uri::Authority},
    middleware::{Next, from_fn},
    response::{IntoResponse, Response},
};
pub use history::{History, Permission, Refusal, TOKEN_HEADER, Tenancy, Transport, queries};
pub use probes::{Exporter, probes};
pub use worker_api::worker_api;

use self::{dashboard::dashboard, history::Gate, limits::limited};
use crate::{
    coordinator::{Coordinator, WorkerIdentity},
    protocol::ControlError,
    repository::Repository,
};

#[async_trait]
pub trait Authenticator: Send + Sync {
    /// The worker that holds the bearer `token`. Revoked if it is no worker's.
    async fn worker(&self, token: &str) -> Result<WorkerIdentity, ControlError>;
}

/// All that the operator serves over TLS. `reading` has connections of its own, so that people never hold workers up.
pub fn for_cluster(
    coordinator: Arc<Coordinator>,
    authenticator: Arc<dyn Authenticator>,
    reading: Repository,
    tenancy: Arc<dyn Tenancy>,
) -> IntoMakeServiceWithConnectInfo<Router, SocketAddr> {
    let gate = Gate::ByToken(Arc::new(reading), tenancy);
    let people = limited(history::history_api(gate.clone()).merge(dashboard(gate)), limits::PEOPLE);
    let workers = limited(worker_api(coordinator, authenticator), limits::WORKERS);
    workers.merge(people).into_make_service_with_connect_info()
}

/// The dashboard of `tranche ui`, to be served on the loopback address.
pub fn for_one_person(history: History) -> Router {
    dashboard(Gate::Fixed(history)).layer(from_fn(refuse_other_hosts))
}

/// A web site could otherwise read the pages, by pointing its own name at the loopback address.
async fn refuse_other_hosts(request: Request, next: Next) -> Response {
    let host = request.headers().get(HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    match host.as_ref().map(Authority::host) {
        Some("127.0.0.1" | "localhost") => next.run(request).await,
        _ => (StatusCode::MISDIRECTED_REQUEST, "this is served only as 127.0.0.1 or localhost").into_response(),
    }
}
