//! What the repository must store, beside the run itself, in the transaction that saves a decision.

use serde_json::Value as Json;

use super::{Entry, Loan, Serial};
use crate::protocol::{Counts, DeadLetter, Partition, Task};

#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    /// The execution has begun.
    Began,
    /// The execution's phase or the job context is new. `message` is its exit message.
    Execution {
        message: String,
    },
    /// Replaces the step's partition plan, and with it any checkpoints that the repository holds.
    Plan {
        step: String,
        partitions: Vec<Partition>,
    },
    Checkpoint {
        step: String,
        partition: u32,
        checkpoint: Json,
    },
    Opened(Opened),
    /// Gives the step execution of a Spring Batch attempt its context.
    SpringContext {
        serial: Serial,
        step: String,
        partition: u32,
        predecessor: Option<Serial>,
    },
    Claimed {
        serial: Serial,
        pod: String,
    },
    /// Adds to the counts of an attempt, and of the step that manages it.
    Credited {
        serial: Serial,
        counts: Counts,
    },
    Closed {
        serial: Serial,
        ending: Ending,
        exit_code: String,
        message: String,
    },
    Letters {
        place: LetterPlace,
        change: LetterChange,
    },
    /// Lends open dead letters to a replay, unless it has this loan already.
    Lent(Loan),
    /// A replay has committed the letters at these places among those that it was lent.
    Replayed {
        replay: LetterPlace,
        letters: std::ops::Range<u64>,
    },
    /// A replay gives back all but the letters that it has `read`.
    Returned {
        replay: LetterPlace,
        read: u64,
    },
    Journal(Entry),
    Event(Event),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Opened {
    pub serial: Serial,
    pub step: String,
    /// None for a step's own row, which starts at once.
    pub task: Option<Task>,
    /// None unless the step is partitioned.
    pub partition: Option<u32>,
    pub manager: Option<Serial>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Completed,
    Stopped,
    Failed,
}

impl Ending {
    /// Spring Batch's status, which is also the exit code unless a step gives its own.
    pub fn code(self) -> &'static str {
        match self {
            Self::Completed => "COMPLETED",
            Self::Stopped => "STOPPED",
            Self::Failed => "FAILED",
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct LetterPlace {
    pub step: String,
    pub generation: u32,
    pub partition: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub enum LetterChange {
    /// Replaces the pending letters of commit `sequence`, from the `first`-th on.
    Reserve { sequence: u64, first: u64, letters: Vec<DeadLetter> },
    /// The pending letters' commit has happened.
    Confirm,
    /// It never will.
    Void,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    pub kind: EventKind,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventKind {
    Started,
    Restarted,
    Resumed,
    Completed,
    Failed,
    Stopped,
    Abandoned,
    StepCompleted,
    StepFailed,
    ItemsSkipped,
    WorkerLost,
    WorkerCannotStart,
    SlaAtRisk,
    SlaMissed,
    RunCreated,
    Replaced,
    SlotDropped,
}

impl EventKind {
    pub fn is_warning(self) -> bool {
        matches!(
            self,
            Self::Failed
                | Self::StepFailed
                | Self::ItemsSkipped
                | Self::WorkerLost
                | Self::WorkerCannotStart
                | Self::SlaAtRisk
                | Self::SlaMissed
                | Self::SlotDropped
        )
    }
}
