//! Copies the end of each failed pod's log into the repository, so that it outlives the pod.

use std::{collections::HashSet, time::Duration};

use futures::AsyncReadExt;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use kube::{Api, ResourceExt, api::LogParams};

use super::{
    controller::Controller,
    job::{ANNOTATION_OWNER, WorkerLabels},
    worker_state,
};
use crate::{
    api::{LABEL_PARTITION, LABEL_STEP, WORKER_CONTAINER},
    repository::KeptLog,
};

const POLL: Duration = Duration::from_millis(500);
const PATIENCE: Duration = Duration::from_secs(10);
const TAIL_LINES: i64 = 100;
const TAIL_BYTES: usize = 16 << 10;
/// The API cuts the end off, not the start, so it is asked for far more than is kept.
const FETCH_BYTES: i64 = 1 << 20;

pub(super) async fn keep_logs(controller: &Controller) {
    // A restart clears the blame, perhaps before the pod has been seen to end.
    let (mut handled, mut blamed) = (HashSet::new(), HashSet::new());
    loop {
        tokio::time::sleep(POLL).await;
        let pods = controller.pods.store.state();
        let has_blame = |pod: &Pod| blamed.contains(&pod.uid()) || is_blamed(controller, pod) == Some(true);
        blamed = pods.iter().filter(|pod| has_blame(pod)).map(|pod| pod.uid()).collect();
        let has_failed = |pod: &Pod| exit_code(pod).is_some_and(|code| code != 0 || blamed.contains(&pod.uid()));
        let failed: Vec<_> = pods.into_iter().filter(|pod| has_failed(pod)).collect();
        let present: HashSet<_> = failed.iter().map(|pod| pod.uid()).collect();
        handled.retain(|uid| present.contains(uid));
        for pod in failed {
            if handled.contains(&pod.uid()) {
                continue;
            }
            match tokio::time::timeout(PATIENCE, keep(controller, &pod)).await {
                // The repository is away.
                Ok(Err(error)) if error.is::<crate::repository::RepositoryError>() => break,
                Ok(Err(error)) => tracing::warn!(pod = pod.name_any(), "cannot keep its log: {error:#}"),
                Err(_) => tracing::warn!(pod = pod.name_any(), "cannot keep its log: its node does not answer"),
                Ok(Ok(())) => {}
            }
            handled.insert(pod.uid());
        }
    }
}

/// A worker that has reported its failure exits with 0.
fn is_blamed(controller: &Controller, pod: &Pod) -> Option<bool> {
    let owner = controller.cached(pod.metadata.namespace.as_ref()?, pod.annotations().get(ANNOTATION_OWNER)?)?;
    Some(owner.0.as_ref().ok()?.status.as_ref()?.failures.iter().any(|failure| failure.pod == pod.metadata.name))
}

fn exit_code(pod: &Pod) -> Option<i32> {
    Some(worker_state(pod)?.terminated.as_ref()?.exit_code)
}

async fn keep(controller: &Controller, pod: &Pod) -> anyhow::Result<()> {
    let Some(labels) = WorkerLabels::of(&pod.metadata) else { return Ok(()) };
    let (operator, namespace, name) = (&controller.operator, pod.namespace().unwrap_or_default(), pod.name_any());
    let options = LogParams {
        container: Some(WORKER_CONTAINER.to_owned()),
        tail_lines: Some(TAIL_LINES),
        limit_bytes: Some(FETCH_BYTES),
        ..Default::default()
    };
    let (pods, mut bytes) = (Api::<Pod>::namespaced(operator.client.clone(), &namespace), Vec::new());
    Box::pin(pods.log_stream(&name, &options).await?).read_to_end(&mut bytes).await?;
    let log = KeptLog {
        pod: name,
        step: pod.labels().get(LABEL_STEP).cloned().unwrap_or_default(),
        partition: pod.labels().get(LABEL_PARTITION).cloned(),
        kept_at: Timestamp::now(),
        tail: String::from_utf8_lossy(&bytes[bytes.len().saturating_sub(TAIL_BYTES)..]).into_owned(),
    };
    Ok(operator.coordinator.repository().log_keep(&namespace, labels.instance_id, &log).await?)
}
