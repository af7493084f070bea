//! A job named `copy` that copies `source` to `target` over the connection `db`, for tests to vary.
//! `target` has no unique key, so a row written twice shows. It refuses a negative amount.

use serde_json::Value;

use super::{Database, Workspace, settlement::numbers};

/// The lines of the job's chunk step, each in YAML's flow style.
#[derive(Clone)]
pub struct Job {
    name: String,
    partition: String,
    reader: String,
    writers: String,
    others: Vec<String>,
}

impl Default for Job {
    fn default() -> Job {
        Job {
            name: "copy".into(),
            partition: "null".into(),
            reader: "sql: {connection: db, query: SELECT * FROM source, key: [id]}".into(),
            writers: "table: {connection: db, name: target}".into(),
            others: Vec::new(),
        }
    }
}

impl Job {
    pub fn new() -> Job {
        Job::default()
    }

    /// Its step is still `copy`.
    pub fn named(self, name: &str) -> Job {
        Job { name: name.into(), ..self }
    }

    pub fn partitions(self, count: u32) -> Job {
        Job { partition: format!("{{range: {{column: id, gridSize: {count}}}}}"), ..self }
    }

    pub fn reader(self, reader: &str) -> Job {
        Job { reader: reader.into(), ..self }
    }

    pub fn processors(self, processors: &[&str]) -> Job {
        self.with(&format!("processors: [{}]", processors.join(", ")))
    }

    pub fn writers(self, writers: &[&str]) -> Job {
        Job { writers: writers.join(", "), ..self }
    }

    /// Adds a field to the chunk, such as `size: 10`.
    pub fn with(mut self, field: &str) -> Job {
        self.others.push(field.into());
        self
    }

    pub fn manifest(&self) -> String {
        let Job { name, partition, reader, writers, others } = self;
        let others = others.join(", ");
        let chunk = format!("{{reader: {{{reader}}}, writers: [{writers}], {others}}}");
        manifest(name, &format!("{{name: copy, partition: {partition}, chunk: {chunk}}}"))
    }
}

/// A job with the connection `db` and these steps, which are separated by commas.
pub fn manifest(name: &str, steps: &str) -> String {
    format!(
        "apiVersion: tranche.dev/v1alpha1\nkind: BatchJob\nmetadata: {{name: {name}}}\nspec:
  parameters: [{{name: day, type: date, value: '2026-01-31'}}]
  connections: [{{name: db, url: 'sqlite:unused'}}]
  steps: [{steps}]\n"
    )
}

/// Makes the tables, with the ids from 1 to `rows` in `source`.
pub fn create(database: &Database, rows: u64) -> Workspace {
    database.execute(&format!(
        "CREATE TABLE source (id bigint PRIMARY KEY, amount bigint, note text);
         CREATE TABLE target (id bigint, amount bigint CHECK (amount >= 0), note text);
         INSERT INTO source SELECT n, n * 10, 'plain' FROM {}",
        numbers(database.kind, rows)
    ));
    workspace(database)
}

pub fn workspace(database: &Database) -> Workspace {
    Workspace::new().connection("db", &database.url)
}

/// Forgets a run, so that one from a new workspace starts afresh.
pub fn reset(database: &Database) {
    database.execute("DELETE FROM target; DROP TABLE IF EXISTS tranche_checkpoint");
}

#[track_caller]
pub fn assert_written_once(database: &Database, rows: i64) {
    assert_eq!(database.text("SELECT count(*), count(DISTINCT id) FROM target"), format!("{rows}|{rows}"));
}

/// The unresolved dead letters of a job in the workspace's own repository.
#[track_caller]
pub fn dead_letters(workspace: &Workspace, job: &str) -> Vec<Value> {
    let arguments = ["dead-letters", job, "-o", "json", "--repository", "sqlite:.tranche/repository.db"];
    workspace.tranche(&arguments).exits(0).status.as_array().unwrap().clone()
}

/// The ids in the dead letters of `copy`, in order.
#[track_caller]
pub fn dead_ids(workspace: &Workspace) -> Vec<i64> {
    let mut ids: Vec<i64> =
        dead_letters(workspace, "copy").iter().map(|it| it["item"]["id"].as_i64().unwrap()).collect();
    ids.sort_unstable();
    ids
}
