//! The steps that do one thing, in place of a chunk loop.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Delivery, Duration, ParameterMatch};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SqlStep {
    /// The database to run in.
    pub connection: String,
    /// Statements in the database's own dialect, with `:name` variables.
    #[schemars(length(min = 1))]
    pub statements: Vec<String>,
    /// Puts the columns of the last statement's row into the job context.
    #[serde(default)]
    pub export: bool,
    /// `atLeastOnce` allows statements that commit by themselves, as DDL does on MySQL.
    #[serde(default)]
    pub delivery: Delivery,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CheckStep {
    /// An expression that must be true.
    pub rule: String,
    /// What the status says when it is not, with `${name}` variables.
    pub message: Option<String>,
    /// The database to run `query` in.
    pub connection: Option<String>,
    /// A query of one row, whose columns the rule and the message see.
    pub query: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct WaitStep {
    #[serde(flatten)]
    pub until: WaitFor,
    /// How often to look; 10s if not given.
    pub every: Option<Duration>,
}

impl WaitStep {
    pub fn every(&self) -> std::time::Duration {
        self.every.unwrap_or(Duration::seconds(10)).0.max(std::time::Duration::from_millis(50))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum WaitFor {
    /// Waits until a query gives a row whose first column is not NULL, false or 0.
    Sql(SqlCondition),
    /// Waits until a file is there, or one that matches a glob.
    File(super::FileLocation),
    /// Waits until another job in this namespace has completed.
    Job(JobInstances),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SqlCondition {
    /// The database to ask.
    pub connection: String,
    /// A query in the database's own dialect, with `:name` variables.
    pub query: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct JobInstances {
    /// The other job's name.
    pub name: String,
    /// The instances to wait for; any one if not given.
    #[serde(default)]
    pub parameters: Vec<ParameterMatch>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PauseStep {
    /// What the status says while the run is stopped here, with `${name}` variables.
    pub message: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct EndStep {
    /// The job execution's exit code; `COMPLETED` if not given.
    #[schemars(length(min = 1, max = 100))]
    pub exit_code: Option<String>,
}
