//! The examples with a topic, run as they are but for its name.

use rdkafka::producer::{BaseRecord, Producer};
use serde_json::json;

use super::broker::{PATIENCE, Topic, value_of};
use crate::support::{Database, Kind, example};

#[test]
fn a_topic_goes_into_a_table_a_run_at_a_time() {
    let (Some(topic), Some(database)) = (Topic::fresh(2), Database::fresh(Kind::Postgres)) else { return };
    let (workspace, job) = example("topic-to-table", &database);
    let workspace = workspace.connection("bus", &topic.url);
    let (job, producer) = (job.replace("topic: payments", &format!("topic: {}", topic.name)), topic.producer(&[]));
    for (key, amount) in [("a", "19.90"), ("b", "5.00")] {
        let value = format!(r#"{{"amount": {amount}, "paidAt": "2026-01-31T12:00:00Z"}}"#);
        producer.send(BaseRecord::to(&topic.name).key(key).payload(&value)).unwrap();
        producer.flush(PATIENCE).unwrap();
        assert_eq!(workspace.run(&job).exits(0).counts("load"), [1, 1, 0, 0]);
    }
    assert_eq!(database.lines("SELECT payment_id, amount FROM payments ORDER BY 1"), ["a|19.90", "b|5.00"]);
}

#[test]
fn one_step_writes_a_table_a_file_and_a_topic() {
    let (Some(topic), Some(database)) = (Topic::fresh(1), Database::fresh(Kind::Postgres)) else { return };
    let (workspace, job) = example("fan-out", &database);
    let workspace = workspace.connection("bus", &topic.url);
    let job = job.replace("topic: large-payouts", &format!("topic: {}", topic.name));
    assert_eq!(workspace.spawn(&job, &["-p", "folder=out"]).wait().exits(0).counts("pay"), [2, 2, 0, 0]);
    assert_eq!(database.lines("SELECT * FROM payouts ORDER BY 1"), ["1|97.00", "2|19400.00"]);
    assert_eq!(workspace.read("out/payouts-20260131.csv"), "seller_id,net\n1,97.00\n2,19400.00\n");
    assert_eq!(Vec::from_iter(topic.messages(0).iter().map(value_of)), [json!({"seller_id": 2, "net": "19400.00"})]);
}
