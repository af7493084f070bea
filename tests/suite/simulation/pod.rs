//! The model of a worker: the protocol, one message at a time, over a network that loses and repeats them.

use jiff::Timestamp;
use rand::RngExt;
use tranche::{
    api::ErrorClass,
    coordinator::{Coordinator, WorkerIdentity},
    plan::{Claimant, PodState, WorkerId},
    protocol::{Assignment, Counts, DeadLetter, Failure, Outcome, Partition, Progress, Reply, Report, SkipPhase, Task},
};

use super::{
    graph::{Graph, RANGES},
    world::{Cluster, World},
};

pub const COMMITS: u64 = 3;
pub const ROWS_PER_COMMIT: u64 = 10;

#[derive(Clone, Default)]
pub struct Checkpoint {
    rank: i64,
    progress: Progress,
}

#[derive(Clone)]
pub struct Pod {
    pub worker: WorkerId,
    pub uid: String,
    pub state: PodState,
    pub is_alive: bool,
    pub is_listed: bool,
    pub is_terminating: bool,
    pub frozen_until: Timestamp,
    assignment: Option<Assignment>,
    is_stopping: bool,
    has_fenced: bool,
    has_reserved: bool,
    /// What must be answered before the pod does anything else.
    outbox: Option<Report>,
    /// An old message that the network may deliver again.
    echo: Option<(u64, Report)>,
}

impl Pod {
    pub fn new(worker: WorkerId, uid: String) -> Self {
        Self {
            worker,
            uid,
            state: PodState::Starting,
            is_alive: true,
            is_listed: true,
            is_terminating: false,
            frozen_until: Timestamp::UNIX_EPOCH,
            assignment: None,
            is_stopping: false,
            has_fenced: false,
            has_reserved: false,
            outbox: None,
            echo: None,
        }
    }

    pub fn end(&mut self, state: PodState) {
        (self.state, self.is_alive) = (state, false);
    }

    fn exit(&mut self) {
        self.end(if self.is_terminating {
            PodState::Disrupted("deleted".into())
        } else {
            PodState::Crashed("exit 0".into())
        });
    }

    /// Does the next piece of the attempt, and gives the report that follows and whether it must get through.
    fn work(&mut self, assignment: &Assignment, world: &mut World, graph: &Graph) -> (Report, bool) {
        let (id, step) = (&assignment.checkpoint, &assignment.step);
        let finish = |progress, outcome| (Report::Finished { progress, outcome }, true);
        let (hits_bad_row, skips) = (world.goes_wrong(0.05), step.chunk().is_some() && world.random.random_bool(0.3));
        if assignment.task == Task::Partition {
            let planned = Outcome::Planned { partitions: vec![Partition::default(); RANGES as usize] };
            return finish(
                None,
                if hits_bad_row { Outcome::Failed(Failure::unclassed("no such table")) } else { planned },
            );
        }
        let checkpoint = world.checkpoints.entry((id.step.clone(), id.generation, id.partition)).or_default();
        if checkpoint.rank > id.rank {
            return finish(None, Outcome::Crashed(Failure::unclassed("replaced")));
        }
        let (committed, is_first) = (checkpoint.progress.clone(), !std::mem::replace(&mut self.has_fenced, true));
        if is_first {
            checkpoint.rank = id.rank;
            return (Report::Resumed(committed), true);
        }
        let is_done = committed.sequence == if step.chunk().is_some() { COMMITS } else { 1 };
        let outcome = match assignment.task {
            Task::Settle => Some(Outcome::Stopped),
            _ if is_done => Some(Outcome::Completed { exports: Default::default() }),
            _ if self.is_stopping || self.is_terminating => Some(Outcome::Stopped),
            _ => hits_bad_row.then(|| Outcome::Failed(Failure::unclassed("bad row"))),
        };
        if let Some(outcome) = outcome {
            return finish(Some(committed), outcome);
        }
        if skips && !std::mem::replace(&mut self.has_reserved, true) {
            let (phase, class) = (SkipPhase::Write, ErrorClass::Data);
            let letter = DeadLetter {
                item: Vec::new(),
                columns: Vec::new(),
                position: "id=1".into(),
                phase,
                class,
                message: "bad".into(),
            };
            return (Report::Skips { committed, first: 0, letters: vec![letter] }, true);
        }
        let write_skips = u64::from(std::mem::take(&mut self.has_reserved));
        checkpoint.progress.sequence += 1;
        checkpoint.progress.counts += Counts {
            read: ROWS_PER_COMMIT + write_skips,
            written: ROWS_PER_COMMIT,
            write_skips,
            commits: 1,
            ..Default::default()
        };
        let progress = checkpoint.progress.clone();
        *world.rows.entry(step.name.clone()).or_default() += ROWS_PER_COMMIT;
        if step.name == "undo" {
            world.rows.retain(|name, _| !graph.undone.contains(name));
        }
        (Report::Progress(progress), false)
    }
}

impl Cluster {
    pub async fn move_a_pod(&self, coordinator: &Coordinator, graph: &Graph) {
        let (index, mut pod, instance_id) = {
            let mut world = self.world();
            let is_awake = |index: &usize| {
                world.pods[*index].is_alive && (world.is_calm || world.pods[*index].frozen_until < world.now)
            };
            let awake: Vec<usize> = (0..world.pods.len()).filter(is_awake).collect();
            if awake.is_empty() {
                return;
            }
            let index = awake[world.random.random_range(0..awake.len())];
            (index, world.pods[index].clone(), world.instance_id)
        };
        let identity = WorkerIdentity {
            namespace: "default".into(),
            repository: coordinator.repository().uuid().into(),
            instance_id,
            worker: pod.worker,
            claimant: Claimant { uid: pod.uid.clone(), name: pod.uid.clone() },
        };
        pod.state = PodState::Running;
        if let Some((attempt, report)) = pod.echo.take_if(|_| self.world().goes_wrong(0.2)) {
            let _ = coordinator.report(&identity, attempt, report).await;
        }
        match pod.assignment.clone() {
            Some(assignment) => self.report(&mut pod, &assignment, coordinator, &identity, graph).await,
            None if pod.is_terminating => pod.exit(),
            None => match coordinator.claim(&identity).await.unwrap() {
                Some(assignment) => {
                    let mut world = self.world();
                    let holder = world.claims.entry(assignment.attempt).or_insert(pod.uid.clone());
                    assert_eq!(*holder, pod.uid, "two pods hold attempt {}", assignment.attempt);
                    pod.assignment = Some(assignment).filter(|_| !world.goes_wrong(0.1));
                    (pod.has_fenced, pod.has_reserved, pod.is_stopping) = (false, false, false);
                }
                None => pod.exit(),
            },
        }
        self.world().pods[index] = pod;
    }

    async fn report(
        &self,
        pod: &mut Pod,
        assignment: &Assignment,
        coordinator: &Coordinator,
        identity: &WorkerIdentity,
        graph: &Graph,
    ) {
        let (report, must_arrive) = match pod.outbox.take() {
            Some(report) => (report, true),
            None => pod.work(assignment, &mut self.world(), graph),
        };
        let is_lost = self.world().goes_wrong(if must_arrive { 0.1 } else { 0.5 });
        let answer =
            if is_lost { None } else { Some(coordinator.report(identity, assignment.attempt, report.clone()).await) };
        match answer.filter(|_| !self.world().goes_wrong(0.1)) {
            None => pod.outbox = must_arrive.then_some(report),
            Some(Err(tranche::protocol::ControlError::Revoked)) => pod.exit(),
            Some(reply) => {
                pod.is_stopping |= reply.unwrap() == Reply::Stop;
                if matches!(report, Report::Finished { .. }) {
                    pod.assignment = None;
                }
                pod.echo.get_or_insert((assignment.attempt, report));
            }
        }
    }
}
