//! The finalizer that keeps a container's pod until its outcome is stored.
//!
//! A container's result is its exit code, but one that is told to stop often exits 0 too, and its Job is then Complete.
//! Only the pod shows that it had been deleted, so the pod has to outlast any outage of the operator.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use k8s_openapi::api::{batch::v1::Job, core::v1::Pod};
use kube::{
    Api, Client, ResourceExt,
    api::{DeleteParams, ListParams, Patch},
};
use serde_json::json;

use super::{
    controller::{Controller, api_in},
    job::{LABEL_REPOSITORY, WorkerLabels},
    pod_state,
};
use crate::{
    api::{LABEL_LIMIT, shorten},
    plan::{PodState, Worker, WorkerId},
};

pub(super) const FINALIZER: &str = "tranche.dev/outcome";
/// On the pods that were given the finalizer, and on their Jobs. It names the installation.
pub(super) const LABEL_HOLDER: &str = "tranche.dev/held-by";

const SWEEP: Duration = Duration::from_millis(500);
const PATIENCE: Duration = Duration::from_secs(30);

pub(super) fn holder(name: &str, namespace: &str) -> String {
    shorten(&format!("{name}.{namespace}"), LABEL_LIMIT)
}

fn is_held(pod: &Pod) -> bool {
    pod.finalizers().iter().any(|finalizer| finalizer == FINALIZER)
}

/// For as long as this replica leads, releases the pods that have ended and whose attempts are over.
pub(super) async fn release_continually(controller: &Controller) {
    let (operator, mut has_released_strays) = (&controller.operator, false);
    let (repository, settings) = (operator.coordinator.repository(), &operator.settings);
    // The cache has only this repository's pods, and nobody will ask about those of one that it replaced.
    let holder = holder(&settings.name, &settings.namespace);
    let strays = format!("{LABEL_HOLDER}={holder},{LABEL_REPOSITORY}!={}", repository.uuid());
    loop {
        let sweep = async {
            let is_due = |pod: &Arc<Pod>| pod.metadata.deletion_timestamp.is_some() || !pod_state::is_busy(pod);
            for pod in controller.pods.store.state().into_iter().filter(|pod| is_held(pod) && is_due(pod)) {
                let Some(labels) = WorkerLabels::of(&pod.metadata) else { continue };
                // An attempt is stored before its Job is made, so one that is not there has ended.
                let attempts = repository.run_load(labels.instance_id).await?.map(|stored| stored.run.attempts);
                if attempts.iter().flatten().all(|attempt| attempt.worker != labels.worker) {
                    release(&operator.client, &pod).await?;
                }
            }
            if !has_released_strays {
                release_selected(&operator.client, &controller.scope, &strays).await?;
                has_released_strays = true;
            }
            anyhow::Ok(())
        };
        if let Ok(Err(error)) = tokio::time::timeout(PATIENCE, sweep).await {
            tracing::warn!("cannot release a pod: {error}");
        }
        tokio::time::sleep(SWEEP).await;
    }
}

/// Releases all pods of an installation that has been removed. A container whose outcome is lost by this runs again.
pub async fn release_all(name: &str, namespace: &str) -> anyhow::Result<()> {
    let client = Client::try_default().await?;
    let ours = format!("{LABEL_HOLDER}={}", holder(name, namespace));
    // A Job that is still waiting to make its pod would make a held one later.
    for job in Api::<Job>::all(client.clone()).list(&ListParams::default().labels(&ours)).await? {
        if !has_pod(&client, &job).await? {
            let jobs = Api::<Job>::namespaced(client.clone(), &job.namespace().unwrap_or_default());
            unless_gone(jobs.delete(&job.name_any(), &DeleteParams::background()).await)?;
        }
    }
    Ok(release_selected(&client, &None, &ours).await?)
}

async fn release_selected(client: &Client, scope: &Option<String>, selector: &str) -> kube::Result<()> {
    for pod in api_in::<Pod>(client, scope).list(&ListParams::default().labels(selector)).await? {
        if is_held(&pod) {
            release(client, &pod).await?;
        }
    }
    Ok(())
}

async fn release(client: &Client, pod: &Pod) -> kube::Result<()> {
    let patch = Patch::Strategic(json!({"metadata": {"$deleteFromPrimitiveList/finalizers": [FINALIZER]}}));
    unless_gone(pods_beside(client, pod).patch(&pod.name_any(), &Default::default(), &patch).await)
}

/// Adds what only held pods tell to the `workers` that were made from the cached `jobs`.
pub(super) async fn observe(
    client: &Client,
    jobs: &[(WorkerId, Arc<Job>)],
    pods: &[(WorkerId, Arc<Pod>)],
    workers: &mut BTreeMap<WorkerId, Worker>,
) {
    for (id, job) in jobs.iter().filter(|(_, job)| job.labels().contains_key(LABEL_HOLDER)) {
        // The Job's end may reach the cache before its pod does, and must not pass for a deletion.
        if let Some(worker) = workers.get_mut(id).filter(|it| it.pods.is_empty())
            && matches!(worker.state, PodState::Disrupted(_))
            && has_pod(client, job).await.unwrap_or(true)
        {
            worker.state = PodState::Starting;
        }
    }
    for (id, pod) in jobless(jobs, pods) {
        let worker = workers.entry(*id).or_default();
        worker.pods.push(pod_state::view(pod));
        worker.is_busy |= pod_state::is_busy(pod);
    }
}

/// Deletes a worker's held pods that its Job has left behind.
pub(super) async fn remove(
    client: &Client,
    jobs: &[(WorkerId, Arc<Job>)],
    pods: &[(WorkerId, Arc<Pod>)],
    id: WorkerId,
) {
    for (_, pod) in
        jobless(jobs, pods).filter(|(worker, pod)| *worker == id && pod.metadata.deletion_timestamp.is_none())
    {
        if let Err(error) = unless_gone(pods_beside(client, &**pod).delete(&pod.name_any(), &Default::default()).await)
        {
            tracing::warn!(pod = pod.name_any(), "cannot delete a pod: {error}");
        }
    }
}

fn jobless<'a>(
    jobs: &'a [(WorkerId, Arc<Job>)],
    pods: &'a [(WorkerId, Arc<Pod>)],
) -> impl Iterator<Item = &'a (WorkerId, Arc<Pod>)> {
    pods.iter().filter(|(id, pod)| is_held(pod) && jobs.iter().all(|(worker, _)| worker != id))
}

async fn has_pod(client: &Client, job: &Job) -> kube::Result<bool> {
    let own = format!("batch.kubernetes.io/controller-uid={}", job.uid().unwrap_or_default());
    Ok(!pods_beside(client, job).list_metadata(&ListParams::default().labels(&own)).await?.items.is_empty())
}

fn pods_beside(client: &Client, object: &impl ResourceExt) -> Api<Pod> {
    Api::namespaced(client.clone(), &object.namespace().unwrap_or_default())
}

fn unless_gone<T>(result: kube::Result<T>) -> kube::Result<()> {
    match result {
        Err(kube::Error::Api(status)) if status.is_not_found() => Ok(()),
        result => result.map(drop),
    }
}
