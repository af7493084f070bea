//! What follows from the state of pods: attempts that are lost or cannot start, and workers to launch or remove.

use std::time::Duration;

use super::{
    Attempt, Claimant, EventKind, KeptWorker, Launch, Observed, Planner, PodState, WorkerId, attempts::End, status,
};
use crate::{
    api::{self, ErrorClass, Step, abridge},
    protocol::{Failure, Task},
};

/// A pod that is missing from the cache, but reported this recently, is taken to be there.
const MISSING_GRACE: Duration = Duration::from_secs(3);
/// Settling only corrects counts, so it may not hold the end of a run back for longer.
const SETTLE_LIMIT: Duration = Duration::from_secs(45);
/// How long a worker has to exit after its last report, before it is taken to be held by a sidecar.
const EXIT_GRACE: Duration = Duration::from_secs(10);
const MAX_KEPT_FAILED: usize = 10;
const MAX_KEPT_OTHERS: usize = 32;

impl Planner<'_> {
    pub(super) fn watch_attempts(&mut self, observed: &Observed) {
        for mut attempt in self.run.attempts.clone() {
            let Some(step) = self.definition.spec.step(&attempt.step) else { continue };
            let worker = observed.workers.get(&attempt.worker);
            let pod = worker.and_then(|worker| match &attempt.holder {
                Some(holder) => worker.pods.iter().find(|pod| pod.uid == holder.uid),
                None => worker.pods.last(),
            });
            let state = pod.map(|pod| &pod.state).or(worker.map(|worker| &worker.state)).unwrap_or(&PodState::Starting);
            let end = match attempt.container {
                Some(_) => self.judge_container(step, &mut attempt, state, pod, observed),
                None => self.judge(step, &mut attempt, state, pod.is_some(), observed),
            };
            let Some(end) = end else {
                self.run
                    .attempts
                    .iter_mut()
                    .filter(|live| live.serial == attempt.serial)
                    .for_each(|live| *live = attempt.clone());
                continue;
            };
            // A pod that died before its claim is still the one whose logs tell why.
            let holder =
                attempt.holder.clone().or(pod.map(|pod| Claimant { uid: pod.uid.clone(), name: pod.name.clone() }));
            let attempt = Attempt { holder, ..attempt };
            self.end_attempt(&attempt, end);
            if matches!(state, PodState::Exited { .. } | PodState::Crashed(_) | PodState::OutOfMemory) {
                self.keep_worker(&attempt);
            }
        }
    }

    /// How the attempt has ended, if it has.
    pub(super) fn judge(
        &mut self,
        step: &Step,
        attempt: &mut Attempt,
        state: &PodState,
        has_pod: bool,
        observed: &Observed,
    ) -> Option<End> {
        let crash = |message: String| Some(End::Crashed(Failure::unclassed(message)));
        if attempt.task == Task::Settle && self.is_due(attempt.opened + SETTLE_LIMIT) {
            return Some(End::Cancelled("the checkpoint could not be read in time".to_owned()));
        }
        match state {
            PodState::Exited { code, log } => return crash(super::exit_message("the worker", *code, log)),
            PodState::Crashed(how) => return crash(how.clone()),
            PodState::Disrupted(why) => return Some(End::Disrupted(why.clone())),
            PodState::OutOfMemory => {
                let growths = &mut self.run.step_mut(&step.name).growths;
                *growths = (*growths).max(attempt.growths + 1);
                return crash(
                    "the worker was OOMKilled; raise its memory limit, or set attempts.memoryGrowth".to_owned(),
                );
            }
            PodState::Running => (attempt.seen, attempt.problem) = (attempt.seen.or(Some(self.now)), None),
            _ if attempt.holder.is_none() => return self.judge_start(step, attempt, state),
            _ => {}
        }
        let heard = attempt.seen?.max(observed.listening_since);
        if !has_pod && self.is_due(heard + MISSING_GRACE) {
            return Some(End::Disrupted("its pod is gone".to_owned()));
        }
        let silence = api::Duration(self.policy.silence);
        match self.is_due(heard + silence.0) {
            true if attempt.holder.is_none() => {
                crash(format!("the worker did not reach the operator within {silence}"))
            }
            true => crash(format!("the worker was silent for {silence}")),
            false => None,
        }
    }

    fn judge_start(&mut self, step: &Step, attempt: &mut Attempt, state: &PodState) -> Option<End> {
        // A cause stays until the pod runs, or the status would flicker each time the kubelet tries again.
        let problem = match state {
            PodState::Blocked(why) => Some(abridge(why, 500)),
            PodState::Queued => Some("its Job is suspended, waiting for admission".to_owned()),
            _ => attempt.problem.clone().filter(|_| attempt.pending_since.is_some()),
        };
        if let (PodState::Blocked(why), None) = (state, &attempt.problem) {
            let failure = self.failure_of(attempt, Failure::unclassed(format!("the pod cannot start: {why}")));
            self.announce(EventKind::WorkerCannotStart, status::describe(&failure));
        }
        (attempt.problem, attempt.seen) = (problem, None);
        // While other partitions run, a pod that finds no quota or no node is only waiting for its turn.
        let is_excused =
            *state == PodState::Queued || self.run.attempts_of(&step.name).any(|other| other.holder.is_some());
        attempt.pending_since = if is_excused { None } else { attempt.pending_since.or(Some(self.now)) };
        let timeout = step.pending_timeout();
        if !self.is_due(attempt.pending_since? + timeout.0) || attempt.task == Task::Settle {
            return None;
        }
        let why = attempt.problem.as_deref().unwrap_or("Kubernetes gives no reason");
        let message = format!("the pod did not start within the pendingTimeout of {timeout}: {why}");
        let failure = Failure { class: Some(ErrorClass::Timeout), message };
        self.fail_step(&step.name, failure.clone());
        (self.run.slot_mut(attempt).failure.is_none()).then_some(End::Cancelled(failure.message))
    }

    /// Keeps the worker of an attempt that has just ended, for its logs.
    pub(super) fn keep_worker(&mut self, attempt: &Attempt) {
        let state = &self.run.steps[&attempt.step];
        let slot = attempt.partition.map_or(Some(&state.partitioner), |index| state.open.get(&index));
        let has_failed = attempt.task != Task::Settle && slot.is_some_and(|slot| slot.failure.is_some());
        let kept = &mut self.run.kept;
        let failed = kept.iter().filter(|kept| kept.has_failed).count();
        kept.push(KeptWorker {
            worker: attempt.worker,
            since: self.now,
            has_failed: has_failed && failed < MAX_KEPT_FAILED,
        });
        if let Some(oldest) =
            kept.iter().position(|kept| !kept.has_failed).filter(|_| kept.len() > failed + MAX_KEPT_OTHERS)
        {
            kept.remove(oldest);
        }
    }

    pub(super) fn missing_workers(&self, observed: &Observed) -> Vec<Launch> {
        let unclaimed = self.run.attempts.iter().filter(|attempt| attempt.holder.is_none() && !attempt.is_doomed());
        unclaimed
            .filter(|attempt| !observed.workers.contains_key(&attempt.worker))
            .map(|attempt| Launch {
                worker: attempt.worker,
                step: attempt.step.clone(),
                partition: attempt.partition.filter(|_| self.run.steps[&attempt.step].is_partitioned()),
                growths: attempt.growths,
                container: None,
            })
            .collect()
    }

    pub(super) fn spent_workers(&mut self, observed: &Observed) -> Vec<WorkerId> {
        let mut spent = Vec::new();
        for (id, worker) in &observed.workers {
            if let Some(attempt) = self.run.attempts.iter().find(|attempt| attempt.worker == *id) {
                spent.extend((attempt.is_doomed() && !attempt.awaits_fence()).then_some(*id));
                continue;
            }
            let until = match self.run.kept.iter().find(|kept| kept.worker == *id) {
                Some(kept) if worker.is_busy => kept.since + EXIT_GRACE,
                Some(kept) if kept.has_failed => continue,
                Some(kept) => kept.since + self.policy.keep_completed,
                None => self.now,
            };
            if self.is_due(until) {
                spent.push(*id);
            }
        }
        spent
    }
}
