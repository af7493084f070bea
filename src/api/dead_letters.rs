//! The reader that replays dead letters.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::ParameterMatch;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DeadLetterReader {
    /// The job whose open letters to replay, in the same namespace.
    pub job: String,
    /// The step whose letters to replay; all steps if not given.
    pub step: Option<String>,
    /// The instances whose letters to replay; all if not given.
    #[serde(default)]
    pub parameters: Vec<ParameterMatch>,
    /// Replays redacted letters without their redacted columns. Otherwise such a letter fails the step.
    #[serde(default)]
    pub without_redacted: bool,
}
