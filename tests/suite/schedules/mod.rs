//! Schedules, and all that goes with them, on a clock that the tests set.

mod calendar;
mod history;
mod lateness;
mod notifications;
mod slots;
mod turns;

use std::sync::{Arc, Mutex};

use jiff::Timestamp;
use serde_json::{Value, json};
use tranche::{
    api::{BatchJob, Phase, Trigger},
    coordinator::{Coordinator, Launcher, Request, Standing},
    plan::{self, Definition, Family, Launch, Observed, Owner, Policy, Run, ScheduleState, Source, Wish},
    repository::Repository,
};

use crate::support::{Database, block_on};

fn at(time: &str) -> Timestamp {
    format!("{time}Z").parse().unwrap()
}

/// A BatchJob named `job`, as the API server would hold it. Its default step needs no worker.
fn batch_job(mut spec: Value, created: Timestamp) -> BatchJob {
    if spec["steps"].is_null() {
        spec["steps"] = json!([{"name": "done", "end": {}}]);
    }
    let job = json!({"apiVersion": "tranche.dev/v1alpha1", "kind": "BatchJob", "metadata": {"name": "job", "namespace": "shop"}, "spec": spec});
    stored(serde_json::from_value(job).unwrap(), created)
}

fn stored(mut job: BatchJob, created: Timestamp) -> BatchJob {
    job.metadata.uid = Some(uuid::Uuid::new_v4().to_string());
    job.metadata.generation = Some(1);
    job.metadata.creation_timestamp = serde_json::from_value(json!(created)).unwrap();
    job
}

/// A definition and its runs, under the planner alone.
struct Timeline {
    definition: BatchJob,
    runs: Vec<BatchJob>,
    state: ScheduleState,
    now: Timestamp,
    wake: Option<Timestamp>,
    /// The slot of each run that was made.
    fired: Vec<Timestamp>,
    events: Vec<String>,
}

impl Timeline {
    fn new(spec: Value, created: &str) -> Self {
        let (definition, now) = (batch_job(spec, at(created)), at(created));
        let mut timeline = Self {
            definition,
            runs: vec![],
            state: Default::default(),
            now,
            wake: None,
            fired: vec![],
            events: vec![],
        };
        timeline.settle();
        timeline
    }

    fn go_to(&mut self, time: &str) {
        self.now = at(time);
        self.settle();
    }

    /// Plans and acts until nothing changes.
    fn settle(&mut self) {
        loop {
            let (before, runs) = (self.state.clone(), self.runs.clone());
            let neighbours: Vec<&BatchJob> = runs.iter().collect();
            let family = Family { definition: &self.definition, is_valid: true, neighbours: &neighbours };
            let pacing = plan::pace(family, &[], &mut self.state, self.now);
            let is_settled = self.state == before && pacing.create.is_empty() && pacing.delete.is_empty();
            self.events.extend(pacing.events.iter().map(|(_, event)| format!("{:?}: {}", event.kind, event.message)));
            self.runs.retain(|run| pacing.delete.iter().all(|deleted| deleted.metadata.uid != run.metadata.uid));
            let (create, status) = (pacing.create, pacing.status);
            (self.wake, self.definition.status) = (pacing.wake, Some(status));
            for run in create {
                self.fired.extend(run.spec.slot);
                self.add(run);
            }
            if is_settled {
                return;
            }
        }
    }

    fn add(&mut self, run: BatchJob) {
        let mut run = stored(run, self.now);
        run.status = serde_json::from_value(json!({"phase": "Pending"})).unwrap();
        self.runs.push(run);
    }

    fn ask_for(&mut self, trigger: Trigger, slot: &str) {
        self.add(self.definition.child(trigger, Some(at(slot))));
        self.settle();
    }

    /// The names of the runs whose turn it is, with no `job-` before them.
    fn going(&self) -> Vec<&str> {
        self.runs.iter().filter(|run| self.state.has_turn(run)).map(short_name).collect()
    }

    /// Takes each run whose turn it is to this phase.
    fn move_on(&mut self, phase: Phase) {
        let finished =
            json!({"type": "Finished", "status": "True", "reason": "", "message": "", "lastTransitionTime": self.now});
        let conditions = Vec::from_iter(phase.is_finished().then_some(finished));
        let status = json!({"phase": phase, "instanceId": 1, "observedGeneration": 1, "conditions": conditions});
        for run in self.runs.iter_mut().filter(|run| self.state.has_turn(run)) {
            run.status = serde_json::from_value(status.clone()).unwrap();
        }
        self.settle();
    }

    fn complete_all(&mut self) {
        while !self.going().is_empty() {
            self.move_on(Phase::Completed);
        }
    }

    fn edit(&mut self, time: &str, change: impl FnOnce(&mut tranche::api::BatchJobSpec)) {
        change(&mut self.definition.spec);
        let metadata = &mut self.definition.metadata;
        metadata.generation = metadata.generation.map(|generation| generation + 1);
        let manager = json!([{"manager": "kubectl", "time": at(time), "fieldsV1": {"f:spec": {"f:schedule": {}}}}]);
        metadata.managed_fields = serde_json::from_value(manager).unwrap();
    }
}

fn short_name(run: &BatchJob) -> &str {
    run.metadata.name.as_deref().unwrap().trim_start_matches("job-")
}

/// The coordinator on a real repository, for jobs whose steps need no worker.
struct Office {
    coordinator: Arc<Coordinator>,
    clock: Arc<Mutex<Timestamp>>,
    settings: tranche::api::Notifications,
}

impl Office {
    /// `settings` go over the chart's own values for `notifications`.
    fn open(database: &Database, settings: Value) -> Self {
        let values: Value = serde_saphyr::from_str(include_str!("../../../charts/tranche/values.yaml")).unwrap();
        let mut all = values["notifications"].as_object().unwrap().clone();
        all.extend(settings.as_object().unwrap().clone());
        let settings: tranche::api::Notifications = serde_json::from_value(all.into()).unwrap();
        let repository = block_on(Repository::open(&database.url)).unwrap().notifying(settings.clone());
        let clock = Arc::new(Mutex::new(at("2026-03-01T00:00")));
        let (hands, policy) =
            (clock.clone(), Policy { silence: Default::default(), keep_completed: Default::default() });
        let coordinator = Coordinator::with_sources(repository, policy, Arc::new(move || *hands.lock().unwrap()), 0);
        Self { coordinator: Arc::new(coordinator), clock, settings }
    }

    fn set_time(&self, time: &str) {
        *self.clock.lock().unwrap() = at(time);
    }

    /// One pass over a run with its own steps. The status is not written to it.
    fn reconcile(&self, job: &BatchJob) -> Standing {
        block_on(async {
            let (spec, uid) = (&job.spec, job.metadata.uid.clone().unwrap());
            let source =
                Source { namespace: "shop", name: "job", spec, parent: None, created: job.created(), image: None };
            let wish = Wish {
                owner: Owner { name: "job".into(), uid, is_local: false, generation: 1 },
                stop: None,
                restarts: spec.restarts,
                restartable: true,
                retries: false,
                hold: self.coordinator.gate(job, spec).await.unwrap().hold,
                actors: Default::default(),
            };
            let mut standing =
                self.coordinator.reconcile(&Request { source, wish, instance_id: None }, &NoWorkers).await.unwrap();
            self.coordinator.raise_alarms(job, spec, &mut standing).await.unwrap();
            standing
        })
    }
}

struct NoWorkers;

#[async_trait::async_trait]
impl Launcher for NoWorkers {
    async fn observe(&self, _: i64) -> Observed {
        Observed::default()
    }

    async fn launch(&self, _: &Definition, _: &Run, launch: &Launch) -> Result<(), String> {
        panic!("step {} needs a worker", launch.step)
    }

    async fn remove(&self, _: i64, _: u64) {}

    async fn is_gone(&self, _: &Owner) -> bool {
        false
    }
}
