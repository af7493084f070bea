//! Joins the planner to the repository and to whatever launches workers.
//!
//! Everything that changes a run goes through [`Coordinator::update`]: load, decide, and save on condition that
//! nobody else has. Only then is anything done in the world, and all of that may be done twice. So the process may
//! die between any two actions, and two of them may work on one run.

mod admission;
mod containers;
mod errands;
mod reconcile;
mod relay;
mod timing;
mod workers;

use std::sync::Arc;

pub use admission::Request;
use async_trait::async_trait;
use jiff::Timestamp;
use rand::{SeedableRng, rngs::StdRng};
pub use reconcile::Standing;
pub use relay::Relay;
use tokio::sync::{Mutex, Notify};
pub use workers::WorkerIdentity;

use crate::{
    plan::{Change, Definition, Event, Launch, Observed, Owner, Planner, Policy, Run, WorkerId},
    repository::{Repository, RepositoryError, Result, Save, Stored},
};

/// Runs share this many locks and cached definitions, so that memory does not grow with their number.
const LANES: usize = 64;

/// Starts and watches workers: Jobs on a cluster, or tasks in `tranche run`.
#[async_trait]
pub trait Launcher: Send + Sync {
    async fn observe(&self, instance_id: i64) -> Observed;

    /// Does nothing if the worker exists. The error is why it cannot be made, for the status.
    async fn launch(&self, definition: &Definition, run: &Run, launch: &Launch) -> std::result::Result<(), String>;

    /// Does nothing if the worker is gone.
    async fn remove(&self, instance_id: i64, worker: WorkerId);

    /// True only if it is certain that `owner` no longer exists as a run.
    async fn is_gone(&self, owner: &Owner) -> bool;
}

pub type Clock = Arc<dyn Fn() -> Timestamp + Send + Sync>;

pub struct Coordinator {
    repository: Repository,
    policy: Policy,
    clock: Clock,
    lanes: Vec<Mutex<Lane>>,
    errands: Mutex<Vec<errands::Errand>>,
    changed: Notify,
}

/// Holding a run's lane spares the writers in this process from losing races to each other.
struct Lane {
    /// With its execution's id and start: a restored repository gives the id alone to another job.
    definition: Option<((i64, Timestamp), Arc<Definition>)>,
    random: StdRng,
}

/// A run as it was last saved, and what that save announced.
pub struct Snapshot {
    pub definition: Arc<Definition>,
    pub run: Run,
    pub events: Vec<Event>,
}

impl Coordinator {
    pub fn new(repository: Repository, policy: Policy) -> Self {
        Self::with_sources(repository, policy, Arc::new(Timestamp::now), rand::random())
    }

    pub fn with_sources(repository: Repository, policy: Policy, clock: Clock, seed: u64) -> Self {
        let mut seeds = StdRng::seed_from_u64(seed);
        let lanes =
            (0..LANES).map(|_| Mutex::new(Lane { definition: None, random: StdRng::from_rng(&mut seeds) })).collect();
        Self { repository, policy, clock, lanes, errands: Mutex::default(), changed: Notify::new() }
    }

    pub fn repository(&self) -> &Repository {
        &self.repository
    }

    pub fn now(&self) -> Timestamp {
        (self.clock)()
    }

    /// Waits until a worker has ended its work through this process. It has one listener.
    pub async fn changed(&self) {
        self.changed.notified().await;
    }

    /// Lets `decide` work on the run, and stores what it did. None if there is no such run.
    async fn update<T>(
        &self,
        instance_id: i64,
        decide: impl FnMut(&mut Planner<'_>) -> T,
    ) -> Result<Option<(T, Snapshot)>> {
        self.update_in(&mut *self.lane(instance_id).lock().await, instance_id, decide).await
    }

    async fn update_in<T>(
        &self,
        lane: &mut Lane,
        instance_id: i64,
        mut decide: impl FnMut(&mut Planner<'_>) -> T,
    ) -> Result<Option<(T, Snapshot)>> {
        loop {
            let Some(stored) = self.repository.run_load(instance_id).await? else { return Ok(None) };
            let definition = self.definition_of(lane, &stored.run).await?;
            let (run, revision) = (stored.run, Some(stored.revision));
            if let Some(saved) = self.decide_and_save(lane, definition, run, revision, &mut decide).await? {
                return Ok(Some(saved));
            }
        }
    }

    /// None if the run is no longer at `revision`.
    async fn decide_and_save<T>(
        &self,
        lane: &mut Lane,
        definition: Arc<Definition>,
        before: Run,
        revision: Option<i64>,
        decide: impl FnOnce(&mut Planner<'_>) -> T,
    ) -> Result<Option<(T, Snapshot)>> {
        let (mut run, now) = (before.clone(), self.now());
        let (answer, changes) = {
            let mut planner = Planner::new(&definition, &mut run, self.policy, now, &mut lane.random);
            (decide(&mut planner), planner.into_changes())
        };
        let save = Save { definition: &definition, run: &run, revision, changes: &changes, now };
        if (run != before || !changes.is_empty()) && !self.repository.run_save(save).await? {
            return Ok(None);
        }
        let events = changes.into_iter().filter_map(|change| match change {
            Change::Event(event) => Some(event),
            _ => None,
        });
        Ok(Some((answer, Snapshot { definition, run, events: events.collect() })))
    }

    async fn load(&self, instance_id: i64) -> Result<(Stored, Arc<Definition>)> {
        let stored = self.repository.run_load(instance_id).await?.ok_or_else(|| not_ours(instance_id))?;
        let definition = self.definition_of(&mut *self.lane(instance_id).lock().await, &stored.run).await?;
        Ok((stored, definition))
    }

    async fn definition_of(&self, lane: &mut Lane, run: &Run) -> Result<Arc<Definition>> {
        let key = (run.execution.id, run.execution.started);
        if let Some((_, definition)) = lane.definition.as_ref().filter(|(cached, _)| *cached == key) {
            return Ok(definition.clone());
        }
        let definition = Arc::new(self.repository.definition_load(run.execution.id).await?);
        lane.definition = Some((key, definition.clone()));
        Ok(definition)
    }

    fn lane(&self, instance_id: i64) -> &Mutex<Lane> {
        &self.lanes[instance_id.unsigned_abs() as usize % LANES]
    }
}

fn not_ours(instance_id: i64) -> RepositoryError {
    RepositoryError::Unusable(format!("instance {instance_id} was not made by Tranche; give this job another name"))
}
