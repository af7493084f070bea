//! Real Spring Batch, as the oracle of the repository's tables and as a worker.

use std::process::Command;

use serde_json::{Value, json};

use super::{example, example_manifest};
use crate::support::settlement::numbers;
use crate::support::{Database, Kind, Workspace, output_of, service, wait_until};

/// Where `scripts/test-assets spring` has built the example.
pub const SPRING: &str = "TRANCHE_TEST_SPRING";
/// These JVMs live for seconds, so start-up matters most.
pub const QUICK_JVM: &str = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC";

pub fn jdbc_url(database: &Database) -> String {
    let url = url::Url::parse(&database.url).unwrap();
    let scheme = if database.kind == Kind::Postgres { "postgresql" } else { "mysql" };
    let (host, port, user) = (url.host().unwrap(), url.port().unwrap(), url.username());
    format!("jdbc:{scheme}://{host}:{port}{}?user={user}&password={}", url.path(), database.password())
}

/// The example's tables, with 100 orders to a chunk.
pub fn create_orders(database: &Database, orders: u64) {
    database.execute(&example("spring-batch/payouts.sql"));
    database.execute(&format!("INSERT INTO orders SELECT n, n * 1.01 FROM {}", numbers(database.kind, orders)));
}

/// On PostgreSQL: every `step`-th order waits for as long as the table `gate` has a row that is not above it.
pub fn hold_payouts(database: &Database, step: u64) {
    database.execute(&format!(
        "CREATE TABLE gate AS SELECT 0 AS id;
         CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN
           WHILE EXISTS (SELECT FROM gate WHERE id <= NEW.order_id) LOOP PERFORM pg_sleep(0.05); END LOOP; RETURN NEW; END';
         CREATE TRIGGER hold BEFORE INSERT ON payout FOR EACH ROW WHEN (NEW.order_id % {step} = 0) EXECUTE FUNCTION hold()"
    ));
}

#[track_caller]
pub fn assert_paid_once(database: &Database, orders: i64) {
    let paid = "payout p JOIN orders o ON id = order_id AND p.amount = o.amount WHERE paid_on = '2026-01-31'";
    assert_eq!(
        database.text(&format!("SELECT count(*), count(DISTINCT id) FROM {paid}")),
        format!("{orders}|{orders}")
    );
}

/// The example in one partition, with its JVM on this machine, behind `wrapper`.
fn payouts(database: &Database, wrapper: &[&str]) -> Option<(Workspace, String)> {
    let (classes, url) = (format!("{}/app/*", service(SPRING)?), format!("JDBC_URL={}", jdbc_url(database)));
    let java =
        ["env", &url, "java"].into_iter().chain(QUICK_JVM.split(' ')).chain(["-cp", &classes, "example.Launcher"]);
    let mut manifest = example_manifest("spring-batch/payouts.yaml");
    let step = &mut manifest["spec"]["steps"][0];
    step["container"]["command"] = wrapper.iter().copied().chain(java).collect();
    step["partition"]["range"]["gridSize"] = json!(1);
    Some((Workspace::new().connection("shop", &database.url).repository(database), manifest.to_string()))
}

fn partition_rows(database: &Database) -> Vec<String> {
    database.lines("SELECT STATUS, WRITE_COUNT FROM BATCH_STEP_EXECUTION WHERE STEP_NAME = 'pay:partition0' ORDER BY STEP_EXECUTION_ID")
}

crate::on_databases!(
    [postgres: Postgres, mysql: MySql],
    spring_reads_what_tranche_wrote_in_its_own_tables,
    tranche_works_beside_spring_in_the_tables_of_springs_ddl
);
crate::on_databases!([mysql: MySql], a_failed_step_restarts_from_springs_checkpoint);
crate::on_databases!([postgres: Postgres], a_step_stops_after_its_chunk_and_a_jvm_that_outlives_its_attempt_is_fenced);
crate::on_every_server!(the_tables_of_spring_batch_5_are_refused);

/// Fails in its first execution and completes in its second.
fn run_ledger(database: &Database, run_id: &[&str]) -> Value {
    let manifest = |rule: &str| {
        format!(
            r#"{{apiVersion: tranche.dev/v1alpha1, kind: BatchJob, metadata: {{name: ledger}}, spec: {{
  connections: [{{name: db, url: "sqlite:data.db"}}],
  parameters: [{{name: day, type: date, value: "2026-01-31"}}, {{name: shop, value: "Zoë's"}}, {{name: Batch, type: long, value: -7}},
    {{name: rate, type: decimal, value: "100.250"}}, {{name: dust, type: decimal, value: "0.00000012"}},
    {{name: share, type: double, value: 0.5}}, {{name: huge, type: double, value: 12345678}}, {{name: dry, type: boolean, value: true}},
    {{name: cutoff, type: timestamp, value: "2026-01-31 18:30:00"}}, {{name: seen, type: timestamptz, value: "2026-01-31 18:30:05.12+01"}},
    {{name: note, value: hello, identifying: false}}],
  steps: [
    {{name: fill, partition: {{values: [{{k: 1}}, {{k: 2}}], parallelism: 1}},
      sql: {{connection: db, statements: ["INSERT INTO entry VALUES (:partition.k)"]}}}},
    {{name: sum, sql: {{connection: db, export: true, statements: ["SELECT count(*) AS n,
      CAST(1.50 AS decimal(5, 2)) AS total, DATE '2026-01-31' AS due, repeat('x', 3000) AS wide FROM entry"]}}}},
    {{name: gate, check: {{rule: "{rule}"}}}}]}}}}"#
        )
    };
    database.execute("DROP TABLE IF EXISTS entry; CREATE TABLE entry (k bigint)");
    let workspace = Workspace::new().connection("db", &database.url).repository(database);
    workspace.spawn(&manifest("false"), run_id).wait().exits(1);
    workspace.spawn(&manifest("true"), run_id).wait().exits(0).status
}

fn spring_reads_what_tranche_wrote_in_its_own_tables(database: &Database) {
    let Some(spring) = service(SPRING) else { return };
    let status = run_ledger(database, &[]);
    let mut java = Command::new("java");
    java.env("JDBC_URL", jdbc_url(database)).args(QUICK_JVM.split(' '));
    let read = output_of(java.args(["-cp", &format!("{spring}/oracle:{spring}/app/*"), "Oracle"]));
    let context =
        format!("{{due=LocalDate:2026-01-31, n=Long:2, total=BigDecimal:1.50, wide=String:{}}}", "x".repeat(3000));
    let expected = [
        "own job COMPLETED",
        &format!("instance {}", status["instanceId"]),
        &format!("execution COMPLETED {context}"),
        "step gate COMPLETED 0 0 {}",
        &format!("execution FAILED {context}"),
        "step fill COMPLETED 2 2 {}",
        "step fill:partition0 COMPLETED 1 1 {}",
        "step fill:partition1 COMPLETED 1 1 {}",
        "step sum COMPLETED 0 0 {}",
        "step gate FAILED 0 0 {}",
        "JobParameter{name='note', value=hello, type=class java.lang.String, identifying=false}",
    ];
    assert_eq!(read.lines().collect::<Vec<_>>(), expected);
}

fn tranche_works_beside_spring_in_the_tables_of_springs_ddl(database: &Database) {
    let Some(spring) = service(SPRING) else { return };
    let platform = if database.kind == Kind::Postgres { "postgresql" } else { "mysql" };
    let extract =
        "import glob, sys, zipfile; print(zipfile.ZipFile(glob.glob(sys.argv[1])[0]).read(sys.argv[2]).decode())";
    let (jar, script) =
        (format!("{spring}/app/spring-batch-core-*"), format!("org/springframework/batch/core/schema-{platform}.sql"));
    database.execute(&output_of(Command::new("python3").args(["-c", extract, &jar, &script])));
    spring_reads_what_tranche_wrote_in_its_own_tables(database);

    // Spring has drawn the ids between those of the two runs.
    assert_eq!(run_ledger(database, &["--run-id", "again"])["instanceId"], 3);
    assert_eq!(database.count("BATCH_JOB_EXECUTION WHERE STATUS = 'COMPLETED'"), 3);
}

fn a_failed_step_restarts_from_springs_checkpoint(database: &Database) {
    let Some((workspace, manifest)) = payouts(database, &[]) else { return };
    create_orders(database, 500);
    database.execute("UPDATE orders SET amount = -1 WHERE id = 250");
    let failed = workspace.run(&manifest).exits(1);
    crate::support::assert_contains(failed.status["message"].as_str().unwrap(), "the Spring step ended FAILED");
    assert_eq!(failed.counts("pay")[1], 200);

    database.execute("UPDATE orders SET amount = 1 WHERE id = 250");
    assert_eq!(workspace.run(&manifest).exits(0).counts("pay")[1], 500);
    assert_paid_once(database, 500);
    assert_eq!(partition_rows(database), ["FAILED|200", "COMPLETED|300"]);
}

fn a_step_stops_after_its_chunk_and_a_jvm_that_outlives_its_attempt_is_fenced(database: &Database) {
    // The shell dies with `tranche run`, and the JVM does not, as on a node that has been cut off.
    let wrapper = ["sh", "-c", "trap : TERM; (trap : TERM; \"$@\"; echo >>exits) >>jvm.log 2>&1 & wait; wait", "sh"];
    let Some((workspace, manifest)) = payouts(database, &wrapper) else { return };
    create_orders(database, 500);
    hold_payouts(database, 100);
    let held = || database.count("pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'");
    let hold_at = |id: i64| database.execute(&format!("UPDATE gate SET id = {id}"));

    hold_at(200);
    let first = workspace.spawn(&manifest, &[]);
    wait_until("the second chunk", || held() == 1);
    first.kill();
    let second = workspace.spawn(&manifest, &[]);
    wait_until("a successor in the same chunk", || held() == 2);

    // The job is now stopping, which would lift the fence if Spring saw it.
    second.signal("INT");
    wait_until("the stop", || database.count("BATCH_JOB_EXECUTION WHERE STATUS = 'STOPPING'") == 1);
    hold_at(1000);
    let stopped = second.wait().exits(3);
    wait_until("both JVMs to exit", || workspace.read("exits").len() == 2);
    crate::support::assert_contains(&workspace.read("jvm.log"), "OptimisticLockingFailureException");
    assert_paid_once(database, stopped.counts("pay")[1]);

    assert_eq!(workspace.run(&manifest).exits(0).counts("pay"), [500, 500, 0, 0]);
    assert_paid_once(database, 500);
    assert_eq!(partition_rows(database)[0], "STOPPED|100");
}

fn the_tables_of_spring_batch_5_are_refused(database: &Database) {
    // Version 6 renamed this sequence, and changed nothing else.
    let table = "CREATE TABLE BATCH_JOB_SEQ (ID BIGINT NOT NULL, UNIQUE_KEY CHAR(1) NOT NULL)";
    database.execute(if database.kind == Kind::MySql { table } else { "CREATE SEQUENCE BATCH_JOB_SEQ" });
    let workspace = Workspace::new().connection("shop", &database.url).repository(database);
    workspace.run(&example("spring-batch/payouts.yaml")).exits(1).says("Spring Batch 5");
}

#[test]
fn spring_batch_on_sqlite_is_refused() {
    let workspace = Workspace::new().connection("shop", "sqlite:shop.db");
    workspace.run(&example("spring-batch/payouts.yaml")).exits(2).says("container.protocol").says("this one is SQLite");
}
