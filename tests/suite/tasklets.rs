//! The `sql` step, and `check` and `wait` with a query.

use crate::support::{
    Cut, Database, Proxy, Workspace,
    copy::{self, manifest},
    wait_until,
};

crate::on_every_database!(
    statements_commit_together_and_export_the_last_row,
    a_check_sees_the_columns_of_its_query,
    a_wait_ends_when_its_query_gives_a_true_row,
);
crate::on_every_server!(statements_run_once_when_the_answer_to_their_commit_is_lost);
crate::on_databases!([mysql: MySql, mariadb: MariaDb], a_statement_that_commits_by_itself_needs_at_least_once);
crate::on_databases!([postgres: Postgres], a_stop_ends_a_running_statement_and_undoes_the_step);

fn sql(name: &str, statements: &[&str], more: &str) -> String {
    format!("{{name: {name}, sql: {{connection: db, statements: {statements:?}, {more}}}}}")
}

fn statements_commit_together_and_export_the_last_row(database: &Database) {
    let workspace = copy::create(database, 5);
    let job = |second, last| {
        let fill = sql("fill", &["INSERT INTO target SELECT * FROM source", second, last], "export: true");
        manifest(
            "tasks",
            &format!("{fill}, {}", sql("use", &["INSERT INTO target (id) VALUES (:context.top + 1)"], "")),
        )
    };
    let (good, top) = ("DELETE FROM target WHERE id = 1", "SELECT max(id) AS top FROM target");
    workspace.run(&job("UPDATE target SET amount = -1", top)).exits(1).says("statement 2: ");
    workspace.run(&job(good, "SELECT id AS top FROM target")).exits(1).says("gave several");
    assert_eq!(database.count("target"), 0);
    assert_eq!(workspace.run(&job(good, top)).exits(0).counts("fill"), [6, 6, 0, 0]);
    assert_eq!(database.lines("SELECT id FROM target ORDER BY id"), ["2", "3", "4", "5", "6"]);
}

fn statements_run_once_when_the_answer_to_their_commit_is_lost(database: &Database) {
    copy::create(database, 5);
    // Which commit is the step's own depends on how many the checkpoint takes, so each is cut in turn.
    for passing in 0..2 {
        copy::reset(database);
        let proxy = Proxy::to(database);
        proxy.cut_commit(passing, Cut::AfterServer);
        let fill = sql("fill", &["INSERT INTO target SELECT * FROM source", "SELECT 7 AS seven"], "export: true");
        let job = manifest("tasks", &format!("{fill}, {{name: exported, check: {{rule: ':context.seven = 7'}}}}"));
        assert_eq!(Workspace::new().connection("db", &proxy.url).run(&job).exits(0).counts("fill"), [5, 5, 0, 0]);
        assert_eq!(proxy.cuts(), 1);
        copy::assert_written_once(database, 5);
    }
}

/// C5: on MySQL, TRUNCATE commits in the middle of the step.
fn a_statement_that_commits_by_itself_needs_at_least_once(database: &Database) {
    let workspace = copy::create(database, 5);
    let statements = ["DELETE FROM source WHERE id = 1", "TRUNCATE target", "INSERT INTO target SELECT * FROM source"];
    let job = |more| manifest("tasks", &sql("fill", &statements, more));
    workspace.run(&job("")).exits(1).says("statement 2 ").says("delivery: atLeastOnce");
    assert_eq!(database.count("source"), 5);
    workspace.run(&job("delivery: atLeastOnce")).exits(0);
    copy::assert_written_once(database, 4);
}

fn a_stop_ends_a_running_statement_and_undoes_the_step(database: &Database) {
    let workspace = copy::create(database, 5);
    let step = sql("fill", &["INSERT INTO target SELECT * FROM source", "SELECT pg_sleep(600)"], "");
    let process = workspace.spawn(&manifest("tasks", &step), &[]);
    let sleeping = || database.count("pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'");
    wait_until("the statement", || sleeping() == 1);
    process.signal("TERM");
    process.wait().exits(3);
    assert_eq!((sleeping(), database.count("target")), (0, 0));
}

fn a_check_sees_the_columns_of_its_query(database: &Database) {
    let workspace = copy::create(database, 5);
    let job = |fields| {
        let query = "SELECT count(*) AS found FROM source";
        manifest("tasks", &format!("{{name: enough, check: {{connection: db, query: '{query}', {fields}}}}}"))
    };
    workspace.run(&job("rule: found > 5, message: 'only ${found} on ${day}'")).exits(1).says("only 5 on 2026-01-31");
    workspace.run(&job("rule: found > 5")).exits(1).says("found > 5 (found=5)");
    workspace.run(&job("rule: found = 5")).exits(0);
}

fn a_wait_ends_when_its_query_gives_a_true_row(database: &Database) {
    let workspace = copy::create(database, 5);
    let wait = "{name: ready, wait: {every: 50ms, sql: {connection: db, query: SELECT count(*) FROM target}}}";
    let job = |timeout| manifest("tasks", &wait.replace("name: ready", &format!("name: ready, timeout: {timeout}")));
    workspace.run(&job("1s")).exits(1).says("timeout");
    let process = workspace.spawn(&job("1h"), &[]);
    database.execute("INSERT INTO target (id) VALUES (1)");
    process.wait().exits(0);
}
