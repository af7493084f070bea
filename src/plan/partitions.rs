//! A running step's partitions: their plan, and which of them get an attempt.

use serde_json::json;

use super::{Change, Ending, PlanSummary, Planner, Slot, StepRun};
use crate::{
    api::{MAX_PARTITIONS, Partitioner, Step, digest},
    protocol::{Failure, Partition, Slice, Task},
};

const DEFAULT_PARALLELISM: u32 = 8;
/// With this many partitions failed, the cause is not in their rows, and no further one is started.
const MAX_FAILED_PARTITIONS: usize = 50;

impl Planner<'_> {
    pub(super) fn drive_partitions(&mut self, step: &Step) {
        if self.run.steps[&step.name].plan.is_none() {
            match pure_plan(step) {
                Some(Ok(partitions)) => self.store_plan(step, partitions),
                Some(Err(why)) => self.fail_step(&step.name, Failure::unclassed(why)),
                None => {}
            }
        }
        let is_halting = self.is_halting(&step.name);
        if is_halting {
            let why = "the step stopped before its pod had started";
            self.cancel_attempts(step, why, |attempt| attempt.holder.is_none() && attempt.task != Task::Settle);
        }
        while self.run.attempts_of(&step.name).count() < self.parallelism(step) as usize {
            let Some((task, partition)) = self.next_task(step) else { break };
            self.open_attempt(step, task, partition, None);
        }
        if self.run.attempts_of(&step.name).next().is_some() {
            return;
        }
        let state = &self.run.steps[&step.name];
        let ending = match state {
            _ if state.is_all_done() => Ending::Completed,
            _ if state.failure.is_some() || !state.has_work_left() => Ending::Failed,
            _ if is_halting => Ending::Stopped,
            _ => return,
        };
        if ending == Ending::Completed {
            self.keep_topic_ends(step);
        }
        self.end_step(step, ending);
    }

    /// Whether the step's workers are to stop.
    pub(super) fn is_halting(&self, step: &str) -> bool {
        self.run.execution.stop.is_some() || self.run.steps[step].failure.is_some()
    }

    pub(super) fn parallelism(&self, step: &Step) -> u32 {
        let wanted = step.partition.as_ref().map_or(1, |it| it.parallelism.unwrap_or(DEFAULT_PARALLELISM));
        let sessions = step.sessions();
        let caps = self.definition.spec.connections.iter().filter_map(|connection| {
            let each = sessions.iter().filter(|name| **name == connection.name).count();
            connection.max_connections?.checked_div(each as u32)
        });
        caps.fold(wanted, u32::min).max(1)
    }

    /// Among how many partitions the step's `rateLimit` is divided, if it has one.
    pub(super) fn rate_shares(&self, name: &str) -> Option<u32> {
        let step = self.definition.spec.step(name).filter(|step| step.calls().any(|it| it.rate_limit.is_some()))?;
        let state = &self.run.steps[name];
        let failed = state.open.values().filter(|slot| slot.failure.is_some()).count() as u32;
        Some(state.plan.as_ref()?.total.saturating_sub(state.completed + failed).min(self.parallelism(step)))
    }

    /// The next thing that a worker could do for the step.
    pub(super) fn next_task(&mut self, step: &Step) -> Option<(Task, Option<u32>)> {
        let (state, is_halting) = (&self.run.steps[&step.name], self.is_halting(&step.name));
        // A deleted BatchJob can own no further Job.
        let may_settle =
            step.checkpoint_connection().is_some() && self.run.execution.stop != Some(super::StopReason::Deleted);
        let slots: Vec<(Option<u32>, &Slot)> = match state.has_own_task_next() {
            true => vec![(None, &state.partitioner)],
            false => state.open.iter().map(|(index, slot)| (Some(*index), slot)).collect(),
        };
        let own_task = if state.plan.is_some() { Task::Publish } else { Task::Partition };
        let mut retries = Vec::new();
        for (partition, slot) in slots {
            if self.run.attempts_of(&step.name).any(|attempt| attempt.partition == partition) {
                continue;
            }
            if !is_halting && slot.failure.is_none() {
                retries.push((partition, slot.not_before));
            } else if may_settle && slot.is_unsure && !slot.was_settled {
                return Some((Task::Settle, partition));
            }
        }
        // A partition in backoff keeps its place, or a crash that hits every pod would go through the whole plan.
        let has_room = self.run.attempts_of(&step.name).count() + retries.len() < self.parallelism(step) as usize;
        let fresh = (has_room && !is_halting && state.has_fresh_partition()).then_some(Some(state.next));
        let ready = retries.into_iter().find(|(_, not_before)| not_before.is_none_or(|time| self.is_due(time)));
        let partition = ready.map(|(partition, _)| partition).or(fresh)?;
        Some((if partition.is_some() { Task::Work } else { own_task }, partition))
    }

    pub(super) fn store_plan(&mut self, step: &Step, partitions: Vec<Partition>) {
        if partitions.len() > MAX_PARTITIONS {
            let why = format!("the partitioner made {} partitions, and the most is {MAX_PARTITIONS}", partitions.len());
            return self.fail_step(&step.name, Failure::unclassed(why));
        }
        let state = self.run.step_mut(&step.name);
        state.partitioner = Slot::default();
        state.plan = Some(PlanSummary {
            total: partitions.len() as u32,
            hash: plan_hash(&partitions),
            partitioner: partitioner_kind(step),
            source: plan_source(step),
            topic_ends: super::offsets::ends_of(&partitions),
        });
        if partitions.is_empty() {
            state.note = Some("its source is empty, so it has no partitions".to_owned());
        }
        self.changes.push(Change::Plan { step: step.name.clone(), partitions });
    }
}

impl StepRun {
    pub(super) fn is_all_done(&self) -> bool {
        self.plan.as_ref().is_some_and(|plan| plan.total == self.completed) && !self.must_publish
    }

    /// Whether what is to be done belongs to no partition: making the plan, or publishing when it is carried out.
    fn has_own_task_next(&self) -> bool {
        self.plan.as_ref().is_none_or(|plan| plan.total == self.completed && self.must_publish)
    }

    fn has_fresh_partition(&self) -> bool {
        self.plan.as_ref().is_some_and(|plan| self.next < plan.total) && self.failures().count() < MAX_FAILED_PARTITIONS
    }

    fn has_work_left(&self) -> bool {
        match self.has_own_task_next() {
            true => self.partitioner.failure.is_none(),
            false => self.has_fresh_partition() || self.open.values().any(|slot| slot.failure.is_none()),
        }
    }

    /// Holds the stored plan against a step that may have been edited. The plan stands once anything may have been
    /// committed under it, because another would cut the same rows differently.
    pub(super) fn review_plan(&mut self, step: &Step) -> Result<(), Failure> {
        // Files may have been corrected, with no edit to the step.
        let is_of_files = step.partition.as_ref().is_some_and(|it| matches!(it.by, Partitioner::Files(_)));
        let is_doubtful = |plan: &&PlanSummary| is_of_files || plan.source != plan_source(step);
        let Some(plan) = self.plan.as_ref().filter(is_doubtful) else { return Ok(()) };
        if self.completed == 0 && self.open.values().all(|slot| slot.sequence == 0 && !slot.is_unsure) {
            (self.plan, self.next) = (None, 0);
            self.open.clear();
        } else if plan.partitioner != partitioner_kind(step) {
            let was =
                plan.partitioner.as_ref().map_or("no partitioner".to_owned(), |kind| format!("the {kind} partitioner"));
            let advice = "put that back, or clear the target and start a new instance with `runId`";
            return Err(Failure::unclassed(format!("rows were committed with {was}; {advice}")));
        }
        Ok(())
    }
}

/// The plan of a step whose partitioner reads no data.
fn pure_plan(step: &Step) -> Option<Result<Vec<Partition>, String>> {
    let Some(partitioning) = &step.partition else { return Some(Ok(vec![Partition::default()])) };
    match &partitioning.by {
        Partitioner::Hash(hash) => {
            let slice = |index| Slice::Hash { column: hash.column.clone(), index, count: hash.grid_size };
            Some(Ok((0..hash.grid_size)
                .map(|index| Partition { slice: Some(slice(index)), ..Default::default() })
                .collect()))
        }
        Partitioner::Values(entries) => {
            let partitions = entries.iter().map(|entry| {
                let values = entry.iter().map(|(key, value)| Ok((key.clone(), value.natural()?)));
                Ok(Partition { values: values.collect::<Result<_, String>>()?, slice: None })
            });
            Some(partitions.collect())
        }
        _ => None,
    }
}

fn partitioner_kind(step: &Step) -> Option<String> {
    json!(step.partition.as_ref()?.by).as_object()?.keys().next().cloned()
}

/// One partition at a time: as one JSON tree, a large plan would take many times the memory of its text.
fn plan_hash(partitions: &[Partition]) -> String {
    digest(partitions.iter().map(|partition| json!(partition).to_string()).collect::<String>(), 32)
}

fn plan_source(step: &Step) -> String {
    let partitioner = step.partition.as_ref().map(|partitioning| &partitioning.by);
    digest(json!([partitioner, step.chunk().map(|chunk| &chunk.reader)]).to_string(), 16)
}
