//! The recorded state of a job instance.
//!
//! It is stored as one document. Completed partitions leave only their totals in it, so its size follows
//! `parallelism`, not the number of partitions.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    api::{FailureStatus, Phase, StepPhase},
    expr::Variables,
    protocol::{Counts, Task},
};

/// Numbers a run's attempts, and the rows of steps that have one of their own.
pub type Serial = u64;
/// A worker (on a cluster, a Job) has the serial of the first attempt that it was launched for.
pub type WorkerId = u64;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub instance_id: i64,
    pub owner: Owner,
    /// The highest `spec.restarts` that has been acted on.
    pub restarts: u32,
    pub execution: Execution,
    /// A step that a restart's spec no longer has stays here, so that its name keeps its generation.
    pub steps: BTreeMap<String, StepRun>,
    /// Only those that have not ended.
    pub attempts: Vec<Attempt>,
    pub context: Variables,
    /// What the instances that had completed when this one began had exported; of each key, the latest.
    pub previous_context: Variables,
    /// A restart is finishing compensations, and runs nothing else until they are done.
    pub(super) compensating: bool,
    pub(super) kept: Vec<KeptWorker>,
    pub(super) last_serial: Serial,
    pub(super) last_rank: i64,
}

/// Who runs the instance: a BatchJob, or a `tranche run` process.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Owner {
    pub name: String,
    pub uid: String,
    pub is_local: bool,
    /// The newest generation of the BatchJob that has been acted on. An older one is from a stale cache.
    pub generation: i64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Execution {
    pub id: i64,
    /// 1 for the instance's first.
    pub number: u32,
    pub phase: Phase,
    pub stop: Option<StopReason>,
    pub started: Timestamp,
    pub ended: Option<Timestamp>,
    pub exit_code: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum StopReason {
    Suspended,
    /// The BatchJob is gone, or has become a definition.
    Deleted,
    /// `tranche run` got a signal.
    Interrupted,
    WindowClosed,
    Paused,
    Abandoned,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StepRun {
    pub phase: StepPhase,
    pub exit_code: Option<String>,
    /// Raised each time the step is to run afresh.
    pub generation: u32,
    pub started: Option<Timestamp>,
    pub plan: Option<PlanSummary>,
    pub completed: u32,
    /// Partitions that have started and not completed.
    pub open: BTreeMap<u32, Slot>,
    /// What failed the step as a whole. Its workers are then told to stop.
    pub failure: Option<FailureStatus>,
    /// What a `pause` or `wait` tells the user.
    pub note: Option<String>,
    pub(super) starts: u32,
    /// It was stopped, so going on is not a new start.
    pub(super) is_resuming: bool,
    /// Its own step execution, if it is partitioned or has no worker. Otherwise each attempt is one.
    pub(super) row: Option<Serial>,
    /// The work that belongs to no partition: the partitioner, and once there is a plan, publishing.
    pub(super) partitioner: Slot,
    /// It writes files, and they have not been published.
    pub(super) must_publish: bool,
    /// The first partition that has never started.
    pub(super) next: u32,
    pub(super) completed_counts: Counts,
    pub(super) exit_names: super::containers::ExitNames,
    pub(super) growths: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PlanSummary {
    pub total: u32,
    pub hash: String,
    /// The kind of partitioner that made it; None for a step with no partitions.
    pub partitioner: Option<String>,
    /// A digest of the settings that it was made from.
    pub(super) source: String,
    /// For a Kafka reader, what the job context gets when the step completes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) topic_ends: Option<crate::record::Value>,
}

/// One piece of work that attempts are made at: a partition, or the partitioner.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Slot {
    pub sequence: u64,
    pub counts: Counts,
    /// Set once no further attempt will be made in this execution.
    pub failure: Option<FailureStatus>,
    /// Skips that are reserved for the next commit.
    pub(super) reserved: u64,
    /// The attempt that made any commits which have not been heard of.
    pub(super) writer: Option<Serial>,
    /// A worker ended without saying what its checkpoint holds.
    pub(super) is_unsure: bool,
    pub(super) was_settled: bool,
    pub(super) crashes: u32,
    /// Attempts that have ended since the last commit. It sets the backoff.
    pub(super) streak: u32,
    pub(super) not_before: Option<Timestamp>,
    /// What its container will export if it completes.
    #[serde(default, skip_serializing_if = "Variables::is_empty")]
    pub(super) exports: Variables,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attempt {
    pub serial: Serial,
    pub worker: WorkerId,
    pub step: String,
    /// None for the partitioner, and for publishing.
    pub partition: Option<u32>,
    pub task: Task,
    pub rank: i64,
    pub opened: Timestamp,
    /// The pod that claimed it. No other may report.
    pub holder: Option<super::Claimant>,
    /// Why its pod has not started.
    pub problem: Option<String>,
    /// Set if it runs a user's container, and not a Tranche worker.
    pub container: Option<super::ContainerAttempt>,
    pub(super) growths: u32,
    /// When it last reported, or was first seen running.
    pub(super) seen: Option<Timestamp>,
    /// Since when its pod has had no excuse for not starting.
    pub(super) pending_since: Option<Timestamp>,
    pub(super) has_resumed: bool,
}

/// A worker whose attempts are over, but whose logs are still wanted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct KeptWorker {
    pub worker: WorkerId,
    pub since: Timestamp,
    /// Kept until the next execution.
    pub has_failed: bool,
}

impl Run {
    pub fn is_active(&self) -> bool {
        matches!(self.execution.phase, Phase::Running | Phase::Stopping)
    }

    pub fn is_resumable(&self) -> bool {
        matches!(self.execution.phase, Phase::Stopped | Phase::Failed)
    }

    pub fn phase_of(&self, step: &str) -> StepPhase {
        self.steps.get(step).map_or(StepPhase::Pending, |step| step.phase)
    }

    pub fn attempt(&self, serial: Serial) -> Option<&Attempt> {
        self.attempts.iter().find(|attempt| attempt.serial == serial)
    }

    pub fn attempts_of<'a>(&'a self, step: &'a str) -> impl Iterator<Item = &'a Attempt> {
        self.attempts.iter().filter(move |attempt| attempt.step == step)
    }

    pub(super) fn step_mut(&mut self, name: &str) -> &mut StepRun {
        self.steps.entry(name.to_owned()).or_default()
    }

    pub(super) fn slot_mut(&mut self, attempt: &Attempt) -> &mut Slot {
        self.step_mut(&attempt.step).slot_mut(attempt.partition)
    }

    pub(super) fn next_serial(&mut self) -> Serial {
        self.last_serial += 1;
        self.last_serial
    }
}

impl StepRun {
    /// Everything committed in this generation, by all partitions and executions.
    pub fn counts(&self) -> Counts {
        self.open.values().fold(self.completed_counts, |sum, slot| sum + slot.counts)
    }

    pub fn is_partitioned(&self) -> bool {
        self.plan.as_ref().is_some_and(|plan| plan.partitioner.is_some())
    }

    pub fn failures(&self) -> impl Iterator<Item = &FailureStatus> {
        let slots = std::iter::once(&self.partitioner).chain(self.open.values());
        self.failure.iter().chain(slots.filter_map(|slot| slot.failure.as_ref()))
    }

    pub(super) fn slot_mut(&mut self, partition: Option<u32>) -> &mut Slot {
        match partition {
            Some(index) => self.open.entry(index).or_default(),
            None => &mut self.partitioner,
        }
    }
}

pub fn partition_name(index: u32) -> String {
    format!("partition{index}")
}
