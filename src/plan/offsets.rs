//! Where a step's Kafka reader ended, kept in the job context for the next instance.

use serde_json::json;

use super::Planner;
use crate::{
    api::Step,
    protocol::{Partition, Slice, TOPIC_ENDS_PREFIX, TopicEnds},
    record::Value,
};

/// The context's entry for a plan, if that is of a topic.
pub(super) fn ends_of(partitions: &[Partition]) -> Option<Value> {
    let mut all = TopicEnds::default();
    for partition in partitions {
        let Some(Slice::Offsets { topic, to, .. }) = &partition.slice else { return None };
        all.topic.clone_from(topic);
        all.ends.push(*to);
    }
    (!partitions.is_empty()).then(|| Value::Json(json!(all).to_string().into()))
}

impl Planner<'_> {
    /// For a step that has just completed.
    pub(super) fn keep_topic_ends(&mut self, step: &Step) {
        if let Some(ends) = self.run.steps[&step.name].plan.as_ref().and_then(|plan| plan.topic_ends.clone()) {
            self.run.context.insert(format!("{TOPIC_ENDS_PREFIX}{}", step.name), ends);
        }
    }
}
