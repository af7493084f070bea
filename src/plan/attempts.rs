//! How an attempt opens and ends, and what its end means for the next.

use std::time::Duration;

use super::{Attempt, Change, Ending, EventKind, Opened, Planner, Serial, partition_name};
use crate::{
    api::{FailureStatus, Step, abridge},
    protocol::{Failure, Task, backoff},
};

const DEFAULT_BACKOFF: Duration = Duration::from_secs(1);
const MAX_BACKOFF: Duration = Duration::from_secs(60);
/// Ten failures of this length leave the status well under its 32 KiB.
const MESSAGE_LIMIT: usize = 1500;

#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub(super) enum End {
    Completed,
    /// It stopped between chunks, and said so.
    Stopped,
    Failed(Failure),
    Crashed(Failure),
    /// Its pod was taken away, through no fault of its own.
    Disrupted(String),
    /// The planner gave it up.
    Cancelled(String),
}

impl Planner<'_> {
    /// Opens an attempt, for a new worker or for the one that has just finished `after`.
    pub(super) fn open_attempt(
        &mut self,
        step: &Step,
        task: Task,
        partition: Option<u32>,
        after: Option<&Attempt>,
    ) -> Serial {
        let serial = self.run.next_serial();
        // From the clock, so that ranks go on rising even when the repository is restored from a backup.
        self.run.last_rank = (self.run.last_rank + 1).max(self.now.as_millisecond());
        let state = self.run.step_mut(&step.name);
        state.next = state.next.max(partition.map_or(0, |index| index + 1));
        let slot = state.slot_mut(partition);
        (slot.not_before, slot.was_settled) = (None, task == Task::Settle);
        let (growths, manager, shown) = (state.growths, state.row, partition.filter(|_| state.is_partitioned()));
        self.changes.push(Change::Opened(Opened {
            serial,
            step: step.name.clone(),
            task: Some(task),
            partition: shown,
            manager,
        }));
        if let (Some(partition), true) = (partition, step.is_spring_batch()) {
            // The JVM needs no claim to commit.
            let slot = self.run.step_mut(&step.name).slot_mut(Some(partition));
            slot.is_unsure = true;
            let (step, predecessor) = (step.name.clone(), slot.writer.replace(serial));
            self.changes.push(Change::SpringContext { serial, step, partition, predecessor });
        }
        self.run.attempts.push(Attempt {
            serial,
            worker: after.map_or(serial, |earlier| earlier.worker),
            step: step.name.clone(),
            partition,
            task,
            rank: self.run.last_rank,
            opened: self.now,
            holder: None,
            problem: None,
            container: super::ContainerAttempt::of(step, task),
            growths: after.map_or(growths, |earlier| earlier.growths),
            seen: None,
            pending_since: Some(self.now),
            has_resumed: false,
        });
        serial
    }

    pub(super) fn cancel_attempts(&mut self, step: &Step, why: &str, which: impl Fn(&Attempt) -> bool) {
        let attempts: Vec<Attempt> =
            self.run.attempts_of(&step.name).filter(|attempt| which(attempt)).cloned().collect();
        for attempt in &attempts {
            if !self.doom(attempt.serial, End::Cancelled(why.to_owned())) {
                self.end_attempt(attempt, End::Cancelled(why.to_owned()));
            }
        }
    }

    pub(super) fn end_attempt(&mut self, attempt: &Attempt, end: End) {
        self.run.attempts.retain(|other| other.serial != attempt.serial);
        let (ending, message) = match &end {
            End::Completed => (Ending::Completed, ""),
            End::Stopped => (Ending::Stopped, ""),
            End::Failed(failure) | End::Crashed(failure) => (Ending::Failed, failure.message.as_str()),
            End::Cancelled(why) if attempt.holder.is_some() => (Ending::Failed, why.as_str()),
            End::Disrupted(why) | End::Cancelled(why) => (Ending::Stopped, why.as_str()),
        };
        let exit_name = attempt.container.as_ref().and_then(|container| container.exit_name.clone());
        self.run.step_mut(&attempt.step).exit_names.note(ending, exit_name.clone());
        let (exit_code, message) = (exit_name.unwrap_or_else(|| ending.code().to_owned()), message.to_owned());
        self.changes.push(Change::Closed { serial: attempt.serial, ending, exit_code, message });
        self.return_letters(attempt);
        let Some(step) = self.definition.spec.step(&attempt.step).filter(|_| attempt.task != Task::Settle) else {
            return;
        };
        match end {
            End::Completed => self.complete_slot(attempt),
            End::Failed(failure) => self.fail_slot(attempt, failure),
            End::Crashed(failure) => self.count_crash(step, attempt, failure),
            End::Disrupted(why) if !self.is_halting(&step.name) => self.replace(attempt, DEFAULT_BACKOFF, &why),
            End::Stopped if !self.is_halting(&step.name) => {
                self.replace(attempt, DEFAULT_BACKOFF, "its pod was told to stop")
            }
            End::Stopped | End::Disrupted(_) | End::Cancelled(_) => {}
        }
    }

    fn complete_slot(&mut self, attempt: &Attempt) {
        let state = self.run.step_mut(&attempt.step);
        state.must_publish &= attempt.task != Task::Publish;
        if let Some(slot) = attempt.partition.and_then(|index| state.open.remove(&index)) {
            state.completed += 1;
            state.completed_counts += slot.counts;
        }
    }

    fn count_crash(&mut self, step: &Step, attempt: &Attempt, mut failure: Failure) {
        let slot = self.run.slot_mut(attempt);
        slot.crashes += 1;
        let tried = format!("attempt {} of {}", slot.crashes, step.attempt_limit());
        failure.message = format!("{} ({tried})", failure.message.trim_end());
        if slot.crashes >= step.attempt_limit() {
            self.fail_slot(attempt, failure);
        } else {
            self.replace(attempt, step.attempts.backoff.map_or(DEFAULT_BACKOFF, |backoff| backoff.0), &failure.message);
        }
    }

    fn replace(&mut self, attempt: &Attempt, initial: Duration, why: &str) {
        let slot = self.run.slot_mut(attempt);
        slot.streak += 1;
        slot.not_before = Some(self.now + backoff(initial, slot.streak, MAX_BACKOFF, self.random));
        let failure = self.failure_of(attempt, Failure::unclassed(why));
        self.announce(EventKind::WorkerLost, format!("{}; replacing it", super::status::describe(&failure)));
    }

    fn fail_slot(&mut self, attempt: &Attempt, failure: Failure) {
        self.run.slot_mut(attempt).failure = Some(self.failure_of(attempt, failure));
    }

    pub(super) fn failure_of(&self, attempt: &Attempt, failure: Failure) -> FailureStatus {
        FailureStatus {
            step: attempt.step.clone(),
            partition: attempt.partition.filter(|_| self.run.steps[&attempt.step].is_partitioned()).map(partition_name),
            class: failure.class,
            message: abridge(&failure.message, MESSAGE_LIMIT),
            pod: attempt.holder.as_ref().map(|holder| holder.name.clone()).filter(|name| !name.is_empty()),
        }
    }
}
