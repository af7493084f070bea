//! The chunk step's fields, when the data is good.

use crate::support::{
    Database, Kind, Workspace,
    copy::{self, Job},
    settlement, wait_until,
};

crate::on_every_database!(
    each_writer_takes_the_records_for_which_its_when_is_true,
    a_lookup_adds_columns_and_treats_missing_rows_as_told,
    with_no_resume_a_failure_leaves_nothing_and_a_restart_starts_over,
);
crate::on_every_server!(a_chunk_is_written_at_the_isolation_level_that_the_step_names);
crate::on_databases!([mysql: MySql, mariadb: MariaDb], a_lock_timeout_rolls_the_whole_chunk_back_before_its_retry);
crate::on_databases!(
    [postgres: Postgres],
    the_settlement_is_right_with_a_concurrency_of_eight,
    a_chunk_that_outlasts_its_timeout_is_tried_again_and_then_fails,
    a_conflict_is_retried_up_to_the_limit,
    a_value_that_fails_the_lookup_query_fails_only_its_own_record,
    a_second_database_gets_every_record,
    a_signal_stops_the_step_between_chunks_and_it_goes_on_from_there,
);

fn the_settlement_is_right_with_a_concurrency_of_eight(database: &Database) {
    settlement::create_keyless(database, 100_000);
    let manifest = settlement::inserting().replace("size: 1000", "size: 500\n        concurrency: 8");
    assert!(manifest.contains("concurrency"));
    let outcome = Workspace::new().connection("shop", &database.url).run(&manifest).exits(0);
    assert_eq!(outcome.counts("settle"), [70_000, 70_000, 0, 0]);
    settlement::assert_settled(database, 100_000);
}

fn each_writer_takes_the_records_for_which_its_when_is_true(database: &Database) {
    let workspace = copy::create(database, 60);
    database.execute("CREATE TABLE thirds (id bigint)");
    let job = Job::new().with("size: 7").writers(&[
        "{table: {connection: db, name: target}, when: id % 2 = 0}",
        "{sql: {connection: db, statement: 'INSERT INTO thirds VALUES (:id)'}, when: id % 3 = 0}",
    ]);
    assert_eq!(workspace.run(&job.manifest()).exits(0).counts("copy"), [60, 40, 20, 0]);
    assert_eq!(database.text("SELECT count(*), sum(id % 2) FROM target"), "30|0");
    assert_eq!(database.text("SELECT count(*), sum(id % 3) FROM thirds"), "20|0");
}

fn a_lookup_adds_columns_and_treats_missing_rows_as_told(database: &Database) {
    copy::create(database, 40);
    database.execute(
        "CREATE TABLE names (code bigint, name varchar(10));
         INSERT INTO names VALUES (0, 'zero'), (1, 'one'), (3, 'three'), (3, 'drei')",
    );
    let cases = [("keep", [40, 30, 0, 10], 10), ("filter", [40, 20, 10, 10], 0), ("fail", [40, 20, 0, 20], 0)];
    for (if_missing, counts, nulls) in cases {
        copy::reset(database);
        let query = "SELECT name FROM names WHERE code = :code";
        let job = Job::new().with("size: 15").with("skip: {limit: 40}").processors(&[
            "select: 'id, amount, id % 4 AS code'",
            &format!("lookup: {{connection: db, query: '{query}', ifMissing: {if_missing}}}"),
            "select: 'id, amount, name AS note'",
        ]);
        assert_eq!(copy::workspace(database).run(&job.manifest()).exits(0).counts("copy"), counts);
        assert_eq!(database.count("target WHERE note = 'zero' AND id % 4 = 0 OR note = 'one' AND id % 4 = 1"), 20);
        assert_eq!(database.count("target WHERE note IS NULL"), nulls);
    }
}

fn a_value_that_fails_the_lookup_query_fails_only_its_own_record(database: &Database) {
    let workspace = copy::create(database, 30);
    let job = Job::new()
        .with("skip: {limit: 1, errors: [data]}")
        .processors(&["lookup: {connection: db, query: 'SELECT 100 / (:id - 17) AS share'}", "select: 'id, amount'"]);
    assert_eq!(workspace.run(&job.manifest()).exits(0).counts("copy"), [30, 29, 0, 1]);
    assert_eq!(database.count("target WHERE id = 17"), 0);
}

fn with_no_resume_a_failure_leaves_nothing_and_a_restart_starts_over(database: &Database) {
    let workspace = copy::create(database, 100);
    database.execute("UPDATE source SET amount = -1 WHERE id = 95");
    let job =
        Job::new().with("size: 10").with("resume: false").reader("sql: {connection: db, query: SELECT * FROM source}");
    assert_eq!(workspace.run(&job.manifest()).exits(1).says("id=95").counts("copy"), [0, 0, 0, 0]);
    assert_eq!(database.count("target"), 0);

    database.execute("UPDATE source SET amount = -1 WHERE id = 5");
    let outcome = workspace.run(&job.with("skip: {limit: 2}").manifest()).exits(0);
    assert_eq!(outcome.counts("copy"), [100, 98, 0, 2]);
    assert_eq!(copy::dead_ids(&workspace), [5, 95]);
    copy::assert_written_once(database, 98);
}

fn a_chunk_is_written_at_the_isolation_level_that_the_step_names(database: &Database) {
    copy::create(database, 3);
    let level = match database.kind {
        Kind::Postgres => "current_setting('transaction_isolation')",
        Kind::MySql => "@@transaction_isolation",
        _ => {
            "(SELECT trx_isolation_level FROM information_schema.innodb_trx WHERE trx_mysql_thread_id = connection_id())"
        }
    };
    let statement = format!("INSERT INTO target (id, note) VALUES (:id, lower({level}))");
    let writer = format!("sql: {{connection: db, statement: \"{statement}\"}}");
    // MariaDB's table of transactions is a cache, which a run straight after another may find stale.
    let levels =
        [("serializable", "serializable"), ("repeatableRead", "repeatable_read"), ("readCommitted", "read_committed")];
    for (isolation, pattern) in levels.into_iter().take(if database.kind == Kind::MariaDb { 1 } else { 3 }) {
        copy::reset(database);
        let job = Job::new().with(&format!("isolation: {isolation}"));
        copy::workspace(database)
            .run(&job.writers(&["table: {connection: db, name: target}", &writer]).manifest())
            .exits(0);
        assert_eq!(database.count(&format!("target WHERE note LIKE '{pattern}'")), 3, "{isolation}");
    }
}

fn a_chunk_that_outlasts_its_timeout_is_tried_again_and_then_fails(database: &Database) {
    let workspace = copy::create(database, 10);
    let holder = database.session();
    holder.execute("CREATE UNIQUE INDEX ON target (id)");
    holder.execute("BEGIN; INSERT INTO target (id) VALUES (7)");
    let job = Job::new().with("size: 5").with("timeout: 2s").with("retry: {limit: 1, backoff: 1ms}");
    let outcome = workspace.run(&job.manifest()).exits(1).says("longer than its timeout of 2s (tried 2 times)");
    assert_eq!(outcome.status["failures"][0]["class"], "timeout");
    holder.execute("ROLLBACK");
    assert_eq!(workspace.run(&Job::new().manifest()).exits(0).counts("copy"), [10, 10, 0, 0]);
    copy::assert_written_once(database, 10);
}

fn a_conflict_is_retried_up_to_the_limit(database: &Database) {
    let workspace = copy::create(database, 10);
    // A sequence is not rolled back, so it counts the tries: the first five fail.
    database.execute(
        "CREATE SEQUENCE tries;
         CREATE FUNCTION clash() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
           IF nextval('tries') <= 5 THEN RAISE 'try later' USING ERRCODE = '40001'; END IF; RETURN NEW;
         END $$;
         CREATE TRIGGER clash BEFORE INSERT ON target FOR EACH ROW WHEN (NEW.id = 8) EXECUTE FUNCTION clash()",
    );
    let job = |retry| Job::new().with("size: 5").with(retry).manifest();
    workspace.run(&job("retry: {errors: [timeout]}")).exits(1).says("try later");
    assert_eq!(database.number("SELECT last_value FROM tries"), 1);
    workspace.run(&job("retry: {limit: 1, backoff: 1ms}")).exits(1).says("try later (tried 2 times)");
    assert_eq!(database.number("SELECT last_value FROM tries"), 3);
    assert_eq!(workspace.run(&job("retry: {backoff: 1ms}")).exits(0).counts("copy"), [10, 10, 0, 0]);
    copy::assert_written_once(database, 10);
}

/// S8: MySQL undoes only the statement that timed out, and would keep what the first writer wrote.
fn a_lock_timeout_rolls_the_whole_chunk_back_before_its_retry(database: &Database) {
    let workspace = copy::create(database, 10);
    database.execute(
        "CREATE TABLE keyed (id bigint PRIMARY KEY, amount bigint, note text);
         CREATE TRIGGER impatient BEFORE INSERT ON target FOR EACH ROW SET SESSION innodb_lock_wait_timeout = 1",
    );
    let holder = database.session();
    holder.execute("BEGIN; INSERT INTO keyed (id) VALUES (7)");
    let job = Job::new()
        .with("retry: {limit: 100, backoff: 1ms}")
        .writers(&["table: {connection: db, name: target}", "table: {connection: db, name: keyed}"]);
    let mut process = workspace.spawn(&job.manifest(), &[]);
    wait_until("a lock timeout", || process.stderr().contains("conflict") || !process.is_running());
    holder.execute("ROLLBACK");
    assert_eq!(process.wait().exits(0).says("conflict").counts("copy"), [10, 10, 0, 0]);
    copy::assert_written_once(database, 10);
}

fn a_second_database_gets_every_record(database: &Database) {
    let other = Database::sqlite();
    other.execute("CREATE TABLE target (id bigint CHECK (id <> 4), amount bigint, note text)");
    let workspace = copy::create(database, 20).connection("other", &other.url);
    let job = Job::new()
        .with("size: 6")
        .with("skip: {limit: 1}")
        .writers(&["table: {connection: db, name: target}", "table: {connection: other, name: target}"]);
    let manifest =
        |job: &Job| job.manifest().replace("connections: [", "connections: [{name: other, url: 'sqlite:unused'}, ");
    workspace.run(&manifest(&job)).exits(2).says("atLeastOnce");
    assert_eq!(workspace.run(&manifest(&job.with("delivery: atLeastOnce"))).exits(0).counts("copy"), [20, 19, 0, 1]);
    copy::assert_written_once(database, 19);
    copy::assert_written_once(&other, 19);
}

fn a_signal_stops_the_step_between_chunks_and_it_goes_on_from_there(database: &Database) {
    let workspace = copy::create(database, 20_000);
    let process = workspace.spawn(&Job::new().with("size: 2").manifest(), &[]);
    wait_until("a commit", || database.count("target") > 0);
    process.signal("TERM");
    let stopped = process.wait().exits(3);
    assert_eq!(stopped.counts("copy")[1], database.count("target"));
    assert_eq!(workspace.run(&Job::new().manifest()).exits(0).counts("copy"), [20_000, 20_000, 0, 0]);
    copy::assert_written_once(database, 20_000);
}

fn commits(workspace: &Workspace) -> i64 {
    workspace.own_repository().number("SELECT max(COMMIT_COUNT) FROM BATCH_STEP_EXECUTION")
}

#[test]
fn a_chunk_has_the_given_size_unless_its_rows_are_very_wide() {
    let database = Database::sqlite();
    let workspace = copy::create(&database, 95);
    workspace.run(&Job::new().with("size: 10").manifest()).exits(0);
    assert_eq!(commits(&workspace), 10);

    copy::reset(&database);
    database.execute("UPDATE source SET note = hex(zeroblob(100000))");
    let workspace = copy::workspace(&database);
    workspace.run(&Job::new().with("size: 1000").manifest()).exits(0);
    assert!(commits(&workspace) > 3, "19 MB of rows went into {} chunks", commits(&workspace));
    copy::assert_written_once(&database, 95);
}

#[test]
fn a_mistake_in_a_processor_shows_before_any_row_is_written() {
    let database = Database::sqlite();
    copy::create(&database, 5);
    let mistakes = [
        ("filter: amuont > 0", "amuont"),
        ("filter: amount + 1", "true or false"),
        ("select: 'id, note * 2 AS amount'", "processors[0]"),
        ("validate: {rule: 'id > 0', message: '${nothing}'}", "nothing"),
        ("lookup: {connection: db, query: 'SELECT 1 AS id'}", "has a column"),
    ];
    for (processor, message) in mistakes {
        let job = Job::new().with("skip: {limit: 100}").processors(&[processor]);
        assert_eq!(copy::workspace(&database).run(&job.manifest()).exits(1).says(message).counts("copy"), [0; 4]);
        copy::reset(&database);
    }
}
