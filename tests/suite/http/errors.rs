//! What servers do wrong, and what becomes of it.

use std::time::Duration;

use super::{TOKEN, TOKEN_HEADER, call, job, posting, run_with_token, skipped, source};
use crate::support::{
    Process, copy,
    web::{Answer, Web},
};

const SKIP_ALL: &str = "skip: {limit: 99, errors: [parse, data, rejected, conflict, connection, timeout, unavailable]}";

#[test]
fn statuses_have_classes_and_a_retry_repeats_only_the_calls_that_failed() {
    let (_database, workspace) = source(9);
    let web = Web::start(|call| match (call.id(), call.repeats) {
        (8, 0) => Answer::new(500, ""),
        (id @ ..8, _) => Answer::new([400, 404, 408, 409, 410, 429, 503][id as usize - 1], ""),
        _ => Answer::ok(),
    });
    let job = posting(&web, "acceptStatus: [410]").with(SKIP_ALL).with("retry: {limit: 1, backoff: 1ms}");
    assert_eq!(workspace.run(&job.with("concurrency: 3").manifest()).exits(0).counts("copy"), [9, 3, 0, 6]);
    let classes = ["1 rejected", "2 rejected", "3 timeout", "4 conflict", "6 unavailable", "7 unavailable"];
    assert_eq!(skipped(&workspace), classes);
    assert_eq!(web.ids(), [1, 2, 3, 3, 4, 4, 5, 6, 6, 7, 7, 8, 8, 9]);
}

#[test]
fn retry_after_holds_back_every_call_in_seconds_or_as_a_date() {
    let in_two_seconds = || (jiff::Timestamp::now() + Duration::from_secs(2)).strftime("%a, %d %b %Y %T GMT");
    for is_date in [false, true] {
        let (_database, workspace) = source(2);
        let web = Web::start(move |call| match (call.id(), call.repeats) {
            (1, 0) if is_date => Answer::with_header(503, &format!("Retry-After: {}", in_two_seconds()), ""),
            (1, 0) => Answer::with_header(429, "Retry-After: 1", ""),
            _ => Answer::ok(),
        });
        workspace.run(&posting(&web, "").with("retry: {backoff: 1ms}").manifest()).exits(0);
        let calls = web.calls();
        assert_eq!(web.ids(), [1, 1, 2]);
        assert!(calls[1].time >= calls[0].time + Duration::from_secs(1));
    }
    let ((_database, workspace), web) = (source(1), Web::start(|_| Answer::with_header(429, "Retry-After: 86400", "")));
    workspace.run(&posting(&web, "").manifest()).exits(1).says("Retry-After of 1d");
}

#[test]
fn oversized_malformed_and_endless_responses_are_classed_errors() {
    let (database, workspace) = source(7);
    let web = Web::start(|call| match (call.path.as_str(), call.repeats) {
        ("/1", _) => Answer::new(200, format!("\"{}\"", "x".repeat(5000))),
        ("/2", _) => Answer::Endless("x".repeat(5000)),
        ("/3", _) => Answer::Endless(" ".into()),
        ("/4", _) => Answer::new(200, "{\"cut\": "),
        ("/5", _) => Answer::Raw("220 this is a mail server\r\n".into()),
        ("/6", 0) => Answer::Endless(" ".into()),
        _ => Answer::new(200, "{}"),
    });
    let http = call(&web, "/${id}", "into: reply, timeout: 2s, maxResponseBytes: 4096");
    let job = job().processors(&[&http, "select: id"]).with(SKIP_ALL).with("retry: {limit: 1}").with("concurrency: 7");
    workspace.run(&job.manifest()).exits(0);
    assert_eq!(skipped(&workspace), ["1 data", "2 data", "3 timeout", "4 parse", "5 parse"]);
    assert_eq!(database.lines("SELECT id FROM target ORDER BY id"), ["6", "7"]);
}

#[test]
fn refused_credentials_fail_the_step_at_once_and_are_shown_nowhere() {
    let (database, workspace) = source(50);
    let web = Web::start(|call| Answer::new(401, format!("who is {}?", call.headers["authorization"])));
    let job = posting(&web, TOKEN_HEADER).with(SKIP_ALL);
    workspace.run(&job.manifest()).exits(1).says("TRANCHE_SECRET_API_KEY_TOKEN");
    let outcome = run_with_token(&workspace, &database, &job).exits(1).says("401 Unauthorized: who is Bearer ***?");
    assert_eq!(web.calls()[0].headers["authorization"], format!("Bearer {TOKEN}"));
    assert!(web.count() < 5 && copy::dead_letters(&workspace, "copy").is_empty());
    let files = std::fs::read_dir(workspace.path(".tranche")).unwrap();
    let stored = files.flat_map(|file| std::fs::read(file.unwrap().path()).unwrap()).collect::<Vec<u8>>();
    for text in [outcome.stdout, outcome.stderr, String::from_utf8_lossy(&stored).into_owned()] {
        assert!(!text.contains(TOKEN));
    }
}

#[test]
fn a_redirect_is_followed_only_on_the_same_host_and_with_its_body() {
    let ((database, workspace), other) = (source(4), Web::start(|_| Answer::ok()));
    let elsewhere = format!("Location: {}/", other.url);
    let web = Web::start(move |call| match (call.path.as_str(), call.id()) {
        ("/moved", _) => Answer::ok(),
        (_, 1) => Answer::with_header(307, "Location: /moved", ""),
        (_, 2) => Answer::with_header(307, &elsewhere, ""),
        (_, 3) => Answer::with_header(302, "Location: /moved", ""),
        _ => Answer::with_header(308, "Location: /", ""),
    });
    run_with_token(&workspace, &database, &posting(&web, TOKEN_HEADER).with(SKIP_ALL)).exits(0);
    assert_eq!(skipped(&workspace), ["2 rejected", "3 rejected", "4 rejected"]);
    assert_eq!((other.count(), web.calls()[1].path.as_str()), (0, "/moved"));
}

#[test]
fn https_needs_a_certificate_that_is_trusted() {
    let ((_database, workspace), (web, certificate)) = (source(1), Web::secure(|_| Answer::ok()));
    let manifest = copy::manifest("ping", &format!("{{name: ping, {}}}", call(&web, "/", "")));
    workspace.run(&manifest).exits(1).says("invalid peer certificate");
    assert_eq!(web.count(), 0);
    let trusted = workspace.write("ca.crt", certificate);
    Process::start(workspace.command(&["run", "job.yaml"]).env("SSL_CERT_FILE", trusted)).wait().exits(0);
    assert_eq!(web.calls()[0].method, "GET");
}
