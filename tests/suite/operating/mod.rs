//! What people who operate jobs use, as far as that needs no cluster.

mod commands;
mod dashboard;
mod history;
mod integrations;

use crate::support::{Database, Workspace, copy};

/// What must show as text, wherever it comes from.
const MARKUP: &str = "<img src=x onerror=alert(1)><script>alert(2)</script>";

/// Of 100 records in two partitions, it skips 7, whose note is markup, and fails at 80, whose amount is negative.
fn troubled_job() -> String {
    let refuse = "{validate: {rule: \"note = 'plain'\", message: 'odd note ${note}'}}";
    let job = copy::Job::new().partitions(2).processors(&[refuse]);
    job.with("size: 10").with("skip: {limit: 5, errors: [validation]}").manifest()
}

fn troubled_data(database: &Database) -> Workspace {
    let workspace = copy::create(database, 100);
    database.execute(&format!("UPDATE source SET note = '{MARKUP}' WHERE id = 7"));
    database.execute("UPDATE source SET amount = -1 WHERE id = 80");
    workspace
}

fn mend(database: &Database) {
    database.execute("UPDATE source SET amount = 1 WHERE id = 80");
}
