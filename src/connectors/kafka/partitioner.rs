//! Fixing what an instance reads of a topic.

use std::sync::Arc;

use super::{
    client::settings,
    topic::{Topic, topic_name},
};
use crate::{
    api::{KafkaReader, KafkaStart},
    connectors::{Context, Error, Result, blocking},
    protocol::{Partition, Slice, TOPIC_ENDS_PREFIX, TopicEnds},
};

pub async fn partition(context: &Arc<Context>, spec: &KafkaReader) -> Result<Vec<Partition>> {
    let (config, name) = (settings(context, &spec.connection)?, topic_name(context, &spec.topic)?);
    let previous = previous_ends(context, spec, &name)?;
    blocking(move || {
        let topic = Topic::open(config, name)?;
        let count = topic.partition_count()?;
        if previous.as_ref().is_some_and(|ends| ends.len() > count as usize) {
            return Err(topic.within(Error::fatal("it has fewer partitions than it had, so it was made anew")));
        }
        let plan = |partition: i32| {
            let kept = topic.offsets(partition)?;
            // A partition that was added since is wanted from its very first record.
            let from = previous.as_ref().map_or(kept.start, |ends| ends.get(partition as usize).copied().unwrap_or(0));
            topic.require(partition, &kept, &(from..from))?;
            let slice = Slice::Offsets { topic: topic.name.clone(), partition, from, to: kept.end };
            Ok(Partition { slice: Some(slice), ..Partition::default() })
        };
        (0..count).map(plan).collect()
    })
    .await
}

/// Where the last completed instance ended in each partition, if this one is to go on from there.
fn previous_ends(context: &Context, spec: &KafkaReader, topic: &str) -> Result<Option<Vec<i64>>> {
    let assignment = &context.assignment;
    let stored = assignment.variables.get(&format!("previous.context.{TOPIC_ENDS_PREFIX}{}", assignment.step.name));
    let stored = stored.and_then(|value| value.as_str()).filter(|_| spec.from == KafkaStart::Previous);
    let previous = stored.map(serde_json::from_str::<TopicEnds>).transpose().map_err(Error::fatal)?;
    Ok(previous.filter(|previous| previous.topic == topic).map(|previous| previous.ends))
}
