//! What the planner is told of the world. Any of it may be stale.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::WorkerId;

#[derive(Clone, Debug, Default)]
pub struct Observed {
    pub workers: BTreeMap<WorkerId, Worker>,
    /// Since when reports could have arrived. Silence before that is the operator's own.
    pub listening_since: Timestamp,
    /// The `wait` steps whose jobs have completed.
    pub arrived: BTreeSet<String>,
}

/// On a cluster, a Job. It may have no pod yet, or more than one.
#[derive(Clone, Debug, Default)]
pub struct Worker {
    /// Oldest first.
    pub pods: Vec<Pod>,
    /// What holds for the worker when the pod in question is not there.
    pub state: PodState,
    /// Something of it still runs, if only a sidecar.
    pub is_busy: bool,
}

#[derive(Clone, Debug)]
pub struct Pod {
    pub uid: String,
    pub name: String,
    pub state: PodState,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum PodState {
    #[default]
    Starting,
    /// It cannot start, for this reason.
    Blocked(String),
    /// A queueing system holds it back.
    Queued,
    Running,
    /// Its main container ended of its own accord. `log` is the end of what it printed.
    Exited {
        code: i32,
        log: String,
    },
    Crashed(String),
    OutOfMemory,
    /// Evicted, preempted or deleted.
    Disrupted(String),
}

pub fn exit_message(who: &str, code: i32, log: &str) -> String {
    format!("{who} exited with code {code}{}{log}", if log.is_empty() { "" } else { ": " })
}
