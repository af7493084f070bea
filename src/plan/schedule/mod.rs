//! Every decision about a definition: which slots get a run, whose turn it is, and which runs are deleted.
//!
//! [`pace`] changes a [`ScheduleState`], which is stored before anything is done. A slot stays in that state until its
//! run has been seen, and the run's name follows from the slot. So a crash or a second leader neither loses a slot nor
//! repeats one.

mod history;
mod slots;
mod turns;

use std::collections::BTreeMap;

use jiff::Timestamp;
use kube::ResourceExt;
use serde::{Deserialize, Serialize};

use super::{Event, EventKind};
use crate::api::{BatchJob, BatchJobStatus, LastRun, Phase, Trigger};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ScheduleState {
    /// What the cursor was last moved by.
    rule: slots::Rule,
    /// No slot up to this time is left to decide.
    cursor: Timestamp,
    last_slot: Option<Timestamp>,
    /// Slots that are to run, and whose runs have not been seen yet.
    due: Vec<Timestamp>,
    /// The runs that may begin an execution, by UID, with the `restarts` that they may do so for.
    turns: BTreeMap<String, u32>,
}

/// What is known of a definition. Any of it may be stale.
#[derive(Clone, Copy)]
pub struct Family<'a> {
    pub definition: &'a BatchJob,
    pub is_valid: bool,
    /// The BatchJobs in its namespace.
    pub neighbours: &'a [&'a BatchJob],
}

/// What to do once the state is stored. Each action may be repeated.
#[derive(Debug, Default)]
pub struct Pacing<'a> {
    pub create: Vec<BatchJob>,
    pub delete: Vec<&'a BatchJob>,
    /// Runs that have something new to act on.
    pub rouse: Vec<&'a BatchJob>,
    /// Each with a key that is the same if it is announced again.
    pub events: Vec<(String, Event)>,
    pub status: BatchJobStatus,
    pub wake: Option<Timestamp>,
}

impl ScheduleState {
    pub fn has_turn(&self, run: &BatchJob) -> bool {
        self.turns.get(uid(run)) == Some(&run.spec.restarts)
    }
}

/// `active` has the UIDs of the BatchJobs whose runs are under way, as the repository knows them.
pub fn pace<'a>(family: Family<'a>, active: &[String], state: &mut ScheduleState, now: Timestamp) -> Pacing<'a> {
    let definition = family.definition;
    let is_child =
        |job: &&&BatchJob| job.spec.from == definition.metadata.name && job.metadata.deletion_timestamp.is_none();
    let mut runs: Vec<Child<'a>> =
        family.neighbours.iter().filter(is_child).map(|job| Child::of(job, definition, active)).collect();
    runs.sort_by_key(|run| (run.time, run.job.metadata.name.as_ref()));
    let orphans = active.len().saturating_sub(runs.iter().filter(|run| run.is_active).count());
    let mut pacer = Pacer { family, runs: &runs, orphans, state, now, pacing: Pacing::default() };
    pacer.decide_slots();
    pacer.give_turns();
    pacer.limit_history();
    pacer.describe();
    pacer.pacing
}

struct Pacer<'a, 'p> {
    family: Family<'a>,
    /// Oldest first.
    runs: &'p [Child<'a>],
    /// Runs that are still stopping, and whose BatchJobs are gone.
    orphans: usize,
    state: &'p mut ScheduleState,
    now: Timestamp,
    pacing: Pacing<'a>,
}

/// A run of the definition.
struct Child<'a> {
    job: &'a BatchJob,
    trigger: Option<Trigger>,
    /// Its slot, or else when it was asked for.
    time: Timestamp,
    /// None until it has been reconciled.
    phase: Option<Phase>,
    is_active: bool,
    has_started: bool,
    /// Only a run that Tranche made may be deleted by it.
    is_owned: bool,
}

impl<'a> Child<'a> {
    fn of(job: &'a BatchJob, definition: &BatchJob, active: &[String]) -> Self {
        let (status, is_active) = (job.status.as_ref(), active.iter().any(|active| active == uid(job)));
        Self {
            job,
            trigger: Trigger::of(job),
            time: job.spec.slot.unwrap_or_else(|| job.created()),
            phase: status.and_then(|status| status.phase),
            is_active,
            has_started: is_active || status.is_some_and(|status| status.instance_id.is_some()),
            is_owned: job.owner_references().iter().any(|owner| owner.uid == uid(definition)),
        }
    }

    fn is_live(&self) -> bool {
        !matches!(self.trigger, Some(Trigger::Backfill { .. }))
    }

    /// Whether it has work left. One that was suspended before its start is in nobody's way.
    fn is_unfinished(&self) -> bool {
        self.is_active || (!self.phase.is_some_and(Phase::is_finished) && (self.has_started || !self.job.spec.suspend))
    }
}

impl Pacer<'_, '_> {
    fn wake_at(&mut self, time: Timestamp) {
        self.pacing.wake = Some(self.pacing.wake.map_or(time, |wake| wake.min(time)));
    }

    fn announce(&mut self, kind: EventKind, about: Timestamp, message: String) {
        self.pacing.events.push((format!("{} {about}", uid(self.family.definition)), Event { kind, message }));
    }

    fn describe(&mut self) {
        let BatchJob { spec, status: last, .. } = self.family.definition;
        let next = spec.calendar().filter(|_| !spec.suspend && self.family.is_valid).and_then(|calendar| {
            let next = calendar.after(self.now.max(self.state.cursor)).next()?;
            Some((next, calendar.display(next)))
        });
        let (phase, reason, mut message) = match &next {
            Some((_, time)) => (Phase::Scheduled, "Scheduled", format!("The next slot is {time}.")),
            None if spec.manual => (Phase::Idle, "Manual", "A definition. `tranche start` runs it.".to_owned()),
            None => {
                (Phase::Idle, "Suspended", "The schedule is paused. To go on, set spec.suspend to false.".to_owned())
            }
        };
        let unfinished = || self.runs.iter().filter(|run| run.is_unfinished());
        let queued = unfinished().filter(|run| !self.state.has_turn(run.job)).count();
        if let (1.., Some(ahead)) = (queued, unfinished().find(|run| self.state.has_turn(run.job))) {
            message += &format!(" Runs queued behind {:?}: {queued}.", ahead.job.name_any());
        }
        let newest = self.runs.last().map(|run| LastRun {
            name: run.job.name_any(),
            phase: run.phase.unwrap_or(Phase::Pending),
            time: run.time,
        });
        let remembered = last.as_ref().and_then(|last| last.last_run.clone());
        // One that was deleted before it finished is no longer doing what it was.
        let remembered = remembered.filter(|run| run.phase.is_finished());
        self.pacing.status = BatchJobStatus {
            phase: Some(phase),
            reason: reason.to_owned(),
            message,
            last_run: remembered.into_iter().chain(newest).max_by_key(|run| run.time),
            last_schedule_time: self.state.last_slot,
            next_schedule_time: next.map(|(slot, _)| slot),
            ..Default::default()
        };
    }
}

fn uid(job: &BatchJob) -> &str {
    job.metadata.uid.as_deref().unwrap_or_default()
}
