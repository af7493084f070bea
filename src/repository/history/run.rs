//! One instance as it stands, whether or not its BatchJob still exists.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    api::{BatchJobStatus, RequiredOutcome},
    plan,
    repository::{Repository, Result},
};

/// It leaves the spec out: that names Secrets and hosts, which nothing here needs.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RunDetail {
    pub job: String,
    /// The BatchJob. None for `tranche run`.
    pub run: Option<String>,
    /// `schedule.time`.
    pub time: Timestamp,
    /// In whole, which the status's are not.
    pub parameters: BTreeMap<String, String>,
    /// Whether `run.id` was counted up for want of anything else, and not given.
    pub is_counted: bool,
    pub only_steps: Vec<String>,
    pub sla: Option<crate::api::Duration>,
    pub status: BatchJobStatus,
    pub graph: Vec<GraphStep>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GraphStep {
    pub name: String,
    pub after: Vec<String>,
    pub outcome: RequiredOutcome,
}

impl Repository {
    /// None if the namespace has no such instance.
    pub async fn run_detail(&self, namespace: &str, instance_id: i64) -> Result<Option<RunDetail>> {
        let Some(stored) = self.run_load(instance_id).await? else { return Ok(None) };
        let (run, definition) = (&stored.run, self.definition_load(stored.run.execution.id).await?);
        if definition.namespace != namespace {
            return Ok(None);
        }
        let spec = &definition.spec;
        let graph = spec.steps.iter().map(|step| GraphStep {
            name: step.name.clone(),
            after: spec.predecessors(step).into_iter().map(str::to_owned).collect(),
            outcome: step.outcome,
        });
        Ok(Some(RunDetail {
            job: definition.name.clone(),
            run: (!run.owner.is_local).then(|| run.owner.name.clone()),
            time: definition.time,
            parameters: definition.parameter_texts(),
            is_counted: definition.counter.is_some(),
            only_steps: definition.only_steps.clone(),
            sla: spec.sla.as_ref().map(|sla| sla.finish_within),
            status: plan::status(&definition, run),
            graph: graph.collect(),
        }))
    }
}
