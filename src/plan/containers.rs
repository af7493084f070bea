//! Attempts that run a user's container, which need not say a word.
//!
//! Its exit code is its result, and it is stopped by removing its worker. Nothing else could cut it off, so its attempt
//! lasts until it is down. A Spring Batch step's result is in its step execution, which is fenced before it is believed.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{
    Attempt, Claimant, Ending, Observed, Planner, Pod, PodState, Serial, WorkerId, attempts::End,
    observed::exit_message,
};
use crate::{
    api::Step,
    protocol::{Counts, Failure, Progress, Task},
};

/// A pod on a node that has died never changes, but after a while it is given up.
const LOOK_AGAIN: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ContainerAttempt {
    /// Its JVM is down or given up, and its step execution has the last word.
    pub awaits_fence: bool,
    /// How it is to end, once it is down.
    pub(super) verdict: Option<End>,
    /// Its exit code, if that is not just its ending's.
    pub(super) exit_name: Option<String>,
    /// What its step execution had counted when that was last read.
    counted: Counts,
}

/// The exit codes that a step's partitions gave themselves. Of several the greatest stands, as in Spring Batch.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct ExitNames {
    completed: Option<String>,
    pub failed: Option<String>,
}

impl ExitNames {
    pub fn note(&mut self, ending: Ending, name: Option<String>) {
        let greatest = if ending == Ending::Completed { &mut self.completed } else { &mut self.failed };
        *greatest = greatest.take().max(name);
    }

    pub fn of(&self, ending: Ending) -> Option<String> {
        match ending {
            Ending::Completed => self.completed.clone(),
            Ending::Failed => self.failed.clone(),
            Ending::Stopped => None,
        }
    }
}

/// A step execution that Spring Batch writes.
#[derive(Clone, Debug)]
pub struct SpringRow {
    pub status: String,
    pub exit_code: String,
    pub exit_message: String,
    pub counts: Counts,
    /// It was read after its fence, so it will not change again.
    pub is_final: bool,
}

impl ContainerAttempt {
    pub(super) fn of(step: &Step, task: Task) -> Option<Self> {
        step.container().filter(|_| task == Task::Work).map(|_| Self::default())
    }
}

impl Attempt {
    /// Whether its container is being brought down.
    pub(super) fn is_doomed(&self) -> bool {
        self.container.as_ref().is_some_and(|container| container.verdict.is_some())
    }

    pub fn awaits_fence(&self) -> bool {
        self.container.as_ref().is_some_and(|container| container.awaits_fence)
    }
}

impl Planner<'_> {
    /// How a container's attempt has ended, if it has.
    pub(super) fn judge_container(
        &mut self,
        step: &Step,
        attempt: &mut Attempt,
        state: &PodState,
        pod: Option<&Pod>,
        observed: &Observed,
    ) -> Option<End> {
        if attempt.awaits_fence() {
            return None;
        }
        let has_started = !matches!(state, PodState::Starting | PodState::Blocked(_) | PodState::Queued);
        if let Some(pod) = pod.filter(|_| has_started && attempt.holder.is_none()) {
            *attempt = self.claim(attempt.worker, &Claimant { uid: pod.uid.clone(), name: pod.name.clone() })?;
        }
        let end = match (state, attempt.container.as_ref()?.verdict.clone()) {
            (PodState::Running, verdict) => {
                attempt.container.as_mut()?.verdict = verdict.or(self.is_halting(&step.name).then_some(End::Stopped));
                self.is_due(self.now + LOOK_AGAIN);
                return None;
            }
            (PodState::Exited { code, log }, _) => self.judge_exit(step, attempt, *code, log)?,
            (_, Some(verdict)) => verdict,
            (_, None) => self.judge(step, attempt, state, pod.is_some(), observed)?,
        };
        if !step.is_spring_batch() {
            return Some(end);
        }
        let container = attempt.container.as_mut()?;
        (container.verdict, container.awaits_fence) = (Some(end), true);
        None
    }

    fn judge_exit(&mut self, step: &Step, attempt: &mut Attempt, code: i32, log: &str) -> Option<End> {
        if step.is_spring_batch() {
            let message = exit_message("without finishing its step execution, the container", code, log);
            return Some(End::Crashed(Failure::unclassed(message)));
        }
        let listed = step.container()?.exit_codes.iter().find(|listed| listed.code == code);
        let failure = Failure::unclassed(exit_message("the container", code, log));
        if listed.and_then(|listed| listed.success).unwrap_or(code == 0) {
            let exports = self.run.slot_mut(attempt).exports.clone();
            if let Err(failure) = self.export(exports) {
                return Some(End::Failed(failure));
            }
            attempt.container.as_mut()?.exit_name = listed.and_then(|listed| listed.name.clone());
            return Some(End::Completed);
        }
        let Some(listed) = listed else { return Some(End::Crashed(failure)) };
        attempt.container.as_mut()?.exit_name = listed.name.clone();
        Some(End::Failed(failure))
    }

    /// Lets a container report with no claim. False for a Spring Batch step, which speaks only through its row.
    pub fn admit_report(&mut self, worker: WorkerId, claimant: &Claimant) -> bool {
        let Some(attempt) = self.run.attempt(worker).filter(|attempt| attempt.container.is_some()) else { return true };
        !self.definition.spec.step(&attempt.step).is_some_and(Step::is_spring_batch)
            && self.claim(worker, claimant).is_some()
    }

    /// Has the attempt's container brought down, after which it ends as `end`. False if it has no container.
    pub(super) fn doom(&mut self, serial: Serial, end: End) -> bool {
        let live = self.run.attempts.iter_mut().find(|attempt| attempt.serial == serial);
        live.and_then(|attempt| attempt.container.as_mut()).map(|it| it.verdict.get_or_insert(end)).is_some()
    }

    /// Takes the counts of an attempt's step execution, and ends the attempt if the row is final.
    pub fn take_spring_row(&mut self, serial: Serial, row: &SpringRow) {
        let Some(live) = self.run.attempts.iter_mut().find(|attempt| attempt.serial == serial) else { return };
        let Some(container) = &mut live.container else { return };
        let (added, verdict) = (row.counts - container.counted, container.verdict.clone());
        container.counted += added;
        let mut attempt = live.clone();
        let slot = self.run.slot_mut(&attempt);
        let progress =
            Progress { sequence: slot.sequence + added.commits, counts: slot.counts + added, checkpoint: None };
        self.take_progress(&attempt, progress);
        if !row.is_final {
            return;
        }
        let has_exited = matches!(verdict, Some(End::Crashed(_)));
        let end = match row.status.as_str() {
            "COMPLETED" => End::Completed,
            // A JVM that is told to stop may fail its step on the way down, and that is no fault of the step.
            "FAILED" | "UNKNOWN" if has_exited => End::Failed(Failure::unclassed(row.causes())),
            "STOPPED" if has_exited => End::Crashed(Failure::unclassed(row.causes())),
            _ => verdict.unwrap_or(End::Stopped),
        };
        if matches!(end, End::Completed | End::Failed(_)) && row.exit_code != row.status {
            attempt.container.get_or_insert_default().exit_name = Some(row.exit_code.clone());
        }
        self.end_attempt(&attempt, end);
        if has_exited {
            self.keep_worker(&attempt);
        }
    }
}

impl SpringRow {
    /// The exit message is a stack trace, of which this leaves the exceptions.
    fn causes(&self) -> String {
        let causes: Vec<&str> = self.exit_message.lines().filter(|line| !line.starts_with('\t')).collect();
        format!("the Spring step ended {}: {}", self.status, causes.join(" "))
    }
}
