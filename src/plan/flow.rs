//! Which steps start, and how they end.

use super::{Change, Ending, EventKind, Observed, Opened, Planner, definition::holds, status, variables};
use crate::{
    api::{ErrorClass, FailureStatus, RequiredOutcome, Step, StepPhase, Work},
    protocol::Failure,
};

impl Planner<'_> {
    /// Starts and ends steps until nothing more changes, then ends the execution if nothing is running.
    pub(super) fn advance(&mut self, observed: &Observed) {
        let steps = &self.definition.spec.steps;
        let mut has_moved = true;
        while std::mem::take(&mut has_moved) {
            for step in steps {
                let before = self.run.phase_of(&step.name);
                if before == StepPhase::Pending {
                    self.consider(step);
                }
                if self.run.phase_of(&step.name) == StepPhase::Running {
                    self.drive(step, observed);
                }
                has_moved |= self.run.phase_of(&step.name) != before;
            }
            if self.run.compensating && !has_moved && self.is_compensated() {
                self.rewind();
                has_moved = true;
            }
        }
        if steps.iter().all(|step| self.run.phase_of(&step.name) != StepPhase::Running) {
            self.conclude();
        }
    }

    fn is_compensated(&self) -> bool {
        let compensations = self.definition.spec.steps.iter().filter(|step| !step.undoes.is_empty());
        compensations.map(|step| &self.run.steps[&step.name]).all(|state| match state.phase {
            StepPhase::Running | StepPhase::Stopped | StepPhase::Failed => false,
            StepPhase::Pending => state.started.is_none() && self.run.execution.stop.is_none(),
            StepPhase::Completed | StepPhase::Skipped | StepPhase::NotRun => true,
        })
    }

    /// Starts a Pending step, rules it out, or leaves it for later.
    fn consider(&mut self, step: &Step) {
        let is_compensation = !step.undoes.is_empty();
        if self.run.execution.stop.is_some() || (self.run.compensating && !is_compensation) {
            return;
        }
        // Half an undo leaves the data in no known state, so it is finished whatever its conditions now say.
        if is_compensation && self.run.steps[&step.name].started.is_some() {
            return self.start_step(step);
        }
        let Some(is_called_for) = self.is_called_for(step) else { return };
        let only = &self.definition.only_steps;
        let is_wanted = match &step.when {
            _ if !is_called_for => return self.run.step_mut(&step.name).phase = StepPhase::NotRun,
            _ if !only.is_empty() && !only.contains(&step.name) => Ok(false),
            Some(when) => holds(when, &variables(self.definition, self.run, step)),
            None => Ok(true),
        };
        match is_wanted {
            Ok(true) => self.start_step(step),
            Ok(false) => self.run.step_mut(&step.name).phase = StepPhase::Skipped,
            Err(why) => {
                self.refuse_step(
                    step,
                    Failure { class: Some(ErrorClass::Expression), message: format!("when: {why}") },
                );
            }
        }
    }

    /// Whether the steps before this one ended as its `outcome` asks; None while one of them has not ended.
    fn is_called_for(&self, step: &Step) -> Option<bool> {
        let spec = &self.definition.spec;
        let is_completed_end =
            |other: &Step| matches!(other.work, Work::End(_)) && self.run.phase_of(&other.name) == StepPhase::Completed;
        let is_new_work = step.outcome != RequiredOutcome::Failure && self.run.steps[&step.name].started.is_none();
        if is_new_work && spec.steps.iter().any(is_completed_end) {
            return Some(false);
        }
        let (mut all_well, mut any_failed) = (true, false);
        for before in spec.predecessors(step).into_iter().filter_map(|name| spec.step(name)) {
            match self.run.phase_of(&before.name) {
                StepPhase::Pending | StepPhase::Running | StepPhase::Stopped => return None,
                StepPhase::Completed | StepPhase::Skipped => {}
                StepPhase::NotRun => all_well = false,
                StepPhase::Failed => (all_well, any_failed) = (all_well && before.continue_on_failure, true),
            }
        }
        // After a restart, a step further back may be running again behind one that stays Completed.
        let is_open = |name: &&str| {
            matches!(self.run.phase_of(name), StepPhase::Pending | StepPhase::Running | StepPhase::Stopped)
        };
        if !self.run.compensating && spec.ancestors(step).iter().any(is_open) {
            return None;
        }
        Some(match step.outcome {
            RequiredOutcome::Success => all_well && !self.stands_on_failure(step),
            RequiredOutcome::Failure => any_failed,
            RequiredOutcome::Always => true,
        })
    }

    /// Whether a step has failed whose success this one needs, at any remove.
    fn stands_on_failure(&self, step: &Step) -> bool {
        let spec = &self.definition.spec;
        let needed = spec.ancestors_through(step, |between| between.outcome == RequiredOutcome::Success);
        let has_failed = |it: &Step| self.run.phase_of(&it.name) == StepPhase::Failed && !it.continue_on_failure;
        needed.into_iter().filter_map(|name| spec.step(name)).any(has_failed)
    }

    fn start_step(&mut self, step: &Step) {
        let state = self.run.step_mut(&step.name);
        let starts = state.starts + u32::from(!state.is_resuming);
        if let Some(limit) = step.start_limit.filter(|limit| starts > *limit) {
            return self.refuse_step(step, Failure::unclassed(format!("it has reached its startLimit of {limit}")));
        }
        if let Err(failure) = state.review_plan(step) {
            return self.refuse_step(step, failure);
        }
        (state.phase, state.started, state.starts, state.is_resuming) =
            (StepPhase::Running, Some(self.now), starts, false);
        state.must_publish = step.chunk().is_some_and(|chunk| chunk.files().next().is_some());
        if step.partition.is_some() || !step.needs_worker() {
            self.open_row(step);
        }
    }

    fn drive(&mut self, step: &Step, observed: &Observed) {
        let state = &self.run.steps[&step.name];
        if let (Some(timeout), Some(started), None) = (step.timeout, state.started, &state.failure)
            && self.is_due(started + timeout.0)
            && !self.run.steps[&step.name].is_all_done()
        {
            let message = format!("it did not finish within its timeout of {timeout}");
            self.cancel_attempts(step, &message, |_| true);
            self.fail_step(&step.name, Failure { class: Some(ErrorClass::Timeout), message });
        }
        if step.needs_worker() { self.drive_partitions(step) } else { self.drive_tasklet(step, observed) }
    }

    /// Fails a step that has not started.
    fn refuse_step(&mut self, step: &Step, failure: Failure) {
        self.open_row(step);
        self.fail_step(&step.name, failure);
        self.end_step(step, Ending::Failed);
    }

    /// Fails the step as a whole. It ends once its workers have.
    pub(super) fn fail_step(&mut self, step: &str, Failure { class, message }: Failure) {
        let failure = FailureStatus { step: step.to_owned(), partition: None, class, message, pod: None };
        self.run.step_mut(step).failure.get_or_insert(failure);
    }

    pub(super) fn open_row(&mut self, step: &Step) {
        let serial = self.run.next_serial();
        self.run.step_mut(&step.name).row = Some(serial);
        let opened = Opened { serial, step: step.name.clone(), task: None, partition: None, manager: None };
        self.changes.push(Change::Opened(opened));
    }

    pub(super) fn end_step(&mut self, step: &Step, ending: Ending) {
        let state = self.run.step_mut(&step.name);
        let exit_code = state.exit_names.of(ending).unwrap_or_else(|| ending.code().to_owned());
        state.exit_code = Some(exit_code.clone());
        state.phase = match ending {
            Ending::Completed => StepPhase::Completed,
            Ending::Stopped => StepPhase::Stopped,
            Ending::Failed => StepPhase::Failed,
        };
        let (name, counts) = (&step.name, state.counts());
        let message = match ending {
            Ending::Failed => state.failures().next().map(status::describe),
            _ => state.note.clone(),
        };
        let message = message.unwrap_or_default();
        if let Some(serial) = state.row.take() {
            self.changes.push(Change::Closed { serial, ending, exit_code, message: message.clone() });
        }
        match ending {
            Ending::Completed => {
                self.announce(EventKind::StepCompleted, format!("step {name:?} completed: {}", status::tally(counts)));
            }
            Ending::Failed => self.announce(EventKind::StepFailed, message),
            Ending::Stopped => return,
        }
        if counts.skipped() > 0 {
            self.announce(EventKind::ItemsSkipped, format!("step {name:?} skipped {} records", counts.skipped()));
        }
    }
}
