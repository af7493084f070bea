//! Asks the API server who holds a token, and what RBAC lets them see.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use async_trait::async_trait;
use k8s_openapi::api::{
    authentication::v1::{TokenReview, TokenReviewSpec, UserInfo},
    authorization::v1::{ResourceAttributes, SubjectAccessReview, SubjectAccessReviewSpec},
};
use kube::{Api, Client, Resource, api::ListParams};
use tokio::sync::Mutex;

use super::controller::{Guarded, api_in};
use crate::{
    api::{BatchJob, digest},
    server::{Permission, Refusal, Tenancy},
};

/// How long a right that has been taken away may still work.
const GRANT_LIFETIME: Duration = Duration::from_secs(10);
const TIMEOUT: Duration = Duration::from_secs(10);

/// The token's digest, the namespace and the permission.
type Grant = (String, Option<String>, Permission);

pub(super) struct AccessReviewer {
    client: Client,
    /// The namespaces that the operator may look into. None stands for all.
    watched: Vec<Option<String>>,
    granted: Mutex<HashMap<Grant, Instant>>,
}

#[async_trait]
impl Tenancy for AccessReviewer {
    async fn authorize(&self, token: &str, namespace: Option<&str>, permission: Permission) -> Result<(), Refusal> {
        let grant = (digest(token, 64), namespace.map(str::to_owned), permission);
        if self.granted.lock().await.get(&grant).is_some_and(|since| since.elapsed() < GRANT_LIFETIME) {
            return Ok(());
        }
        let user = self.holder(token).await?;
        self.require(&user, namespace, Permission::BatchJobs).await?;
        if permission != Permission::BatchJobs {
            self.require(&user, namespace, permission).await?;
        }
        let mut granted = self.granted.lock().await;
        granted.retain(|_, since| since.elapsed() < GRANT_LIFETIME);
        granted.insert(grant, Instant::now());
        Ok(())
    }

    async fn batch_jobs(&self, namespace: Option<&str>) -> Result<Vec<BatchJob>, Refusal> {
        let mut jobs = Vec::new();
        for watched in &self.watched {
            let api = match (namespace, watched) {
                (Some(asked), Some(watched)) if asked != watched => continue,
                (Some(asked), _) => Api::namespaced(self.client.clone(), asked),
                (None, _) => api_in::<Guarded>(&self.client, watched),
            };
            // The API server's cache will do.
            jobs.extend(
                ask(api.list(&ListParams::default().match_any())).await?.into_iter().filter_map(|job| job.0.ok()),
            );
        }
        Ok(jobs)
    }
}

impl AccessReviewer {
    pub fn new(client: Client, watched: Vec<Option<String>>) -> Self {
        Self { client, watched, granted: Mutex::default() }
    }

    /// With no audience named, only a token meant for the API server passes. A worker's is not.
    async fn holder(&self, token: &str) -> Result<UserInfo, Refusal> {
        let spec = TokenReviewSpec { audiences: None, token: Some(token.to_owned()) };
        let (reviews, review) = (Api::all(self.client.clone()), TokenReview { spec, ..Default::default() });
        let status = ask(reviews.create(&Default::default(), &review)).await?.status;
        status
            .filter(|status| status.authenticated == Some(true))
            .and_then(|it| it.user)
            .ok_or(Refusal::Unauthenticated)
    }

    async fn require(&self, user: &UserInfo, namespace: Option<&str>, permission: Permission) -> Result<(), Refusal> {
        let (group, resource, subresource) = match permission {
            Permission::BatchJobs => (BatchJob::group(&()), "batchjobs", None),
            Permission::DeadLetters => (BatchJob::group(&()), "batchjobs", Some("deadletters")),
            Permission::Logs => ("".into(), "pods", Some("log")),
        };
        let attributes = ResourceAttributes {
            verb: Some("get".to_owned()),
            group: Some(group.into_owned()),
            resource: Some(resource.to_owned()),
            subresource: subresource.map(str::to_owned),
            namespace: namespace.map(str::to_owned),
            ..Default::default()
        };
        let UserInfo { username, uid, groups, extra } = user.clone();
        let resource_attributes = Some(attributes);
        let spec =
            SubjectAccessReviewSpec { user: username, uid, groups, extra, resource_attributes, ..Default::default() };
        let (reviews, review) = (Api::all(self.client.clone()), SubjectAccessReview { spec, ..Default::default() });
        if ask(reviews.create(&Default::default(), &review)).await?.status.is_some_and(|status| status.allowed) {
            return Ok(());
        }
        let what = subresource.map_or(resource.to_owned(), |subresource| format!("{resource}/{subresource}"));
        let place = namespace.map_or("all namespaces".to_owned(), |name| format!("namespace {name:?}"));
        Err(Refusal::Forbidden(format!(
            "{} may not get {what} in {place}",
            user.username.as_deref().unwrap_or_default()
        )))
    }
}

async fn ask<T>(request: impl Future<Output = kube::Result<T>>) -> Result<T, Refusal> {
    let failed = |why: &dyn std::fmt::Display| Refusal::Unavailable(format!("the API server failed: {why}"));
    tokio::time::timeout(TIMEOUT, request).await.map_err(|late| failed(&late))?.map_err(|error| failed(&error))
}
