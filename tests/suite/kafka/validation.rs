//! Kafka jobs that are refused before anything runs.

use super::{ID_AND_AMOUNT, on_bus, reading, writing};
use crate::support::{Outcome, Workspace, copy::Job};

const URL: &str = "kafka://localhost:9092";

fn validate(job: &Job, url: &str) -> Outcome {
    Workspace::new().validate(on_bus(job, url))
}

#[test]
fn only_a_build_with_the_feature_takes_a_kafka_job() {
    let outcome = validate(&reading("a", ID_AND_AMOUNT), URL);
    if cfg!(feature = "kafka") {
        outcome.exits(0);
    } else {
        outcome.exits(2).says("build with `--features kafka`");
    }
}

#[test]
fn a_kafka_job_that_cannot_work_is_refused_with_the_reason() {
    let plain = reading("a", ID_AND_AMOUNT);
    for (job, url, message) in [
        (writing("a", ""), URL, "a crash may repeat a write; accept that with `delivery: atLeastOnce`"),
        (writing("a", "key: id"), URL, "this same text for all records"),
        (writing("a", "value: '{${id}'"), URL, "is not JSON"),
        (writing("a-${id}", ""), URL, "unknown variable \"id\""),
        (plain.clone().partitions(2), URL, "can only be `kafka: {}`"),
        (reading("a-${day}", &format!("from: previous, {ID_AND_AMOUNT}")), URL, "the same topic in every instance"),
        (reading("a", "columns: [{name: at, from: offset, type: date}]"), URL, "is a long"),
        (plain.clone(), "postgres://localhost/a", "such as kafka://HOST:9092"),
        (plain, "kafka://localhost?isolation.level=read_uncommitted", "unknown option \"isolation.level\""),
    ] {
        validate(&job, url).exits(2).says(message);
    }
}

#[test]
fn a_reader_and_a_writer_each_count_against_max_connections() {
    let relay =
        reading("a", ID_AND_AMOUNT).writers(&["kafka: {connection: bus, topic: b}"]).with("delivery: atLeastOnce");
    let limited = on_bus(&relay, URL).replace("name: bus,", "name: bus, maxConnections: 1,");
    Workspace::new().validate(limited).exits(2).says("needs 2 sessions on \"bus\"");
}
