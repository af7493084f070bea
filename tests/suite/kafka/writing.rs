//! What a writer sends, and that none of it is lost.

use std::collections::BTreeSet;

use rdkafka::{Message, message::Headers};
use serde_json::json;

use super::{
    broker::{Topic, value_of},
    on_bus, writing,
};
use crate::{
    crashes::run_through_kills,
    support::{Database, copy},
};

#[test]
fn a_message_has_its_key_headers_and_json_value_and_one_that_is_too_large_is_rejected() {
    let (Some(topic), database) = (Topic::fresh(1), Database::sqlite()) else { return };
    let workspace = copy::create(&database, 3);
    database.execute(
        r#"UPDATE source SET note = CASE id WHEN 1 THEN '", "admin": "yes' WHEN 2 THEN hex(zeroblob(600000)) END"#,
    );
    let fields = "key: 'order-${id}', value: {note: '${note}'}, headers: [{name: day, value: '${day}'}]";
    let job = writing(&topic.name, fields).with("delivery: atLeastOnce").with("skip: {limit: 1, errors: [rejected]}");
    assert_eq!(workspace.run(&on_bus(&job, &topic.url)).exits(0).counts("copy"), [3, 2, 0, 1]);
    let [first, last] = topic.messages(0).try_into().unwrap();
    assert_eq!([first.key(), last.key()], [Some(&b"order-1"[..]), Some(b"order-3")]);
    assert_eq!([value_of(&first), value_of(&last)], [json!({"note": "\", \"admin\": \"yes"}), json!({"note": null})]);
    let header = first.headers().unwrap().get(0);
    assert_eq!((header.key, header.value), ("day", Some(&b"2026-01-31"[..])));
}

#[test]
fn after_kills_the_topic_has_every_record_and_the_table_has_each_once() {
    let (Some(topic), database) = (Topic::fresh(1), Database::sqlite()) else { return };
    let workspace = copy::create(&database, 3000);
    let kafka = format!("kafka: {{connection: bus, topic: {}}}", topic.name);
    let job = copy::Job::new().writers(&["table: {connection: db, name: target}", &kafka]).with("size: 50");
    let manifest = on_bus(&job.with("delivery: atLeastOnce"), &topic.url);
    assert_eq!(run_through_kills(&workspace, &manifest, &database, "target", 3000).counts("copy"), [3000, 3000, 0, 0]);
    copy::assert_written_once(&database, 3000);
    let sent = topic.messages(0).into_iter().map(|message| value_of(&message)["id"].as_i64().unwrap());
    assert_eq!(BTreeSet::from_iter(sent), BTreeSet::from_iter(1..=3000));
}
