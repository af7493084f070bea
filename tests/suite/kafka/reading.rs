//! What a reader makes of messages, and where it starts and ends.

use rdkafka::{
    message::{Header, OwnedHeaders},
    producer::{BaseRecord, Producer},
};

use super::{
    ID_AND_AMOUNT,
    broker::{PATIENCE, Topic},
    on_bus, reading,
};
use crate::support::{Database, Kind, assert_contains, copy, service};

#[test]
fn columns_come_from_fields_keys_headers_and_offsets_and_bad_messages_are_parse_errors() {
    let (Some(topic), Some(database)) = (Topic::fresh(1), Database::fresh(Kind::Postgres)) else { return };
    database.execute(
        "CREATE TABLE target (k text, price numeric, tags json, trace text, p int, o bigint, t timestamptz, raw bytea)",
    );
    let good = r#"{"unit price": 12345678901234567.89, "t\u0061gs": [1.10]}"#;
    let values = [Some(good), Some("{\"cut"), Some("[1]"), Some(r#"{"unit price": "much"}"#), Some("{}"), None];
    let (producer, second) = (topic.producer(&[]), jiff::Timestamp::now().as_second() - 60);
    for payload in values {
        let headers = OwnedHeaders::new().insert(Header { key: "X-Trace", value: Some("abc") });
        let record = BaseRecord::to(&topic.name).key("é").headers(headers).timestamp(second * 1000 + 123);
        producer.send(BaseRecord { payload, ..record }).unwrap();
    }
    producer.flush(PATIENCE).unwrap();
    let columns = "columns: [{name: k, from: key}, {name: price, source: unit price, type: decimal}, \
        {name: tags, type: json}, {name: trace, from: header, source: X-Trace}, {name: p, from: partition}, \
        {name: o, from: offset}, {name: t, from: timestamp}, {name: raw, from: value, type: binary}]";
    let (workspace, job) = (copy::workspace(&database), reading(&topic.name, columns));
    workspace.run(&on_bus(&job, &topic.url)).exits(1).says("partition 0 offset 1: the value is not a JSON object");
    let outcome = workspace.run(&on_bus(&job.with("skip: {limit: 3}"), &topic.url)).exits(0);
    assert_eq!(outcome.counts("copy"), [3, 3, 0, 3]);
    assert_eq!(
        database.lines("SELECT k, price, tags, trace, p, o, extract(epoch FROM t), length(raw) FROM target ORDER BY o"),
        [
            format!("é|12345678901234567.89|[1.10]|abc|0|0|{second}.123000|{}", good.len()),
            format!("é|NULL|NULL|abc|0|4|{second}.123000|2"),
            format!("é|NULL|NULL|abc|0|5|{second}.123000|NULL"),
        ]
    );
    assert_contains(&serde_json::json!(copy::dead_letters(&workspace, "copy")).to_string(), "much");

    let ignoring = reading(&topic.name, "tombstones: ignore, columns: [{name: k, from: value}]").named("other");
    assert_eq!(workspace.run(&on_bus(&ignoring, &topic.url)).exits(0).counts("copy"), [5, 5, 0, 0]);
}

#[test]
fn every_compression_is_read() {
    let (Some(topic), database) = (Topic::fresh(1), Database::sqlite()) else { return };
    for (codec, first) in ["gzip", "snappy", "lz4", "zstd"].into_iter().zip((0..).step_by(100)) {
        topic.send(&topic.producer(&[("compression.type", codec)]), first..first + 100, 1, 1);
    }
    copy::create(&database, 1).run(&on_bus(&reading(&topic.name, ID_AND_AMOUNT), &topic.url)).exits(0);
    copy::assert_written_once(&database, 400);
}

#[test]
fn the_next_instance_goes_on_where_the_last_ended_even_past_one_that_skipped_the_step() {
    let (Some(topic), database) = (Topic::fresh(1), Database::sqlite()) else { return };
    let workspace = copy::create(&database, 1);
    let manifest = on_bus(&reading(&topic.name, &format!("from: previous, {ID_AND_AMOUNT}")), &topic.url)
        .replace("partition: null", "when: 'extract(day FROM :day) <> 3'");
    let run = |day: u32| workspace.spawn(&manifest, &["-p", &format!("day=2026-01-0{day}")]).wait();
    topic.fill(0..10, 1);
    assert_eq!(run(1).exits(0).counts("copy")[1], 10);
    assert_eq!(run(2).exits(0).counts("copy")[1], 0);
    topic.grow_to(2);
    topic.fill(10..30, 2);
    assert_eq!(run(3).exits(0).step("copy")["phase"], "Skipped");
    assert_eq!(run(4).exits(0).counts("copy")[1], 20);
    copy::assert_written_once(&database, 30);

    let afresh = Database::sqlite();
    let (elsewhere, whole) = (copy::create(&afresh, 1), manifest.replace("from: previous", "from: beginning"));
    for day in ["day=2026-01-01", "day=2026-01-02"] {
        assert_eq!(elsewhere.spawn(&whole, &["-p", day]).wait().exits(0).counts("copy")[1], 30);
    }

    topic.fill(30..35, 1);
    topic.delete_before(22);
    run(5).exits(1).says("offsets 20 to 21 were deleted before they were read");
    copy::assert_written_once(&database, 30);
}

#[test]
fn a_restart_keeps_its_end_offsets_and_fails_on_offsets_that_retention_has_deleted() {
    let Some(topic) = Topic::fresh(1) else { return };
    let producer = topic.producer(&[]);
    topic.send(&producer, 0..10, 1, 1);
    topic.send(&producer, 10..20, -1, 1);
    let job = reading(&topic.name, ID_AND_AMOUNT).with("size: 5");
    let [kept, lost] = [Database::sqlite(), Database::sqlite()].map(|database| {
        let workspace = copy::create(&database, 1);
        assert_eq!(workspace.run(&on_bus(&job, &topic.url)).exits(1).says("offset 10").counts("copy")[1], 10);
        (database, workspace)
    });
    let mended = on_bus(&job.processors(&["select: 'id, abs(amount) AS amount'"]), &topic.url);
    topic.send(&producer, 20..30, 1, 1);
    topic.delete_before(10);
    kept.1.run(&mended).exits(0);
    copy::assert_written_once(&kept.0, 20);
    topic.delete_before(12);
    lost.1.run(&mended).exits(1).says("offsets 10 to 11 were deleted");
    copy::assert_written_once(&lost.0, 10);
}

#[test]
fn tls_and_sasl_work_and_a_wrong_password_an_unknown_certificate_or_a_missing_topic_is_named() {
    let (Some(topic), Some(url)) = (Topic::fresh(1), service("TRANCHE_TEST_KAFKA_SECURE")) else { return };
    topic.fill(0..3, 1);
    let database = Database::sqlite();
    let workspace = copy::create(&database, 1);
    let password = url::Url::parse(&url).unwrap().password().unwrap().to_owned();
    let run = |topic: &str, url: &str| {
        let outcome = workspace.run(&on_bus(&reading(topic, ID_AND_AMOUNT), url));
        assert!(!outcome.stdout.contains(&password) && !outcome.stderr.contains(&password));
        outcome
    };
    run(&topic.name, &url.replace(&password, &format!("{password}x"))).exits(1).says("Authentication failed");
    run(&topic.name, url.split('?').next().unwrap()).exits(1).says("certificate verify failed");
    run("absent", &url).exits(1).says("there is no topic \\\"absent\\\"");
    run(&topic.name, &url).exits(0);
    copy::assert_written_once(&database, 3);
}
