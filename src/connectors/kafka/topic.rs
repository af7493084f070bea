//! Asking the brokers about a topic. These calls block, so they go through [`crate::connectors::blocking()`].

use std::{ops::Range, time::Duration};

use rdkafka::{
    ClientConfig,
    consumer::{BaseConsumer, Consumer},
    error::{KafkaError, KafkaResult, RDKafkaErrorCode},
};

use super::client::{Listener, classify};
use crate::{
    api::ErrorClass,
    connectors::{Context, Error, Result},
    expr::{Place, Template},
};

/// Short at first, so that a wrong password or a closed port shows soon. A broker that is only slow gets the rest.
const WAITS: [Duration; 3] = [Duration::from_secs(2), Duration::from_secs(6), Duration::from_secs(20)];

pub struct Topic {
    pub name: String,
    pub consumer: BaseConsumer<Listener>,
}

pub fn topic_name(context: &Context, template: &str) -> Result<String> {
    let variables = &context.assignment.variables;
    let name = Template::parse(template).and_then(|template| template.fill(Place::Text, |it| variables.get(it)));
    let name = name.map_err(Error::fatal)?;
    let is_legal = |letter: char| letter.is_ascii_alphanumeric() || "._-".contains(letter);
    match (1..250).contains(&name.len()) && name.chars().all(is_legal) {
        true => Ok(name),
        false => Err(Error::fatal(format!("{name:?} cannot be the name of a topic"))),
    }
}

impl Topic {
    pub fn open(mut config: ClientConfig, name: String) -> Result<Self> {
        config.set("isolation.level", "read_committed");
        let consumer = config.create_with_context(Listener::default()).map_err(Error::fatal)?;
        Ok(Self { name, consumer })
    }

    pub fn partition_count(&self) -> Result<i32> {
        let metadata = self.ask(|wait| self.consumer.fetch_metadata(Some(&self.name), wait))?;
        let topic = metadata.topics().first().ok_or_else(|| self.missing())?;
        match topic.error().map(RDKafkaErrorCode::from) {
            Some(RDKafkaErrorCode::UnknownTopicOrPartition) => Err(self.missing()),
            Some(code) => Err(self.within(classify(&KafkaError::MetadataFetch(code)))),
            None => Ok(topic.partitions().len() as i32),
        }
    }

    /// From the oldest record that is kept, to the first of any transaction that is still open.
    pub fn offsets(&self, partition: i32) -> Result<Range<i64>> {
        let (first, end) = self.ask(|wait| self.consumer.fetch_watermarks(&self.name, partition, wait))?;
        Ok(first..end)
    }

    /// Fails unless the partition, which has `kept`, still has all of `wanted`.
    pub fn require(&self, partition: i32, kept: &Range<i64>, wanted: &Range<i64>) -> Result<()> {
        let place = format!("topic {:?}, partition {partition}", self.name);
        if kept.start > wanted.start {
            return Err(Error::fatal(format!(
                "{place}: offsets {} to {} were deleted before they were read. To go on without them, start a new \
                 instance with `from: beginning`, having cleared from the target what that will read again",
                wanted.start,
                kept.start - 1
            )));
        }
        if kept.end < wanted.end {
            // A new leader may take a moment to catch up.
            let message = format!(
                "{place}: it ends at offset {}, and it had {}: the topic was truncated or made anew",
                kept.end, wanted.end
            );
            return Err(Error::new(ErrorClass::Unavailable, message));
        }
        Ok(())
    }

    pub fn within(&self, error: Error) -> Error {
        error.within(format_args!("topic {:?}", self.name))
    }

    /// A broker that is starting may not know of it yet.
    fn missing(&self) -> Error {
        Error::new(ErrorClass::Unavailable, format!("there is no topic {:?}", self.name))
    }

    fn ask<T>(&self, question: impl Fn(Duration) -> KafkaResult<T>) -> Result<T> {
        let mut waits = WAITS.into_iter().peekable();
        loop {
            let error = match question(waits.next().unwrap_or_default()) {
                Ok(answer) => return Ok(answer),
                Err(error) => classify(&error),
            };
            // Polling brings the listener its news, but would also take a reader's messages.
            if !self.consumer.assignment().is_ok_and(|assigned| assigned.count() > 0) {
                while self.consumer.poll(Duration::from_millis(10)).is_some() {}
            }
            match self.consumer.context().take_cause() {
                None if error.class.is_some() && waits.peek().is_some() => {}
                cause => return Err(self.within(cause.filter(|_| error.class.is_some()).unwrap_or(error))),
            }
        }
    }
}
