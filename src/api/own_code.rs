//! The steps and parts that run the user's own code: containers, programs, and parts written in Rust.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::{ChunkStep, Duration, ParameterType, Partitioner, Processor, Reader, Step, Target, Work};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ContainerStep {
    /// The image to run.
    #[schemars(length(min = 1))]
    pub image: String,
    /// In place of the image's entry point, with `${name}` variables.
    #[serde(default)]
    pub command: Vec<String>,
    /// In place of the image's arguments, with `${name}` variables.
    #[serde(default)]
    pub args: Vec<String>,
    /// What exit codes mean. Of those not listed, 0 is success and any other is a crash.
    #[serde(default)]
    #[schemars(length(max = 256))]
    pub exit_codes: Vec<ExitCode>,
    /// What tells the result: the `exitCode`, or the step execution that a `springBatch` step writes.
    #[serde(default)]
    pub protocol: Protocol,
    /// With `springBatch`: the Spring step to run; this step's name if not given.
    #[schemars(length(min = 1))]
    pub step_name: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ExitCode {
    /// The container's exit code.
    #[schemars(range(min = 0, max = 255))]
    pub code: i32,
    /// The step's exit code, for `steps.NAME.exit_code`.
    #[schemars(length(min = 1, max = 100))]
    pub name: Option<String>,
    /// Whether the step completes. If not given, only 0 does. A listed failure is not tried again.
    pub success: Option<bool>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Protocol {
    #[default]
    ExitCode,
    SpringBatch,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Exec {
    /// The program and its arguments, with `${name}` variables. It is started for each chunk.
    #[schemars(length(min = 1))]
    pub command: Vec<String>,
    /// The image that has the program. The worker then runs in it.
    #[schemars(length(min = 1))]
    pub image: Option<String>,
    /// The longest that the program may go without answering; 60s if not given.
    pub timeout: Option<Duration>,
    /// The columns of its answers; those of the first answers if not given.
    #[serde(default)]
    pub columns: Vec<ExecColumn>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ExecColumn {
    /// The key in an answer.
    #[schemars(length(min = 1))]
    pub name: String,
    /// The type that its values must have; any if not given.
    #[serde(rename = "type")]
    pub kind: Option<ParameterType>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Custom {
    /// The name under which the worker image registers it.
    #[schemars(length(min = 1))]
    pub name: String,
    /// Its settings.
    pub config: Option<CustomConfig>,
    /// The connections whose URLs and credentials it needs.
    #[serde(default)]
    pub connections: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct CustomConfig(pub Json);

impl JsonSchema for CustomConfig {
    fn schema_name() -> Cow<'static, str> {
        "CustomConfig".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
    }
}

impl ChunkStep {
    pub fn execs(&self) -> impl Iterator<Item = &Exec> {
        self.processors.iter().filter_map(|it| if let Processor::Exec(exec) = it { Some(exec) } else { None })
    }
}

impl Step {
    pub fn container(&self) -> Option<&ContainerStep> {
        if let Work::Container(container) = &self.work { Some(container) } else { None }
    }

    pub fn is_spring_batch(&self) -> bool {
        self.container().is_some_and(|container| container.protocol == Protocol::SpringBatch)
    }

    /// The image that the worker must run in, because its `exec` programs are there.
    pub fn exec_image(&self) -> Option<&str> {
        self.chunk()?.execs().find_map(|exec| exec.image.as_deref())
    }

    /// The step's `custom` parts, each with its place in the step.
    pub fn custom_parts(&self) -> Vec<(String, &Custom)> {
        let mut parts = Vec::new();
        if let Work::Custom(tasklet) = &self.work {
            parts.push(("custom".to_owned(), tasklet));
        }
        if let Some(Partitioner::Custom(partitioner)) = self.partition.as_ref().map(|it| &it.by) {
            parts.push(("partition.custom".to_owned(), partitioner));
        }
        let Some(chunk) = self.chunk() else { return parts };
        if let Reader::Custom(reader) = &chunk.reader {
            parts.push(("chunk.reader.custom".to_owned(), reader));
        }
        for (index, processor) in chunk.processors.iter().enumerate() {
            if let Processor::Custom(processor) = processor {
                parts.push((format!("chunk.processors[{index}].custom"), processor));
            }
        }
        for (index, writer) in chunk.writers.iter().enumerate() {
            if let Target::Custom(writer) = &writer.target {
                parts.push((format!("chunk.writers[{index}].custom"), writer));
            }
        }
        parts
    }
}
