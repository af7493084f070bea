//! The journal, retention, and history that is lost.

use jiff::Timestamp;
use serde_json::json;
use tranche::repository::Repository;

use super::{Office, at, batch_job};
use crate::{
    on_every_database,
    support::{Database, Workspace, block_on},
};

fn manifest(name: &str, spec: &str) -> String {
    format!("apiVersion: tranche.dev/v1alpha1\nkind: BatchJob\nmetadata: {{name: {name}}}\nspec:\n{spec}")
}

#[test]
fn the_journal_says_what_was_asked_when_and_by_whom() {
    let (database, workspace) = (Database::sqlite(), Workspace::new());
    let run = |user: &str, fields: &str, flags: &[&str]| {
        let steps = "  steps: [{name: gate, pause: {message: sign}}, {name: audit, check: {rule: 'false'}}]";
        workspace.write(
            "job.yaml",
            manifest("job", &format!("{steps}\n  parameters: [{{name: shop, value: a}}]\n{fields}")),
        );
        let mut command = workspace.command(&["run", "job.yaml", "--repository", &database.url]);
        command.args(flags).env("USER", user).output().unwrap().status.code().unwrap()
    };
    let before = Timestamp::now();
    let codes =
        [run("ann", "", &[]), run("bo", "", &[]), run("cy", "  abandon: true", &[]), run("di", "", &["--run-id", "2"])];
    assert_eq!(codes, [3, 1, 1, 3]);
    assert_eq!(
        database.lines(
            "SELECT job_execution_id, action, actor, detail FROM tranche_journal ORDER BY job_instance_id, revision"
        ),
        [
            "1|Start|tranche run as ann|",
            "1|Stop|NULL|it reached a pause",
            "2|Restart|tranche run as bo|",
            "2|Abandon|tranche run as cy|",
            "3|Rerun|tranche run as di|runId 2",
            "3|Stop|NULL|it reached a pause",
        ]
    );
    let first = at(&database.text("SELECT min(recorded_at) FROM tranche_journal"));
    assert!((before..Timestamp::now()).contains(&first));
}

on_every_database!(purging_keeps_what_stops_a_second_run_and_all_that_a_restart_needs);

fn purging_keeps_what_stops_a_second_run_and_all_that_a_restart_needs(database: &Database) {
    let shop = Database::sqlite();
    shop.execute("CREATE TABLE loads (day int, previous int); CREATE TABLE ready (day int)");
    let workspace = Workspace::new().repository(database).connection("shop", &shop.url);
    let job = manifest(
        "load",
        "  parameters: [{name: day, type: long}]
  connections: [{name: shop, url: 'sqlite:shop.db'}]
  steps:
    - name: load
      sql: {connection: shop, export: true, statements: ['INSERT INTO loads VALUES (:day, :previous.context.day)', 'SELECT :day AS day']}
    - {name: ready, check: {connection: shop, query: 'SELECT count(*) AS n FROM ready WHERE day = :day', rule: n > 0}}",
    );
    let run = |day: u32| workspace.spawn(&job, &["-p", &format!("day={day}")]).wait();
    run(1).exits(1);
    shop.execute("INSERT INTO ready VALUES (1), (3)");
    run(1).exits(0);
    run(2).exits(1);

    let repository = block_on(Repository::open(&database.url)).unwrap();
    let purge = |cutoff| block_on(repository.history_purge(cutoff)).unwrap();
    assert_eq!([Timestamp::UNIX_EPOCH, Timestamp::now(), Timestamp::now()].map(purge), [0, 1, 0]);
    assert_eq!(
        database.lines("SELECT STATUS FROM BATCH_JOB_EXECUTION ORDER BY JOB_EXECUTION_ID"),
        ["COMPLETED", "FAILED"]
    );
    assert_eq!(database.count("BATCH_STEP_EXECUTION"), 2);
    for table in ["tranche_attempt", "tranche_partition", "tranche_journal"] {
        assert_eq!(database.lines(&format!("SELECT DISTINCT job_instance_id FROM {table}")), ["2"], "{table}");
    }

    assert_eq!(run(1).exits(0).status["reason"], "AlreadyComplete");
    let waiting = "  steps: [{name: wait, wait: {job: {name: load, parameters: [{name: day, value: 1}]}}}]";
    Workspace::new().repository(database).run(&manifest("report", waiting)).exits(0);
    shop.execute("INSERT INTO ready VALUES (2)");
    run(2).exits(0);
    run(3).exits(0);
    assert_eq!(shop.lines("SELECT day, previous FROM loads"), ["1|NULL", "2|1", "3|2"]);
}

#[test]
fn an_id_that_a_restored_repository_gives_out_again_does_not_bring_the_lost_jobs_steps() {
    let database = Database::sqlite();
    let office = Office::open(&database, json!({}));
    for (time, code) in [("2026-03-01T01:00", "LOST"), ("2026-03-01T02:00", "NEW")] {
        office.set_time(time);
        let job = batch_job(json!({"steps": [{"name": "done", "end": {"exitCode": code}}]}), at(time));
        let status = office.reconcile(&job).status;
        assert_eq!((status.execution_id, status.exit_code.as_deref()), (Some(1), Some(code)));

        // Back to a backup of the empty repository. Tables that refer to others were made after them.
        for table in database.lines("SELECT name FROM sqlite_master WHERE type = 'table' ORDER BY rowid DESC") {
            match table.as_str() {
                "tranche_repository" | "tranche_migration" => {}
                name if name.ends_with("_SEQ") => database.execute(&format!("UPDATE {name} SET ID = 0")),
                name => database.execute(&format!("DELETE FROM {name}")),
            }
        }
    }
}
