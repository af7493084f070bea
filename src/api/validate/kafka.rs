//! Checks Kafka readers and writers.

use super::{
    Path,
    checker::{Checker, Scope},
};
use crate::{
    api::{
        Delivery, KafkaReader, KafkaStart, KafkaWriter, MessagePart, Partitioner, Step, WITHOUT_KAFKA, kafka_options,
    },
    expr::Place,
};

impl Checker<'_> {
    pub(super) fn kafka_reader(&mut self, path: &Path, step: &Step, reader: &KafkaReader, scope: &Scope) {
        self.kafka_connection(path, &reader.connection);
        let variables = self.template(&path.field("topic"), &reader.topic, scope);
        if variables.iter().any(|name| name.starts_with("partition.")) {
            self.refuse(&path.field("topic"), "gives the step its partitions, so it cannot depend on them");
        }
        if step.partition.as_ref().is_some_and(|it| !matches!(it.by, Partitioner::Kafka(_))) {
            self.refuse(path, "has a partition for each of the topic's, so its partitioner can only be `kafka: {}`");
        }
        if reader.from == KafkaStart::Previous && !variables.is_empty() {
            self.refuse(&path.field("from"), "needs the same topic in every instance, so one with no variable");
        }
        if reader.from == KafkaStart::Previous && step.continue_on_failure {
            let why = "after a failure with `continueOnFailure`, the next instance would load some records again";
            self.refuse(&path.field("from"), why);
        }
        self.unique(&path.field("columns"), &reader.columns, |column| column.name.clone());
        for (path, column) in path.each("columns", &reader.columns) {
            if column.kind.is_some_and(|kind| kind != column.value_type()) {
                self.refuse(&path.field("type"), format!("this part of a message is a {}", column.value_type()));
            }
            if column.source.is_some() && !matches!(column.from, MessagePart::Field | MessagePart::Header) {
                self.refuse(&path.field("source"), "names a field or a header, and this column is from neither");
            }
        }
    }

    pub(super) fn kafka_writer(&mut self, path: &Path, writer: &KafkaWriter, delivery: Delivery, scope: &Scope) {
        self.needs_at_least_once(path, delivery, "a Kafka writer");
        if self.kafka_connection(path, &writer.connection) {
            self.writable_connection(path, &writer.connection);
        }
        self.template(&path.field("topic"), &writer.topic, &scope.without_columns());
        if let Some(key) = &writer.key
            && self.template(&path.field("key"), key, scope).is_empty()
        {
            self.refuse(&path.field("key"), "would be this same text for all records; write a column as ${name}");
        }
        if let Some(value) = &writer.value {
            self.body(&path.field("value"), value, Place::Json, scope);
        }
        for (path, header) in path.each("headers", &writer.headers) {
            self.template(&path.field("value"), &header.value, scope);
        }
    }

    /// Says whether there is one of that name.
    fn kafka_connection(&mut self, path: &Path, name: &str) -> bool {
        if !cfg!(feature = "kafka") {
            self.refuse(path, WITHOUT_KAFKA);
        }
        let Some(connection) = self.connection(path, name) else { return false };
        if let Some(Ok(url)) = connection.url.as_deref().map(url::Url::parse) {
            let options = kafka_options(&url).map_err(|why| format!("connection {name:?}: {why}"));
            self.accept(&path.field("connection"), options);
        }
        true
    }
}
