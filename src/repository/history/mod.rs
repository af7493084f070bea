//! What people ask of the repository. Each answer is bounded in size, and has only what is in the namespace asked for.

mod backlog;
mod executions;
mod jobs;
mod journal;
mod logs;
mod run;
mod timeline;

pub use executions::{ExecutionFilter, ListedExecution, PAGE_LIMIT};
pub use jobs::{CalendarDay, ListedJob};
pub use journal::{JournalFilter, ListedAction};
pub use logs::KeptLog;
pub use run::{GraphStep, RunDetail};
pub use timeline::{Bar, Lane, StepTimeline};

use super::{Result, Save, row::insert};
use crate::{
    db::{Connection, Dialect},
    record::Value,
};

/// Lists an execution that has just begun.
pub(super) async fn index(connection: &mut Connection, save: &Save<'_>) -> Result<()> {
    let Save { definition, run, .. } = save;
    let (namespace, job) = (Value::from(&definition.namespace), Value::from(&definition.name));
    let sql = unless_present(connection, "tranche_job (namespace, job) VALUES (?, ?)", "job");
    connection.execute(&sql, &[namespace.clone(), job.clone()]).await?;
    let row = [
        run.execution.id.into(),
        run.instance_id.into(),
        namespace,
        job,
        (!run.owner.is_local).then_some(&run.owner.name).into(),
        definition.date().to_string().into(),
    ];
    let target = "tranche_execution (job_execution_id, job_instance_id, namespace, job, run_name, slot_date)";
    Ok(insert(connection, target, &[row]).await?)
}

/// An INSERT that leaves a row with the same key as it is.
fn unless_present(connection: &Connection, insertion: &str, key_column: &str) -> String {
    match connection.dialect() {
        Dialect::Postgres | Dialect::Sqlite => format!("INSERT INTO {insertion} ON CONFLICT DO NOTHING"),
        Dialect::MySql | Dialect::MariaDb => {
            format!("INSERT INTO {insertion} ON DUPLICATE KEY UPDATE {key_column} = {key_column}")
        }
    }
}

/// A WHERE clause of the conditions whose value is not NULL, and its arguments.
fn given<const COUNT: usize>(conditions: [(&str, Value); COUNT]) -> (String, Vec<Value>) {
    let (conditions, arguments): (Vec<&str>, Vec<Value>) =
        conditions.into_iter().filter(|(_, value)| !value.is_null()).unzip();
    (format!("WHERE {}", [&["1 = 1"], &conditions[..]].concat().join(" AND ")), arguments)
}
