//! One pass over one run: observe, plan, store, act.

use std::time::Duration;

use futures::future::join_all;
use jiff::Timestamp;

use super::{Coordinator, Launcher, Request, Snapshot, admission::Admission, not_ours};
use crate::{
    api::{BatchJobStatus, Phase, validate::Mistake},
    plan::{
        self, Actions, Actors, Attempt, Cause, Event, Observed, Planner, Serial, SpringRow, StopReason, Wish, Worker,
    },
    repository::Result,
};

/// How soon to try again when a worker could not be launched, or when another BatchJob has the instance.
const RETRY: Duration = Duration::from_secs(2);

/// Where a request stands after a pass.
pub struct Standing {
    /// With no conditions.
    pub status: BatchJobStatus,
    /// Why the run, or its restart, was refused.
    pub mistakes: Vec<Mistake>,
    pub snapshot: Option<Snapshot>,
    /// Beside those of the snapshot.
    pub events: Vec<Event>,
    pub wake: Option<Timestamp>,
}

impl Coordinator {
    pub async fn reconcile(&self, request: &Request<'_>, launcher: &dyn Launcher) -> Result<Standing> {
        let (id, mut events, refusal, owner_is_gone, held) = match self.admit(request, launcher).await? {
            Admission::Instance { id, events, refusal, owner_is_gone, held } => {
                (id, events, refusal, owner_is_gone, held)
            }
            Admission::Invalid(mistakes) => return Ok(Standing::invalid(mistakes)),
            Admission::Held(hold) => return Ok(Standing::before_start(Phase::Pending, hold.reason, hold.message)),
            Admission::Behind(id) => {
                let message = format!("Waiting for instance {id}, because this job goes on from where that one ends.");
                let standing = Standing::before_start(Phase::Pending, "Queued", message);
                return Ok(Standing { wake: Some(self.now() + RETRY), ..standing });
            }
        };
        let wish = &request.wish;
        let steer = |planner: &mut Planner<'_>| {
            if wish.may_steer(planner.run(), owner_is_gone) {
                planner.steer(wish);
            }
            planner.run().owner.uid == wish.owner.uid
        };
        let (mut snapshot, mut wake) = self.pass(id, launcher, steer).await?;
        events.append(&mut snapshot.events);
        snapshot.events = events;
        let is_final = matches!(snapshot.run.execution.phase, Phase::Completed | Phase::Abandoned);
        if snapshot.run.owner.uid != wish.owner.uid && !is_final {
            wake = Some(self.now() + RETRY);
        }
        let mut status = status_for(wish, &snapshot);
        status.repository_id = Some(self.repository.uuid().to_owned());
        if let (Some(cause), Some(hold)) = (held, &wish.hold) {
            (status.reason, status.message) = (hold.reason.to_owned(), hold.message.clone());
            status.phase = status.phase.filter(|_| cause == Cause::Resume).or(Some(Phase::Pending));
        }
        if !refusal.is_empty() {
            (status.reason, status.message) = ("Invalid".to_owned(), format!("It cannot go on: {}", list(&refusal)));
            // The mistake may be in the definition, whose edits do not wake its runs.
            wake = Some(self.now() + RETRY * 5);
        }
        Ok(Standing { status, mistakes: refusal, snapshot: Some(snapshot), events: Vec::new(), wake })
    }

    /// Stops a run whose BatchJob is gone, if `owner_uid` still has it.
    pub async fn stop_orphan(&self, instance_id: i64, owner_uid: &str, launcher: &dyn Launcher) -> Result<()> {
        let steer = |planner: &mut Planner<'_>| {
            let is_orphan = planner.run().owner.uid == owner_uid;
            if is_orphan {
                planner.stop(StopReason::Deleted, &Actors::default());
            }
            is_orphan
        };
        self.pass(instance_id, launcher, steer).await.map(drop)
    }

    /// Stops what a definition was running before an edit made it one. Nothing else would take that run to its end,
    /// and it would hold the definition's queue for ever.
    pub async fn stop_former_run(&self, definition_uid: &str, launcher: &dyn Launcher) -> Result<()> {
        let Some(id) = self.repository.instance_find_owned(definition_uid).await? else { return Ok(()) };
        self.stop_orphan(id, definition_uid, launcher).await
    }

    /// Ends the execution that a killed `tranche run` left behind. The caller holds that process's lock.
    pub async fn recover(&self, instance_id: i64) -> Result<()> {
        let (stored, definition) = self.load(instance_id).await?;
        if !stored.run.owner.is_local {
            return Ok(());
        }
        let rows = loop {
            // The server needs a moment to end the transaction of a JVM that was killed with it.
            match self.spring_rows(&definition, &stored.run, |_| true).await? {
                rows if rows.iter().all(|(_, row)| row.is_final) => break rows,
                _ => tokio::time::sleep(Duration::from_millis(100)).await,
            }
        };
        let recover = |planner: &mut Planner<'_>| {
            if planner.run().is_active() && planner.run().owner.is_local {
                rows.iter().for_each(|(serial, row)| planner.take_spring_row(*serial, row));
                planner.recover();
            }
        };
        self.update(instance_id, recover).await.map(drop)
    }

    /// `steer` goes first, and says whether the run is the caller's to plan.
    async fn pass(
        &self,
        id: i64,
        launcher: &dyn Launcher,
        steer: impl Fn(&mut Planner<'_>) -> bool,
    ) -> Result<(Snapshot, Option<Timestamp>)> {
        // Observing comes before loading: a worker reports before it exits, so an exit is never seen without its report.
        let mut observed = launcher.observe(id).await;
        let plan = async |observed: &Observed, rows: &[(Serial, SpringRow)]| {
            let decide = |planner: &mut Planner<'_>| {
                steer(planner).then(|| {
                    rows.iter().for_each(|(serial, row)| planner.take_spring_row(*serial, row));
                    planner.plan(observed)
                })
            };
            self.update(id, decide).await?.ok_or_else(|| not_ours(id))
        };
        let (actions, mut snapshot) = plan(&observed, &[]).await?;
        let Some(Actions { launch, remove, mut wake }) = actions else { return Ok((snapshot, None)) };

        join_all(remove.iter().map(|worker| launcher.remove(id, *worker))).await;
        let launched = join_all(launch.iter().map(|it| self.launch(&snapshot, it, launcher))).await;
        let rows = self.spring_rows(&snapshot.definition, &snapshot.run, Attempt::awaits_fence).await?;
        let mut has_news = self.find_arrivals(&snapshot, &mut observed).await? || !rows.is_empty();
        for (launch, state) in launch.iter().zip(launched).filter_map(|(launch, state)| Some((launch, state?))) {
            observed.workers.insert(launch.worker, Worker { state, ..Worker::default() });
            has_news = true;
        }
        if has_news {
            let (_, mut later) = plan(&observed, &rows).await?;
            later.events.splice(0..0, snapshot.events);
            // What this plan wants launched is left to the next pass, which need not wait if a step has moved on.
            let soon = self.now() + if observed.arrived.is_empty() { RETRY } else { Duration::ZERO };
            (snapshot, wake) = (later, Some(wake.map_or(soon, |wake| wake.min(soon))));
        }
        Ok((snapshot, wake))
    }

    /// Notes the `wait` steps whose jobs have completed, and says whether there are any.
    async fn find_arrivals(&self, snapshot: &Snapshot, observed: &mut Observed) -> Result<bool> {
        'steps: for awaited in plan::awaited(&snapshot.definition, &snapshot.run) {
            let job_name = plan::job_name(&snapshot.definition.namespace, awaited.job);
            for parameters in awaited.instances.iter().rev() {
                if !self.repository.instance_has_completed(&job_name, parameters).await? {
                    continue 'steps;
                }
            }
            observed.arrived.insert(awaited.step.to_owned());
        }
        Ok(!observed.arrived.is_empty())
    }
}

impl Standing {
    pub fn of(status: BatchJobStatus) -> Self {
        Self { status, mistakes: Vec::new(), snapshot: None, events: Vec::new(), wake: None }
    }

    /// For a BatchJob that has no instance.
    pub fn before_start(phase: Phase, reason: &str, message: String) -> Self {
        Self::of(BatchJobStatus { phase: Some(phase), reason: reason.to_owned(), message, ..Default::default() })
    }

    pub fn invalid(mistakes: Vec<Mistake>) -> Self {
        let message = format!("Nothing was run: {}", list(&mistakes));
        Self { mistakes, ..Self::before_start(Phase::Failed, "Invalid", message) }
    }
}

fn list(mistakes: &[Mistake]) -> String {
    crate::api::abridge(&mistakes.iter().map(Mistake::to_string).collect::<Vec<_>>().join("; "), 4000)
}

/// The run's status as the asker sees it, who may not be the one that ran it.
fn status_for(wish: &Wish, snapshot: &Snapshot) -> BatchJobStatus {
    let (run, mut status) = (&snapshot.run, plan::status(&snapshot.definition, &snapshot.run));
    if run.owner.uid == wish.owner.uid {
        return status;
    }
    let instance = run.instance_id;
    let owner = if run.owner.is_local { "`tranche run`".to_owned() } else { format!("BatchJob {:?}", run.owner.name) };
    match run.execution.phase {
        Phase::Completed => {
            status.reason = "AlreadyComplete".to_owned();
            status.message = format!(
                "Nothing was run: instance {instance}, with these parameters, is already complete. `runId` makes a new one."
            );
        }
        Phase::Failed | Phase::Abandoned => {
            status.message = format!("From an earlier run of this instance: {}", status.message)
        }
        _ if wish.stop.is_none() && run.execution.stop == Some(StopReason::Paused) && !run.is_active() => {}
        _ => {
            (status.phase, status.reason) = (Some(Phase::Pending), "InstanceInUse".to_owned());
            status.message = format!("Waiting: instance {instance} is held by {owner}. {}", status.message);
        }
    }
    status
}
