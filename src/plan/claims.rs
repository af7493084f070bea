//! What follows from a worker's claim and its reports. Any of them may arrive twice, or late.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{
    Attempt, Change, LetterChange, LetterPlace, NAME_LIMIT, Planner, Serial, WorkerId, attempts::End, partition_name,
    variables,
};
use crate::{
    api::{Step, shorten},
    expr::Variables,
    protocol::{
        Assignment, CheckpointId, DeadLetter, Done, Failure, MAX_CONTEXT_BYTES, Outcome, Partition, Progress, Reply,
        Report, Task,
    },
    record::Value,
};

/// Heartbeats that come closer together than this are not written down.
const HEARTBEAT_RESOLUTION: Duration = Duration::from_secs(1);

/// The pod behind a request. A worker of `tranche run` has no name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Claimant {
    pub uid: String,
    pub name: String,
}

/// The attempt is over, or is another pod's.
#[derive(Debug, PartialEq, Eq)]
pub struct Revoked;

impl Planner<'_> {
    /// Binds the worker's attempt to `claimant`, unless another pod of the same Job was first.
    pub fn claim(&mut self, worker: WorkerId, claimant: &Claimant) -> Option<Attempt> {
        let attempt = self.run.attempts.iter_mut().find(|attempt| attempt.worker == worker)?;
        match &attempt.holder {
            Some(holder) => return (holder == claimant).then(|| attempt.clone()),
            None => (attempt.holder, attempt.seen, attempt.problem) = (Some(claimant.clone()), Some(self.now), None),
        }
        let attempt = attempt.clone();
        if attempt.task == Task::Work {
            let slot = self.run.slot_mut(&attempt);
            // A container's checkpoint is in the repository, so its predecessor has left no commit unheard of.
            let unheard = slot.writer.filter(|_| attempt.container.is_none());
            (slot.writer, slot.is_unsure) = (unheard.or(Some(attempt.serial)), true);
        }
        self.changes.push(Change::Claimed { serial: attempt.serial, pod: claimant.name.clone() });
        Some(attempt)
    }

    /// The assignment, but for what only the repository knows: see [`Assignment::with_partition`].
    pub fn assignment(&self, attempt: &Attempt, job_key: String, repository: String) -> Option<Assignment> {
        let (definition, state) = (self.definition, self.run.steps.get(&attempt.step)?);
        let step = definition.spec.step(&attempt.step)?;
        let slot = attempt.partition.map_or(Some(&state.partitioner), |index| state.open.get(&index));
        let slot = slot.cloned().unwrap_or_default();
        let partitions = state.plan.as_ref().map_or(0, |plan| plan.total);
        let mut variables = variables(definition, self.run, step);
        // With no partitions, publishing stands in for the first, to find the columns of its empty files.
        let index = attempt.partition.or((attempt.task == Task::Publish).then_some(0));
        if let Some(index) = index.filter(|_| state.is_partitioned()) {
            variables.insert("partition.name".to_owned(), partition_name(index).into());
            variables.insert("partition.index".to_owned(), Value::Long(index.into()));
            variables.insert("partition.count".to_owned(), Value::Long(partitions.into()));
        }
        Some(Assignment {
            attempt: attempt.serial,
            task: attempt.task,
            step: step.clone(),
            connections: definition
                .spec
                .connections
                .iter()
                .filter(|it| step.uses_connection(&it.name))
                .cloned()
                .collect(),
            variables,
            slice: None,
            partitions,
            parallelism: self.parallelism(step).min(partitions).max(1),
            checkpoint: CheckpointId {
                job_name: definition.job_name(),
                job_key,
                step: shorten(&step.name, NAME_LIMIT),
                partition: attempt.partition.unwrap_or_default(),
                generation: state.generation,
                plan_hash: state.plan.as_ref().map(|plan| plan.hash.clone()).unwrap_or_default(),
                repository,
                adoptable: definition.counter.is_none(),
                rank: attempt.rank,
            },
            reported: Progress { sequence: slot.sequence, counts: slot.counts, checkpoint: None },
            done: self.done_beside(step),
        })
    }

    fn done_beside(&self, step: &Step) -> Vec<Done> {
        let is_restart = self.run.execution.number > 1;
        let Some(connection) = step.checkpoint_connection().filter(|_| is_restart) else { return Vec::new() };
        let beside =
            self.definition.spec.steps.iter().filter(|other| other.checkpoint_connection() == Some(connection));
        beside
            .filter_map(|other| {
                let state = self.run.steps.get(&other.name).filter(|state| state.completed > 0)?;
                Some(Done {
                    step: shorten(&other.name, NAME_LIMIT),
                    generation: state.generation,
                    partitions: state.completed,
                })
            })
            .collect()
    }

    pub fn report(&mut self, serial: Serial, claimant: &Claimant, report: Report) -> Result<Reply, Revoked> {
        let is_held = |attempt: &&mut Attempt| attempt.serial == serial && attempt.holder.as_ref() == Some(claimant);
        let Some(live) = self.run.attempts.iter_mut().find(is_held) else {
            // The answer to its last report may have been lost, and with `reusePods` it has more to claim.
            let has_more = self.run.attempts.iter().any(|attempt| attempt.holder.as_ref() == Some(claimant));
            return if has_more && matches!(report, Report::Finished { .. }) {
                Ok(Reply::Continue)
            } else {
                Err(Revoked)
            };
        };
        if live.seen.is_none_or(|seen| seen + HEARTBEAT_RESOLUTION <= self.now) {
            live.seen = Some(self.now);
        }
        let attempt = live.clone();
        live.has_resumed |= matches!(report, Report::Resumed(_)) && attempt.task == Task::Work;
        match report {
            Report::Heartbeat => {}
            Report::Exports(exports) => self.run.slot_mut(&attempt).exports = exports,
            Report::Resumed(progress) if !attempt.has_resumed => {
                self.take_progress(&attempt, progress);
                self.resolve_letters(&attempt, LetterChange::Void);
                if attempt.task == Task::Work {
                    self.run.slot_mut(&attempt).writer = Some(serial);
                }
            }
            Report::Resumed(progress) | Report::Progress(progress) => self.take_progress(&attempt, progress),
            Report::Skips { committed, first, letters } => {
                if let Err(allowed) = self.reserve_skips(&attempt, committed, first, letters) {
                    return Ok(Reply::OverSkipLimit { allowed });
                }
            }
            Report::Borrow(request) => self.changes.extend(self.loan(serial, &request).map(Change::Lent)),
            Report::Finished { progress, outcome } => self.finish(&attempt, progress, outcome),
        }
        // A container that exited 0 on being told here would pass for one that has finished.
        if self.is_halting(&attempt.step) && attempt.task != Task::Settle && attempt.container.is_none() {
            return Ok(Reply::Stop);
        }
        Ok(self.rate_shares(&attempt.step).map_or(Reply::Continue, Reply::Shares))
    }

    pub(super) fn take_progress(&mut self, attempt: &Attempt, progress: Progress) {
        let slot = self.run.slot_mut(attempt);
        let Some(partition) = attempt.partition else { return slot.sequence = slot.sequence.max(progress.sequence) };
        if progress.sequence < slot.sequence {
            return;
        }
        let (has_committed, counts) = (progress.sequence > slot.sequence, progress.counts - slot.counts);
        let read = slot.counts.read..progress.counts.read;
        (slot.sequence, slot.counts) = (progress.sequence, slot.counts + counts);
        if has_committed {
            slot.streak = 0;
        }
        if counts != Default::default() {
            let serial = slot.writer.unwrap_or(attempt.serial);
            self.changes.push(Change::Credited { serial, counts });
        }
        if has_committed {
            self.resolve_letters(attempt, LetterChange::Confirm);
            self.resolve_replayed(attempt, read);
            if let Some(checkpoint) = progress.checkpoint {
                self.changes.push(Change::Checkpoint { step: attempt.step.clone(), partition, checkpoint });
            }
        }
    }

    /// Fails with how many of `letters` would have fitted under the step's limit.
    fn reserve_skips(
        &mut self,
        attempt: &Attempt,
        committed: Progress,
        first: u64,
        letters: Vec<DeadLetter>,
    ) -> Result<(), u64> {
        let sequence = committed.sequence.saturating_add(1);
        self.take_progress(attempt, committed);
        if attempt.partition.is_none() || sequence <= self.run.slot_mut(attempt).sequence {
            return Ok(());
        }
        let chunk = self.definition.spec.step(&attempt.step).and_then(Step::chunk);
        let limit = chunk.and_then(|chunk| chunk.skip.as_ref()).map_or(0, |skip| skip.limit);
        let state = &self.run.steps[&attempt.step];
        let others = state.open.iter().filter(|(index, _)| Some(**index) != attempt.partition);
        let used = state.counts().skipped().saturating_add(others.map(|(_, slot)| slot.reserved).sum());
        let allowed = limit.saturating_sub(used).saturating_sub(first);
        if letters.len() as u64 > allowed {
            return Err(allowed);
        }
        self.run.slot_mut(attempt).reserved = first.saturating_add(letters.len() as u64);
        self.change_letters(attempt, LetterChange::Reserve { sequence, first, letters });
        Ok(())
    }

    /// Settles the partition's pending dead letters, if it has any.
    fn resolve_letters(&mut self, attempt: &Attempt, change: LetterChange) {
        if std::mem::take(&mut self.run.slot_mut(attempt).reserved) > 0 {
            self.change_letters(attempt, change);
        }
    }

    fn change_letters(&mut self, attempt: &Attempt, change: LetterChange) {
        self.changes.push(Change::Letters { place: self.letter_place(attempt), change });
    }

    pub(super) fn letter_place(&self, attempt: &Attempt) -> LetterPlace {
        let generation = self.run.steps[&attempt.step].generation;
        LetterPlace { step: attempt.step.clone(), generation, partition: attempt.partition.unwrap_or_default() }
    }

    fn finish(&mut self, attempt: &Attempt, progress: Option<Progress>, outcome: Outcome) {
        let Some(step) = self.definition.spec.step(&attempt.step) else { return };
        if let Some(progress) = progress {
            self.take_progress(attempt, progress);
            self.resolve_letters(attempt, LetterChange::Void);
            self.run.slot_mut(attempt).is_unsure = false;
        } else if !attempt.has_resumed && matches!(outcome, Outcome::Failed(_)) {
            // It never reached its checkpoint: only an earlier attempt can have left anything there.
            let slot = self.run.slot_mut(attempt);
            if slot.writer == Some(attempt.serial) {
                (slot.writer, slot.is_unsure) = (None, false);
            }
        }
        let end = match (outcome, attempt.task) {
            (Outcome::Planned { partitions }, Task::Partition) => {
                self.store_plan(step, partitions);
                End::Completed
            }
            (Outcome::Completed { exports }, Task::Work | Task::Publish) => {
                let exports = self.run.slot_mut(attempt).exports.clone().into_iter().chain(exports).collect();
                self.export(exports).map_or_else(End::Failed, |()| End::Completed)
            }
            (Outcome::Planned { .. } | Outcome::Completed { .. }, task) => {
                End::Crashed(Failure::unclassed(format!("the worker's result does not answer its task, {task:?}")))
            }
            (Outcome::Stopped, _) => End::Stopped,
            (Outcome::Failed(failure), _) => End::Failed(failure),
            (Outcome::Crashed(failure), _) => End::Crashed(failure),
        };
        let has_completed = matches!(end, End::Completed);
        self.end_attempt(attempt, end);
        // Publishing is always left to the pod that finished last, which saves starting one.
        let reuses_pods = step.partition.as_ref().is_some_and(|it| it.reuse_pods);
        let next = has_completed.then(|| self.next_task(step)).flatten();
        match (next.filter(|(task, _)| reuses_pods || *task == Task::Publish), &attempt.holder) {
            (Some((task, partition)), Some(holder)) => {
                self.open_attempt(step, task, partition, Some(attempt));
                self.claim(attempt.worker, holder);
            }
            _ => self.keep_worker(attempt),
        }
    }

    pub(super) fn export(&mut self, exports: Variables) -> Result<(), Failure> {
        if exports.is_empty() {
            return Ok(());
        }
        let context: Variables = self.run.context.clone().into_iter().chain(exports).collect();
        let size = serde_json::json!(context).to_string().len();
        if size > MAX_CONTEXT_BYTES {
            return Err(Failure::unclassed(format!(
                "the job context would be {size} bytes, and the most is {MAX_CONTEXT_BYTES}"
            )));
        }
        self.run.context = context;
        self.changes.push(Change::Execution { message: String::new() });
        Ok(())
    }
}

impl Assignment {
    /// Adds the partition's entry in the stored plan, and its checkpoint if the repository holds that.
    pub fn with_partition(mut self, partition: Partition, checkpoint: Option<serde_json::Value>) -> Self {
        self.variables.extend(partition.values.into_iter().map(|(key, value)| (format!("partition.{key}"), value)));
        (self.slice, self.reported.checkpoint) = (partition.slice, checkpoint);
        self
    }
}
