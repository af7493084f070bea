//! Workers as tasks in this process.

use std::{collections::BTreeMap, sync::Arc};

use async_trait::async_trait;
use futures::FutureExt;
use tokio::sync::{Mutex, OnceCell};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use super::container::{self, WorkerApi};
use crate::{
    coordinator::{Coordinator, Launcher, WorkerIdentity},
    plan::{Claimant, Definition, Launch, Observed, Owner, Pod, PodState, Run, Worker, WorkerId},
    protocol::{Assignment, Control, ControlError, Reply, Report},
    worker,
};

pub(super) struct TaskLauncher {
    coordinator: Arc<Coordinator>,
    environment: BTreeMap<String, String>,
    stop: CancellationToken,
    tasks: Mutex<BTreeMap<WorkerId, Task>>,
    /// Served once a container needs it.
    api: OnceCell<WorkerApi>,
}

enum Task {
    Running(AbortOnDropHandle<Result<(), ControlError>>),
    /// With what tells it to stop.
    Container(AbortOnDropHandle<PodState>, CancellationToken),
    Ended(PodState),
}

impl TaskLauncher {
    pub fn new(coordinator: Arc<Coordinator>, environment: BTreeMap<String, String>) -> Self {
        Self { coordinator, environment, stop: CancellationToken::new(), tasks: Mutex::default(), api: OnceCell::new() }
    }

    /// Tells them to stop now, which is sooner than the answer to their next report.
    pub fn stop_workers(&self) {
        self.stop.cancel();
    }
}

#[async_trait]
impl Launcher for TaskLauncher {
    async fn observe(&self, _: i64) -> Observed {
        let mut observed = Observed::default();
        for (id, task) in self.tasks.lock().await.iter_mut() {
            if let Task::Running(handle) = task
                && let Some(result) = handle.now_or_never()
            {
                *task = Task::Ended(PodState::Crashed(match result {
                    Ok(Ok(())) => "the worker ended without a result".to_owned(),
                    Ok(Err(error)) => error.to_string(),
                    Err(panic) => panic.to_string(),
                }));
            }
            if let Task::Container(handle, _) = task
                && let Some(result) = handle.now_or_never()
            {
                *task = Task::Ended(result.unwrap_or_else(|panic| PodState::Crashed(panic.to_string())));
            }
            let (state, is_busy) = match task {
                Task::Running(_) | Task::Container(..) => (PodState::Running, true),
                Task::Ended(state) => (state.clone(), false),
            };
            let pods = vec![Pod { uid: id.to_string(), name: String::new(), state }];
            observed.workers.insert(*id, Worker { pods, is_busy, ..Worker::default() });
        }
        observed
    }

    async fn launch(&self, definition: &Definition, run: &Run, launch: &Launch) -> Result<(), String> {
        let identity = WorkerIdentity {
            namespace: definition.namespace.clone(),
            repository: self.coordinator.repository().uuid().to_owned(),
            instance_id: run.instance_id,
            worker: launch.worker,
            claimant: Claimant { uid: launch.worker.to_string(), name: String::new() },
        };
        if let Some(mut invocation) = launch.container.clone() {
            let admit = async {
                let api = self.api.get_or_try_init(|| WorkerApi::start(self.coordinator.clone())).await?;
                api.admit(identity, &mut invocation).await
            };
            admit.await.map_err(|error| format!("cannot serve the worker API: {error}"))?;
            if launch.partition.unwrap_or_default() == 0 {
                tracing::warn!("step {:?} runs its command on this machine, not in its image", launch.step);
            }
            self.tasks.lock().await.entry(launch.worker).or_insert_with(|| {
                let stop = CancellationToken::new();
                Task::Container(AbortOnDropHandle::new(tokio::spawn(container::run(invocation, stop.clone()))), stop)
            });
            return Ok(());
        }
        self.tasks.lock().await.entry(launch.worker).or_insert_with(|| {
            let control = Arc::new(DirectControl { coordinator: self.coordinator.clone(), identity });
            Task::Running(AbortOnDropHandle::new(tokio::spawn(worker::run(
                control,
                self.environment.clone(),
                self.stop.clone(),
            ))))
        });
        Ok(())
    }

    async fn remove(&self, _: i64, worker: WorkerId) {
        let mut tasks = self.tasks.lock().await;
        match tasks.get(&worker) {
            // Like a held pod, it stays until it is down.
            Some(Task::Container(_, stop)) => stop.cancel(),
            _ => drop(tasks.remove(&worker)),
        }
    }

    /// An earlier `tranche run` is gone, since this one holds the lock. Of a BatchJob nothing is known, but the user
    /// has asked for its stopped run by name.
    async fn is_gone(&self, _: &Owner) -> bool {
        true
    }
}

struct DirectControl {
    coordinator: Arc<Coordinator>,
    identity: WorkerIdentity,
}

#[async_trait]
impl Control for DirectControl {
    async fn claim(&self) -> Result<Option<Assignment>, ControlError> {
        self.coordinator.claim(&self.identity).await
    }

    async fn report(&self, attempt: u64, report: Report) -> Result<Reply, ControlError> {
        self.coordinator.report(&self.identity, attempt, report).await
    }
}
