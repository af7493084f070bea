//! Every record is sent, as fast as allowed and no faster, whatever happens to the worker.

use std::{
    collections::BTreeSet,
    sync::{
        Arc, Barrier,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    thread::sleep,
    time::{Duration, Instant},
};

use super::{call, job, posting, skipped, source};
use crate::support::{
    copy, wait_until,
    web::{Answer, Web},
};

const TABLE: &str = "table: {connection: db, name: target}";

fn slow() -> Web {
    Web::start(|_| {
        sleep(Duration::from_millis(20));
        Answer::ok()
    })
}

#[test]
fn after_kills_every_item_was_sent_and_each_repeat_has_the_same_key() {
    let ((_database, workspace), web) = (source(900), slow());
    let job = posting(&web, "idempotencyKey: '${day}/${id}'").partitions(2).with("size: 25").with("concurrency: 8");
    for _ in 0..4 {
        let (goal, mut process) = (web.count() + 130, workspace.spawn(&job.manifest(), &[]));
        wait_until("more calls", || web.count() >= goal || !process.is_running());
        assert_eq!(process.kill().code, None);
    }
    assert_eq!(workspace.run(&job.manifest()).exits(0).counts("copy"), [900, 900, 0, 0]);
    assert_eq!(BTreeSet::from_iter(web.ids()), BTreeSet::from_iter(1..=900));
    assert!(web.count() > 900, "no call was repeated");
    for call in web.calls() {
        assert_eq!(call.headers["idempotency-key"], format!("2026-01-31/{}", call.id()));
    }
}

#[test]
fn a_stop_commits_all_that_was_sent_and_so_repeats_nothing() {
    let ((_database, workspace), web) = (source(600), slow());
    let manifest = posting(&web, "").with("size: 5").with("concurrency: 8").manifest();
    let process = workspace.spawn(&manifest, &[]);
    wait_until("some calls", || web.count() >= 40);
    process.signal("TERM");
    assert_eq!(process.wait().exits(3).counts("copy")[1], web.count() as i64);
    workspace.run(&manifest).exits(0);
    assert_eq!(web.ids(), Vec::from_iter(1..=600));
}

/// The server answers only when it holds that many calls, so one fewer would time out.
#[test]
fn concurrency_is_the_number_of_calls_in_flight_wherever_the_call_is() {
    type Shape = fn(&Web) -> copy::Job;
    let shapes: [(u64, Shape); 4] = [
        (36, |web| posting(web, "").with("size: 5")),
        (36, |web| job().processors(&[&call(web, "/", "")]).with("size: 5")),
        (36, |web| job().writers(&[TABLE, &call(web, "/", "")])),
        (72, |web| posting(web, "batch: true").with("size: 2")),
    ];
    for (rows, shape) in shapes {
        let ((_database, workspace), together) = (source(rows), Barrier::new(12));
        let web = Web::start(move |_| {
            together.wait();
            Answer::ok()
        });
        workspace.run(&shape(&web).with("concurrency: 12").with("retry: {limit: 0}").manifest()).exits(0);
        assert_eq!((web.count(), web.most_in_flight()), (36, 12));
    }
}

/// A slow machine can only make the calls later, so this lower bound holds on any.
#[test]
fn the_rate_limit_holds_for_all_partitions_together() {
    let ((_database, workspace), web) = (source(120), Web::start(|_| Answer::ok()));
    let began = Instant::now();
    workspace.run(&posting(&web, "rateLimit: 40").partitions(4).with("concurrency: 10").manifest()).exits(0);
    assert_eq!(web.count(), 120);
    for (before, call) in web.calls().iter().enumerate() {
        assert!(before as f64 <= 4.0 + 1.1 * 40.0 * (call.time - began).as_secs_f64(), "call {before} came early");
    }
}

#[test]
fn a_record_that_either_writer_refuses_is_in_no_table_and_only_later_writers_miss_it() {
    for (is_table_first, sent) in [(true, vec![1, 2, 4]), (false, vec![1, 2, 3, 4])] {
        let (database, workspace) = source(4);
        database.execute("UPDATE source SET amount = -1 WHERE id = 3");
        let web = Web::start(|call| Answer::new(if call.id() == 2 { 422 } else { 200 }, ""));
        let http = call(&web, "/", "");
        let writers = if is_table_first { [TABLE, &http] } else { [&http, TABLE] };
        let outcome = workspace.run(&job().writers(&writers).with("skip: {limit: 2}").manifest()).exits(0);
        assert_eq!(outcome.counts("copy"), [4, 2, 0, 2]);
        assert_eq!(database.lines("SELECT id FROM target ORDER BY id"), ["1", "4"]);
        assert_eq!(skipped(&workspace), ["2 rejected", "3 constraint"]);
        assert_eq!(web.ids(), sent);
    }
}

#[test]
fn nothing_is_sent_from_the_chunk_that_fails_in_processing_or_after_it() {
    let ((_database, workspace), web) = (source(50), Web::start(|_| Answer::ok()));
    let job = posting(&web, "").processors(&["validate: {rule: id <> 25}"]).with("size: 10").with("concurrency: 4");
    assert_eq!(workspace.run(&job.manifest()).exits(1).says("id=25").counts("copy"), [20, 20, 0, 0]);
    assert_eq!(web.ids(), Vec::from_iter(1..=20));
}

#[test]
fn a_step_retries_its_request_exports_the_answer_and_is_not_repeated_by_a_restart() {
    let ((_database, workspace), is_open) = (source(1), Arc::new(AtomicBool::new(false)));
    let web = Web::start({
        let is_open = is_open.clone();
        move |call| match (call.path.as_str(), call.repeats) {
            ("/open/20260131", 0) => Answer::new(503, ""),
            ("/open/20260131", _) => Answer::new(201, r#"{"ticket": 7}"#),
            _ => Answer::new(if is_open.load(SeqCst) { 200 } else { 400 }, "not yet"),
        }
    });
    let open = "method: POST, into: batch, statusInto: status, idempotencyKey: '${day}', delivery: atLeastOnce";
    let close = "body: {batch: '${context.batch}', status: '${context.status}'}, delivery: atLeastOnce";
    let [open, close] = [("/open/${day:%Y%m%d}", open), ("/close", close)].map(|(path, it)| call(&web, path, it));
    let manifest = copy::manifest("tickets", &format!("{{name: open, {open}}}, {{name: close, {close}}}"));
    assert_eq!(workspace.run(&manifest).exits(1).says("not yet").status["failures"][0]["class"], "rejected");
    is_open.store(true, SeqCst);
    workspace.run(&manifest).exits(0);
    let calls = web.calls();
    assert_eq!(Vec::from_iter(calls.iter().map(|call| &call.path[..3])), ["/op", "/op", "/cl", "/cl"]);
    assert_eq!(calls[1].headers["idempotency-key"], "2026-01-31");
    assert_eq!(calls[3].json(), serde_json::json!({"batch": {"ticket": 7}, "status": 201}));
}

#[test]
fn a_file_after_a_call_keeps_its_records_when_a_restart_learns_no_columns() {
    let ((_database, workspace), web) = (source(20), Web::start(|_| Answer::ok()));
    let run = |script: &str| {
        let exec = format!("exec: {{command: [sed, '{script}']}}");
        let job = job().processors(&[&exec]).writers(&[TABLE, &call(&web, "/", ""), "file: {path: out.jsonl}"]);
        workspace.run(&job.with("size: 10").manifest())
    };
    assert_eq!(run(r#"/"id":15,/d"#).exits(1).counts("copy"), [10, 10, 0, 0]);
    assert_eq!(run("s/.*/null/").exits(0).counts("copy"), [20, 10, 10, 0]);
    assert_eq!(workspace.read("out.jsonl").lines().count(), 10);
}

#[test]
fn a_failure_does_not_blame_a_record_that_was_skipped_ahead() {
    let (database, workspace) = source(4);
    database.execute("UPDATE source SET amount = -1 WHERE id IN (2, 4)");
    let web = Web::start(|call| Answer::new(if call.id() == 2 { 422 } else { 200 }, ""));
    let job = job().writers(&[&call(&web, "/", ""), TABLE]).with("resume: false");
    workspace.run(&job.with("skip: {limit: 9, errors: [rejected]}").manifest()).exits(1).says("id=4");
}

#[test]
fn a_refused_login_does_not_show_the_redacted_column_that_it_echoes() {
    let (database, workspace) = source(1);
    database.execute("UPDATE source SET note = 'card-4111'");
    let web = Web::start(|call| Answer::new(401, &call.body));
    let job = posting(&web, "").with("skip: {limit: 1, redact: [note]}");
    let failed = workspace.run(&job.manifest()).exits(1).says("[redacted]");
    assert!(!format!("{} {}", failed.status, failed.stderr).contains("card-4111"));
}
