//! What Kubernetes says of a Job or a pod, in the planner's terms. The `worker` container decides, not the pod: a
//! sidecar may keep that alive for ever.

use k8s_openapi::api::{
    batch::v1::Job,
    core::v1::{ContainerState, ContainerStateTerminated, Pod},
};
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;

use crate::{
    api::WORKER_CONTAINER,
    plan::{self, PodState},
};

/// A pod that still runs this long after it was to have been killed is on a node that has died.
const OVERDUE: std::time::Duration = std::time::Duration::from_secs(30);

pub(super) fn view(pod: &Pod) -> plan::Pod {
    plan::Pod { uid: pod.uid().unwrap_or_default(), name: pod.name_any(), state: of_pod(pod) }
}

/// What holds for a Job whose pod is not there.
pub(super) fn of_job(job: &Job) -> PodState {
    let conditions = job.status.iter().flat_map(|status| status.conditions.iter().flatten());
    let mut ends = conditions
        .filter(|it| it.status == "True" && matches!(it.type_.as_str(), "Failed" | "FailureTarget" | "Complete"));
    match ends.next() {
        Some(end) if end.reason.as_deref() == Some("PodFailurePolicy") => {
            PodState::Disrupted("its pod was evicted".to_owned())
        }
        Some(_) => PodState::Disrupted("its pod was deleted".to_owned()),
        None if job.spec.as_ref().is_some_and(|spec| spec.suspend == Some(true)) => PodState::Queued,
        None => PodState::Starting,
    }
}

fn of_pod(pod: &Pod) -> PodState {
    let Some(status) = &pod.status else { return PodState::Starting };
    let condition =
        |kind: &str, truth: &str| status.conditions.iter().flatten().find(|it| it.type_ == kind && it.status == truth);
    let disruption = match (condition("DisruptionTarget", "True"), &status.reason) {
        (Some(condition), _) => {
            Some(format!("its pod was evicted ({})", explain(&condition.reason, &condition.message)))
        }
        // The kubelet's own refusals and evictions. A deadline is one that the user set.
        (_, Some(reason)) if reason != "DeadlineExceeded" => {
            Some(format!("its node gave it up ({})", explain(&status.reason, &status.message)))
        }
        _ => pod.metadata.deletion_timestamp.as_ref().map(|_| "its pod was deleted".to_owned()),
    };
    let containers =
        || status.init_container_statuses.iter().flatten().chain(status.container_statuses.iter().flatten());
    let worker = worker_state(pod);
    let is_overdue = pod.metadata.deletion_timestamp.as_ref().is_some_and(|due| due.0 + OVERDUE < Timestamp::now());
    match (worker.and_then(|state| state.terminated.as_ref()), disruption) {
        (Some(end), _) if end.reason.as_deref() == Some("OOMKilled") => return PodState::OutOfMemory,
        (Some(end), None) => return PodState::Exited { code: end.exit_code, log: log_tail(end).to_owned() },
        (None, _) if worker.is_some_and(|state| state.running.is_some()) && is_busy(pod) && !is_overdue => {
            return PodState::Running;
        }
        (_, Some(why)) => return PodState::Disrupted(why),
        (None, None) => {}
    }
    if !is_busy(pod) {
        let mut ends = containers()
            .filter_map(|container| Some((&container.name, container.state.as_ref()?.terminated.as_ref()?)));
        let failed = ends
            .find(|(_, end)| end.exit_code != 0)
            .map(|(name, end)| plan::exit_message(&format!("container {name:?}"), end.exit_code, log_tail(end)));
        return PodState::Crashed(failed.unwrap_or_else(|| explain(&status.reason, &status.message)));
    }
    let mut waits = containers().filter_map(|container| container.state.as_ref()?.waiting.as_ref());
    let stuck =
        waits.find(|wait| !matches!(wait.reason.as_deref(), None | Some("ContainerCreating" | "PodInitializing")));
    match (stuck, condition("PodScheduled", "False")) {
        (Some(wait), _) => PodState::Blocked(explain(&wait.reason, &wait.message)),
        (_, Some(unscheduled)) if unscheduled.reason.as_deref() == Some("SchedulingGated") => PodState::Queued,
        (_, Some(unscheduled)) => PodState::Blocked(explain(&unscheduled.reason, &unscheduled.message)),
        (None, None) => PodState::Starting,
    }
}

pub fn worker_state(pod: &Pod) -> Option<&ContainerState> {
    let containers = pod.status.as_ref()?.container_statuses.as_ref()?;
    containers.iter().find(|container| container.name == WORKER_CONTAINER)?.state.as_ref()
}

pub(super) fn is_busy(pod: &Pod) -> bool {
    !matches!(pod.status.as_ref().and_then(|status| status.phase.as_deref()), Some("Succeeded" | "Failed"))
}

fn log_tail(end: &ContainerStateTerminated) -> &str {
    const TAIL_BYTES: usize = 1000;
    let log = end.message.as_deref().unwrap_or_default().trim();
    &log[log.ceil_char_boundary(log.len().saturating_sub(TAIL_BYTES))..]
}

pub(super) fn explain(reason: &Option<String>, message: &Option<String>) -> String {
    [reason, message].into_iter().flatten().map(String::as_str).collect::<Vec<_>>().join(": ")
}
