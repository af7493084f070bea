//! The journal: what was asked of an instance, and by whom.

use super::{Cause, Change, Planner, StopReason};

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub action: Action,
    pub actor: Option<String>,
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Start,
    Rerun,
    Restart,
    Resume,
    Stop,
    Abandon,
}

/// Who made the run, and who last set each of the fields that steer it.
#[derive(Clone, Debug, Default)]
pub struct Actors {
    pub start: Option<String>,
    pub restarts: Option<String>,
    pub suspend: Option<String>,
    pub abandon: Option<String>,
}

impl Actors {
    /// `by` is given the name of each field in the spec.
    pub fn from_fields(start: &str, by: impl Fn(&str) -> Option<String>) -> Self {
        let [start, restarts, suspend, abandon] = [start, "restarts", "suspend", "abandon"].map(by);
        Self { start, restarts, suspend, abandon }
    }
}

impl Planner<'_> {
    /// `stop` is why the execution before this one stopped.
    pub(super) fn journal_begin(&mut self, cause: Cause, stop: Option<StopReason>, actors: &Actors) {
        let (action, actor, detail) = match (cause, stop, self.definition.run_id()) {
            (Cause::First, _, Some(id)) => (Action::Rerun, &actors.start, format!("runId {id}")),
            (Cause::First, ..) => (Action::Start, &actors.start, String::new()),
            (Cause::Restart, ..) => (Action::Restart, &actors.restarts, String::new()),
            (_, Some(StopReason::WindowClosed), _) => (Action::Resume, &None, "the window opened".to_owned()),
            (_, Some(StopReason::Suspended), _) => (Action::Resume, &actors.suspend, String::new()),
            _ => (Action::Resume, &actors.start, String::new()),
        };
        self.changes.push(Change::Journal(Entry { action, actor: actor.clone(), detail }));
    }

    pub(super) fn journal_stop(&mut self, reason: StopReason, actors: &Actors) {
        let (action, actor, detail) = match reason {
            StopReason::Abandoned => (Action::Abandon, &actors.abandon, ""),
            StopReason::Suspended => (Action::Stop, &actors.suspend, "suspended"),
            StopReason::Interrupted => (Action::Stop, &None, "its process got a signal"),
            StopReason::Deleted => (Action::Stop, &None, "its BatchJob was deleted"),
            StopReason::WindowClosed => (Action::Stop, &None, "the window closed"),
            StopReason::Paused => (Action::Stop, &None, "it reached a pause"),
        };
        self.changes.push(Change::Journal(Entry { action, actor: actor.clone(), detail: detail.to_owned() }));
    }
}
