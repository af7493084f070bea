//! Kafka readers and writers, against a real broker.

#[cfg(feature = "kafka")]
pub mod broker;
#[cfg(feature = "kafka")]
mod crashes;
#[cfg(feature = "kafka")]
mod examples;
#[cfg(feature = "kafka")]
mod reading;
mod validation;
#[cfg(feature = "kafka")]
mod writing;

use crate::support::copy::Job;

const ID_AND_AMOUNT: &str = "columns: [{name: id, type: long}, {name: amount, type: long}]";

/// A job that reads a topic into `target`.
fn reading(topic: &str, fields: &str) -> Job {
    Job::new().reader(&format!("kafka: {{connection: bus, topic: '{topic}', {fields}}}"))
}

/// A job that writes `source` to a topic.
fn writing(topic: &str, fields: &str) -> Job {
    Job::new().writers(&[&format!("kafka: {{connection: bus, topic: '{topic}', {fields}}}")])
}

/// The job's manifest, with the connection `bus`.
fn on_bus(job: &Job, url: &str) -> String {
    job.manifest().replace("connections: [", &format!("connections: [{{name: bus, url: '{url}'}}, "))
}
