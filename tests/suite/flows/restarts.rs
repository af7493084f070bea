//! What runs again after a failure, a stop or a kill, and what does not.

use super::{Diary, manifest, phases};
use crate::support::{Database, Workspace, wait_until};

const NOTHING: [&str; 0] = [];

#[test]
fn a_restart_runs_only_what_is_unfinished_and_handlers_run_on_each_failure() {
    let diary = Diary::new();
    let spec = "
      steps:
        - {NOTE(prepare), allowStartIfComplete: true}
        - {NOTE(once)}
        - {NOTE(bad)}
        - {NOTE(last)}
        - {NOTE(alert), after: [bad], outcome: failure}
        - {NOTE(page)}";
    diary.break_steps(&["bad"]);
    diary.run(spec).exits(1);
    assert_eq!(diary.take(), ["prepare", "once", "alert", "page"]);
    diary.run(spec).exits(1);
    assert_eq!(diary.take(), ["prepare", "alert", "page"]);
    diary.break_steps(&["prepare"]);
    assert!(phases(&diary.run(spec).exits(1)).starts_with("prepare=Failed once=Completed bad=NotRun"));
    assert_eq!(diary.take(), NOTHING);
    diary.break_steps(&[]);
    let outcome = diary.run(spec).exits(0);
    assert_eq!(diary.take(), ["prepare", "bad", "last"]);
    assert!(phases(&outcome).ends_with("alert=NotRun page=NotRun"));
}

#[test]
fn work_after_a_tolerated_failure_is_not_repeated_by_a_restart() {
    let diary = Diary::new();
    let spec = "
      steps:
        - {NOTE(primary), continueOnFailure: true}
        - {NOTE(fallback), outcome: failure}
        - {NOTE(pay)}
        - {NOTE(report)}";
    diary.break_steps(&["primary", "report"]);
    diary.run(spec).exits(1);
    assert_eq!(diary.take(), ["fallback", "pay"]);
    diary.break_steps(&["primary"]);
    diary.run(spec).exits(0);
    let ran = diary.take();
    assert!(ran.contains(&"report".to_owned()) && !ran.contains(&"pay".to_owned()), "{ran:?}");
}

#[test]
fn a_restart_finishes_a_failed_compensation_before_it_runs_the_undone_steps_afresh() {
    let diary = Diary::new();
    let spec = "
      steps:
        - {NOTE(kept)}
        - {NOTE(post)}
        - {NOTE(follow)}
        - {NOTE(verify)}
        - {NOTE(undo), outcome: failure, undoes: [post]}";
    diary.break_steps(&["verify", "undo"]);
    diary.run(spec).exits(1);
    assert_eq!(diary.take(), ["kept", "post", "follow"]);
    diary.break_steps(&["undo"]);
    diary.run(spec).exits(1);
    assert_eq!(diary.take(), NOTHING);
    diary.break_steps(&[]);
    diary.run(spec).exits(0);
    assert_eq!(diary.take(), ["undo", "post", "follow", "verify"]);
}

#[test]
fn a_step_starts_no_more_often_than_its_start_limit() {
    let diary = Diary::new();
    let spec = "\n  steps: [{NOTE(pay), startLimit: 2}]";
    diary.break_steps(&["pay"]);
    diary.run(spec).exits(1).says("this step is broken");
    diary.run(spec).exits(1).says("this step is broken");
    diary.break_steps(&[]);
    diary.run(spec).exits(1).says("startLimit of 2");
    assert_eq!(diary.take(), NOTHING);
    diary.run(&spec.replace('2', "3")).exits(0);
}

#[test]
fn a_job_that_is_not_restartable_stays_failed_until_it_is_abandoned() {
    let diary = Diary::new();
    let spec = "\n  restartable: false\n  steps: [{NOTE(pay)}]";
    diary.break_steps(&["pay"]);
    diary.run(spec).exits(1);
    diary.break_steps(&[]);
    assert_eq!(diary.run(spec).exits(1).says("not restartable").status["executionId"], 1);
    assert_eq!(diary.run(&format!("{spec}\n  abandon: true")).exits(1).status["phase"], "Abandoned");
    assert_eq!(diary.take(), NOTHING);
    assert_eq!(diary.run(spec).exits(0).status["parameters"]["run.id"], "2");
}

#[test]
fn a_failure_beside_a_pause_does_not_let_the_restart_past_it() {
    let diary = Diary::new();
    let spec = "\n  steps: [{name: gate, pause: {}}, {NOTE(pay)}, {NOTE(other), after: []}]";
    diary.break_steps(&["other"]);
    diary.run(spec).exits(1);
    diary.break_steps(&[]);
    assert_eq!(phases(&diary.run(spec).exits(3)), "gate=Stopped pay=Pending other=Completed");
    diary.run(spec).exits(0);
    assert_eq!(diary.take(), ["other", "pay"]);
}

const WAITING: &str = "
  steps:
    - {name: first, sql: {connection: db, statements: [\"INSERT INTO diary VALUES ('first')\"]}}
    - {name: hold, wait: {every: 50ms, sql: {connection: db, query: \"SELECT 1 FROM diary WHERE entry = 'go'\"}}}";

fn a_killed_run_is_resumed_at_once_but_a_live_twin_is_refused(repository: &Database) {
    let diary = Diary::new();
    let workspace = Workspace::new().connection("db", &diary.database.url).repository(repository);
    let running = workspace.spawn(&manifest(WAITING), &[]);
    let is_holding = "SELECT 1 FROM BATCH_STEP_EXECUTION WHERE STEP_NAME = 'hold' AND STATUS = 'STARTED'";
    wait_until("the second step", || repository.try_query(is_holding).is_ok_and(|rows| !rows.is_empty()));
    workspace.run(&manifest(WAITING)).exits(1).says("already running");
    running.kill();

    diary.database.execute("INSERT INTO diary VALUES ('go')");
    workspace.run(&manifest(WAITING)).exits(0);
    assert_eq!(diary.take(), ["first", "go"]);
    assert_eq!(
        repository.lines("SELECT STATUS FROM BATCH_JOB_EXECUTION ORDER BY JOB_EXECUTION_ID"),
        ["STOPPED", "COMPLETED"]
    );
    assert_eq!(repository.count("BATCH_STEP_EXECUTION WHERE END_TIME IS NULL"), 0);
}

crate::on_every_database!(a_killed_run_is_resumed_at_once_but_a_live_twin_is_refused);

#[test]
fn a_signal_stops_the_run_and_running_it_again_resumes_it() {
    let diary = Diary::new();
    let running = diary.workspace.spawn(&manifest(WAITING), &[]);
    wait_until("the first step", || diary.database.count("diary") == 1);
    running.signal("TERM");
    assert_eq!(running.wait().exits(3).status["phase"], "Stopped");
    diary.database.execute("INSERT INTO diary VALUES ('go')");
    diary.run(WAITING).exits(0);
    assert_eq!(diary.take(), ["first", "go"]);
}
