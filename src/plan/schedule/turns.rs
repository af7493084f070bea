//! `concurrencyPolicy`: which runs of a definition may go.
//!
//! A run keeps its turn until it has finished. Live runs never wait for a backfill, and count against its parallelism.

use std::time::Duration;

use kube::ResourceExt;

use super::{Child, Pacer, uid};
use crate::{
    api::{ConcurrencyPolicy, Phase, Trigger},
    plan::{EventKind, Gate},
};

/// A run whose BatchJob is gone tells nobody when it has stopped.
const ORPHAN_POLL: Duration = Duration::from_secs(1);

impl<'a> Pacer<'a, '_> {
    pub(super) fn give_turns(&mut self) {
        let (definition, runs) = (self.family.definition, self.runs);
        let (mut going, mut waiting): (Vec<_>, Vec<_>) = (runs.iter().filter(|run| run.is_unfinished()))
            .partition(|run| run.is_active || self.state.turns.contains_key(uid(run.job)));
        waiting.retain(|run| !self.drop_if_late(run) && !run.job.spec.suspend);

        let window = Gate::of_window(&definition.spec, self.now);
        if window.hold.is_some() {
            waiting.clear();
            window.changes.into_iter().for_each(|opens| self.wake_at(opens));
        }
        let policy = definition.spec.concurrency_policy.unwrap_or_default();
        if policy == ConcurrencyPolicy::Replace {
            self.replace(&mut waiting);
        }
        let orphans = self.orphans;
        if orphans > 0 && !waiting.is_empty() {
            self.wake_at(self.now + ORPHAN_POLL);
        }
        waiting.sort_by_key(|run| !run.is_live());
        for run in waiting {
            let is_free = match (run.trigger, policy == ConcurrencyPolicy::Allow) {
                (Some(Trigger::Backfill { parallelism }), allows) => {
                    let counts =
                        |other: &&&Child<'_>| !other.is_live() || (!allows && other.phase != Some(Phase::Stopped));
                    going.iter().filter(counts).count() + orphans < parallelism as usize
                }
                (_, allows) => allows || (orphans == 0 && going.iter().all(|other| !other.is_live())),
            };
            if is_free {
                going.push(run);
            }
        }

        let is_edited =
            definition.status.as_ref().and_then(|it| it.observed_generation) != definition.metadata.generation;
        let roused = going.iter().copied().filter(|run| !run.is_active).chain(runs.iter().filter(|_| is_edited));
        self.pacing.rouse = roused.map(|run| run.job).collect();
        self.state.turns = going.iter().map(|run| (uid(run.job).to_owned(), run.job.spec.restarts)).collect();
    }

    /// It has had no turn, so it cannot start while it is being deleted.
    fn drop_if_late(&mut self, run: &Child<'a>) -> bool {
        let applies = run.trigger == Some(Trigger::Schedule) && run.is_owned && !run.has_started;
        let Some(deadline) = self.starting_deadline().filter(|_| applies) else { return false };
        let deadline = run.job.spec.slot.unwrap_or(self.now).checked_add(deadline).unwrap_or(jiff::Timestamp::MAX);
        if self.now < deadline {
            self.wake_at(deadline);
            return false;
        }
        self.drop_slot(run.time, "its run could not start within startingDeadlineSeconds");
        self.pacing.delete.push(run.job);
        true
    }

    /// The newest run that has real work to do deletes those that were there before its time.
    fn replace(&mut self, waiting: &mut Vec<&Child<'a>>) {
        let is_new = |run: &&&Child<'_>| run.is_live() && !run.has_started && run.phase == Some(Phase::Pending);
        let Some(&newest) = waiting.iter().rfind(is_new) else { return };
        let (runs, time) = (self.runs, newest.time.min(newest.job.created()));
        let is_replaced =
            |run: &Child<'_>| run.is_owned && run.is_live() && run.is_unfinished() && run.job.created() < time;
        for run in runs.iter().filter(|run| is_replaced(run)) {
            let why = format!("{:?} replaces {:?}", newest.job.name_any(), run.job.name_any());
            match run.trigger {
                Some(Trigger::Schedule) if !run.has_started => self.drop_slot(run.time, &why),
                _ => self.announce(EventKind::Replaced, run.time, why),
            }
            self.pacing.delete.push(run.job);
        }
        waiting.retain(|run| !is_replaced(run));
    }
}
