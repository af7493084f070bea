//! What a new execution does with the steps of the last: keeps them, resumes them, or runs them afresh.

use super::{Cause, Planner, StepRun};
use crate::api::{RequiredOutcome, Step, StepPhase, Work};

impl Planner<'_> {
    pub(super) fn prepare_steps(&mut self, cause: Cause, was_paused: bool) {
        let spec = &self.definition.spec;
        for step in &spec.steps {
            let state = self.run.step_mut(&step.name);
            match (state.phase, &step.work) {
                (StepPhase::Stopped, Work::Pause(_)) if was_paused && cause == Cause::Restart => self.pass_pause(step),
                (StepPhase::Stopped, _) => state.reopen(),
                (StepPhase::Completed, _) if step.allow_start_if_complete && cause == Cause::Resume => state.reset(),
                _ => {}
            }
        }
        if cause != Cause::Restart {
            return;
        }
        let is_half_done = |step: &&Step| {
            let state = &self.run.steps[&step.name];
            !step.undoes.is_empty() && (state.phase == StepPhase::Failed || state.is_resuming)
        };
        let half_done: Vec<&str> = spec.steps.iter().filter(is_half_done).map(|step| step.name.as_str()).collect();
        if half_done.is_empty() {
            return self.rewind();
        }
        self.run.compensating = true;
        for step in spec.steps.iter().filter(|step| !step.undoes.is_empty()) {
            let state = self.run.step_mut(&step.name);
            let was_held_up = || spec.ancestors(step).iter().any(|name| half_done.contains(name));
            if state.phase == StepPhase::Failed || (state.phase == StepPhase::NotRun && was_held_up()) {
                state.reopen();
            }
        }
    }

    /// Makes every step that has to run again Pending.
    pub(super) fn rewind(&mut self) {
        self.run.compensating = false;
        let steps = &self.definition.spec.steps;
        let afresh: Vec<bool> = steps.iter().map(|step| self.is_undone(step) || self.repeats(step)).collect();
        for (step, afresh) in steps.iter().zip(afresh) {
            match self.run.step_mut(&step.name) {
                state if afresh => state.reset(),
                state if matches!(state.phase, StepPhase::Completed | StepPhase::Pending) => {}
                state => state.reopen(),
            }
        }
    }

    /// Whether a completed compensation names the step, or one that it follows.
    fn is_undone(&self, step: &Step) -> bool {
        let spec = &self.definition.spec;
        let compensations = spec.steps.iter().filter(|other| self.run.phase_of(&other.name) == StepPhase::Completed);
        let ancestors = spec.ancestors(step);
        compensations
            .flat_map(|other| &other.undoes)
            .any(|name| *name == step.name || ancestors.contains(&name.as_str()))
    }

    /// Whether a completed step is to run again.
    fn repeats(&self, step: &Step) -> bool {
        self.run.phase_of(&step.name) == StepPhase::Completed
            && (step.allow_start_if_complete
                || matches!(step.work, Work::End(_))
                || (step.outcome != RequiredOutcome::Success && self.failed_ancestors(step).next().is_some())
                || self.is_on_failure_path(step))
    }

    /// Whether the step ran only because the job had failed. Steps after a failure that was tolerated are ordinary
    /// work, which must not be done twice.
    fn is_on_failure_path(&self, step: &Step) -> bool {
        let spec = &self.definition.spec;
        let (mut frontier, mut seen) = (vec![step], Vec::new());
        while let Some(step) = frontier.pop() {
            match step.outcome {
                RequiredOutcome::Failure if self.failed_ancestors(step).any(|it| !it.continue_on_failure) => {
                    return true;
                }
                RequiredOutcome::Success if !seen.contains(&&step.name) => {
                    seen.push(&step.name);
                    frontier.extend(spec.predecessors(step).into_iter().filter_map(|name| spec.step(name)));
                }
                _ => {}
            }
        }
        false
    }

    fn failed_ancestors<'s>(&'s self, step: &'s Step) -> impl Iterator<Item = &'s Step> {
        let spec = &self.definition.spec;
        let failed = spec.ancestors(step).into_iter().filter(|name| self.run.phase_of(name) == StepPhase::Failed);
        failed.filter_map(|name| spec.step(name))
    }
}

impl StepRun {
    /// Lets the step go on from its plan and checkpoints, with all its attempts.
    fn reopen(&mut self) {
        self.is_resuming = self.phase == StepPhase::Stopped;
        (self.phase, self.exit_code, self.failure, self.note, self.growths) = (StepPhase::Pending, None, None, None, 0);
        self.exit_names.failed = None;
        for slot in self.open.values_mut().chain([&mut self.partitioner]) {
            (slot.failure, slot.crashes, slot.streak, slot.not_before, slot.was_settled) = (None, 0, 0, None, false);
        }
    }

    /// Makes the step run from nothing. The new generation leaves its old checkpoints and dead letters behind.
    fn reset(&mut self) {
        let generation = self.generation + u32::from(self.started.is_some());
        *self = Self { generation, starts: self.starts, ..Self::default() };
    }
}
