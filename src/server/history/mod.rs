//! The history, as the dashboard and the command line see it.
//!
//! Whatever is asked is a [`Query`], which names its namespace and the permission that it takes. [`History::ask`] is
//! the only way to an answer, so no page or endpoint can forget the check.

mod api;
pub mod queries;

use std::sync::Arc;

pub use api::{Gate, TOKEN_HEADER, history_api};
pub(super) use api::{TOKEN_COOKIE, token_of};
use async_trait::async_trait;
use axum::http::StatusCode;
use serde::{Serialize, de::DeserializeOwned};

use crate::{
    api::BatchJob,
    repository::{Repository, RepositoryError},
};

/// What a caller must be allowed to `get` in a namespace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Permission {
    BatchJobs,
    /// They hold the records themselves.
    DeadLetters,
    Logs,
}

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("this needs a Kubernetes token that the cluster accepts")]
    Unauthenticated,
    #[error("{0}")]
    Forbidden(String),
    #[error("{0}")]
    NotFound(String),
    #[error("{0}")]
    Unavailable(String),
}

impl Refusal {
    pub fn status(&self) -> StatusCode {
        match self {
            Self::Unauthenticated => StatusCode::UNAUTHORIZED,
            Self::Forbidden(_) => StatusCode::FORBIDDEN,
            Self::NotFound(_) => StatusCode::NOT_FOUND,
            Self::Unavailable(_) => StatusCode::SERVICE_UNAVAILABLE,
        }
    }
}

impl From<RepositoryError> for Refusal {
    fn from(error: RepositoryError) -> Self {
        Self::Unavailable(error.to_string())
    }
}

/// What the history needs of the cluster that it is served on.
#[async_trait]
pub trait Tenancy: Send + Sync {
    /// With no namespace, the permission must hold in all of them.
    async fn authorize(&self, token: &str, namespace: Option<&str>, permission: Permission) -> Result<(), Refusal>;

    async fn batch_jobs(&self, namespace: Option<&str>) -> Result<Vec<BatchJob>, Refusal>;
}

/// Carries a query to an operator.
#[async_trait]
pub trait Transport: Send + Sync {
    /// The body of the answer to `GET path`.
    async fn get(&self, path: &str) -> Result<String, Refusal>;
}

/// Where answers come from.
#[derive(Clone)]
pub struct Archive {
    pub repository: Arc<Repository>,
    /// None where there is no cluster.
    pub tenancy: Option<Arc<dyn Tenancy>>,
}

#[derive(Clone)]
pub enum History {
    /// For one who has the repository's URL, and so may see all of it.
    Open(Arc<Repository>),
    /// In the operator, for the bearer of `token`.
    Guarded {
        repository: Arc<Repository>,
        tenancy: Arc<dyn Tenancy>,
        token: String,
    },
    Remote(Arc<dyn Transport>),
}

pub trait Query: Serialize + DeserializeOwned + Send + Sync + 'static {
    /// The end of its path. Its fields are the query string.
    const NAME: &str;
    const PERMISSION: Permission = Permission::BatchJobs;
    type Answer: Serialize + DeserializeOwned + Send;

    /// None asks about all namespaces.
    fn namespace(&self) -> Option<&str>;

    fn answer(&self, archive: &Archive) -> impl Future<Output = Result<Self::Answer, Refusal>> + Send;
}

impl History {
    pub async fn ask<Q: Query>(&self, query: &Q) -> Result<Q::Answer, Refusal> {
        match self {
            Self::Open(repository) => query.answer(&Archive { repository: repository.clone(), tenancy: None }).await,
            Self::Guarded { repository, tenancy, token } => {
                let archive = Archive { repository: repository.clone(), tenancy: Some(tenancy.clone()) };
                let answer = async {
                    tenancy.authorize(token, query.namespace(), Q::PERMISSION).await?;
                    query.answer(&archive).await
                };
                answer.await.map_err(conceal)
            }
            Self::Remote(transport) => {
                let unreadable = |error: &dyn std::fmt::Display| {
                    Refusal::Unavailable(format!(
                        "cannot talk to the operator, which may be of another version: {error}"
                    ))
                };
                let fields = serde_urlencoded::to_string(query).map_err(|error| unreadable(&error))?;
                let body = transport.get(&format!("{}/{}?{fields}", api::PATH, Q::NAME)).await?;
                serde_json::from_str(&body).map_err(|error| unreadable(&error))
            }
        }
    }
}

/// Why there is no answer may name the repository, which is not the tenant's to know.
fn conceal(refusal: Refusal) -> Refusal {
    let Refusal::Unavailable(why) = refusal else { return refusal };
    tracing::warn!("cannot serve the history: {why}");
    Refusal::Unavailable("the history cannot be read just now; the operator's log says why".to_owned())
}
