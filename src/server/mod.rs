//! The operator's HTTP endpoints. Who a caller is, is for the [`Authenticator`] to say.

mod probes;
mod worker_api;

use async_trait::async_trait;
pub use probes::probes;
pub use worker_api::worker_api;

use crate::{coordinator::WorkerIdentity, protocol::ControlError};

#[async_trait]
pub trait Authenticator: Send + Sync {
    /// The worker that holds the bearer `token`. Revoked if it is no worker's.
    async fn worker(&self, token: &str) -> Result<WorkerIdentity, ControlError>;
}
