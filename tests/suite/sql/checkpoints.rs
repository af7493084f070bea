//! The checkpoint beside the data: who may go on from it, and what it takes to keep it true.

use super::connections::User;
use super::is_mysql;
use crate::support::copy::{self, Job, assert_written_once};
use crate::support::{Database, Kind, Process, Session, Workspace, wait_until};

crate::on_every_database!(
    a_lost_repository_goes_on_from_the_checkpoints_of_the_same_plan_only,
    checkpoints_are_not_adopted_beside_an_empty_target,
    a_restart_stops_when_the_target_has_lost_a_finished_step,
    workers_that_race_to_create_the_named_checkpoint_table_all_succeed,
);
crate::on_every_server!(
    a_frozen_predecessor_that_holds_locks_is_cut_off,
    a_predecessor_that_may_not_be_ended_is_named,
    a_deleted_checkpoint_is_never_recreated_by_a_commit,
    a_user_who_may_not_create_the_checkpoint_table_is_given_its_definition,
    a_table_that_would_not_commit_with_the_checkpoint_is_refused,
);
crate::on_databases!([postgres: Postgres], commits_are_synchronous_whatever_the_default);

fn in_hundreds() -> String {
    Job::new().with("size: 100").manifest()
}

/// Starts a copy of 500 rows, and returns once it waits in its third chunk for the returned session's lock.
fn start_and_block(database: &Database) -> (Workspace, Process, Session) {
    let workspace = copy::create(database, 500);
    database.execute("CREATE UNIQUE INDEX once ON target (id)");
    let blocker = database.session();
    blocker.execute("BEGIN; INSERT INTO target (id) VALUES (250)");
    let process = workspace.spawn(&in_hundreds(), &[]);
    let writing = match database.kind {
        Kind::Postgres => {
            "pg_stat_activity WHERE datname = current_database() AND query LIKE 'COPY%' AND wait_event_type = 'Lock'"
        }
        _ => "information_schema.processlist WHERE db = DATABASE() AND info LIKE 'INSERT INTO `target`%'",
    };
    wait_until("the third chunk to wait", || database.count("target") == 200 && database.count(writing) == 1);
    (workspace, process, blocker)
}

/// C2: no timeout of the server ends a frozen session.
fn a_frozen_predecessor_that_holds_locks_is_cut_off(database: &Database) {
    let (_workspace, frozen, blocker) = start_and_block(database);
    frozen.signal("STOP");
    blocker.execute("ROLLBACK");
    assert_eq!(copy::workspace(database).run(&in_hundreds()).exits(0).counts("copy"), [500, 500, 0, 0]);
    frozen.signal("CONT");
    frozen.wait();
    assert_written_once(database, 500);
}

/// C2: no timeout of the server ends a frozen session.
fn a_predecessor_that_may_not_be_ended_is_named(database: &Database) {
    let (_workspace, _running, _blocker) = start_and_block(database);
    let user = User::create(database);
    user.grant(&["source", "target", "tranche_checkpoint"]);
    user.workspace().run(&in_hundreds()).exits(1).says("of an earlier worker still holds this partition");
}

/// C8: a late worker must not start from zero.
fn a_deleted_checkpoint_is_never_recreated_by_a_commit(database: &Database) {
    let (workspace, late, blocker) = start_and_block(database);
    database.execute("DELETE FROM tranche_checkpoint");
    blocker.execute("ROLLBACK");
    late.wait().exits(1).says("has been deleted");
    assert_eq!(database.count("tranche_checkpoint WHERE sequence_number > 0"), 0);
    workspace.run(&in_hundreds()).exits(1).says("2 were reported");
    assert_written_once(database, 200);
}

/// The statement at the end of a failure's message.
fn advised(workspace: &Workspace, manifest: &str, start: &str, end: &str) -> String {
    let outcome = workspace.run(manifest).exits(1);
    let message = outcome.status["failures"][0]["message"].as_str().unwrap();
    let statement = &message[message.find(start).unwrap_or_else(|| panic!("no {start} in: {message}"))..];
    statement[..statement.rfind(end).unwrap() + end.len()].to_owned()
}

/// C6: a new repository must not write everything again, nor skip it.
fn a_lost_repository_goes_on_from_the_checkpoints_of_the_same_plan_only(database: &Database) {
    let in_parts = |parts| Job::new().with("size: 10").partitions(parts).manifest();
    let first = copy::create(database, 100);
    database.execute("UPDATE source SET amount = -1 WHERE id = 35");
    first.run(&in_parts(2)).exits(1);
    database.execute("UPDATE source SET amount = 1 WHERE id = 35");
    let written = database.count("target");

    copy::workspace(database).run(&in_parts(3)).exits(1).says("partitioned differently");
    assert_eq!(database.count("target"), written);
    assert_eq!(copy::workspace(database).run(&in_parts(2)).exits(0).counts("copy"), [100, 100, 0, 0]);
    assert_written_once(database, 100);
}

/// C6: a new repository must not write everything again, nor skip it.
fn checkpoints_are_not_adopted_beside_an_empty_target(database: &Database) {
    copy::create(database, 10).run(&in_hundreds()).exits(0);
    database.execute("DELETE FROM target");
    let workspace = copy::workspace(database);
    database.execute(&advised(&workspace, &in_hundreds(), "DELETE FROM", "'copy'"));
    workspace.run(&in_hundreds()).exits(0);
    assert_written_once(database, 10);
}

/// C7: a restored target is behind what was reported.
fn a_restart_stops_when_the_target_has_lost_a_finished_step(database: &Database) {
    let workspace = copy::create(database, 0);
    let steps = "{name: first, sql: {connection: db, statements: ['INSERT INTO target (id) VALUES (1)']}},
                 {name: second, sql: {connection: db, statements: ['DELETE FROM later']}}";
    workspace.run(&copy::manifest("two", steps)).exits(1);
    database.execute("DELETE FROM target; DELETE FROM tranche_checkpoint; CREATE TABLE later (id int)");
    workspace.run(&copy::manifest("two", steps)).exits(1).says("restored from a backup");
}

/// C3: `CREATE TABLE IF NOT EXISTS` fails in a race, and without the right to create.
fn workers_that_race_to_create_the_named_checkpoint_table_all_succeed(database: &Database) {
    let manifest = Job::new().partitions(8).manifest().replace("name: db,", "name: db, checkpointTable: marks,");
    copy::create(database, 80).run(&manifest).exits(0);
    assert_eq!(database.count("marks WHERE done AND epoch = 1"), 8);
    assert!(database.try_query("SELECT 1 FROM tranche_checkpoint").is_err());
}

/// C3: `CREATE TABLE IF NOT EXISTS` fails in a race, and without the right to create.
fn a_user_who_may_not_create_the_checkpoint_table_is_given_its_definition(database: &Database) {
    copy::create(database, 10);
    let user = User::create(database);
    user.grant(&["source", "target"]);
    let workspace = user.workspace();
    database.execute(&advised(
        &workspace,
        &in_hundreds(),
        "CREATE TABLE",
        if is_mysql(database) { "_bin" } else { "))" },
    ));
    user.grant(&["tranche_checkpoint"]);
    workspace.run(&in_hundreds()).exits(0);
    assert_written_once(database, 10);
}

/// C4: rows must survive, or roll back, together with their checkpoint.
fn a_table_that_would_not_commit_with_the_checkpoint_is_refused(database: &Database) {
    let workspace = copy::create(database, 10);
    let (change, reason) =
        if is_mysql(database) { ("ENGINE = MyISAM", "MyISAM") } else { ("SET UNLOGGED", "UNLOGGED") };
    database.execute(&format!("ALTER TABLE target {change}"));
    workspace.run(&in_hundreds()).exits(1).says(reason);
    assert_eq!(database.count("target"), 0);
    workspace.run(&Job::new().with("delivery: atLeastOnce").manifest()).exits(0);
    // The table's own key is too long for MyISAM.
    database.execute("CREATE TABLE marks AS SELECT * FROM tranche_checkpoint; DROP TABLE tranche_checkpoint");
    database.execute(&format!("ALTER TABLE marks {change}; ALTER TABLE marks RENAME TO tranche_checkpoint"));
    workspace.run(&Job::new().named("other").manifest()).exits(1).says("the checkpoint table").says(reason);
}

/// C4: rows must survive, or roll back, together with their checkpoint.
fn commits_are_synchronous_whatever_the_default(database: &Database) {
    let workspace = copy::create(database, 3);
    database.execute(&format!(
        "ALTER DATABASE {} SET synchronous_commit = off; ALTER TABLE target ADD mode text DEFAULT current_setting('synchronous_commit')",
        database.text("SELECT current_database()")
    ));
    workspace.run(&in_hundreds()).exits(0);
    assert_eq!(database.lines("SELECT DISTINCT mode FROM target"), ["on"]);
}
