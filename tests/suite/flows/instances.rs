//! What makes two runs one instance, and what the repository holds of them.

use super::{Diary, manifest, phases, with_run};
use crate::support::{Database, Kind, Workspace, settlement};

fn a_settlement_completes_once_and_spring_batchs_rows_agree_with_it(repository: &Database) {
    let shop = Database::sqlite();
    settlement::create_keyless(&shop, 2000);
    let workspace = Workspace::new().connection("shop", &shop.url).repository(repository);
    assert_eq!(workspace.run(&settlement::inserting()).exits(0).counts("settle"), [1400, 1400, 0, 0]);
    assert_eq!(workspace.run(&settlement::inserting()).exits(0).status["reason"], "AlreadyComplete");
    settlement::assert_settled(&shop, 2000);

    assert_eq!(repository.text("SELECT JOB_NAME FROM BATCH_JOB_INSTANCE"), "default/settlement");
    assert_eq!(repository.text("SELECT STATUS, EXIT_CODE FROM BATCH_JOB_EXECUTION"), "COMPLETED|COMPLETED");
    let parameters =
        "SELECT PARAMETER_NAME, PARAMETER_TYPE, PARAMETER_VALUE, IDENTIFYING FROM BATCH_JOB_EXECUTION_PARAMS";
    assert_eq!(repository.text(parameters), "until|java.time.LocalDate|2026-12-31|Y");
    let steps =
        "SELECT count(*), sum(READ_COUNT), sum(WRITE_COUNT) FROM BATCH_STEP_EXECUTION WHERE STATUS = 'COMPLETED'";
    assert_eq!(repository.text(&format!("{steps} AND STEP_NAME = 'settle'")), "1|1400|1400");
    assert_eq!(repository.text(&format!("{steps} AND STEP_NAME LIKE 'settle:partition_'")), "8|1400|1400");
    assert_eq!(repository.count("BATCH_STEP_EXECUTION_CONTEXT"), 9);
}

/// K11
fn a_repository_from_a_newer_release_is_used_as_it_is(repository: &Database) {
    let workspace = Workspace::new().repository(repository);
    let job = manifest("\n  steps: [{name: only, check: {rule: 'true'}}]");
    workspace.run(&job).exits(0);
    repository.execute("INSERT INTO tranche_migration VALUES (999); ALTER TABLE tranche_run ADD COLUMN later BIGINT");
    assert_eq!(workspace.run(&job).exits(0).status["parameters"]["run.id"], "2");
}

fn processes_that_start_together_make_one_repository(repository: &Database) {
    let workspaces: Vec<_> = (0..4).map(|_| Workspace::new().repository(repository)).collect();
    let job = |index| {
        manifest("\n  steps: [{name: only, check: {rule: 'true'}}]")
            .replace("{name: job}", &format!("{{name: job{index}}}"))
    };
    let runs: Vec<_> =
        workspaces.iter().enumerate().map(|(index, workspace)| workspace.spawn(&job(index), &[])).collect();
    runs.into_iter().for_each(|run| drop(run.wait().exits(0)));
    assert_eq!((repository.count("tranche_repository"), repository.count("BATCH_JOB_INSTANCE")), (1, 4));
}

crate::on_every_database!(
    a_settlement_completes_once_and_spring_batchs_rows_agree_with_it,
    a_repository_from_a_newer_release_is_used_as_it_is,
    processes_that_start_together_make_one_repository,
);

#[test]
fn only_identifying_parameters_the_namespace_and_a_run_id_make_a_new_instance() {
    let diary = Diary::new();
    let job = manifest(
        "
      parameters:
        - {name: day, type: date, value: 2026-01-31}
        - {name: next, type: date, expr: ':day + 1', identifying: false}
        - {name: note, value: none, identifying: false}
      steps: [{name: work, sql: {connection: db, statements: ['INSERT INTO diary VALUES (:next)']}}]",
    );
    let instance =
        |arguments: &[&str]| diary.workspace.spawn(&job, arguments).wait().exits(0).status["instanceId"].clone();
    assert_eq!(instance(&[]), 1);
    assert_eq!(instance(&["-p", "note=other"]), 1);
    assert_eq!(instance(&["-p", "day=2026-02-28"]), 2);
    assert_eq!(instance(&["--run-id", "again"]), 3);
    assert_eq!(instance(&["-n", "other"]), 4);
    assert_eq!(diary.take(), ["2026-02-01", "2026-03-01", "2026-02-01", "2026-02-01"]);
}

#[test]
fn a_run_takes_its_steps_from_a_definition_and_may_choose_among_them() {
    let diary = Diary::new();
    let definition = manifest(
        "
      manual: true
      parameters: [{name: region, rule: \":region IN ('eu', 'us')\"}]
      steps: [{NOTE(extract)}, {NOTE(load)}]",
    );
    let run = |spec: &str| diary.workspace.run(&with_run(&definition, spec));
    run("parameters: []").exits(2).says("parameter \"region\": needs a value");
    run("parameters: [{name: region, value: asia}]").exits(2).says("the value asia breaks the rule");
    run("parameters: [{name: regoin, value: eu}]").exits(2).says("did you mean \"region\"");
    run("parameters: [{name: region, value: eu}], onlySteps: [lod]").exits(2).says("unknown step \"lod\"");
    run("parameters: [{name: region, value: eu}]").exits(0);
    let again = run("parameters: [{name: region, value: eu}], runId: fix-1, onlySteps: [load]").exits(0);
    assert_eq!(phases(&again), "extract=Skipped load=Completed");
    assert_eq!(diary.take(), ["extract", "load", "load"]);
}

#[test]
fn a_password_in_the_manifest_reaches_neither_the_repository_nor_the_output() {
    let Some(database) = Database::fresh(Kind::Postgres) else { return };
    let (workspace, password) = (Workspace::new(), database.password());
    let job = manifest("\n  steps: [{name: works, sql: {connection: db, statements: [SELECT 1]}}, {NOTE(fails)}]");
    let outcome = workspace
        .run(&job.replace("urlFrom: {secretKeyRef: {name: db, key: url}}", &format!("url: '{}'", database.url)));
    assert_eq!(phases(&outcome), "works=Completed fails=Failed");
    let files =
        std::fs::read_dir(workspace.path(".tranche")).unwrap().map(|file| std::fs::read(file.unwrap().path()).unwrap());
    let stored = String::from_utf8_lossy(&files.collect::<Vec<_>>().concat()).into_owned();
    assert!(stored.contains("postgres://"));
    assert!(![stored, outcome.stdout, outcome.stderr].concat().contains(&password));
}

#[test]
fn names_that_are_too_long_for_spring_batch_are_shortened_and_stay_apart() {
    let Some(repository) = Database::fresh(Kind::Postgres) else { return };
    let (diary, long) = (Diary::new(), "x".repeat(150));
    let workspace = Workspace::new().connection("db", &diary.database.url).repository(&repository);
    let job = manifest(&format!("\n  steps: [{{NOTE({long}a)}}, {{NOTE({long}b)}}]"));
    for end in ["a", "b"] {
        workspace.run(&job.replace("{name: job}", &format!("{{name: {long}{end}}}"))).exits(0);
    }
    assert_eq!(diary.take().len(), 4);
    assert_eq!(repository.number("SELECT count(DISTINCT JOB_NAME) FROM BATCH_JOB_INSTANCE"), 2);
    assert_eq!(repository.number("SELECT count(DISTINCT STEP_NAME) FROM BATCH_STEP_EXECUTION"), 2);
}

#[test]
fn an_instance_that_skips_an_export_passes_the_earlier_value_on() {
    let diary = Diary::new();
    let job = manifest(
        "
      parameters: [{name: day, type: long}]
      steps:
        - name: mark
          when: ':day <> 2'
          sql:
            connection: db
            export: true
            statements: ['INSERT INTO diary VALUES (coalesce(:previous.context.mark, 0))', 'SELECT :day AS mark']",
    );
    for day in 1..=4 {
        diary.workspace.spawn(&job, &["-p", &format!("day={day}")]).wait().exits(0);
    }
    assert_eq!(diary.take(), ["0", "1", "3"]);
}

fn no_instance_goes_on_from_the_last_completed_one_while_another_has_failed(repository: &crate::support::Database) {
    let mut diary = Diary::new();
    diary.workspace = diary.workspace.repository(repository);
    let job = manifest(
        "
      parameters: [{name: day, type: long}, {name: fixed, type: boolean, identifying: false}]
      steps:
        - name: mark
          sql:
            connection: db
            export: true
            statements: ['INSERT INTO diary VALUES (coalesce(:previous.context.mark, 0))', 'SELECT :day AS mark']
        - {name: end, check: {rule: ':fixed'}}",
    );
    let run = |day: &str, fixed: &str| diary.workspace.spawn(&job, &["-p", day, "-p", fixed]).wait();
    run("day=1", "fixed=true").exits(0);
    run("day=2", "fixed=false").exits(1);
    run("day=3", "fixed=true").exits(2).says("would repeat what instance 2 committed");
    run("day=2", "fixed=true").exits(0);
    run("day=3", "fixed=true").exits(0);
    assert_eq!(diary.take(), ["0", "1", "2"]);
}

crate::on_every_database!(no_instance_goes_on_from_the_last_completed_one_while_another_has_failed);

#[test]
fn a_restart_that_brings_a_slot_keeps_the_time_of_the_instance() {
    let workspace = Workspace::new();
    let run = |slot: &str, rule: &str| {
        let steps = format!("[{{name: only, check: {{rule: \"{rule}\"}}}}]");
        let job = manifest(&format!("\n  manual: true\n  parameters: [{{name: region, value: eu}}]\n  steps: {steps}"));
        workspace.run(&with_run(&job, &format!("slot: '{slot}T00:00:00Z'")))
    };
    run("2026-02-05", "false").exits(1);
    run("2026-02-01", ":schedule.date = '2026-02-05'").exits(0);
}
