//! `schedule` and `catchUp`: each slot that has come is either run or dropped.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Pacer, uid};
use crate::{
    api::{Calendar, CatchUp, ConcurrencyPolicy, Trigger},
    plan::EventKind,
};

/// Each run is an object in etcd. Further slots wait behind the cursor.
const MAX_UNFINISHED: usize = 100;
/// How late a slot may be under `catchUp: None`. It covers a change of leader.
const ON_TIME: Duration = Duration::from_secs(30);
const MAX_COUNTED: usize = 10_000;
const SECOND: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Rule {
    uid: String,
    schedule: Option<String>,
    time_zone: Option<String>,
}

impl Rule {
    fn calendar(&self) -> Option<Calendar> {
        Calendar::of(self.schedule.as_deref(), self.time_zone.as_deref())
    }
}

impl Pacer<'_, '_> {
    pub(super) fn decide_slots(&mut self) {
        let definition = self.family.definition;
        self.follow_edit();
        // A repository that was lost or restored must not bring back slots that have been run.
        if let Some(shown) = definition.status.as_ref().and_then(|status| status.last_schedule_time) {
            self.pass(shown);
        }
        self.forget_made();
        if let Some(calendar) = self.state.rule.calendar().filter(|_| !definition.spec.suspend) {
            self.drop_missed(&calendar);
            self.take_due(&calendar);
            if let Some(next) = calendar.after(self.now.max(self.state.cursor)).next() {
                self.wake_at(next);
            }
        }
        self.pacing.create =
            self.state.due.iter().map(|slot| definition.child(Trigger::Schedule, Some(*slot))).collect();
    }

    pub(super) fn starting_deadline(&self) -> Option<Duration> {
        self.family.definition.spec.starting_deadline_seconds.map(|seconds| Duration::from_secs(seconds.into()))
    }

    pub(super) fn drop_slot(&mut self, slot: Timestamp, why: &str) {
        self.announce(EventKind::SlotDropped, slot, format!("The slot {slot} was not run: {why}."));
    }

    /// A new or changed schedule has only the slots after it was written.
    fn follow_edit(&mut self) {
        let (definition, spec) = (self.family.definition, &self.family.definition.spec);
        let rule = Rule {
            uid: uid(definition).to_owned(),
            schedule: spec.schedule.clone(),
            time_zone: spec.time_zone.clone(),
        };
        let old = std::mem::replace(&mut self.state.rule, rule);
        if old == self.state.rule {
            return;
        }
        let edited = definition.edited().unwrap_or(self.now);
        if old.uid != self.state.rule.uid {
            (self.state.due, self.state.last_slot) = (Vec::new(), None);
        } else if let Some(calendar) = old.calendar() {
            self.drop_through(&calendar, edited, "the schedule was edited first");
        }
        self.state.cursor = self.state.cursor.max(edited);
    }

    fn forget_made(&mut self) {
        for slot in std::mem::take(&mut self.state.due) {
            let (definition, name) = (self.family.definition, self.family.definition.child_name(slot));
            match self.family.neighbours.iter().find(|job| job.metadata.name.as_ref() == Some(&name)) {
                None => self.state.due.push(slot),
                Some(job) if job.spec.from == definition.metadata.name && job.spec.slot == Some(slot) => {}
                Some(_) => self.drop_slot(slot, &format!("another BatchJob is named {name:?}")),
            }
        }
    }

    fn drop_missed(&mut self, calendar: &Calendar) {
        if !self.family.is_valid {
            return self.drop_through(calendar, self.now, "the definition is invalid");
        }
        let deadline = self.starting_deadline();
        if let Some(deadline) = deadline {
            self.drop_through(calendar, self.now - deadline, "startingDeadlineSeconds has passed");
        }
        match self.family.definition.spec.catch_up.unwrap_or_default() {
            CatchUp::All => {}
            policy => {
                let Some(latest) = calendar.latest(self.state.cursor, self.now) else { return };
                let is_kept = policy == CatchUp::Latest || self.now < latest + deadline.unwrap_or(ON_TIME);
                let through = if is_kept { latest - SECOND } else { latest };
                self.drop_through(calendar, through, &format!("the time was missed, and catchUp is {policy:?}"));
            }
        }
    }

    fn take_due(&mut self, calendar: &Calendar) {
        let (now, runs) = (self.now, self.runs);
        let unfinished = || runs.iter().filter(|run| run.is_live() && run.is_unfinished());
        let forbids = self.family.definition.spec.concurrency_policy == Some(ConcurrencyPolicy::Forbid);
        let room = MAX_UNFINISHED.saturating_sub(unfinished().count() + self.state.due.len());
        for slot in calendar.after(self.state.cursor).take_while(|slot| *slot <= now).take(room) {
            // Slots that are caught up together do not forbid each other: their runs are younger than they are.
            if let Some(run) = unfinished().find(|run| forbids && run.job.created() < slot) {
                let name = kube::ResourceExt::name_any(run.job);
                return self.drop_through(
                    calendar,
                    now,
                    &format!("{name:?} is unfinished, and concurrencyPolicy is Forbid"),
                );
            }
            self.state.due.push(slot);
            self.pass(slot);
        }
    }

    /// Drops the slots from the cursor up to `end`, with one event for them all.
    fn drop_through(&mut self, calendar: &Calendar, end: Timestamp, why: &str) {
        let Some(last) = calendar.latest(self.state.cursor, end) else { return };
        let mut slots = calendar.after(self.state.cursor).take_while(|slot| *slot <= last);
        match slots.next().filter(|first| *first < last) {
            None => self.drop_slot(last, why),
            Some(first) => {
                let count = 1 + slots.take(MAX_COUNTED).count();
                let count = if count > MAX_COUNTED { format!("Over {MAX_COUNTED}") } else { count.to_string() };
                let message = format!("{count} slots from {first} to {last} were not run: {why}.");
                self.announce(EventKind::SlotDropped, first, message);
            }
        }
        self.pass(last);
    }

    fn pass(&mut self, slot: Timestamp) {
        self.state.cursor = self.state.cursor.max(slot);
        self.state.last_slot = self.state.last_slot.max(Some(slot));
    }
}
