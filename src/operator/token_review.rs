//! Tells which worker a bearer token belongs to.
//!
//! A pod's token stays valid for a while after the pod has ended, so this proves only who is calling. Whether that
//! pod still holds an attempt is checked in the repository, on every call.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use async_trait::async_trait;
use k8s_openapi::api::{
    authentication::v1::{TokenReview, TokenReviewSpec},
    core::v1::Pod,
};
use kube::{Api, Client};
use tokio::sync::Mutex;

use super::job::{TOKEN_AUDIENCE, WorkerLabels};
use crate::{api::digest, coordinator::WorkerIdentity, plan::Claimant, protocol::ControlError, server::Authenticator};

/// How long a token that is no longer used is remembered. One in use stays, so that workers outlast an outage of
/// the API server; the kubelet replaces it within the hour.
const IDLE: Duration = Duration::from_secs(120);
const LIFETIME: Duration = Duration::from_secs(3600);
const REVIEW_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) struct TokenReviewer {
    client: Client,
    known: Mutex<HashMap<String, Known>>,
}

struct Known {
    identity: WorkerIdentity,
    reviewed: Instant,
    used: Instant,
}

impl Known {
    fn is_fresh(&self) -> bool {
        self.used.elapsed() < IDLE && self.reviewed.elapsed() < LIFETIME
    }
}

#[async_trait]
impl Authenticator for TokenReviewer {
    async fn worker(&self, token: &str) -> Result<WorkerIdentity, ControlError> {
        let key = digest(token, 64);
        if let Some(known) = self.known.lock().await.get_mut(&key).filter(|known| known.is_fresh()) {
            known.used = Instant::now();
            return Ok(known.identity.clone());
        }
        let unavailable =
            |why: &dyn std::fmt::Display| ControlError::Unavailable(format!("cannot review a token: {why}"));
        let reviewed =
            tokio::time::timeout(REVIEW_TIMEOUT, self.review(token)).await.map_err(|late| unavailable(&late))?;
        let identity = reviewed.map_err(|error| unavailable(&error))?.ok_or(ControlError::Revoked)?;
        let mut known = self.known.lock().await;
        known.retain(|_, known| known.is_fresh());
        known.insert(key, Known { identity: identity.clone(), reviewed: Instant::now(), used: Instant::now() });
        Ok(identity)
    }
}

impl TokenReviewer {
    pub fn new(client: Client) -> Self {
        Self { client, known: Mutex::default() }
    }

    async fn review(&self, token: &str) -> kube::Result<Option<WorkerIdentity>> {
        let spec = TokenReviewSpec { audiences: Some(vec![TOKEN_AUDIENCE.to_owned()]), token: Some(token.to_owned()) };
        let review = TokenReview { spec, ..Default::default() };
        let review = Api::<TokenReview>::all(self.client.clone()).create(&Default::default(), &review).await?;
        let Some((namespace, claimant)) = bound_pod(review) else { return Ok(None) };
        let pod = Api::<Pod>::namespaced(self.client.clone(), &namespace).get_metadata_opt(&claimant.name).await?;
        let pod = pod.map(|pod| pod.metadata).filter(|pod| pod.uid.as_ref() == Some(&claimant.uid));
        Ok(pod.as_ref().and_then(WorkerLabels::of).map(|labels| WorkerIdentity {
            namespace,
            repository: labels.repository.to_owned(),
            instance_id: labels.instance_id,
            worker: labels.worker,
            claimant,
        }))
    }
}

/// The namespace and pod of a token that is valid, is meant for Tranche, and is bound to a pod.
fn bound_pod(review: TokenReview) -> Option<(String, Claimant)> {
    let status = review.status.filter(|status| status.authenticated == Some(true))?;
    status.audiences?.iter().find(|audience| *audience == TOKEN_AUDIENCE)?;
    let user = status.user?;
    let (namespace, _) = user.username.as_ref()?.strip_prefix("system:serviceaccount:")?.split_once(':')?;
    let extra = |key: &str| user.extra.as_ref()?.get(&format!("authentication.kubernetes.io/{key}"))?.first().cloned();
    Some((namespace.to_owned(), Claimant { uid: extra("pod-uid")?, name: extra("pod-name")? }))
}
