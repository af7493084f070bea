//! Watches the repository: wakes the BatchJobs whose runs have changed, and stops the runs whose BatchJob is gone.
//!
//! Any replica may take a worker's report, so the leader learns of changes from the runs' revisions.

use std::{
    collections::{HashMap, HashSet},
    sync::{Mutex, PoisonError},
    time::Duration,
};

use jiff::Timestamp;
use tokio::time::{sleep, timeout};

use super::{controller::Controller, launcher::JobLauncher};
use crate::{coordinator::Launcher, plan::Owner, repository::ActiveRun};

const POLL: Duration = Duration::from_millis(200);
const SWEEP: Duration = Duration::from_millis(500);
/// A longer gap between two polls means that the repository, or this process, was away.
const GAP: Duration = Duration::from_secs(3);
const PATIENCE: Duration = Duration::from_secs(30);

/// Since when the operator has been able to take reports without a break, and when it last was.
#[derive(Default)]
pub(super) struct Uptime(Mutex<(Timestamp, Timestamp)>);

impl Uptime {
    pub fn since(&self) -> Timestamp {
        let ((since, last), now) = (*self.0.lock().unwrap_or_else(PoisonError::into_inner), Timestamp::now());
        if last + GAP < now { now } else { since }
    }

    fn confirm(&self) {
        let since = self.since();
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = (since, Timestamp::now());
    }
}

pub(super) async fn watch_runs(controller: &Controller) {
    if controller.wait_for_caches().await.is_err() {
        return;
    }
    let (publish, latest) = tokio::sync::watch::channel(HashMap::<i64, ActiveRun>::new());
    let poll = async {
        let coordinator = &controller.operator.coordinator;
        loop {
            match timeout(PATIENCE, coordinator.repository().run_list_active()).await {
                Ok(Ok(mut runs)) => {
                    runs.retain(|run| controller.scope.as_ref().is_none_or(|scope| *scope == run.namespace));
                    controller.uptime.confirm();
                    let before = publish.send_replace(runs.into_iter().map(|run| (run.instance_id, run)).collect());
                    wake_changed(&before, &publish.borrow(), controller);
                }
                Ok(Err(error)) => {
                    tracing::warn!("{error}");
                    sleep(Duration::from_secs(1)).await;
                }
                Err(_) => tracing::warn!("the repository does not answer"),
            }
            let _ = timeout(POLL, coordinator.changed()).await;
        }
    };
    let sweep = async {
        loop {
            let runs: Vec<ActiveRun> =
                latest.borrow().values().filter(|run| !has_cached_owner(controller, run)).cloned().collect();
            for run in runs {
                let _ = timeout(PATIENCE, stop_if_orphan(controller, &run)).await;
            }
            sleep(SWEEP).await;
        }
    };
    tokio::join!(poll, sweep);
}

fn wake_changed(before: &HashMap<i64, ActiveRun>, now: &HashMap<i64, ActiveRun>, controller: &Controller) {
    let all = before.values().chain(now.values());
    let changed = all.filter(|run| before.get(&run.instance_id) != now.get(&run.instance_id));
    for (namespace, owner) in changed.map(|run| (&run.namespace, &run.owner_name)).collect::<HashSet<_>>() {
        controller.wake(namespace, owner);
    }
}

fn has_cached_owner(controller: &Controller, run: &ActiveRun) -> bool {
    controller.cached_with_uid(&run.namespace, &run.owner_name, &run.owner_uid).is_some()
}

async fn stop_if_orphan(controller: &Controller, run: &ActiveRun) {
    let launcher = JobLauncher { controller, namespace: &run.namespace, owner: None };
    let owner = Owner { name: run.owner_name.clone(), uid: run.owner_uid.clone(), is_local: false, generation: 0 };
    if launcher.is_gone(&owner).await
        && let Err(error) = controller.operator.coordinator.stop_orphan(run.instance_id, &owner.uid, &launcher).await
    {
        tracing::warn!(namespace = run.namespace, job = run.owner_name, "{error}");
    }
}
