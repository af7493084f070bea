//! What a worker and the coordinator say to each other.
//!
//! A worker claims an [`Assignment`], sends [`Report`]s while it works, and ends with an [`Outcome`]. Every message
//! may be lost or repeated. [`Control`] carries them: over HTTPS from a pod, or by a call in `tranche run`.

mod assignment;
mod backoff;
mod invocation;
mod report;

pub use assignment::*;
use async_trait::async_trait;
pub use backoff::{backoff, persist};
pub use invocation::*;
pub use report::*;

/// Where a pod finds the worker API, the token that proves which pod it is, and the certificate to trust.
pub const URL_VARIABLE: &str = "TRANCHE_URL";
pub const TOKEN_FILE_VARIABLE: &str = "TRANCHE_TOKEN_FILE";
pub const CA_FILE_VARIABLE: &str = "TRANCHE_CA_FILE";

/// `POST` with no body. The answer is an [`Assignment`], or `null`.
pub const CLAIM_PATH: &str = "/v1/claim";
/// `POST` a [`Report`] to `/v1/attempts/{attempt}`. The answer is a [`Reply`].
pub const ATTEMPTS_PATH: &str = "/v1/attempts";

/// The largest request that the worker API takes.
pub const MAX_REQUEST_BYTES: usize = 32 << 20;

/// The most that the job context may hold, as JSON.
pub const MAX_CONTEXT_BYTES: usize = 32 << 10;

/// How often a worker reports while it works. Each report is its heartbeat, and the answer says when to stop.
pub const REPORT_INTERVAL: std::time::Duration = std::time::Duration::from_millis(500);

#[async_trait]
pub trait Control: Send + Sync {
    /// The attempt that this worker is to run, or `None` when it should exit. Claiming again gives the same
    /// attempt until that is finished, and then, with `reusePods`, the next.
    async fn claim(&self) -> Result<Option<Assignment>, ControlError>;

    async fn report(&self, attempt: u64, report: Report) -> Result<Reply, ControlError>;
}

#[derive(Debug, thiserror::Error)]
pub enum ControlError {
    /// The attempt is over or is another worker's, so this one must stop at once. HTTP 401, 403 and 410.
    #[error("this worker no longer holds its attempt")]
    Revoked,
    /// The same request would be refused again. Other HTTP 4xx, except 408 and 429.
    #[error("the operator refused the request: {0}")]
    Refused(String),
    /// The operator or its repository is away: keep working, and ask again.
    #[error("cannot reach the operator: {0}")]
    Unavailable(String),
}
