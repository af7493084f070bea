//! One request for a whole chunk.

use serde_json::{Value, json};

use super::{call, job, posting, skipped, source};
use crate::support::web::{Answer, Call, Web};

fn for_each_record(call: &Call, answer: impl Fn(i64) -> Value) -> Answer {
    let records = call.json();
    Answer::new(200, Value::from_iter(records.as_array().unwrap().iter().map(|it| answer(it["id"].as_i64().unwrap()))))
}

#[test]
fn each_entry_of_the_response_keeps_filters_or_refuses_its_record() {
    let (database, workspace) = source(9);
    let web = Web::start(|call| match call.json()[0]["id"].as_i64() {
        Some(7) => Answer::new(200, "[1, 2]"),
        _ => for_each_record(call, |id| match id {
            2 => Value::Null,
            3 => json!({"$error": "no such seller"}),
            _ => json!(id * 2),
        }),
    });
    let http = call(&web, "/", "batch: true, body: {id: '${id}'}, into: reply");
    let job = job().processors(&[&http, "select: 'id, CAST(reply AS bigint) AS amount'"]).with("size: 3");
    assert_eq!(workspace.run(&job.with("skip: {limit: 9}").manifest()).exits(0).counts("copy"), [9, 4, 1, 4]);
    assert_eq!(database.lines("SELECT id, amount FROM target ORDER BY id"), ["1|2", "4|8", "5|10", "6|12"]);
    assert_eq!(skipped(&workspace), ["3 rejected", "7 parse", "8 parse", "9 parse"]);
    assert_eq!((web.count(), web.calls()[0].body.as_str()), (3, r#"[{"id":1},{"id":2},{"id":3}]"#));
}

#[test]
fn a_writers_batch_is_retried_under_its_key_and_may_refuse_single_records() {
    let (_database, workspace) = source(4);
    let web = Web::start(|call| match (call.json()[0]["id"].as_i64(), call.repeats) {
        (Some(1), 0) => Answer::new(503, ""),
        (Some(1), _) => Answer::new(202, "queued"),
        _ => for_each_record(call, |id| if id == 4 { json!({"$error": "closed"}) } else { Value::Null }),
    });
    let job = posting(&web, "batch: true, idempotencyKey: '${id}'").with("size: 2").with("skip: {limit: 1}");
    assert_eq!(workspace.run(&job.manifest()).exits(0).counts("copy"), [4, 3, 0, 1]);
    assert_eq!(skipped(&workspace), ["4 rejected"]);
    let (first, second): (Vec<_>, Vec<_>) = web.calls().into_iter().partition(|call| call.json()[0]["id"] == 1);
    let [once, again, other] = [&first[0], &first[1], &second[0]].map(|call| &call.headers["idempotency-key"]);
    assert!(once == again && once != other);
}

#[test]
fn an_error_entry_refuses_its_record_even_if_it_is_no_string() {
    let (_database, workspace) = source(2);
    let web = Web::start(|_| Answer::new(200, json!([{"$error": null}, {"$error": {"code": 7}}])));
    let job = posting(&web, "batch: true").with("skip: {limit: 2}");
    assert_eq!(workspace.run(&job.manifest()).exits(0).counts("copy"), [2, 1, 0, 1]);
    assert_eq!(skipped(&workspace), ["2 rejected"]);
}
