//! The top of the BatchJob resource.

// clippy takes two printer columns of one type for a repeated attribute.
#![allow(clippy::duplicated_attributes)]

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{BatchJobStatus, Connection, Parameter, PodTemplate, Step, enabled};

/// With `steps` this is a run, which starts when it is applied. With `manual` as well it is a definition, and runs
/// name it in `from`.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "tranche.dev", version = "v1alpha1", kind = "BatchJob", shortname = "bj", namespaced)]
#[kube(status = "BatchJobStatus", doc = "A batch job whose records are each written exactly once.")]
#[kube(printcolumn(name = "Phase", type_ = "string", json_path = ".status.phase"))]
#[kube(printcolumn(name = "Progress", type_ = "string", json_path = ".status.progress"))]
#[kube(printcolumn(name = "Read", type_ = "integer", json_path = ".status.read"))]
#[kube(printcolumn(name = "Written", type_ = "integer", json_path = ".status.written"))]
#[kube(printcolumn(name = "Skipped", type_ = "integer", json_path = ".status.skipped"))]
#[kube(printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"))]
#[kube(printcolumn(name = "Message", type_ = "string", json_path = ".status.message", priority = "1"))]
#[serde(rename_all = "camelCase")]
pub struct BatchJobSpec {
    /// Typed values that steps use as variables. The identifying ones, with the job's name, name the instance.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 100))]
    pub parameters: Vec<Parameter>,
    /// The systems that steps read and write.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 50))]
    pub connections: Vec<Connection>,
    /// The work. Each step follows the one before it unless it says `after`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 100))]
    pub steps: Vec<Step>,
    /// Merged into the pod of every step. The main container is `worker`.
    pub pod_template: Option<PodTemplate>,

    /// Makes this a definition, which runs only when another BatchJob names it in `from`.
    #[serde(default)]
    pub manual: bool,
    /// The definition, in this namespace, that this is a run of.
    pub from: Option<String>,
    /// With `from`: the scheduled time that this run stands for, in RFC 3339.
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub slot: Option<jiff::Timestamp>,
    /// Makes a new instance on purpose, with parameters that have already completed.
    #[schemars(length(min = 1, max = 100))]
    pub run_id: Option<String>,
    /// With `from`: the steps to run. The others are Skipped.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub only_steps: Vec<String>,

    /// Stops the run after its current chunk. It resumes when this is false again.
    #[serde(default)]
    pub suspend: bool,
    /// Raise this to restart a failed run or to pass a `pause`, with the spec as it then is.
    #[serde(default)]
    pub restarts: u32,
    /// If false, a failed run cannot be restarted.
    #[serde(default = "enabled")]
    pub restartable: bool,
    /// Stops the run and gives its instance up for good.
    #[serde(default)]
    pub abandon: bool,
}

impl BatchJobSpec {
    pub fn is_definition(&self) -> bool {
        self.manual
    }

    pub fn connection(&self, name: &str) -> Option<&Connection> {
        self.connections.iter().find(|connection| connection.name == name)
    }

    pub fn step(&self, name: &str) -> Option<&Step> {
        self.steps.iter().find(|step| step.name == name)
    }

    /// The names of the steps that `step` waits for.
    pub fn predecessors<'a>(&'a self, step: &'a Step) -> Vec<&'a str> {
        match &step.after {
            Some(after) => after.iter().map(String::as_str).collect(),
            None => {
                let before = self.steps.iter().take_while(|other| other.name != step.name).last();
                before.map(|other| other.name.as_str()).into_iter().collect()
            }
        }
    }

    /// The names of all steps that end before `step` starts. It is among them only if it is part of a cycle.
    pub fn ancestors<'a>(&'a self, step: &'a Step) -> Vec<&'a str> {
        let mut found = Vec::new();
        let mut frontier = self.predecessors(step);
        while let Some(name) = frontier.pop() {
            if !found.contains(&name) {
                found.push(name);
                frontier.extend(self.step(name).into_iter().flat_map(|next| self.predecessors(next)));
            }
        }
        found
    }
}
