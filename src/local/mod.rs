//! `tranche run`: the operator's coordinator, with tasks in this process for workers.

mod container;
mod launcher;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use anyhow::{Context, bail};
use tokio_util::sync::CancellationToken;

use self::launcher::TaskLauncher;
use crate::{
    api::{BatchJobStatus, validate::Mistake},
    coordinator::{Coordinator, Request},
    plan::{Actors, Definition, Owner, Policy, Source, StopReason, Wish},
    repository::{Lock, Repository, job_key},
};

/// How often progress is shown.
const TICK: Duration = Duration::from_millis(100);
/// A server frees the lock of a killed process a moment after that has died.
const LOCK_PATIENCE: Duration = Duration::from_secs(1);

/// A task cannot go silent without this process doing so too, and leaves no logs behind.
const POLICY: Policy = Policy { silence: Duration::from_secs(365 * 86_400), keep_completed: Duration::ZERO };

pub struct LocalRun<'a> {
    pub source: Source<'a>,
    /// What workers find in place of their process's environment.
    pub environment: BTreeMap<String, String>,
    /// Stops the run after the current chunk.
    pub stop: CancellationToken,
}

/// Runs, resumes or restarts the instance to its next end, and calls `show` with its status on the way.
pub async fn run(
    repository: Repository,
    local: LocalRun<'_>,
    mut show: impl FnMut(&BatchJobStatus),
) -> anyhow::Result<Result<BatchJobStatus, Vec<Mistake>>> {
    let LocalRun { source, environment, stop } = local;
    let _alone = match Definition::resolve(source) {
        Ok(definition) => lock(&repository, &definition).await?,
        Err(mistakes) => return Ok(Err(mistakes)),
    };
    let coordinator = Arc::new(Coordinator::new(repository, POLICY));
    let mut request = Request { source, wish: first_wish(source), instance_id: None };
    if let Ok((_, Some(id))) = coordinator.identify(source).await? {
        coordinator.recover(id).await?;
        let run = coordinator.repository().run_load(id).await?.context("this instance was not made by Tranche")?.run;
        if run.is_active() {
            bail!("instance {id} is being run by BatchJob {:?} on a cluster", run.owner.name);
        }
        // Running it again is how a restart is asked for. A run that was only stopped or killed just resumes.
        let has_halted = run.execution.stop.is_some_and(|reason| reason != StopReason::Paused);
        let is_resumption = has_halted && run.execution.phase == crate::api::Phase::Stopped;
        request.wish.restarts = run.restarts + u32::from(!is_resumption);
    }

    let launcher = TaskLauncher::new(coordinator.clone(), environment);
    loop {
        request.wish.stop = request.wish.stop.or(stop.is_cancelled().then_some(StopReason::Interrupted));
        let standing = match coordinator.reconcile(&request, &launcher).await {
            // Workers go on committing meanwhile.
            Err(error) if error.is_transient() && !stop.is_cancelled() => {
                tracing::warn!("{error}; trying again");
                tokio::time::sleep(Duration::from_secs(1)).await;
                continue;
            }
            standing => standing?,
        };
        if !standing.mistakes.is_empty() {
            return Ok(Err(standing.mistakes));
        }
        let Some(run) = standing.snapshot.map(|snapshot| snapshot.run).filter(|run| run.is_active()) else {
            return Ok(Ok(standing.status));
        };
        if run.owner.uid != request.wish.owner.uid {
            bail!("another process has taken instance {} over", run.instance_id);
        }
        request.instance_id = Some(run.instance_id);
        show(&standing.status);
        if stop.is_cancelled() {
            launcher.stop_workers();
        }
        let _ = tokio::time::timeout(TICK, coordinator.changed()).await;
    }
}

fn first_wish(source: Source<'_>) -> Wish {
    let spec = source.spec;
    let user = std::env::var("USER").map(|user| format!(" as {user}")).unwrap_or_default();
    let reasons =
        [(spec.abandon, StopReason::Abandoned), (spec.suspend && !spec.is_definition(), StopReason::Suspended)];
    Wish {
        owner: Owner {
            name: source.name.to_owned(),
            uid: uuid::Uuid::new_v4().to_string(),
            is_local: true,
            generation: 0,
        },
        stop: reasons.into_iter().find_map(|(applies, reason)| applies.then_some(reason)),
        restarts: 0,
        restartable: spec.restartable && source.job().restartable,
        retries: false,
        hold: None,
        actors: Actors::from_fields("steps", |_| Some(format!("tranche run{user}"))),
    }
}

/// While this is held no twin is alive, so an execution that is still STARTED was killed.
async fn lock(repository: &Repository, definition: &Definition) -> anyhow::Result<Lock> {
    let name = format!("{} {}", definition.job_name(), job_key(&definition.parameters));
    let asked = std::time::Instant::now();
    loop {
        match repository.try_lock(&name).await? {
            Some(lock) => return Ok(lock),
            None if asked.elapsed() < LOCK_PATIENCE => tokio::time::sleep(Duration::from_millis(20)).await,
            None => {
                bail!("job {:?} is already running with these parameters, in another `tranche run`", definition.name)
            }
        }
    }
}
