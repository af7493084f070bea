//! Workers as Kubernetes Jobs.

use std::{
    collections::{BTreeMap, HashMap},
    time::{Duration, Instant},
};

use async_trait::async_trait;
use k8s_openapi::{
    api::{batch::v1::Job, core::v1::Event},
    jiff::Timestamp,
};
use kube::{
    Api, Resource, ResourceExt,
    api::{DeleteParams, ListParams, ObjectMeta},
};
use tokio::sync::Mutex;

use super::{controller::Controller, held_pods, job::JobBuilder, pod_state};
use crate::{
    api::{BatchJob, BatchJobSpec},
    coordinator::Launcher,
    plan::{Definition, Launch, Observed, Owner, PodState, Run, Worker, WorkerId},
};

/// A Job or pod that has not started after this long has its Events read, and read again this often.
pub(super) const DIAGNOSE_EVERY: Duration = Duration::from_secs(2);
/// Workers that wait together mostly wait for one reason.
const MAX_DIAGNOSED: usize = 2;

/// The latest warning about each object that was slow to start, by UID, and when it was looked up.
pub(super) type Warnings = Mutex<HashMap<String, (Instant, Option<String>)>>;

pub(super) struct JobLauncher<'a> {
    pub controller: &'a Controller,
    pub namespace: &'a str,
    /// The BatchJob, and the spec that has its connections. None once it is gone.
    pub owner: Option<(&'a BatchJob, &'a BatchJobSpec)>,
}

#[async_trait]
impl Launcher for JobLauncher<'_> {
    async fn observe(&self, instance_id: i64) -> Observed {
        let mut pods = self.controller.pods.of(self.namespace, instance_id);
        pods.sort_by_key(|(_, pod)| pod.creation_timestamp());
        let mut workers = BTreeMap::new();
        let mut slow = Vec::new();
        let jobs = self.controller.jobs.of(self.namespace, instance_id);
        for (id, job) in jobs.iter().cloned() {
            let own: Vec<_> = pods.iter().filter(|(worker, _)| *worker == id).map(|(_, pod)| pod).collect();
            let mut worker = Worker {
                pods: own.iter().map(|pod| pod_state::view(pod)).collect(),
                state: pod_state::of_job(&job),
                is_busy: own.iter().any(|pod| pod_state::is_busy(pod)),
            };
            if worker.state == PodState::Queued {
                // Its pods are on their way out, and that is no fault.
                worker.pods.retain(|pod| pod.state == PodState::Running);
            }
            let newest = own.last().map_or(&job.metadata, |pod| &pod.metadata);
            let state = worker.pods.last_mut().map_or(&mut worker.state, |pod| &mut pod.state);
            if *state == PodState::Starting && slow.len() < MAX_DIAGNOSED && is_slow(newest) {
                slow.push(id);
                *state = self.warning_about(newest).await.map_or(PodState::Starting, PodState::Blocked);
            }
            workers.insert(id, worker);
        }
        held_pods::observe(&self.controller.operator.client, &jobs, &pods, &mut workers).await;
        Observed { workers, listening_since: self.controller.uptime.since(), ..Observed::default() }
    }

    async fn launch(&self, definition: &Definition, run: &Run, launch: &Launch) -> Result<(), String> {
        let (owner, current) = self.owner.ok_or("its BatchJob is gone")?;
        let builder = JobBuilder { operator: &self.controller.operator, owner, current, definition, run, launch };
        let job = builder.build().map_err(|error| format!("{error:#}"))?;
        match self.api::<Job>().create(&Default::default(), &job).await {
            Ok(_) => Ok(()),
            Err(kube::Error::Api(status)) if status.is_already_exists() => Ok(()),
            Err(kube::Error::Api(status)) => Err(status.message),
            Err(error) => Err(error.to_string()),
        }
    }

    async fn remove(&self, instance_id: i64, worker: WorkerId) {
        let jobs = self.controller.jobs.of(self.namespace, instance_id);
        let pods = self.controller.pods.of(self.namespace, instance_id);
        held_pods::remove(&self.controller.operator.client, &jobs, &pods, worker).await;
        for (_, job) in jobs.into_iter().filter(|(id, _)| *id == worker) {
            // With no propagation policy the API would leave the Job's pods running.
            match self.api::<Job>().delete(&job.name_any(), &DeleteParams::background()).await {
                Err(kube::Error::Api(status)) if status.is_not_found() => {}
                Err(error) => tracing::warn!(job = job.name_any(), "cannot delete a Job: {error}"),
                Ok(_) => {}
            }
        }
    }

    async fn is_gone(&self, owner: &Owner) -> bool {
        if owner.is_local {
            return true;
        }
        if let Some(job) = self.controller.cached_with_uid(self.namespace, &owner.name, &owner.uid) {
            return job.0.as_ref().is_ok_and(|job| job.spec.is_definition());
        }
        let found = self.api::<BatchJob>().get_metadata_opt(&owner.name).await;
        found.is_ok_and(|found| found.is_none_or(|job| job.metadata.uid.as_ref() != Some(&owner.uid)))
    }
}

impl JobLauncher<'_> {
    fn api<K: Resource<DynamicType = (), Scope = k8s_openapi::NamespaceResourceScope>>(&self) -> Api<K> {
        Api::namespaced(self.controller.operator.client.clone(), self.namespace)
    }

    /// A quota, a missing service account and a volume that cannot be mounted show nowhere but in Events.
    async fn warning_about(&self, object: &ObjectMeta) -> Option<String> {
        let uid = object.uid.as_ref()?;
        {
            let mut warnings = self.controller.warnings.lock().await;
            warnings.retain(|_, (asked, _)| asked.elapsed() < DIAGNOSE_EVERY);
            if let Some((_, warning)) = warnings.get(uid) {
                return warning.clone();
            }
        }
        let about = ListParams::default().fields(&format!("involvedObject.uid={uid},type=Warning"));
        let events = self.api::<Event>().list(&about).await.ok()?;
        let latest = events.into_iter().max_by_key(|event| event.last_timestamp.clone());
        let warning = latest.map(|event| pod_state::explain(&event.reason, &event.message));
        self.controller.warnings.lock().await.insert(uid.clone(), (Instant::now(), warning.clone()));
        warning
    }
}

fn is_slow(object: &ObjectMeta) -> bool {
    object.creation_timestamp.as_ref().is_some_and(|created| created.0 + DIAGNOSE_EVERY < Timestamp::now())
}
