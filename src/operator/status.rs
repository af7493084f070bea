//! Writes a BatchJob's status, and then its Events.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use kube::{
    Api, Resource, ResourceExt,
    api::{Patch, PatchParams},
    runtime::events::{Event, EventType},
};
use serde_json::json;
use tokio::sync::Mutex;

use super::controller::{Controller, Guarded};
use crate::{
    api::{BatchJob, BatchJobStatus, Condition, Phase, abridge},
    coordinator::Standing,
};

/// Counts change with every report. etcd need not hear of each.
const PROGRESS_INTERVAL: Duration = Duration::from_secs(1);
/// The API server's limit on an Event's note.
const NOTE_LIMIT: usize = 1024;
const CONDITION_MESSAGE_LIMIT: usize = 300;

/// When each BatchJob's status was written, by UID, if that was lately.
pub(super) type RecentWrites = Mutex<HashMap<String, Instant>>;

/// Gives how soon to come back, if the write was put off.
pub(super) async fn publish(
    controller: &Controller,
    object: &Guarded,
    standing: Standing,
) -> anyhow::Result<Option<Duration>> {
    let last = object.0.as_ref().ok().and_then(|job| job.status.clone()).unwrap_or_default();
    let mut status = standing.status;
    status.observed_generation = object.meta().generation;
    status.conditions = conditions(&status, &last.conditions);

    let announced = standing.snapshot.into_iter().flat_map(|snapshot| snapshot.events).chain(standing.events);
    let mut events: Vec<_> =
        announced.map(|event| (format!("{:?}", event.kind), event.kind.is_warning(), event.message)).collect();
    if status.message != last.message
        && matches!(status.reason.as_str(), "Invalid" | "AlreadyComplete")
        && object.0.is_ok()
    {
        events.push((status.reason.clone(), status.reason == "Invalid", status.message.clone()));
    }
    let written = write(controller, object, &last, status).await;
    for (reason, is_warning, message) in events {
        tracing::info!(namespace = object.namespace(), job = object.name_any(), reason, "{message}");
        object.0.iter().for_each(|job| controller.operator.metrics.count_event(job, &reason));
        let type_ = if is_warning { EventType::Warning } else { EventType::Normal };
        // The recorder counts Events that differ only in their notes as repeats of the first.
        let action = format!("{reason}-{}", crate::api::digest(&message, 6));
        let event = Event { type_, reason, note: Some(abridge(&message, NOTE_LIMIT)), action, secondary: None };
        if let Err(error) = controller.recorder.publish(&event, &object.object_ref(&())).await {
            tracing::warn!(job = object.name_any(), "cannot publish an Event: {error}");
        }
    }
    written
}

async fn write(
    controller: &Controller,
    object: &Guarded,
    last: &BatchJobStatus,
    status: BatchJobStatus,
) -> anyhow::Result<Option<Duration>> {
    // The status of an object that cannot be read cannot be compared either, so it is written once a generation.
    let key = format!("{} {:?}", object.uid().unwrap_or_default(), object.meta().generation);
    if status == *last {
        return Ok(None);
    }
    {
        let mut recent = controller.recent_writes.lock().await;
        recent.retain(|_, written| written.elapsed() < PROGRESS_INTERVAL);
        let is_only_progress = (status.phase, &status.message, &status.failures, status.sla)
            == (last.phase, &last.message, &last.failures, last.sla);
        if recent.contains_key(&key) && (is_only_progress || object.0.is_err()) {
            return Ok(is_only_progress.then_some(PROGRESS_INTERVAL));
        }
        recent.insert(key, Instant::now());
    }
    let jobs = Api::<Guarded>::namespaced(controller.operator.client.clone(), &object.namespace().unwrap_or_default());
    // With the UID, a BatchJob that has been deleted and applied again does not get the old one's status.
    let patch = json!({
        "apiVersion": BatchJob::api_version(&()),
        "kind": BatchJob::kind(&()),
        "metadata": {"uid": object.uid()},
        "status": status,
    });
    match jobs.patch_status(&object.name_any(), &PatchParams::apply("tranche").force(), &Patch::Apply(patch)).await {
        Err(kube::Error::Api(refusal)) if refusal.is_not_found() || refusal.is_conflict() => Ok(None),
        result => Ok(result.map(|_| None)?),
    }
}

fn conditions(status: &BatchJobStatus, before: &[Condition]) -> Vec<Condition> {
    let phase = status.phase.unwrap_or(Phase::Pending);
    let has_failed = matches!(phase, Phase::Failed | Phase::Abandoned);
    let truths = [
        ("Finished", phase.is_finished()),
        ("Complete", phase == Phase::Completed),
        ("Failed", has_failed),
        ("Reconciling", matches!(phase, Phase::Pending | Phase::Running | Phase::Stopping)),
        ("Stalled", has_failed || status.reason == "Invalid"),
    ];
    let now = Timestamp::from_second(Timestamp::now().as_second()).unwrap_or_default();
    let condition = |(kind, is_true): (&str, bool)| {
        let truth = if is_true { "True" } else { "False" };
        let unchanged = before.iter().find(|condition| condition.kind == kind && condition.status == truth);
        Condition {
            kind: kind.to_owned(),
            status: truth.to_owned(),
            reason: status.reason.clone(),
            message: if is_true { abridge(&status.message, CONDITION_MESSAGE_LIMIT) } else { String::new() },
            last_transition_time: unchanged.map_or(now, |condition| condition.last_transition_time),
            observed_generation: status.observed_generation,
        }
    };
    truths.map(condition).into()
}
