//! Topics for one test, and clients that share no code with the product's reader and writer.

use std::time::Duration;

use rdkafka::{
    ClientConfig, Message, Offset, TopicPartitionList,
    admin::{AdminClient, AdminOptions, NewPartitions, NewTopic, TopicReplication},
    client::DefaultClientContext,
    consumer::{BaseConsumer, Consumer},
    error::KafkaError,
    message::OwnedMessage,
    producer::{BaseProducer, BaseRecord, Producer},
};

use crate::support::{block_on, service, wait_for, wait_until};

pub const PATIENCE: Duration = Duration::from_secs(120);

pub struct Topic {
    pub url: String,
    pub name: String,
}

impl Topic {
    /// On the shared broker. `None`, and the test is recorded as skipped, when there is none.
    pub fn fresh(partitions: i32) -> Option<Topic> {
        Some(Topic::on(&service("TRANCHE_TEST_KAFKA")?, partitions, &[]))
    }

    pub fn on(url: &str, partitions: i32, settings: &[(&str, &str)]) -> Topic {
        let topic = Topic { url: url.into(), name: format!("test-{:08x}", rand::random::<u32>()) };
        let new = NewTopic {
            config: settings.to_vec(),
            ..NewTopic::new(&topic.name, partitions, TopicReplication::Fixed(1))
        };
        block_on(topic.admin().create_topics([&new], &AdminOptions::new())).unwrap().remove(0).unwrap();
        topic.wait_for_leaders(partitions);
        topic
    }

    fn config(&self) -> ClientConfig {
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", self.url.trim_start_matches("kafka://"));
        config
    }

    fn admin(&self) -> AdminClient<DefaultClientContext> {
        self.config().create().unwrap()
    }

    fn wait_for_leaders(&self, partitions: i32) {
        wait_until("the topic's leaders", || {
            let client: BaseConsumer = self.config().create().unwrap();
            (0..partitions).all(|it| client.fetch_watermarks(&self.name, it, Duration::from_secs(2)).is_ok())
        });
    }

    pub fn grow_to(&self, partitions: i32) {
        let new = NewPartitions::new(&self.name, partitions as usize);
        block_on(self.admin().create_partitions([&new], &AdminOptions::new())).unwrap().remove(0).unwrap();
        self.wait_for_leaders(partitions);
    }

    /// Does to partition 0 what retention would.
    pub fn delete_before(&self, offset: i64) {
        let list = self.at(0, Offset::Offset(offset));
        block_on(self.admin().delete_records(&list, &AdminOptions::new())).unwrap();
    }

    pub fn producer(&self, settings: &[(&str, &str)]) -> BaseProducer {
        let mut config = self.config();
        settings.iter().fold(config.set("enable.idempotence", "true"), |it, (name, value)| it.set(*name, *value));
        config.create().unwrap()
    }

    /// Sends `{"id": ID, "amount": AMOUNT}` under the key ID, to the partition ID modulo `partitions`.
    pub fn send(&self, producer: &BaseProducer, ids: impl IntoIterator<Item = i32>, amount: i32, partitions: i32) {
        for id in ids {
            let (key, value) = (id.to_string(), format!(r#"{{"id": {id}, "amount": {amount}}}"#));
            producer.send(BaseRecord::to(&self.name).partition(id % partitions).key(&key).payload(&value)).unwrap();
        }
        producer.flush(PATIENCE).unwrap();
    }

    pub fn fill(&self, ids: impl IntoIterator<Item = i32>, partitions: i32) {
        self.send(&self.producer(&[]), ids, 1, partitions);
    }

    /// All that a partition holds.
    pub fn messages(&self, partition: i32) -> Vec<OwnedMessage> {
        let mut config = self.config();
        config.set("group.id", "test").set("enable.partition.eof", "true").set("enable.auto.commit", "false");
        let consumer: BaseConsumer = config.set("fetch.wait.max.ms", "10").create().unwrap();
        consumer.assign(&self.at(partition, Offset::Beginning)).unwrap();
        let next = || match wait_for("a message", || consumer.poll(Duration::from_secs(1))) {
            Err(KafkaError::PartitionEOF(_)) => None,
            message => Some(message.unwrap().detach()),
        };
        std::iter::from_fn(next).collect()
    }

    fn at(&self, partition: i32, offset: Offset) -> TopicPartitionList {
        let mut list = TopicPartitionList::new();
        list.add_partition_offset(&self.name, partition, offset).unwrap();
        list
    }
}

pub fn value_of(message: &OwnedMessage) -> serde_json::Value {
    serde_json::from_slice(message.payload().unwrap()).unwrap()
}
