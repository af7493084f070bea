//! With `reusePods`, a worker keeps its sessions from one partition for the next.

use crate::support::Database;
use crate::support::Kind::Postgres;
use crate::support::copy::{self, Job, manifest};

crate::on_every_server!(one_session_writes_many_partitions_and_holds_only_the_lock_of_the_last);

fn one_session_writes_many_partitions_and_holds_only_the_lock_of_the_last(database: &Database) {
    let workspace = copy::create(database, 100);
    let (session, locks) = match database.kind {
        Postgres => (
            "pg_backend_pid()",
            "(SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid())",
        ),
        _ => ("CONNECTION_ID()", "RELEASE_ALL_LOCKS()"),
    };
    let writer = format!("sql: {{connection: db, statement: \"INSERT INTO target VALUES (:id, {session}, {locks})\"}}");
    let job = Job::new().partitions(10).writers(&[&writer]).manifest();
    workspace.run(&job.replace("gridSize: 10}", "gridSize: 10}, parallelism: 1, reusePods: true")).exits(0);
    copy::assert_written_once(database, 100);
    assert_eq!(database.text("SELECT count(DISTINCT amount), max(note) FROM target"), "1|1");
}

#[test]
fn what_a_statement_leaves_in_its_session_does_not_reach_the_next_partition() {
    let Some(database) = Database::fresh(Postgres) else { return };
    let step = "{name: each, partition: {values: [{k: 1}, {k: 2}], parallelism: 1, reusePods: true}, sql: {connection: db, \
        statements: ['CREATE TEMPORARY TABLE scratch (k int)', 'INSERT INTO target (id) VALUES (:partition.k)']}}";
    copy::create(&database, 0).run(&manifest("each", step)).exits(0);
    copy::assert_written_once(&database, 2);
}
