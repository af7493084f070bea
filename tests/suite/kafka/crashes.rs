//! Topics whose offsets have gaps, loaded through kills and a broker's restart into a table with no unique key.

use rdkafka::producer::Producer;

use super::{
    ID_AND_AMOUNT,
    broker::{PATIENCE, Topic},
    on_bus, reading,
};
use crate::support::{Database, Kind, Server, copy, wait_until};

const ROWS: i32 = 6000;

/// Kills the worker three times. Then crashes the broker under one that still has partitions to open.
fn load_through_crashes(broker: &Server, topic: &Topic, database: &Database, after_planning: impl FnOnce()) {
    let workspace = copy::create(database, 1);
    let manifest = on_bus(&reading(&topic.name, ID_AND_AMOUNT).with("size: 10"), &topic.url)
        .replace("partition: null", "partition: {kafka: {}, parallelism: 2}");
    let start_and_wait_for_rows = || {
        let (goal, mut process) = (database.count("target") + 100, workspace.spawn(&manifest, &[]));
        wait_until("more rows", || database.count("target") >= goal || !process.is_running());
        process
    };
    for _ in 0..3 {
        assert_eq!(start_and_wait_for_rows().kill().code, None);
    }
    after_planning();
    let mut process = start_and_wait_for_rows();
    process.signal("STOP");
    broker.crash();
    process.signal("CONT");
    wait_until("the outage to show", || process.stderr().contains("connection error") || !process.is_running());
    broker.recover();
    let outcome = process.wait().exits(0).says("connection error");
    assert_eq!(outcome.counts("copy"), [ROWS.into(), ROWS.into(), 0, 0]);
    assert_eq!(outcome.step("copy")["partitions"]["completed"], 3);
    copy::assert_written_once(database, ROWS.into());
    assert_eq!(database.count("target WHERE amount <> 1"), 0);
}

#[test]
fn a_topic_with_aborted_transactions_loads_exactly_once_through_kills_and_a_broker_restart() {
    let (Some(database), Some(broker)) = (Database::fresh(Kind::Postgres), Server::named("kafka")) else { return };
    let topic = Topic::on(broker.url(), 3, &[]);
    let producer = topic.producer(&[("transactional.id", "test"), ("transaction.timeout.ms", "600000")]);
    producer.init_transactions(PATIENCE).unwrap();
    for first in (0..ROWS).step_by(1000) {
        producer.begin_transaction().unwrap();
        topic.send(&producer, first..first + 1000, 1, 3);
        producer.commit_transaction(PATIENCE).unwrap();
        producer.begin_transaction().unwrap();
        topic.send(&producer, first..first + 300, 2, 3);
        producer.abort_transaction(PATIENCE).unwrap();
    }
    // Open when the step is planned, so it is the next instance's even though it commits during this one.
    producer.begin_transaction().unwrap();
    topic.send(&producer, [0, 3], 3, 3);
    load_through_crashes(&broker, &topic, &database, move || producer.commit_transaction(PATIENCE).unwrap());
}

#[test]
fn a_compacted_topic_loads_exactly_once_through_kills_and_a_broker_restart() {
    let (Some(database), Some(broker)) = (Database::fresh(Kind::Postgres), Server::named("kafka")) else { return };
    let settings = [("cleanup.policy", "compact"), ("min.cleanable.dirty.ratio", "0"), ("segment.ms", "100")];
    let topic = Topic::on(broker.url(), 3, &settings);
    let producer = topic.producer(&[]);
    // Old values lie between those that stay, so that compaction leaves gaps all along.
    for first in (0..ROWS - 3).step_by(1999) {
        topic.send(&producer, first..first + 700, 2, 3);
        topic.send(&producer, first..first + 1999, 1, 3);
    }
    // A later message starts a new segment, and only closed ones are compacted.
    std::thread::sleep(std::time::Duration::from_millis(300));
    topic.send(&producer, ROWS - 3..ROWS, 1, 3);
    wait_until("compaction", || (0..3).all(|partition| topic.messages(partition).len() == ROWS as usize / 3));
    load_through_crashes(&broker, &topic, &database, move || drop(producer));
}
