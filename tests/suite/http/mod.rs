//! HTTP steps, processors and writers, against a real server.

mod batches;
mod delivery;
mod errors;
mod examples;
mod requests;
mod validation;

use serde_json::Value;

use crate::support::{
    Database, Outcome, Process, Workspace,
    copy::{self, Job},
    web::Web,
};

const TOKEN: &str = "s3cr3t-t0ken";
const TOKEN_HEADER: &str = "headers: [{name: Authorization, valueFrom: {secretKeyRef: {name: api-key, key: token}}}]";

fn source(rows: u64) -> (Database, Workspace) {
    let database = Database::sqlite();
    let workspace = copy::create(&database, rows);
    (database, workspace)
}

/// A writer or a processor that calls `path` on the server.
fn call(web: &Web, path: &str, fields: &str) -> String {
    format!("http: {{url: '{}{path}', {fields}}}", web.url)
}

fn job() -> Job {
    Job::new().with("delivery: atLeastOnce")
}

/// A job whose only writer posts each record.
fn posting(web: &Web, fields: &str) -> Job {
    job().writers(&[&call(web, "/", fields)])
}

/// Runs a job with the Secret of [`TOKEN_HEADER`], and all logging on.
fn run_with_token(workspace: &Workspace, database: &Database, job: &Job) -> Outcome {
    workspace.write("job.yaml", job.manifest());
    let connection = format!("db={}", database.url);
    let mut command = workspace.command(&["run", "job.yaml", "-o", "json", "--connection", &connection]);
    command.env("TRANCHE_SECRET_API_KEY_TOKEN", format!("Bearer {TOKEN}\n")).env("TRANCHE_LOG", "trace");
    Process::start(&mut command).wait()
}

/// Each dead letter as `ID CLASS`, in order.
fn skipped(workspace: &Workspace) -> Vec<String> {
    let describe = |letter: &Value| format!("{} {}", letter["item"]["id"], letter["class"].as_str().unwrap());
    let mut letters: Vec<String> = copy::dead_letters(workspace, "copy").iter().map(describe).collect();
    letters.sort();
    letters
}
