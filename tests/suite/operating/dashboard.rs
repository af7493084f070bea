//! The dashboard of `tranche ui`, in a browser.

use serde_json::json;

use super::{MARKUP, mend, troubled_data, troubled_job};
use crate::support::browser::{Browser, HTTP, Ui, send};
use crate::support::{Database, Process, Workspace, assert_contains, copy, settlement, wait_until};

#[test]
fn a_failure_is_found_from_the_first_page_and_its_mending_shows_without_a_reload() {
    let Some(browser) = Browser::start() else { return };
    let shop = Database::sqlite();
    let workspace = troubled_data(&shop);
    let job = troubled_job()
        .replace("  steps: [", "  sla: {finishWithin: 1h}\n  steps: [{name: first, check: {rule: 1 = 1}}, ");
    workspace.run(&job).exits(1);
    workspace.run(&copy::manifest("audit", "{name: done, end: {}}")).exits(0);
    let ui = Ui::start(&mut workspace.command(&["ui"]));

    browser.open(&ui.url("?namespace=default"));
    assert_eq!(browser.texts("a.name"), ["copy", "audit"]);
    assert_contains(&browser.text(), "id=80");
    browser.screenshot("jobs");
    let background = |scheme| {
        browser.prefer(scheme);
        browser.evaluate("getComputedStyle(document.body).backgroundColor")
    };
    assert_eq!([background("dark"), background("light")], ["rgb(15, 18, 24)", "rgb(245, 246, 248)"]);

    browser.follow("a.name");
    assert_eq!(browser.texts(".durations text.sla"), ["SLA 1h"]);
    browser.screenshot("job");
    browser.follow(".calendar a:has(rect.Failed)");
    browser.follow("tbody a");
    assert_eq!(browser.texts(".node.Completed .name, .node.Failed .name"), ["first", "copy"]);
    assert_eq!(browser.texts(".timeline g:has(.Failed)").len(), 1);
    assert_contains(&browser.texts(".notice").concat(), "id=80");
    browser.screenshot("run");

    browser.evaluate("window.isSamePage = true");
    mend(&shop);
    workspace.run(&job).exits(0);
    wait_until("the page to follow", || browser.texts(".title .badge") == ["Completed"]);
    assert_eq!(browser.evaluate("window.isSamePage"), true);

    browser.follow(".figures a");
    assert_contains(&browser.text(), &format!("id=7 odd note {MARKUP}"));
    browser.screenshot("dead-letters");
    browser.follow("nav a[href^=journal]");
    assert_eq!(browser.texts("tbody strong"), ["Restart", "Start", "Start"]);
    browser.screenshot("journal");
    assert_eq!(browser.errors(), json!([]));
}

#[test]
fn markup_in_a_name_a_parameter_an_error_or_a_dead_letter_shows_as_text() {
    let Some(browser) = Browser::start() else { return };
    let shop = Database::sqlite();
    let workspace = troubled_data(&shop);
    shop.execute(&format!("UPDATE source SET note = '{MARKUP}' WHERE id BETWEEN 30 AND 40"));
    let job = troubled_job().replace("parameters: [", &format!("parameters: [{{name: tag, value: '{MARKUP}'}}, "));
    workspace.run(&job).exits(1);
    // No manifest can have such a name, but a page must not rely on that.
    workspace.own_repository().execute(&format!(
        "INSERT INTO tranche_job VALUES ('other', '{MARKUP}');
         INSERT INTO BATCH_JOB_EXECUTION (JOB_EXECUTION_ID, JOB_INSTANCE_ID, CREATE_TIME, STATUS)
           VALUES (99, 1, '2026-01-31 00:00:00', 'FAILED');
         INSERT INTO tranche_execution VALUES (99, 99, 'other', '{MARKUP}', NULL, '2026-01-31')"
    ));
    let ui = Ui::start(&mut workspace.command(&["ui"]));
    for page in [
        "?namespace=other",
        "?namespace=default",
        "job?namespace=default&job=copy",
        "run?namespace=default&instance=1",
        "dead-letters?namespace=default&job=copy",
        &format!("journal?namespace=\">{MARKUP}"),
        &format!("job?namespace=default&job={MARKUP}"),
    ] {
        browser.open(&ui.url(page));
        assert_contains(&browser.text(), MARKUP);
        assert_eq!(browser.evaluate("[document.images.length, document.scripts.length]"), json!([0, 1]), "{page}");
    }
}

#[test]
fn ten_thousand_partitions_make_a_small_page_that_names_the_slow_one() {
    let shop = Database::sqlite();
    let workspace = copy::create(&shop, 10);
    workspace.run(&copy::Job::new().partitions(1).manifest()).exits(0);
    let at = |seconds: &str| format!("datetime('2026-01-31', ({seconds}) || ' seconds')");
    workspace.own_repository().execute(&format!(
        "DELETE FROM tranche_attempt WHERE task <> 'step';
         INSERT INTO tranche_attempt (job_instance_id, serial_number, job_execution_id, manager_id, step,
           partition_index, task, opened_at, claimed_at, closed_at, ending)
         SELECT 1, 100 + n, 1, 1, 'copy', n - 1, 'work', {}, {}, {}, IIF(n = 2501, 'FAILED', 'COMPLETED') FROM {}",
        at("n / 8 * 2"),
        at("n / 8 * 2"),
        at("n / 8 * 2 + IIF(n = 7001, 600, 2)"),
        settlement::numbers(shop.kind, 10_000)
    ));
    let ui = Ui::start(&mut workspace.command(&["ui"]));
    let (_, page) = ui.get("run?namespace=default&instance=1");
    for expected in ["10,000 partitions", "partition7000 took 300.0×", "partition2500\nFailed", "9800 to 9999"] {
        assert_contains(&page, expected);
    }
    assert!(page.len() < 100_000, "{} bytes", page.len());
}

#[test]
fn it_begins_in_the_namespace_that_is_named_unless_all_are_asked_for() {
    let workspace = Workspace::new();
    workspace.run(&copy::manifest("audit", "{name: done, end: {}}")).exits(0);
    for (flags, ending) in [(&["-n", "shop"][..], "/?namespace=shop\n"), (&["-n", "shop", "-A"], "/\n")] {
        let ui = Process::start(workspace.command(&["ui", "--port", "0"]).args(flags));
        wait_until("its address", || ui.stdout().ends_with('\n'));
        assert!(ui.stdout().ends_with(ending), "{}", ui.stdout());
    }
}

#[test]
fn it_answers_only_under_a_loopback_name_and_refuses_what_it_cannot_read() {
    let workspace = Workspace::new();
    workspace.run(&copy::manifest("audit", "{name: done, end: {}}")).exits(0);
    let ui = Ui::start(&mut workspace.command(&["ui"]));
    let under = |host: &str| send(HTTP.get(ui.url("")).header("Host", host)).0;
    assert_eq!([under("localhost:7480"), under("localhost.example.com")], [200, 421]);
    assert_eq!(
        ["run?namespace=default&instance=x", "run?namespace=default&instance=9"].map(|it| ui.get(it).0),
        [400, 404]
    );
    let port = ui.origin.rsplit(':').next().unwrap();
    workspace.tranche(&["ui", "--port", port]).exits(1).says("try --port");
}
