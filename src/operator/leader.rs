//! Leader election on a Lease.
//!
//! It only saves work: a leader that wrongly believes it still leads is fenced by the runs' revisions. Expiry is
//! judged on each replica's own clock, from when it last saw the Lease change.

use std::time::Duration;

use k8s_openapi::{
    api::coordination::v1::{Lease, LeaseSpec},
    apimachinery::pkg::apis::meta::v1::MicroTime,
    jiff::Timestamp,
};
use kube::{Api, Client, api::ObjectMeta};
use tokio::time::{Instant, sleep, timeout};

use super::Settings;

const LEASE: Duration = Duration::from_secs(10);
/// Shorter than the Lease, so that a leader that is cut off steps down before another takes over.
const STEP_DOWN: Duration = Duration::from_secs(7);
const RENEW: Duration = Duration::from_secs(2);
const CAMPAIGN: Duration = Duration::from_millis(500);

pub(super) struct Elector {
    leases: Api<Lease>,
    name: String,
    identity: String,
}

/// The Lease's version, and when this replica first saw it.
type Sighting = Option<(Option<String>, Instant)>;

impl Elector {
    pub fn new(client: Client, settings: &Settings) -> Self {
        Self {
            leases: Api::namespaced(client, &settings.namespace),
            name: settings.name.clone(),
            identity: settings.pod_name.clone(),
        }
    }

    /// Waits to be elected, then runs `work` for as long as this replica leads.
    pub async fn lead(&self, work: impl Future<Output = ()>) {
        let mut sighting = None;
        while self.try_hold(&mut sighting).await != Some(true) {
            sleep(CAMPAIGN).await;
        }
        tracing::info!("leading");
        let renew = async {
            let mut renewed = Instant::now();
            while renewed.elapsed() < STEP_DOWN {
                sleep(RENEW).await;
                let asked = Instant::now();
                match self.try_hold(&mut sighting).await {
                    Some(true) => renewed = asked,
                    Some(false) => break,
                    None => {}
                }
            }
        };
        tokio::select! {
            () = work => {}
            () = renew => tracing::warn!("no longer leading"),
        }
    }

    /// Frees the Lease if this replica has it. If that fails, it expires.
    pub async fn resign(&self) {
        let resign = async {
            let mut lease = self.leases.get(&self.name).await.ok()?;
            lease.spec.as_mut()?.holder_identity.take_if(|holder| *holder == self.identity)?;
            self.leases.replace(&self.name, &Default::default(), &lease).await.ok()
        };
        let _ = timeout(RENEW, resign).await;
    }

    /// Whether this replica now holds the Lease; None if that is not known.
    async fn try_hold(&self, sighting: &mut Sighting) -> Option<bool> {
        match timeout(RENEW, self.hold(sighting)).await.ok()? {
            Ok(is_held) => Some(is_held),
            Err(kube::Error::Api(status)) if status.is_conflict() || status.is_already_exists() => None,
            Err(error) => {
                tracing::warn!("cannot reach the Lease: {error}");
                None
            }
        }
    }

    async fn hold(&self, sighting: &mut Sighting) -> kube::Result<bool> {
        let existing = self.leases.get_opt(&self.name).await?;
        let metadata = ObjectMeta { name: Some(self.name.clone()), ..Default::default() };
        let mut lease = existing.unwrap_or(Lease { metadata, spec: None });
        let (version, spec) = (lease.metadata.resource_version.clone(), lease.spec.take().unwrap_or_default());
        sighting.take_if(|(seen, _)| *seen != version);
        let (_, since) = sighting.get_or_insert((version.clone(), Instant::now()));
        let is_ours = spec.holder_identity.as_ref() == Some(&self.identity);
        if !is_ours && spec.holder_identity.is_some() && since.elapsed() < LEASE {
            return Ok(false);
        }
        let now = Some(MicroTime(Timestamp::now()));
        lease.spec = Some(LeaseSpec {
            holder_identity: Some(self.identity.clone()),
            lease_duration_seconds: Some(LEASE.as_secs() as i32),
            acquire_time: if is_ours { spec.acquire_time } else { now.clone() },
            renew_time: now,
            ..Default::default()
        });
        match version {
            Some(_) => self.leases.replace(&self.name, &Default::default(), &lease).await?,
            None => self.leases.create(&Default::default(), &lease).await?,
        };
        Ok(true)
    }
}
