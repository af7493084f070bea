//! The conformance suite of the SQL connectors. A test runs on every database that has what it is about.

mod checkpoints;
mod connections;
mod partitions;
mod reading;
mod reuse;
mod types;
mod writing;

use crate::support::copy::Job;
use crate::support::{Database, Kind, Workspace, settlement};

/// A job that reads this query by this key.
fn reading(query: &str, key: &str) -> Job {
    reading_with(query, &format!("key: [{key}]"))
}

fn reading_with(query: &str, fields: &str) -> Job {
    Job::new().reader(&format!("sql: {{connection: db, query: {}, {fields}}}", serde_json::json!(query)))
}

fn is_mysql(database: &Database) -> bool {
    matches!(database.kind, Kind::MySql | Kind::MariaDb)
}

crate::on_every_database!(the_settlement_is_right_to_the_cent);

fn the_settlement_is_right_to_the_cent(database: &Database) {
    settle(database, database);
}

#[test]
fn the_settlement_is_right_from_mysql_to_postgres() {
    if let (Some(source), Some(target)) = (Database::fresh(Kind::MySql), Database::fresh(Kind::Postgres)) {
        settlement::create(&target, 0);
        settle(&source, &target);
    }
}

fn settle(source: &Database, target: &Database) {
    settlement::create(source, 100_000);
    let manifest = settlement::MANIFEST
        .replace("table: {connection: shop", "table: {connection: books")
        .replace("  connections:\n", "  connections:\n    - {name: books, url: 'sqlite:unused'}\n");
    let outcome =
        Workspace::new().connection("shop", &source.url).connection("books", &target.url).run(&manifest).exits(0);
    assert_eq!(outcome.counts("settle"), [70_000, 70_000, 0, 0]);
    assert_eq!(outcome.step("settle")["partitions"]["completed"], 8);
    let totals = settlement::totals(target);
    assert_eq!((totals.rows, totals.net_cents), (70_000, 34_050_658_157));
}
