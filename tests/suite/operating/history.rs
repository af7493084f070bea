//! `tranche history` and `tranche journal` on a repository.

use serde_json::{Value, json};

use super::{mend, troubled_data, troubled_job};
use crate::on_every_database;
use crate::support::browser::Ui;
use crate::support::{Database, Process, Workspace, assert_contains, copy};

on_every_database!(a_failure_and_its_restart_are_listed_with_what_each_committed);

/// The pages are read too, as each has queries of its own.
fn a_failure_and_its_restart_are_listed_with_what_each_committed(repository: &Database) {
    let shop = Database::sqlite();
    let workspace = troubled_data(&shop).repository(repository);
    let failed = workspace.run(&troubled_job()).exits(1);
    mend(&shop);
    workspace.run(&troubled_job()).exits(0);

    let ask = |words: &[&str]| workspace.tranche(&[words, &["--repository", &repository.url]].concat()).exits(0);
    let listed = ask(&["history", "copy", "-o", "json"]).status;
    let [second, first] = &listed.as_array().unwrap()[..] else { panic!("{listed:#}") };
    assert_eq!([&first["phase"], &second["phase"]], ["Failed", "Completed"]);
    assert_eq!((&first["instanceId"], &first["parameters"]), (&second["instanceId"], &json!({"day": "2026-01-31"})));
    assert_eq!((&first["written"], &first["steps"][0]["skipped"]), (&failed.status["written"], &json!(1)));
    assert_eq!(first["written"].as_i64().unwrap() + second["written"].as_i64().unwrap(), 99);
    assert_contains(first["message"].as_str().unwrap(), "id=80");
    assert_eq!(ask(&["history", "--phase", "Failed", "-o", "json"]).status, json!([first]));
    ask(&["history"]).says("day=2026-01-31").says("id=80");
    assert_eq!(column(&ask(&["journal", "copy", "-o", "json"]).status, "action"), ["Restart", "Start"]);

    let ui = Ui::start(&mut workspace.command(&["ui", "--repository", &repository.url]));
    let run = format!("run?namespace=default&instance={}&execution={}", first["instanceId"], first["executionId"]);
    for (page, expected) in [
        ("", "Completed"),
        ("job?namespace=default&job=copy", "1 Completed"),
        (&run, "partition1\nFailed in"),
        ("dead-letters?namespace=default&job=copy", "id=7"),
        ("journal?namespace=default", "Restart"),
    ] {
        assert_contains(&ui.get(page).1, expected);
    }
    assert_eq!(ui.get(&run.replace("default", "other")).0, 404);
}

fn column(rows: &Value, field: &str) -> Vec<Value> {
    rows.as_array().unwrap().iter().map(|row| row[field].clone()).collect()
}

#[test]
fn pages_follow_each_other_and_keep_to_their_namespace_and_job() {
    let workspace = Workspace::new();
    for (namespace, job) in [("north", "a"), ("south", "a"), ("north", "b"), ("north", "c")] {
        workspace.spawn(&copy::manifest(job, "{name: done, end: {}}"), &["-n", namespace]).wait().exits(0);
    }
    // With no cluster and no --repository, it reads that of `tranche run`.
    let history = |words: &str| {
        let words: Vec<&str> = words.split(' ').chain(["-o", "json"]).collect();
        workspace.tranche(&words).exits(0)
    };
    assert_eq!(column(&history("history -A").status, "namespace"), ["north", "north", "south", "north"]);
    assert_eq!(column(&history("-n north history a").status, "job"), ["a"]);
    assert_eq!(history("history").status, json!([]));

    let page = history("history -n north --limit 2").status;
    assert_eq!(column(&page, "job"), ["c", "b"]);
    let next = history(&format!("history -n north --limit 2 --before {}", page[1]["executionId"])).status;
    assert_eq!(column(&next, "job"), ["a"]);

    assert_eq!(column(&history("journal -A --limit 3").status, "job"), ["c", "b", "a"]);
    for command in ["history", "journal"] {
        let of_b = |namespace| history(&format!("{command} -n {namespace} --instance {}", page[1]["instanceId"]));
        assert_eq!(column(&of_b("north").status, "job"), ["b"]);
        assert_eq!(of_b("south").status, json!([]));
    }
}

#[test]
fn the_environment_may_name_the_repository() {
    let (workspace, repository) = (Workspace::new(), Database::sqlite());
    workspace.write("job.yaml", copy::manifest("audit", "{name: done, end: {}}"));
    for words in [&["run", "job.yaml"][..], &["history"]] {
        Process::start(workspace.command(words).env("TRANCHE_REPOSITORY", &repository.url))
            .wait()
            .exits(0)
            .says("audit");
    }
    assert_eq!(repository.count("BATCH_JOB_INSTANCE"), 1);
    assert!(!workspace.path(".tranche").exists());
}

#[test]
fn a_message_cannot_steer_the_terminal() {
    let workspace = Workspace::new();
    let job = copy::manifest("loud", r#"{name: a, check: {rule: "1 = 2", message: "one\e[2J\ntwo"}}"#);
    assert_contains(&workspace.run(&job).exits(1).stderr, "one [2J");
    let table = workspace.tranche(&["history"]).exits(0).says("one [2J two").stdout;
    assert_eq!(table.lines().count(), 2);
}

#[test]
fn a_repository_that_is_not_there_is_reported_and_not_created() {
    let workspace = Workspace::new();
    for command in [&["history"][..], &["outbox"], &["outbox", "--retry"]] {
        let words = [command, &["--repository", "sqlite:typo/runs.db"]].concat();
        workspace.tranche(&words).exits(1).says("there is no file typo/runs.db");
    }
    assert!(!workspace.path("typo").exists());
    workspace.tranche(&["history"]).exits(1).says("there is no --repository: cannot find the cluster");

    let other = Database::sqlite();
    other.execute("CREATE TABLE orders (id int)");
    workspace.tranche(&["ui", "--repository", &other.url]).exits(1).says("it has no tables of Tranche's");
    assert_eq!(other.count("sqlite_master"), 1);
}
