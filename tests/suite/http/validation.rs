//! Calls that are refused before anything runs.

use super::job;
use crate::support::{
    Workspace,
    copy::{self, Job},
};

#[track_caller]
fn assert_refused(manifest: String, message: &str) {
    Workspace::new().validate(manifest).exits(2).says(message);
}

#[test]
fn a_side_effect_needs_at_least_once_delivery() {
    let reason = "so a crash may repeat a write; accept that with `delivery: atLeastOnce`";
    assert_refused(Job::new().writers(&["http: {url: 'http://a/', method: GET}"]).manifest(), reason);
    assert_refused(Job::new().processors(&["http: {url: 'http://a/', body: '{}'}"]).manifest(), reason);
    assert_refused(copy::manifest("a", "{name: a, http: {url: 'http://a/', method: DELETE}}"), reason);
}

#[test]
fn a_call_that_cannot_work_is_refused_with_the_reason() {
    let secret = |name, key| format!("{{name: X, valueFrom: {{secretKeyRef: {{name: {name}, key: {key}}}}}}}");
    let twins = format!("url: 'http://a', headers: [{}, {}]", secret("a-b", "c"), secret("a", "b-c"));
    let cases = [
        ("url: 'ftp://a/'", "must start with http://"),
        ("url: 'http://a:port/'", "not a URL"),
        ("url: 'http://${note}.a/'", "cannot choose the host"),
        ("url: 'http://a${note}'", "cannot choose the host"),
        ("url: '${note}/a'", "cannot choose the host"),
        ("url: 'http://me:pass@a/'", "stored with its password"),
        ("url: 'http://a/${id}', batch: true", "cannot use the column \"id\""),
        ("url: 'http://a', idempotencyKey: id", "all records would have one key"),
        ("url: 'http://a', body: '{\"a\": ${id}'", "is not JSON"),
        ("url: 'http://a', into: reply", "a writer keeps no response"),
        ("url: 'http://a', rateLimit: 0", "must be at least"),
        ("url: 'http://a', acceptStatus: [4040]", "200 to 599"),
        ("url: 'http://a', headers: [{name: 'a b', value: c}]", "cannot be a header's name"),
        ("url: 'http://a', headers: [{name: Content-Length, value: '${id}'}]", "Tranche sets this header"),
        ("url: 'http://a', headers: [{name: X}]", "either value or valueFrom"),
        (&twins, "would both be TRANCHE_SECRET_A_B_C"),
    ];
    for (fields, message) in cases {
        assert_refused(job().writers(&[&format!("http: {{{fields}}}")]).manifest(), message);
    }
    assert_refused(copy::manifest("a", "{name: a, http: {url: 'http://a/${dya}'}}"), "unknown variable \"dya\"");
}
