//! One pass over one BatchJob.

use std::{sync::Arc, time::Duration};

use anyhow::Context;
use jiff::Timestamp;
use kube::{Resource, ResourceExt, runtime::controller::Action};

use super::{
    controller::{Controller, Guarded},
    launcher::{DIAGNOSE_EVERY, JobLauncher},
    schedule::definition_standing,
    status,
};
use crate::{
    api::{
        BatchJob, BatchJobStatus, Phase, Trigger,
        validate::{Mistake, Path},
    },
    coordinator::{Request, Standing},
    plan::{Actors, Hold, Owner, Source, StopReason, Wish},
};

/// The Kubernetes client has no timeout of its own.
const PASS_TIMEOUT: Duration = Duration::from_secs(60);
/// A definition wakes its runs, unless it has been deleted.
const DEFINITION_POLL: Duration = Duration::from_secs(60);

#[derive(Debug, thiserror::Error)]
#[error("cannot reconcile: {0:#}")]
pub(super) struct Failed(anyhow::Error);

pub(super) async fn reconcile(object: Arc<Guarded>, controller: Arc<Controller>) -> Result<Action, Failed> {
    let pass = async {
        controller.wait_for_caches().await?;
        let standing = match &object.0 {
            Ok(job) if job.spec.is_definition() => definition_standing(job, &controller).await?,
            Ok(job) => run_standing(job, &controller).await?,
            Err(invalid) => Standing::invalid(vec![Mistake { path: Path::spec(), message: invalid.error.clone() }]),
        };
        let wake = standing.wake;
        let later = status::publish(&controller, &object, standing).await?;
        let wait = wake.map(|wake| Timestamp::now().duration_until(wake).try_into().unwrap_or_default());
        Ok(wait.into_iter().chain(later).min().map_or_else(Action::await_change, Action::requeue))
    };
    let began = std::time::Instant::now();
    let result = tokio::time::timeout(PASS_TIMEOUT, pass).await.context("the pass timed out").flatten();
    controller.operator.metrics.count_reconcile(began.elapsed(), result.is_ok());
    result.map_err(Failed)
}

async fn run_standing(job: &BatchJob, controller: &Controller) -> anyhow::Result<Standing> {
    let (operator, namespace, name) = (&controller.operator, job.namespace().unwrap_or_default(), job.name_any());
    let (coordinator, last) = (&operator.coordinator, job.status.clone().unwrap_or_default());
    let instance_id =
        last.instance_id.filter(|_| last.repository_id.as_deref() == Some(coordinator.repository().uuid()));
    if is_history(job, &last, instance_id, controller).await? {
        return Ok(Standing::of(last));
    }
    let parent = job.spec.from.as_ref().and_then(|from| controller.cached(&namespace, from));
    let source = Source {
        namespace: &namespace,
        name: &name,
        spec: &job.spec,
        parent: parent.as_ref().and_then(|parent| parent.0.as_ref().ok()).map(|parent| &parent.spec),
        created: job.created(),
        image: Some(&operator.settings.worker_image),
    };
    let gate = coordinator.gate(job, source.job()).await?;
    let request = Request { source, wish: wish(job, source, gate.hold), instance_id };
    let launcher = JobLauncher { controller, namespace: &namespace, owner: Some((job, source.job())) };
    let mut standing = coordinator.reconcile(&request, &launcher).await?;

    let look_again = match (&standing.snapshot, &job.spec.from) {
        (Some(snapshot), _) => {
            snapshot.run.attempts.iter().any(|attempt| attempt.holder.is_none()).then_some(DIAGNOSE_EVERY)
        }
        (None, Some(from)) => {
            if parent.is_none() {
                let message = format!("Waiting: there is no definition {from:?} in this namespace.");
                standing = Standing::before_start(Phase::Pending, "DefinitionNotFound", message);
            }
            Some(DEFINITION_POLL)
        }
        (None, None) => None,
    };
    standing.wake =
        standing.wake.into_iter().chain(look_again.map(|wait| Timestamp::now() + wait)).chain(gate.changes).min();
    coordinator.raise_alarms(job, source.job(), &mut standing).await?;
    standing.status.message += &operator.settings.notifications.warnings(&namespace, source.job());
    Ok(standing)
}

/// Whether the BatchJob has finished and the repository has nothing more to say of it, having been lost, restored or
/// purged. Asking for its instance then would run it a second time.
async fn is_history(
    job: &BatchJob,
    last: &BatchJobStatus,
    instance_id: Option<i64>,
    controller: &Controller,
) -> anyhow::Result<bool> {
    let is_restarted = last.phase == Some(Phase::Failed) && job.spec.restarts > last.restarts.unwrap_or_default();
    if last.instance_id.is_none() || !last.phase.is_some_and(Phase::is_finished) || is_restarted {
        return Ok(false);
    }
    let Some(id) = instance_id else { return Ok(true) };
    let Some(stored) = controller.operator.coordinator.repository().run_load(id).await? else { return Ok(true) };
    // A restored repository gives the ids that it has lost to other jobs.
    let has_moved_on = last.start_time != Some(stored.run.execution.started) && !job.spec.abandon;
    let is_anothers = job.uid() != Some(stored.run.owner.uid);
    Ok(stored.is_purged || (is_anothers && (last.phase == Some(Phase::Completed) || has_moved_on)))
}

fn wish(job: &BatchJob, source: Source<'_>, hold: Option<Hold>) -> Wish {
    let reasons = [
        (job.spec.abandon, StopReason::Abandoned),
        (job.meta().deletion_timestamp.is_some(), StopReason::Deleted),
        (job.spec.suspend, StopReason::Suspended),
    ];
    Wish {
        owner: Owner {
            name: job.name_any(),
            uid: job.uid().unwrap_or_default(),
            is_local: false,
            generation: job.meta().generation.unwrap_or_default(),
        },
        stop: reasons.into_iter().find_map(|(applies, reason)| applies.then_some(reason)),
        restarts: job.spec.restarts,
        restartable: job.spec.restartable && source.job().restartable,
        retries: matches!(Trigger::of(job), Some(Trigger::Backfill { .. }))
            && !job.status.as_ref().and_then(|status| status.phase).is_some_and(Phase::is_finished),
        hold,
        actors: Actors::from_fields(if job.spec.from.is_some() { "from" } else { "steps" }, |field| {
            job.manager_of(field)
        }),
    }
}
