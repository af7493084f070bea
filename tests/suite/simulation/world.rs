//! The model of a cluster and of the target database, and the faults that strike them.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use async_trait::async_trait;
use jiff::Timestamp;
use rand::{RngExt, SeedableRng, rngs::StdRng};
use tokio::sync::Notify;
use tranche::{
    coordinator::{Clock, Launcher},
    plan::{self, Definition, Launch, Observed, Owner, PodState, Run, Worker, WorkerId},
};

use super::pod::{Checkpoint, Pod};

pub struct Cluster {
    world: Arc<Mutex<World>>,
    pub operator_killed: Notify,
}

pub struct World {
    pub random: StdRng,
    pub is_calm: bool,
    pub owner_uid: String,
    pub instance_id: i64,
    pub pods: Vec<Pod>,
    /// By step, generation and partition.
    pub checkpoints: BTreeMap<(String, u32, u32), Checkpoint>,
    /// What each step has in the target.
    pub rows: BTreeMap<String, u64>,
    /// The pod that was given each attempt.
    pub claims: BTreeMap<u64, String>,
    pub actions_until_kill: Option<u32>,
    pub now: Timestamp,
    jobs: BTreeSet<WorkerId>,
    listening_since: Timestamp,
    /// What the last few passes could have seen. The operator's cache shows the first.
    views: VecDeque<BTreeMap<WorkerId, Worker>>,
}

impl Cluster {
    pub fn new(seed: u64) -> Self {
        let now = "2026-01-01T00:00:00Z".parse().unwrap();
        let world = World {
            random: StdRng::seed_from_u64(seed),
            is_calm: false,
            owner_uid: String::new(),
            instance_id: 0,
            pods: Vec::new(),
            checkpoints: BTreeMap::new(),
            rows: BTreeMap::new(),
            claims: BTreeMap::new(),
            actions_until_kill: None,
            now,
            jobs: BTreeSet::new(),
            listening_since: now,
            views: VecDeque::new(),
        };
        Self { world: Arc::new(Mutex::new(world)), operator_killed: Notify::new() }
    }

    pub fn world(&self) -> MutexGuard<'_, World> {
        self.world.lock().unwrap()
    }

    pub fn clock(&self) -> Clock {
        let world = self.world.clone();
        Arc::new(move || world.lock().unwrap().now)
    }

    /// Never returns if the operator dies here.
    async fn survive(&self) {
        let is_killed = self.world().actions_until_kill.as_mut().is_some_and(|left| {
            *left = left.saturating_sub(1);
            *left == 0
        });
        if is_killed {
            self.operator_killed.notify_one();
            std::future::pending::<()>().await;
        }
    }
}

#[async_trait]
impl Launcher for Cluster {
    async fn observe(&self, _: i64) -> Observed {
        self.survive().await;
        let world = self.world();
        Observed { workers: world.views[0].clone(), listening_since: world.listening_since, ..Default::default() }
    }

    async fn launch(&self, _: &Definition, run: &Run, launch: &Launch) -> Result<(), String> {
        self.survive().await;
        {
            let mut world = self.world();
            world.instance_id = run.instance_id;
            if world.jobs.insert(launch.worker) {
                world.add_pod(launch.worker);
            }
        }
        self.survive().await;
        Ok(())
    }

    async fn remove(&self, _: i64, worker: WorkerId) {
        self.survive().await;
        self.world().delete_job(worker);
    }

    async fn is_gone(&self, owner: &Owner) -> bool {
        owner.uid != self.world().owner_uid
    }
}

impl World {
    pub fn goes_wrong(&mut self, chance: f64) -> bool {
        !self.is_calm && self.random.random_bool(chance)
    }

    pub fn pass_time(&mut self) {
        let longest = if self.goes_wrong(0.15) { 70_000 } else { 1500 };
        self.now += Duration::from_millis(self.random.random_range(1..longest));
    }

    /// Decides how stale the operator's cache is, and whether the operator lives through the pass.
    pub fn begin_pass(&mut self) {
        let view = |id: &WorkerId| {
            let pods = self.pods.iter().filter(|pod| pod.worker == *id && pod.is_listed);
            let pods =
                pods.map(|pod| plan::Pod { uid: pod.uid.clone(), name: pod.uid.clone(), state: pod.state.clone() });
            let pods: Vec<_> = pods.collect();
            let state = if pods.is_empty() { PodState::Disrupted("deleted".into()) } else { PodState::Starting };
            (*id, Worker { is_busy: pods.iter().any(|pod| pod.state == PodState::Running), pods, state })
        };
        self.views.push_back(self.jobs.iter().map(view).collect());
        let kept = if self.goes_wrong(0.4) { 3 } else { 1 };
        self.views.drain(..self.views.len().saturating_sub(kept));
        self.actions_until_kill = self.goes_wrong(0.25).then(|| self.random.random_range(1..5));
    }

    pub fn restart_operator(&mut self) {
        self.pass_time();
        self.listening_since = self.now;
    }

    pub fn delete_batch_job(&mut self, next_uid: &str) {
        self.owner_uid = next_uid.to_owned();
        self.jobs.clone().into_iter().for_each(|worker| self.delete_job(worker));
    }

    pub fn strike(&mut self) {
        let alive: Vec<usize> = (0..self.pods.len()).filter(|index| self.pods[*index].is_alive).collect();
        if self.is_calm || alive.is_empty() {
            return;
        }
        let (index, now) = (alive[self.random.random_range(0..alive.len())], self.now);
        let pod = &mut self.pods[index];
        let worker = pod.worker;
        match self.random.random_range(0..8) {
            0 => pod.end(PodState::Crashed("killed".into())),
            1 => pod.end(PodState::OutOfMemory),
            2 => pod.end(PodState::Disrupted("evicted".into())),
            3 => pod.frozen_until = now + Duration::from_secs(40),
            // A forced deletion: Kubernetes forgets the pod, and it goes on.
            4 => pod.is_listed = false,
            5 => pod.is_terminating = true,
            6 => self.add_pod(worker),
            _ => self.delete_job(worker),
        }
    }

    fn add_pod(&mut self, worker: WorkerId) {
        let mut pod = Pod::new(worker, format!("pod-{}", self.pods.len()));
        if self.goes_wrong(0.08) {
            (pod.state, pod.frozen_until) = (PodState::Blocked("no node".into()), self.now + Duration::from_secs(70));
        }
        self.pods.push(pod);
    }

    fn delete_job(&mut self, worker: WorkerId) {
        self.jobs.remove(&worker);
        for pod in self.pods.iter_mut().filter(|pod| pod.worker == worker) {
            (pod.is_listed, pod.is_terminating) = (false, true);
        }
    }
}
