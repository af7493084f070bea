//! What is sent for a record, and what is kept of the answer.

use serde_json::json;

use super::{call, job, posting, skipped, source};
use crate::support::{
    copy::Job,
    web::{Answer, Web},
};

const AWKWARD: &str = r#"a/../b?c=d&e#f", "admin": true \ <é> ${id}"#;
const ENCODED: &str = "a%2F..%2Fb%3Fc%3Dd%26e%23f%22%2C%20%22admin%22%3A%20true%20%5C%20%3C%C3%A9%3E%20%24%7Bid%7D";

#[test]
fn values_cannot_alter_a_url_or_the_body_around_them() {
    let ((database, workspace), web) = (source(1), Web::start(|_| Answer::ok()));
    database.execute(&format!("UPDATE source SET note = '{AWKWARD}'"));
    let typed = |media_type: &str| format!("headers: [{{name: Content-Type, value: {media_type}}}]");
    let writers = [
        call(&web, "/to/${note}/x?q=${note}", "method: DELETE, headers: [{name: X-Note, value: 'is ${note}'}]"),
        call(&web, "/", r#"body: '{"in": "\"${note}\"", "bare": ${note}, "price": ${price}, "none": ${none}}'"#),
        call(&web, "/", "method: PUT, body: {notes: ['${note}', 'see ${note}'], id: '${id}', day: '${day:%d.%m}'}"),
        call(&web, "/", &format!("body: 'to=${{note}}&id=${{id}}', {}", typed("application/x-www-form-urlencoded"))),
        call(&web, "/", &format!("body: '<a>${{note}}</a>', {}", typed("text/xml"))),
        call(&web, "/", ""),
    ];
    let select = "select: 'id, note, 12345678901234567.10 AS price, CAST(NULL AS text) AS none'";
    workspace.run(&job().processors(&[select]).writers(&writers.each_ref().map(String::as_str)).manifest()).exits(0);
    let [url, text, map, form, xml, record] = web.calls().try_into().unwrap();
    assert_eq!((&*url.method, &*url.body, url.path), ("DELETE", "", format!("/to/{ENCODED}/x?q={ENCODED}")));
    assert_eq!(url.headers["x-note"], format!("is {AWKWARD}"));
    let (quoted, bare) = (json!(format!("\"{AWKWARD}\"")), json!(AWKWARD));
    assert_eq!(
        text.body,
        format!(r#"{{"in": {quoted}, "bare": {bare}, "price": 12345678901234567.10, "none": null}}"#)
    );
    assert_eq!(map.json(), json!({"notes": [AWKWARD, format!("see {AWKWARD}")], "id": 1, "day": "31.01"}));
    assert_eq!(form.body, format!("to={ENCODED}&id=1"));
    assert_eq!(xml.body, r"<a>a/../b?c=d&amp;e#f&quot;, &quot;admin&quot;: true \ &lt;é&gt; ${id}</a>");
    assert_eq!(record.json(), json!({"id": 1, "note": AWKWARD, "price": "12345678901234567.10", "none": null}));
    assert_eq!([&record.headers["content-type"], &xml.headers["content-type"]], ["application/json", "text/xml"]);
}

#[test]
fn a_value_that_no_escaping_makes_safe_is_a_data_error_and_is_not_sent() {
    let ((database, workspace), web) = (source(6), Web::start(|_| Answer::ok()));
    database.execute(
        "UPDATE source SET note = CASE id WHEN 1 THEN '..' WHEN 2 THEN '.' WHEN 3 THEN '' WHEN 4 THEN NULL
         WHEN 5 THEN 'x' || char(13, 10) || 'X-Admin: 1' ELSE '...' END",
    );
    let writer = call(&web, "/users/${note}", "headers: [{name: X-Note, value: '${note}'}]");
    workspace.run(&job().writers(&[&writer]).with("skip: {limit: 9}").manifest()).exits(0);
    assert_eq!(skipped(&workspace), ["1 data", "2 data", "3 data", "4 data", "5 data"]);
    assert_eq!(Vec::from_iter(web.calls().into_iter().map(|call| call.path)), ["/users/..."]);
}

#[test]
fn a_processor_that_only_gets_keeps_each_response_with_its_record_and_stays_exactly_once() {
    let (database, workspace) = source(40);
    let web = Web::start(|call| match call.path[1..].parse::<u64>() {
        Ok(7) => Answer::new(404, "<h1>Not here</h1>"),
        Ok(id) => {
            // Answers come out of order.
            std::thread::sleep(std::time::Duration::from_millis(id % 3 * 10));
            Answer::new(200, json!({"square": id * id}))
        }
        Err(_) => Answer::new(200, "plain words"),
    });
    let processors = [
        &call(&web, "/${id}", "into: reply, statusInto: status, acceptStatus: [404]"),
        &call(&web, "/text", "into: words, responseFormat: text"),
        r#"select: "id, CAST(reply ->> 'square' AS bigint) AS amount, words || ' ' || CAST(status AS text) AS note""#,
    ];
    workspace.run(&Job::new().processors(&processors).with("concurrency: 5").with("size: 8").manifest()).exits(0);
    assert_eq!(database.count("target WHERE amount = id * id AND note = 'plain words 200'"), 39);
    assert_eq!(database.text("SELECT * FROM target WHERE id = 7"), "7|NULL|plain words 404");
}

#[test]
fn a_name_that_is_no_column_or_is_also_a_variable_fails_before_any_call() {
    let ((_database, workspace), web) = (source(1), Web::start(|_| Answer::ok()));
    workspace.run(&posting(&web, "body: '${amont}'").manifest()).exits(1).says("did you mean \"amount\"?");
    let job = posting(&web, "body: '${day}'").processors(&["select: id AS day"]);
    workspace.run(&job.manifest()).exits(1).says("both a column and a variable");
    assert_eq!(web.count(), 0);
}

#[test]
fn a_patch_carries_the_record_and_a_head_does_not() {
    let ((_database, workspace), web) = (source(1), Web::start(|_| Answer::ok()));
    let writers = ["method: PATCH", "method: HEAD"].map(|method| call(&web, "/", method));
    workspace.run(&job().writers(&writers.each_ref().map(String::as_str)).manifest()).exits(0);
    let [patch, head] = web.calls().try_into().unwrap();
    assert_eq!((&*patch.method, patch.id(), &*head.method, &*head.body), ("PATCH", 1, "HEAD", ""));
}
