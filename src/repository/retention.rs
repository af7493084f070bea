//! Purges the history of instances that are over.
//!
//! What stays is what keeps an instance from running again, and what other runs ask of it: its row, its last
//! execution's status and parameters, and its context. So do its open dead letters, as records that nobody has
//! dealt with. An instance that can be restarted is never touched.

use jiff::Timestamp;

use super::{
    Repository, Result,
    row::{json, time},
};
use crate::{db::Dialect, record::Value};

const INSTANCES: usize = 50;
/// No statement deletes more, so that none holds up a run.
const ROWS: usize = 500;

/// Tables with a `job_instance_id`, of which nothing stays.
const OF_INSTANCE: &[&str] =
    &["tranche_partition", "tranche_attempt", "tranche_journal", "tranche_log", "tranche_execution"];
/// Tables with a `job_execution_id`, in which the last execution stays. Those that refer to another come before it.
const OF_EXECUTION: &[&str] =
    &["tranche_definition", "BATCH_JOB_EXECUTION_CONTEXT", "BATCH_JOB_EXECUTION_PARAMS", "BATCH_JOB_EXECUTION"];

impl Repository {
    /// Purges a few instances that were over before `cutoff`, and counts them. It may be cut short at any point.
    pub async fn history_purge(&self, cutoff: Timestamp) -> Result<usize> {
        let over = "purged = 0 AND phase IN ('Completed', 'Abandoned') AND ended_at < ?";
        let instances = self
            .ids(&format!("job_instance_id FROM tranche_run WHERE {over} LIMIT {INSTANCES}"), &[time(cutoff)])
            .await?;
        if instances.is_empty() {
            return Ok(0);
        }
        let of_instances = among("job_instance_id", &instances);
        let executions =
            self.ids(&format!("JOB_EXECUTION_ID FROM BATCH_JOB_EXECUTION WHERE {of_instances}"), &instances).await?;
        let last = self.ids(&format!("job_execution_id FROM tranche_run WHERE {of_instances}"), &instances).await?;
        for executions in executions.chunks(ROWS) {
            self.delete_steps(executions).await?;
            let earlier: Vec<Value> = executions.iter().filter(|id| !last.contains(id)).cloned().collect();
            for table in OF_EXECUTION.iter().filter(|_| !earlier.is_empty()) {
                self.delete_gradually(table, &among("job_execution_id", &earlier), &earlier).await?;
            }
        }
        for table in OF_INSTANCE {
            self.delete_gradually(table, &of_instances, &instances).await?;
        }
        // A resolved letter goes with the replay that resolved it, which counts its letters if it is restarted.
        for (owner, state) in [("job_instance_id", "superseded"), ("replay_instance_id", "resolved")] {
            let spent = format!("{} AND state = '{state}'", among(owner, &instances));
            self.delete_gradually("tranche_dead_letter", &spent, &instances).await?;
        }
        for id in instances.iter().filter_map(Value::as_long) {
            self.shrink(id).await?;
        }
        Ok(instances.len())
    }

    pub(super) async fn delete_gradually(&self, table: &str, condition: &str, arguments: &[Value]) -> Result<()> {
        let session = self.pool.session().await?;
        let rows = format!("{table} WHERE {condition} LIMIT {ROWS}");
        let sql = match session.dialect() {
            Dialect::Postgres => format!("DELETE FROM {table} WHERE ctid = ANY (ARRAY(SELECT ctid FROM {rows}))"),
            Dialect::Sqlite => format!("DELETE FROM {table} WHERE rowid IN (SELECT rowid FROM {rows})"),
            Dialect::MySql | Dialect::MariaDb => format!("DELETE FROM {rows}"),
        };
        let sql = session.finish(Result::Ok(sql))?;
        while self.execute(&sql, arguments).await? > 0 {}
        Ok(())
    }

    async fn delete_steps(&self, executions: &[Value]) -> Result<()> {
        let of_executions = among("JOB_EXECUTION_ID", executions);
        let next = format!("STEP_EXECUTION_ID FROM BATCH_STEP_EXECUTION WHERE {of_executions} LIMIT {ROWS}");
        loop {
            let steps = self.ids(&next, executions).await?;
            if steps.is_empty() {
                return Ok(());
            }
            for table in ["BATCH_STEP_EXECUTION_CONTEXT", "BATCH_STEP_EXECUTION"] {
                self.execute(&format!("DELETE FROM {table} WHERE {}", among("STEP_EXECUTION_ID", &steps)), &steps)
                    .await?;
            }
        }
    }

    /// Drops the steps from the instance's two documents. The mark comes last, so that a purge is never half done.
    async fn shrink(&self, instance_id: i64) -> Result<()> {
        let Some(mut stored) = self.run_load(instance_id).await? else { return Ok(()) };
        let run = &mut stored.run;
        let mut definition = self.definition_load(run.execution.id).await?;
        (definition.spec, definition.pod_template) = Default::default();
        run.steps.clear();
        let sql = "UPDATE tranche_definition SET definition = ? WHERE job_execution_id = ?";
        self.execute(sql, &[json(&definition), run.execution.id.into()]).await?;
        let sql = "UPDATE tranche_run SET purged = 1, revision = revision + 1, state = ? WHERE job_instance_id = ? AND revision = ?";
        self.execute(sql, &[json(&*run), instance_id.into(), stored.revision.into()]).await.map(drop)
    }

    async fn ids(&self, selection: &str, arguments: &[Value]) -> Result<Vec<Value>> {
        let rows = self.fetch(&format!("SELECT {selection}"), arguments).await?;
        rows.into_iter().map(|mut row| Ok(row.long()?.into())).collect()
    }
}

fn among(column: &str, values: &[Value]) -> String {
    format!("{column} IN ({})", vec!["?"; values.len()].join(", "))
}
