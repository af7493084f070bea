//! Partition plans across failures and restarts.

use super::{Diary, manifest};
use crate::support::{Database, Workspace};

const BY_QUERY: &str = "
  steps:
    - name: each
      partition: {query: {connection: db, sql: SELECT name AS region FROM regions ORDER BY name}, parallelism: 2}
      sql: {connection: db, statements: ['INSERT INTO diary VALUES (:partition.region)']}";

fn sorted(mut entries: Vec<String>) -> Vec<String> {
    entries.sort();
    entries
}

#[test]
fn a_partitioner_that_failed_runs_again_on_restart() {
    let diary = Diary::new();
    diary.run(BY_QUERY).exits(1).says("no such table: regions");
    diary.database.execute("CREATE TABLE regions (name text); INSERT INTO regions VALUES ('eu'), ('us')");
    assert_eq!(diary.run(BY_QUERY).exits(0).step("each")["partitions"]["completed"], 2);
    assert_eq!(sorted(diary.take()), ["eu", "us"]);
}

#[test]
fn a_restart_runs_only_the_unfinished_partitions_of_the_stored_plan() {
    let diary = Diary::new();
    diary.database.execute("CREATE TABLE regions (name text); INSERT INTO regions VALUES ('asia'), ('eu'), ('us')");
    diary.break_steps(&["eu"]);
    let failed = diary.run(BY_QUERY).exits(1);
    assert_eq!(
        failed.step("each")["partitions"],
        serde_json::json!({"total": 3, "running": 0, "completed": 2, "failed": 1})
    );
    assert_eq!(failed.status["failures"][0]["partition"], "partition1");
    assert_eq!(sorted(diary.take()), ["asia", "us"]);

    diary.database.execute("INSERT INTO regions VALUES ('africa')");
    diary.break_steps(&[]);
    diary.run("\n  steps: [{NOTE(each)}]").exits(1).says("rows were committed with the query partitioner");
    diary.run(BY_QUERY).exits(0);
    assert_eq!(diary.take(), ["eu"]);
}

#[test]
fn a_partitioner_may_be_corrected_while_nothing_is_committed() {
    let diary = Diary::new();
    diary.database.execute(
        "CREATE TABLE words (id integer PRIMARY KEY, entry text); INSERT INTO words VALUES (1, 'a'), (2, 'b')",
    );
    let spec = "
      steps:
        - name: copy
          partition: {hash: {column: typo, gridSize: 2}}
          chunk:
            reader: {sql: {connection: db, query: 'SELECT id, entry FROM words', key: [id]}}
            processors: [{select: entry}]
            writers: [{table: {connection: db, name: diary}}]";
    diary.run(spec).exits(1).says("typo");
    diary.run(&spec.replace("typo", "id")).exits(0);
    assert_eq!(sorted(diary.take()), ["a", "b"]);
}

#[test]
fn an_empty_source_completes_with_no_partitions_and_says_so() {
    let diary = Diary::new();
    diary.database.execute("CREATE TABLE regions (name text)");
    assert_eq!(diary.run(BY_QUERY).exits(0).says("its source is empty").step("each")["partitions"]["total"], 0);
}

#[test]
fn no_more_partitions_run_at_once_than_parallelism_and_max_connections_allow() {
    let spec = "
      steps:
        - name: each
          partition: {values: [{k: 1}, {k: 2}, {k: 3}, {k: 4}, {k: 5}, {k: 6}], parallelism: 3, reusePods: REUSE}
          sql: {connection: db, statements: ['INSERT INTO diary VALUES (:partition.k)']}";
    for (limit, reuse, expected) in [(9, "false", 3), (2, "false", 2), (9, "true", 3)] {
        let (diary, repository) = (Diary::new(), Database::sqlite());
        let job = manifest(&spec.replace("REUSE", reuse))
            .replace("{name: db, url", &format!("{{name: db, maxConnections: {limit}, url"));
        Workspace::new().connection("db", &diary.database.url).repository(&repository).run(&job).exits(0);
        assert_eq!(sorted(diary.take()), ["1", "2", "3", "4", "5", "6"]);
        let most_at_once = "SELECT max((SELECT count(*) FROM tranche_attempt b WHERE b.task = 'work' \
                            AND b.opened_at <= a.opened_at AND b.closed_at > a.opened_at)) FROM tranche_attempt a";
        assert_eq!(repository.number(most_at_once), expected);
    }
}
