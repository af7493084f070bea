//! An idempotent producer. A write ends when the brokers have all of its messages, so none is behind a checkpoint.

use std::sync::Arc;

use async_trait::async_trait;
use rdkafka::{
    error::KafkaError,
    message::Header,
    producer::{DeliveryFuture, FutureProducer, FutureRecord},
};
use serde_json::Value as Json;

use super::{
    client::{Listener, classify, settings},
    topic::{Topic, topic_name},
};
use crate::{
    api::{ErrorClass, KafkaWriter},
    connectors::{Body, Context, Error, RecordTemplate, Result, RowError, Writer, blocking},
    expr::Place,
    record::{Chunk, Schema, Value},
};

const SETTINGS: [(&str, &str); 4] = [
    ("enable.idempotence", "true"),
    // A key goes to the partition that Java's producer would choose.
    ("partitioner", "murmur2_random"),
    ("message.timeout.ms", "30000"),
    // No limit: the size of a chunk is one already.
    ("queue.buffering.max.messages", "0"),
];

pub async fn open_writer(context: &Arc<Context>, spec: &KafkaWriter, record: &Schema) -> Result<Box<dyn Writer>> {
    let variables = &context.assignment.variables;
    let template = |text: &str| RecordTemplate::new(text, Place::Text, record, variables);
    let key = spec.key.as_deref().map(template).transpose()?;
    let value = Body::new(spec.value.as_ref(), Place::Json, record, variables)?;
    let headers = spec.headers.iter().map(|header| Ok((header.name.clone(), template(&header.value)?)));
    let headers = headers.collect::<Result<_>>()?;
    let (mut config, topic) = (settings(context, &spec.connection)?, topic_name(context, &spec.topic)?);
    blocking(move || {
        // A producer would only time out, whatever was wrong.
        Topic::open(config.clone(), topic.clone())?.partition_count()?;
        config.extend(SETTINGS.map(|(name, value)| (name.to_owned(), value.to_owned())));
        let producer = config.create_with_context(Listener::default()).map_err(Error::fatal)?;
        Ok(Box::new(TopicWriter { producer, topic, key, value, headers }) as Box<dyn Writer>)
    })
    .await
}

struct TopicWriter {
    producer: FutureProducer<Listener>,
    topic: String,
    key: Option<RecordTemplate>,
    value: Body,
    headers: Vec<(String, RecordTemplate)>,
}

impl TopicWriter {
    fn send(&self, row: &[Value], buffer: &mut Vec<u8>) -> Result<DeliveryFuture> {
        buffer.clear();
        self.value.write(row, buffer)?;
        let key = self.key.as_ref().map(|key| key.fill(row)).transpose()?;
        let mut record = FutureRecord { key: key.as_deref(), ..FutureRecord::to(&self.topic).payload(&buffer[..]) };
        for (name, value) in &self.headers {
            let headers = record.headers.take().unwrap_or_default();
            record.headers = Some(headers.insert(Header { key: name, value: Some(&value.fill(row)?) }));
        }
        self.producer.send_result(record).map_err(|(error, _)| self.failure(&error))
    }

    fn failure(&self, error: &KafkaError) -> Error {
        classify(error).within(format_args!("topic {:?}", self.topic))
    }
}

#[async_trait]
impl Writer for TopicWriter {
    async fn write(&mut self, rows: &Chunk) -> Result<Vec<RowError>> {
        let (mut buffer, mut refused) = (Vec::new(), Vec::new());
        let deliveries: Vec<_> = rows.rows().map(|row| self.send(row, &mut buffer)).collect();
        for (delivery, origin) in deliveries.into_iter().zip(rows.origins()) {
            let error = match delivery {
                Ok(delivery) => match delivery.await.map_err(Error::fatal)? {
                    Ok(_) => continue,
                    Err((error, _)) => self.failure(&error),
                },
                Err(error) => error,
            };
            // Sending only some again would change the order of a key's messages.
            if error.class.is_some_and(ErrorClass::is_transient) {
                return Err(error);
            }
            refused.push(error.of_row(*origin)?);
        }
        Ok(refused)
    }

    async fn flush(&mut self, _last: bool) -> Result<Json> {
        Ok(Json::Null)
    }
}
