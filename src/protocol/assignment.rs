//! What a worker is given.

use serde::{Deserialize, Serialize};

use super::Progress;
use crate::{
    api::{Connection, Step},
    expr::Variables,
    record::Value,
};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Assignment {
    /// Names the attempt in reports.
    pub attempt: u64,
    pub task: Task,
    pub step: Step,
    /// The connections that the step uses, without passwords: see [`Connection::variable`].
    pub connections: Vec<Connection>,
    /// Everything that the step may name, `partition.*` included.
    pub variables: Variables,
    /// The part of the reader's input that is this partition's.
    pub slice: Option<Slice>,
    /// How many partitions the step has, and how many of them run at once.
    pub partitions: u32,
    pub parallelism: u32,
    pub checkpoint: CheckpointId,
    /// The last that the repository heard of this partition. A checkpoint behind it means a restored target.
    pub reported: Progress,
    /// After a restart: what the repository holds to be done in the database that has this step's checkpoint. With
    /// fewer "done" rows than this, that database has been restored.
    pub done: Vec<Done>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Done {
    /// As in [`CheckpointId`], for the same job.
    pub step: String,
    pub generation: u32,
    pub partitions: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Task {
    /// Run the step's partitioner, and finish with [`super::Outcome::Planned`].
    Partition,
    /// Run one partition, from its checkpoint.
    Work,
    /// The last worker died and none follows: fence it off, write nothing, and finish with
    /// [`super::Outcome::Stopped`] and the checkpoint's progress, so that the counts are true.
    Settle,
    /// Every partition is done: make the step's files of what they staged. It reports a progress of one commit when
    /// the files are there, so that a successor only clears up.
    Publish,
}

/// Finds a partition's checkpoint, and tells whose it is.
///
/// The key is (`job_name`, `job_key`, `step`, `partition`): none of it depends on the repository's ids, so a lost
/// repository meets the old checkpoints again.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CheckpointId {
    /// At most 100 bytes each.
    pub job_name: String,
    pub job_key: String,
    pub step: String,
    /// 0 for a step with no partitions.
    pub partition: u32,
    /// Raised when the step is to run afresh. A checkpoint of a lower generation starts again from nothing; one of
    /// a higher generation is refused.
    pub generation: u32,
    /// Of the whole partition plan. Within a generation, checkpoints of another plan are refused, in any partition,
    /// unless nothing was committed under them.
    pub plan_hash: String,
    /// The repository's UUID.
    pub repository: String,
    /// Whether to go on from another repository's checkpoint of the same plan. False when `job_key` comes from a
    /// counter, and so says nothing about which run wrote it: then such a checkpoint is refused.
    pub adoptable: bool,
    /// Higher for each later attempt. A worker that finds a higher rank from its own repository has been replaced.
    pub rank: i64,
}

/// One entry of a partition plan.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Partition {
    /// Become `partition.KEY`, beside `partition.name`, `partition.index` and `partition.count`.
    #[serde(default, skip_serializing_if = "Variables::is_empty")]
    pub values: Variables,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub slice: Option<Slice>,
}

/// Bounds that the reader applies itself. They name their column, because a restart may bring an edited step.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Slice {
    /// `from <= column < to`. The outer ranges are open, and the first has the NULLs. The partitioner also gives
    /// the bounds as the values `from` and `to`, NULL where open.
    Range { column: String, from: Option<Value>, to: Option<Value> },
    /// Rows whose remainder or hash modulo `count` is `index`. NULLs go to index 0.
    Hash { column: String, index: u32, count: u32 },
    /// One file, or the `part` of it that the partitioner marked.
    File { path: String, part: Option<serde_json::Value> },
    /// `from <= offset < to` in one partition of a Kafka topic.
    Offsets { topic: String, partition: i32, from: i64, to: i64 },
}

/// With a step's name after it, the key of its [`TopicEnds`] in the job context.
pub const TOPIC_ENDS_PREFIX: &str = "kafka.";

/// How far a completed step has read a topic.
#[derive(Default, Serialize, Deserialize)]
pub struct TopicEnds {
    pub topic: String,
    /// The next offset of each partition.
    pub ends: Vec<i64>,
}
