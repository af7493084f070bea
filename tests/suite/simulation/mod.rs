//! The real planner, coordinator and repository, under random jobs and random faults.
//!
//! Each seed makes a step graph, then a time of trouble, then calm in which the user restarts what has failed. The
//! pods, their target and the clock are a model. `TRANCHE_TEST_SCHEDULES` says how many seeds to run, from
//! `TRANCHE_TEST_SEED`.

mod backoff;
mod graph;
mod pod;
mod world;

use std::collections::BTreeSet;

use rand::RngExt;
use tranche::{
    api::{Phase, StepPhase},
    coordinator::{Coordinator, Request},
    plan::{Owner, Policy, Run, Source, StopReason, Wish},
    repository::Repository,
};

use self::{
    graph::Graph,
    pod::{COMMITS, ROWS_PER_COMMIT},
    world::Cluster,
};
use crate::support::{Session, setting};

const TROUBLED_TURNS: u32 = 120;
const CALM_TURNS: u32 = 5000;

#[tokio::test]
async fn every_run_ends_with_each_row_written_once_whatever_goes_wrong() {
    let first = setting("TRANCHE_TEST_SEED", 0);
    let mut seen = BTreeSet::new();
    let schedules = setting("TRANCHE_TEST_SCHEDULES", 60);
    for seed in first..first + schedules {
        let folder = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap();
        let url = format!("sqlite:{}", folder.path().join("repository.db").display());
        seen.extend(Simulation::new(seed, &url).await.run().await);
    }
    if schedules >= 60 {
        for event in ["Restarted", "Resumed", "WorkerLost", "WorkerCannotStart", "Stopped", "Failed", "ItemsSkipped"] {
            assert!(seen.contains(event), "no schedule led to {event}, only to {seen:?}");
        }
    }
}

#[test]
fn the_repository_keeps_the_same_promises_on_every_server() {
    use crate::support::{Database, Kind};
    for kind in [Kind::Postgres, Kind::MySql, Kind::MariaDb] {
        for seed in 0..2 {
            let Some(database) = Database::fresh(kind) else { continue };
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
            runtime.block_on(async { Simulation::new(seed, &database.url).await.run().await });
        }
    }
}

struct Simulation {
    seed: u64,
    graph: Graph,
    cluster: Cluster,
    coordinator: Coordinator,
    tables: Session,
    wish: Wish,
    /// The run as the last pass left it.
    run: Option<Run>,
    events: BTreeSet<String>,
}

impl Simulation {
    async fn new(seed: u64, url: &str) -> Self {
        let cluster = Cluster::new(seed);
        let graph = Graph::random(&mut cluster.world().random);
        let policy =
            Policy { silence: std::time::Duration::from_secs(20), keep_completed: std::time::Duration::from_secs(5) };
        let coordinator =
            Coordinator::with_sources(Repository::open(url).await.unwrap(), policy, cluster.clock(), seed);
        let wish = first_wish();
        cluster.world().owner_uid = wish.owner.uid.clone();
        Self { seed, graph, cluster, coordinator, tables: Session::open(url), wish, run: None, events: BTreeSet::new() }
    }

    /// Gives the kinds of event that it saw.
    async fn run(mut self) -> BTreeSet<String> {
        for turn in 0..TROUBLED_TURNS + CALM_TURNS {
            self.cluster.world().is_calm = turn >= TROUBLED_TURNS;
            let roll = self.cluster.world().random.random_range(0..100);
            match roll {
                0..12 => self.reconcile().await,
                12..20 => self.cluster.world().pass_time(),
                20..26 => self.act_as_user().await,
                26..32 => self.cluster.world().strike(),
                _ => self.cluster.move_a_pod(&self.coordinator, &self.graph).await,
            }
            if self.run.as_ref().is_some_and(|run| run.execution.phase == Phase::Completed) {
                self.check_result();
                return self.events;
            }
        }
        panic!("seed {}: the run never ended\n{}\n{:#?}", self.seed, self.graph.yaml, self.run);
    }

    async fn reconcile(&mut self) {
        let spec = &self.graph.spec;
        let source =
            Source { namespace: "default", name: "job", spec, parent: None, created: Default::default(), image: None };
        let request = Request { source, wish: self.wish.clone(), instance_id: None };
        let (coordinator, cluster) = (&self.coordinator, &self.cluster);
        cluster.world().begin_pass();
        let standing = tokio::select! {
            standing = coordinator.reconcile(&request, cluster) => standing.unwrap(),
            () = cluster.operator_killed.notified() => return cluster.world().restart_operator(),
        };
        assert!(standing.mistakes.is_empty(), "{:?} in\n{}", standing.mistakes, self.graph.yaml);
        let Some(snapshot) = standing.snapshot else { return };
        self.events.extend(snapshot.events.iter().map(|event| format!("{:?}", event.kind)));
        let places: BTreeSet<_> =
            snapshot.run.attempts.iter().map(|attempt| (&attempt.step, attempt.partition)).collect();
        assert_eq!(places.len(), snapshot.run.attempts.len(), "seed {}: two live attempts at one partition", self.seed);

        // A pass that ends an execution may be followed by one that begins the next.
        if snapshot.run.is_active() || self.wish.cause(&snapshot.run, true).is_none() {
            cluster.world().actions_until_kill = None;
            let again = coordinator.reconcile(&request, cluster).await.unwrap().snapshot.unwrap();
            assert_eq!((&again.run, again.events), (&snapshot.run, Vec::new()), "seed {}: planning again", self.seed);
        }
        self.run = Some(snapshot.run);
    }

    async fn act_as_user(&mut self) {
        let Some(run) = &self.run else { return };
        if run.owner.uid != self.wish.owner.uid && run.is_active() {
            self.cluster.world().begin_pass();
            self.cluster.world().actions_until_kill = None;
            return self.coordinator.stop_orphan(run.instance_id, &run.owner.uid, &self.cluster).await.unwrap();
        }
        let mut world = self.cluster.world();
        self.wish.owner.generation += 1;
        if run.execution.phase == Phase::Failed || (run.execution.stop == Some(StopReason::Paused) && !run.is_active())
        {
            self.wish.restarts = run.restarts + 1;
        }
        self.wish.stop = world.goes_wrong(0.15).then_some(StopReason::Suspended);
        if world.goes_wrong(0.06) {
            self.wish.owner.uid = format!("uid-{}", self.wish.owner.generation);
            world.delete_batch_job(&self.wish.owner.uid);
        }
    }

    fn check_result(&self) {
        let (world, run) = (self.cluster.world(), self.run.as_ref().unwrap());
        let context = format!("seed {}\n{}\n{run:#?}", self.seed, self.graph.yaml);
        for (name, partitions) in &self.graph.loads {
            let (state, rows) = (&run.steps[name], world.rows.get(name).copied().unwrap_or_default());
            match state.phase {
                StepPhase::Completed => {
                    assert_eq!(rows, partitions * COMMITS * ROWS_PER_COMMIT, "rows of {name}: {context}");
                    assert_eq!(state.counts().written, rows, "the count of {name}: {context}");
                    let letters =
                        format!("tranche_dead_letter WHERE step = '{name}' AND generation = {}", state.generation);
                    assert_eq!(
                        self.tables.count(&letters) as u64,
                        state.counts().skipped(),
                        "letters of {name}: {context}"
                    );
                    assert_eq!(self.tables.count(&format!("{letters} AND state <> 'open'")), 0, "{context}");
                }
                StepPhase::Skipped => assert_eq!(rows, 0, "{context}"),
                StepPhase::Failed => assert!(self.graph.spec.step(name).unwrap().continue_on_failure, "{context}"),
                _ => panic!("the job completed without step {name}: {context}"),
            }
            if state.phase == StepPhase::Completed && state.generation == 0 {
                let written = |rows: String| {
                    self.tables.number(&format!("SELECT coalesce(sum(WRITE_COUNT), 0) FROM {rows}")) as u64
                };
                assert_eq!(written(format!("BATCH_STEP_EXECUTION WHERE STEP_NAME = '{name}'")), rows, "{context}");
                let of_partitions = written(format!("BATCH_STEP_EXECUTION WHERE STEP_NAME LIKE '{name}:%'"));
                assert_eq!(of_partitions, if state.is_partitioned() { rows } else { 0 }, "{context}");
            }
        }
        for table in ["BATCH_JOB_EXECUTION", "BATCH_STEP_EXECUTION"] {
            let unfinished = format!("{table} WHERE END_TIME IS NULL OR STATUS IN ('STARTING', 'STARTED', 'STOPPING')");
            assert_eq!(self.tables.count(&unfinished), 0, "{table}: {context}");
        }
        assert_eq!(self.tables.count("BATCH_JOB_INSTANCE"), 1, "{context}");
        assert_eq!(self.tables.count("BATCH_JOB_EXECUTION WHERE STATUS = 'COMPLETED'"), 1, "{context}");
    }
}

/// What a BatchJob asks for when it has just been made.
fn first_wish() -> Wish {
    let owner = Owner { name: "job".into(), uid: "uid-0".into(), is_local: false, generation: 1 };
    Wish { owner, stop: None, restarts: 0, restartable: true, retries: false, hold: None, actors: Default::default() }
}
