//! What a worker tells.

use std::ops::{Add, AddAssign, Sub};

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::Partition;
use crate::{
    api::ErrorClass,
    expr::Variables,
    record::{Type, Value},
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Report {
    /// The worker is alive, and has no checkpoint to tell of.
    Heartbeat,
    /// The worker has fenced its predecessor off, and this is the checkpoint it found. That is credited to the
    /// predecessor, and dead letters past it are void. It must be delivered before any `Progress` or `Skips`.
    Resumed(Progress),
    /// What is committed so far. It confirms dead letters up to its sequence.
    Progress(Progress),
    /// Stores dead letters as pending for the commit after `committed`, and reserves them from the skip limit.
    /// They replace those already pending for that commit, from the `first`-th on.
    Skips { committed: Progress, first: u64, letters: Vec<DeadLetter> },
    /// Asks for dead letters to replay. Asking again with the same `after` gives the same ones.
    Borrow(Borrow),
    /// From a container: what goes into the job context if its partition completes. It replaces earlier ones.
    Exports(Variables),
    /// The attempt is over. `progress` is given whenever the worker is sure what its checkpoint holds.
    Finished { progress: Option<Progress>, outcome: Outcome },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Reply {
    Continue,
    /// The report was taken. Finish with [`Outcome::Stopped`] after the current chunk.
    Stop,
    /// `Continue`, for a step with a `rateLimit`: no more than this many partitions will run at once from here on.
    Shares(u32),
    /// To `Skips`: only the first `allowed` letters fit under the step's limit, so none was stored.
    OverSkipLimit {
        allowed: u64,
    },
    /// To `Borrow`: letters that all have the same columns. None means that there are no more.
    Letters(Vec<DeadLetter>),
}

/// A loan of dead letters is one page of a replay. It is resolved once the step's count of records read has passed it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Borrow {
    /// How many letters the step has been lent before.
    pub after: u64,
    pub rows: usize,
    pub bytes: usize,
    /// The parameter values of the instances whose letters are wanted.
    pub instances: Vec<Variables>,
}

/// The committed state of a partition, over all its attempts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Progress {
    /// How many commits there have been.
    pub sequence: u64,
    pub counts: Counts,
    /// For a step with no SQL target, the checkpoint itself: it is committed once this report has been answered.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checkpoint: Option<Json>,
}

/// Committed work only: `read = written + filtered + process_skips + write_skips`. A record that cannot be parsed
/// is a read skip, and is not counted as read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Counts {
    pub read: u64,
    pub written: u64,
    pub filtered: u64,
    pub read_skips: u64,
    pub process_skips: u64,
    pub write_skips: u64,
    pub commits: u64,
    pub rollbacks: u64,
}

impl Counts {
    pub fn skipped(&self) -> u64 {
        self.read_skips.saturating_add(self.process_skips).saturating_add(self.write_skips)
    }

    fn combine(self, other: Self, operation: fn(u64, u64) -> u64) -> Self {
        Self {
            read: operation(self.read, other.read),
            written: operation(self.written, other.written),
            filtered: operation(self.filtered, other.filtered),
            read_skips: operation(self.read_skips, other.read_skips),
            process_skips: operation(self.process_skips, other.process_skips),
            write_skips: operation(self.write_skips, other.write_skips),
            commits: operation(self.commits, other.commits),
            rollbacks: operation(self.rollbacks, other.rollbacks),
        }
    }
}

impl Add for Counts {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.combine(other, u64::saturating_add)
    }
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sub for Counts {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.combine(other, u64::saturating_sub)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Outcome {
    /// The partitioner's result. It is empty for an empty source.
    Planned { partitions: Vec<Partition> },
    /// `exports` go into the job context.
    Completed { exports: Variables },
    /// Stopped between chunks, by request or by SIGTERM. It costs no attempt.
    Stopped,
    /// The data or the job is at fault, or `retry` is used up. Another attempt would fail too.
    Failed(Failure),
    /// The worker could not go on, but a new attempt may. It counts against `attempts.limit`.
    Crashed(Failure),
}

/// The status adds the step, the partition, what is committed and how to restart.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub class: Option<ErrorClass>,
    pub message: String,
}

impl Failure {
    pub fn unclassed(message: impl Into<String>) -> Self {
        Self { class: None, message: message.into() }
    }
}

/// The one column of the item of a record that could not be parsed.
pub const RAW_COLUMN: &str = "raw";

/// Stands for a value that `skip.redact` hides.
pub const REDACTED: &str = "[redacted]";

/// A skipped record.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DeadLetter {
    pub columns: Vec<LetterColumn>,
    /// The record as it was read, after `redact`.
    pub item: Vec<Value>,
    /// Where it came from, for people: `order_id=41877`.
    pub position: String,
    pub phase: SkipPhase,
    pub class: ErrorClass,
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LetterColumn {
    pub name: String,
    pub kind: Type,
    /// Its value was left out.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub redacted: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SkipPhase {
    Read,
    Process,
    Write,
}
