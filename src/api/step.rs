//! A step: what it does, when it runs, and how its pods are retried.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    CheckStep, ChunkStep, Duration, EndStep, HttpCall, HttpStep, NAME_PATTERN, Partitioning, PauseStep, PodTemplate,
    SecretKeyRef, SqlStep, WaitFor, WaitStep,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Step {
    /// Unique in the job. Checkpoints are kept under it.
    #[schemars(length(max = 253), pattern(NAME_PATTERN))]
    pub name: String,
    #[serde(flatten)]
    pub work: Work,
    /// Splits the step into partitions, each with its own pod and checkpoint.
    pub partition: Option<Partitioning>,
    /// Merged over the job's `podTemplate`.
    pub pod_template: Option<PodTemplate>,

    /// The steps to wait for; the one before this in the list if not given. `[]` starts at once.
    pub after: Option<Vec<String>>,
    /// How those steps must have ended: all well (`success`), any Failed (`failure`), or in any way (`always`).
    #[serde(default)]
    pub outcome: RequiredOutcome,
    /// An expression. Unless it is true the step is Skipped.
    pub when: Option<String>,
    /// If true, this step's failure does not fail the job.
    #[serde(default)]
    pub continue_on_failure: bool,
    /// The steps that this one compensates. A restart finishes it, then runs them and all that follow afresh.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub undoes: Vec<String>,
    /// Runs the step afresh on a restart even if it had completed.
    #[serde(default)]
    pub allow_start_if_complete: bool,
    /// How often the step may start in one instance.
    #[schemars(range(min = 1))]
    pub start_limit: Option<u32>,

    /// What happens when a worker crashes.
    #[serde(default)]
    pub attempts: Attempts,
    /// The step fails if it runs for longer than this.
    pub timeout: Option<Duration>,
    /// The step fails if a pod cannot start for this long; 15m if not given.
    pub pending_timeout: Option<Duration>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Work {
    /// Reads, processes and writes records, a chunk to a transaction.
    Chunk(Box<ChunkStep>),
    /// Runs SQL statements in one transaction, once.
    Sql(SqlStep),
    /// Fails unless a rule is true.
    Check(CheckStep),
    /// Waits until something is there.
    Wait(WaitStep),
    /// Makes one HTTP request.
    Http(Box<HttpStep>),
    /// Stops the run here. A restart goes past it.
    Pause(PauseStep),
    /// Completes the job here.
    End(EndStep),
    /// Runs a container, which may be a Spring Batch step.
    Container(super::ContainerStep),
    /// Runs a tasklet that the worker image registers.
    Custom(super::Custom),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum RequiredOutcome {
    #[default]
    Success,
    Failure,
    Always,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Attempts {
    /// How many attempts a partition gets, the first included; 3 if not given, or 1 for a container.
    /// Evictions do not count.
    #[schemars(range(min = 1))]
    pub limit: Option<u32>,
    /// The wait before the second attempt; 1s if not given. It doubles with each crash in a row, with jitter.
    pub backoff: Option<Duration>,
    /// Multiplies the worker's memory request and limit after each out-of-memory kill.
    #[schemars(range(min = 1))]
    pub memory_growth: Option<f64>,
    /// The most memory that `memoryGrowth` may reach, such as `4Gi`.
    pub max_memory: Option<String>,
}

impl Step {
    pub fn attempt_limit(&self) -> u32 {
        self.attempts.limit.unwrap_or(if self.container().is_some() { 1 } else { 3 })
    }

    pub fn pending_timeout(&self) -> Duration {
        self.pending_timeout.unwrap_or(Duration::seconds(15 * 60))
    }

    pub fn chunk(&self) -> Option<&ChunkStep> {
        match &self.work {
            Work::Chunk(chunk) => Some(chunk),
            _ => None,
        }
    }

    /// The connection whose database holds the step's checkpoints, if one does.
    pub fn checkpoint_connection(&self) -> Option<&str> {
        match &self.work {
            Work::Chunk(chunk) => chunk.checkpoint_connection(),
            Work::Sql(sql) => Some(&sql.connection),
            _ => None,
        }
    }

    /// False for steps that the planner carries out itself.
    pub fn needs_worker(&self) -> bool {
        match &self.work {
            Work::Check(check) => check.connection.is_some(),
            Work::Wait(wait) => !matches!(wait.until, WaitFor::Job(_)),
            Work::Pause(_) | Work::End(_) => false,
            _ => true,
        }
    }

    /// The connections that a running partition uses, once for each session that it holds open.
    pub fn sessions(&self) -> Vec<&str> {
        let mut sessions = self.built_in_sessions();
        sessions.extend(self.custom_parts().into_iter().flat_map(|(_, part)| &part.connections).map(String::as_str));
        sessions
    }

    fn built_in_sessions(&self) -> Vec<&str> {
        match &self.work {
            Work::Chunk(chunk) => chunk.sessions(),
            Work::Sql(sql) => vec![&sql.connection],
            Work::Check(check) => check.connection.as_deref().into_iter().collect(),
            Work::Wait(WaitStep { until: WaitFor::Sql(condition), .. }) => vec![&condition.connection],
            Work::Wait(WaitStep { until: WaitFor::File(file), .. }) => file.connection.as_deref().into_iter().collect(),
            Work::Container(_) | Work::Custom(_) => Vec::new(),
            Work::Wait(_) | Work::Http(_) | Work::Pause(_) | Work::End(_) => Vec::new(),
        }
    }

    pub fn calls(&self) -> impl Iterator<Item = &HttpCall> {
        let own = if let Work::Http(http) = &self.work { Some(&http.call) } else { None };
        own.into_iter().chain(self.chunk().into_iter().flat_map(ChunkStep::calls))
    }

    /// The Secrets of its HTTP headers.
    pub fn secrets(&self) -> impl Iterator<Item = &SecretKeyRef> {
        self.calls().flat_map(HttpCall::secrets)
    }

    /// Whether the step or its partitioner uses the connection. Its pods get no other's credentials.
    pub fn uses_connection(&self, name: &str) -> bool {
        self.sessions().contains(&name)
            || self.chunk().is_some_and(|chunk| chunk.brokers().any(|it| it == name))
            || self.partition.as_ref().and_then(Partitioning::connection) == Some(name)
    }
}
