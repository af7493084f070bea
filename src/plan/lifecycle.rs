//! When an execution begins, stops and ends.

use jiff::Timestamp;

use super::{
    Actors, Change, Ending, EventKind, Execution, Hold, Owner, Planner, Run, StopReason, attempts::End, status,
};
use crate::{
    api::{Phase, StepPhase, Work},
    expr::Variables,
};

/// What a BatchJob, or `tranche run`, wants of its instance.
#[derive(Clone, Debug)]
pub struct Wish {
    pub owner: Owner,
    pub stop: Option<StopReason>,
    pub restarts: u32,
    pub restartable: bool,
    /// Restarts a failed instance whose own BatchJob is gone, as a backfill does.
    pub retries: bool,
    pub hold: Option<Hold>,
    pub actors: Actors,
}

/// Why an execution begins.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    First,
    /// Stopped steps go on, and failed ones stay failed.
    Resume,
    Restart,
}

impl Wish {
    /// Whether to begin another execution of `run`. Another BatchJob's run is left alone while that one exists.
    pub fn cause(&self, run: &Run, owner_is_gone: bool) -> Option<Cause> {
        if self.stop.is_some() || !self.may_steer(run, owner_is_gone) {
            return None;
        }
        let is_raised = self.restarts > run.restarts;
        match (run.execution.phase, run.execution.stop) {
            (Phase::Failed, _) => {
                ((is_raised || (self.retries && owner_is_gone)) && self.restartable).then_some(Cause::Restart)
            }
            (Phase::Stopped, Some(StopReason::Paused)) => is_raised.then_some(Cause::Restart),
            (Phase::Stopped, _) if is_raised && self.restartable => Some(Cause::Restart),
            (Phase::Stopped, _) => Some(Cause::Resume),
            _ => None,
        }
    }

    pub fn may_steer(&self, run: &Run, owner_is_gone: bool) -> bool {
        if self.owner.uid == run.owner.uid {
            return self.owner.generation >= run.owner.generation;
        }
        // Raising `restarts` is a deliberate act, so it may take a run that another BatchJob has left failed.
        !run.is_active() && (owner_is_gone || (run.execution.phase == Phase::Failed && self.restarts > run.restarts))
    }
}

impl Run {
    /// An instance that [`Planner::begin`] is about to give its first execution.
    pub fn new(instance_id: i64, owner: Owner, previous_context: Variables) -> Self {
        Self {
            instance_id,
            owner,
            restarts: 0,
            execution: Execution::new(0, 0, Timestamp::UNIX_EPOCH),
            steps: Default::default(),
            attempts: Vec::new(),
            context: Variables::new(),
            previous_context,
            compensating: false,
            kept: Vec::new(),
            last_serial: 0,
            last_rank: 0,
        }
    }
}

impl Execution {
    fn new(id: i64, number: u32, started: Timestamp) -> Self {
        Self { id, number, phase: Phase::Running, stop: None, started, ended: None, exit_code: None }
    }
}

impl Planner<'_> {
    pub fn begin(&mut self, execution_id: i64, cause: Cause, wish: &Wish) {
        let was_paused = self.run.execution.stop == Some(StopReason::Paused);
        self.journal_begin(cause, self.run.execution.stop, &wish.actors);
        self.run.execution = Execution::new(execution_id, self.run.execution.number + 1, self.now);
        self.run.owner = wish.owner.clone();
        self.run.restarts = self.run.restarts.max(wish.restarts);
        self.run.kept.iter_mut().for_each(|kept| kept.has_failed = false);
        self.changes.push(Change::Began);
        self.prepare_steps(cause, was_paused);
        let kind = match cause {
            Cause::First => EventKind::Started,
            Cause::Resume => EventKind::Resumed,
            Cause::Restart => EventKind::Restarted,
        };
        self.announce(kind, format!("execution {execution_id} of instance {} began", self.run.instance_id));
    }

    /// Applies the wish of a BatchJob that [`Wish::may_steer`] the run.
    pub fn steer(&mut self, wish: &Wish) {
        if self.run.is_active() {
            self.run.owner.generation = wish.owner.generation;
            // Otherwise a raise during the run would restart it, unasked, the moment that it failed.
            self.run.restarts = self.run.restarts.max(wish.restarts);
        }
        if let Some(reason) =
            wish.stop.or(wish.hold.as_ref().filter(|hold| hold.stops).map(|_| StopReason::WindowClosed))
        {
            self.stop(reason, &wish.actors);
        }
    }

    pub fn stop(&mut self, reason: StopReason, actors: &Actors) {
        let execution = &mut self.run.execution;
        match execution.phase {
            Phase::Running => {
                (execution.phase, execution.stop) = (Phase::Stopping, Some(reason));
                self.changes.push(Change::Execution { message: String::new() });
            }
            Phase::Stopping if ![Some(StopReason::Abandoned), Some(reason)].contains(&execution.stop) => {
                execution.stop = Some(reason)
            }
            Phase::Stopped | Phase::Failed if reason == StopReason::Abandoned => self.end(Phase::Abandoned),
            _ => return,
        }
        self.journal_stop(reason, actors);
    }

    /// Ends the execution of a `tranche run` that was killed, so that the next can resume it.
    pub fn recover(&mut self) {
        const KILLED: &str = "the process that ran it was killed";
        for attempt in self.run.attempts.clone() {
            self.end_attempt(&attempt, End::Cancelled(KILLED.to_owned()));
        }
        for step in &self.definition.spec.steps {
            if self.run.phase_of(&step.name) == StepPhase::Running {
                self.end_step(step, Ending::Stopped);
            }
        }
        self.run.execution.stop = Some(StopReason::Interrupted);
        self.journal_stop(StopReason::Interrupted, &Actors::default());
        self.end(Phase::Stopped);
    }

    /// Ends the execution, now that no step is running and none can start.
    pub(super) fn conclude(&mut self) {
        let steps = &self.definition.spec.steps;
        let phase_of = |step: &crate::api::Step| self.run.phase_of(&step.name);
        let is_unfinished = steps.iter().any(|step| matches!(phase_of(step), StepPhase::Pending | StepPhase::Stopped));
        let has_failed = steps.iter().any(|step| phase_of(step) == StepPhase::Failed && !step.continue_on_failure)
            || self.run.compensating;
        let phase = match self.run.execution.stop {
            Some(StopReason::Abandoned) if is_unfinished || has_failed => Phase::Abandoned,
            Some(_) if is_unfinished => Phase::Stopped,
            _ if has_failed => Phase::Failed,
            _ if is_unfinished => {
                self.run.execution.stop = Some(StopReason::Paused);
                self.journal_stop(StopReason::Paused, &Actors::default());
                Phase::Stopped
            }
            _ => Phase::Completed,
        };
        self.end(phase);
    }

    fn end(&mut self, phase: Phase) {
        let (kind, exit_code) = match phase {
            Phase::Completed => (EventKind::Completed, self.chosen_exit_code().unwrap_or("COMPLETED")),
            Phase::Failed => (EventKind::Failed, "FAILED"),
            Phase::Abandoned => (EventKind::Abandoned, "ABANDONED"),
            _ => (EventKind::Stopped, "STOPPED"),
        };
        self.run.execution.exit_code = Some(exit_code.to_owned());
        self.run.execution.phase = phase;
        self.run.execution.ended.get_or_insert(self.now);
        let message = status::summary(self.definition, self.run);
        self.changes.push(Change::Execution { message: message.clone() });
        self.announce(kind, message);
    }

    fn chosen_exit_code(&self) -> Option<&str> {
        self.definition.spec.steps.iter().find_map(|step| match &step.work {
            Work::End(end) if self.run.phase_of(&step.name) == StepPhase::Completed => end.exit_code.as_deref(),
            _ => None,
        })
    }
}
