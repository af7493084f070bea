//! Which steps run, given how the others ended.

use super::{Diary, manifest, phases, with_run};
use crate::support::{Database, Kind, Workspace, wait_until};

#[test]
fn steps_follow_the_truth_table_and_a_handler_does_not_mask_the_failure() {
    let diary = Diary::new();
    let spec = "
      steps:
        - {NOTE(good)}
        - {NOTE(skipped), when: 1 > 2}
        - {NOTE(after-skipped)}
        - {NOTE(tolerated), continueOnFailure: true}
        - {NOTE(after-tolerated), when: \":steps.tolerated.exit_code = 'FAILED'\"}
        - {NOTE(bad)}
        - {NOTE(after-bad)}
        - {NOTE(after-not-run)}
        - {NOTE(handler), after: [bad], outcome: failure}
        - {NOTE(idle-handler), after: [good], outcome: failure}
        - {NOTE(cleanup), after: [after-not-run], outcome: always}";
    diary.break_steps(&["tolerated", "bad"]);
    let outcome = diary.run(spec).exits(1).says("step \"bad\": ").says("this step is broken");
    assert_eq!(
        phases(&outcome),
        "good=Completed skipped=Skipped after-skipped=Completed tolerated=Failed after-tolerated=Completed bad=Failed \
         after-bad=NotRun after-not-run=NotRun handler=Completed idle-handler=NotRun cleanup=Completed"
    );
    let mut ran = diary.take();
    ran.sort();
    assert_eq!(ran, ["after-skipped", "after-tolerated", "cleanup", "good", "handler"]);
}

#[test]
fn a_tolerated_failure_leaves_the_job_completed() {
    let diary = Diary::new();
    diary.break_steps(&["first"]);
    let outcome = diary.run("\n  steps: [{NOTE(first), continueOnFailure: true}, {NOTE(second)}]").exits(0);
    assert_eq!(phases(&outcome), "first=Failed second=Completed");
    assert_eq!(outcome.status["failures"][0]["step"], "first");
}

#[test]
fn branches_run_at_once_and_one_failing_does_not_cancel_another() {
    let diary = Diary::new();
    let spec = "
      steps:
        - {name: patient, wait: {every: 50ms, sql: {connection: db, query: \"SELECT 1 FROM diary WHERE entry = 'handler'\"}}}
        - {NOTE(late)}
        - {NOTE(bad), after: []}
        - {NOTE(handler), outcome: failure}";
    diary.break_steps(&["bad"]);
    diary.run(spec).exits(1);
    assert_eq!(diary.take(), ["handler", "late"]);
}

#[test]
fn an_end_step_completes_the_job_with_its_exit_code() {
    let diary = Diary::new();
    let spec = "
      parameters: [{name: holiday, type: boolean, value: true}]
      steps:
        - {name: closed, when: ':holiday', end: {exitCode: HOLIDAY}}
        - {NOTE(work)}";
    let outcome = diary.run(spec).exits(0);
    assert_eq!(
        (phases(&outcome).as_str(), &outcome.status["exitCode"]),
        ("closed=Completed work=NotRun", &"HOLIDAY".into())
    );
    let outcome = diary.workspace.spawn(&manifest(spec), &["-p", "holiday=false"]).wait().exits(0);
    assert_eq!(outcome.status["exitCode"], "COMPLETED");
    assert_eq!(diary.take(), ["work"]);
}

#[test]
fn a_check_fails_with_its_message_and_an_expression_that_cannot_be_worked_out_fails_its_step() {
    let diary = Diary::new();
    let spec = "
      parameters: [{name: day, type: date, value: 2026-01-31}, {name: zero, type: long, value: 0}]
      steps:
        - {name: sane, check: {rule: ':zero > 0', message: 'nothing came on ${day:%d.%m.%Y}'}}
        - {NOTE(divided), after: [], when: '1 / :zero > 0'}";
    let failures =
        &diary.run(spec).exits(1).says("nothing came on 31.01.2026").says("division by zero").status["failures"];
    assert_eq!((&failures[0]["class"], &failures[1]["class"]), (&"validation".into(), &"expression".into()));
}

#[test]
fn a_wait_for_another_job_lasts_until_each_of_its_days_has_completed() {
    let workspace = Workspace::new();
    let daily = manifest("\n  parameters: [{name: day, type: date}]\n  steps: [{name: work, check: {rule: 'true'}}]");
    workspace.write("daily.yaml", daily.replace("{name: job}", "{name: daily}"));
    let run_day = |day: &str| workspace.tranche(&["run", "daily.yaml", "-p", &format!("day={day}")]).exits(0);
    let weekly = |timeout: &str| {
        manifest(&format!(
            "
      parameters: [{{name: first, type: date, value: 2026-01-30}}]
      steps:
        - name: days
          timeout: {timeout}
          wait: {{every: 50ms, job: {{name: daily, parameters: [{{name: day, expr: ':first', through: ':first + 2'}}]}}}}"
        ))
    };
    run_day("2026-01-30");
    run_day("2026-02-01");
    workspace.run(&weekly("300ms")).exits(1).says("timeout of 300ms");
    let waiting = workspace.spawn(&weekly("10m"), &[]);
    run_day("2026-01-31");
    waiting.wait().exits(0);
}

#[test]
fn a_wait_for_another_job_is_not_ended_by_a_rerun_of_some_of_its_steps() {
    let workspace = Workspace::new();
    let run_other = |fields: &str, rule: &str| {
        let steps = format!("[{{name: load, check: {{rule: '{rule}'}}}}, {{name: report, check: {{rule: 'true'}}}}]");
        workspace.run(&with_run(&manifest(&format!("\n  manual: true\n  steps: {steps}")), fields))
    };
    let waiting = manifest("\n  steps: [{name: other, timeout: 300ms, wait: {job: {name: job}}}]");
    let waiting = waiting.replacen("{name: job}", "{name: waiting}", 1);
    run_other("", "false").exits(1);
    run_other("runId: report, onlySteps: [report]", "false").exits(0);
    workspace.run(&waiting).exits(1).says("timeout of 300ms");
    run_other("runId: whole", "true").exits(0);
    run_other("runId: again, onlySteps: [report]", "true").exits(0);
    workspace.run(&waiting.replace("300ms", "1m")).exits(0);
}

#[test]
fn a_step_that_passes_its_timeout_is_cut_off_and_commits_nothing() {
    let Some(database) = Database::fresh(Kind::Postgres) else { return };
    database.execute("CREATE TABLE diary (entry text)");
    let spec = "
      steps:
        - {name: slow, timeout: 3s, sql: {connection: db, statements: [\"INSERT INTO diary VALUES ('x')\", SELECT pg_sleep(600)]}}";
    let outcome = Workspace::new().connection("db", &database.url).run(&manifest(spec)).exits(1).says("timeout of 3s");
    assert_eq!(outcome.status["failures"][0]["class"], "timeout");
    let sleepers = "pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'";
    wait_until("the statement to be ended", || database.count(sleepers) == 0);
    assert_eq!(database.count("diary"), 0);
}

#[test]
fn the_job_context_survives_a_restart_is_stored_for_spring_and_has_a_limit() {
    let (diary, repository) = (Diary::new(), Database::sqlite());
    let workspace = Workspace::new().connection("db", &diary.database.url).repository(&repository);
    let spec = "
      steps:
        - {name: mark, sql: {connection: db, export: true, statements: [\"SELECT 5 AS high, 'it''s' AS word\"]}}
        - {NOTE(gate)}
        - {name: use, sql: {connection: db, statements: ['INSERT INTO diary VALUES (:context.word || :context.high)']}}";
    diary.break_steps(&["gate"]);
    workspace.run(&manifest(spec)).exits(1);
    diary.break_steps(&[]);
    workspace.run(&manifest(spec)).exits(0);
    assert_eq!(diary.take(), ["gate", "it's5"]);
    let stored = r#"{"high":["java.lang.Long",5],"word":"it's"}"#;
    assert_eq!(repository.lines("SELECT SHORT_CONTEXT FROM BATCH_JOB_EXECUTION_CONTEXT"), [stored, stored]);

    let large = spec.replace("'it''s'", "hex(zeroblob(20000))");
    workspace.run(&manifest(&large)).exits(1).says("the job context holds 32768");
}
