//! The step executions that Spring Batch itself writes, for `protocol: springBatch`.
//!
//! Spring commits a chunk on condition that the row's VERSION is the one it knows. So the row is left alone while its
//! JVM works, and raising VERSION cuts that JVM off.

use super::{Repository, RepositoryError, Result, Row, Save, attempts, row::count, spring::context_columns};
use crate::{
    db::Connection,
    plan::{Serial, SpringRow},
    protocol::{Counts, Partition},
    record::Value,
};

impl Repository {
    pub async fn step_execution_find(&self, instance_id: i64, serial: Serial) -> Result<i64> {
        let sql = "SELECT step_execution_id FROM tranche_attempt WHERE job_instance_id = ? AND serial_number = ?";
        self.fetch_one(sql, &[instance_id.into(), count(serial)]).await?.ok_or_else(missing)?.long()
    }

    /// Reads an attempt's row, after trying to fence it if asked to.
    pub async fn spring_row_load(&self, instance_id: i64, serial: Serial, fence: bool) -> Result<SpringRow> {
        let id = self.step_execution_find(instance_id, serial).await?;
        let is_final = fence && self.step_execution_fence(id).await?;
        let sql = "SELECT STATUS, EXIT_CODE, EXIT_MESSAGE, READ_COUNT, WRITE_COUNT, FILTER_COUNT, READ_SKIP_COUNT, \
                   PROCESS_SKIP_COUNT, WRITE_SKIP_COUNT, COMMIT_COUNT, ROLLBACK_COUNT \
                   FROM BATCH_STEP_EXECUTION WHERE STEP_EXECUTION_ID = ?";
        let mut row = self.fetch_one(sql, &[id.into()]).await?.ok_or_else(missing)?;
        let [status, exit_code, exit_message] = [(); 3].map(|()| row.optional_text().unwrap_or_default());
        let [read, written, filtered, read_skips, process_skips, write_skips, commits, rollbacks] =
            [(); 8].map(|()| row.optional_long().unwrap_or(0).unsigned_abs());
        let counts = Counts { read, written, filtered, read_skips, process_skips, write_skips, commits, rollbacks };
        Ok(SpringRow { status, exit_code, exit_message, counts, is_final })
    }

    /// False while a JVM has the row locked: one that froze in mid-commit must not hold the operator up with it.
    async fn step_execution_fence(&self, id: i64) -> Result<bool> {
        let mut session = self.pool.session().await?;
        let fence = async {
            session.begin().await?;
            let sql = "SELECT 1 FROM BATCH_STEP_EXECUTION WHERE STEP_EXECUTION_ID = ? FOR UPDATE SKIP LOCKED";
            let is_free = !session.fetch(sql, &[id.into()]).await?.is_empty();
            if is_free {
                // A JVM that has yet to load the row will see the new VERSION, and must be turned away by the status.
                let sql = "UPDATE BATCH_STEP_EXECUTION SET VERSION = VERSION + 1, \
                           STATUS = CASE STATUS WHEN 'STARTING' THEN 'STOPPING' ELSE STATUS END \
                           WHERE STEP_EXECUTION_ID = ?";
                session.execute(sql, &[id.into()]).await?;
            }
            session.commit().await?;
            Ok(is_free)
        };
        let is_fenced = fence.await;
        session.finish(is_fenced)
    }
}

fn missing() -> RepositoryError {
    RepositoryError::Unusable("the step execution of a running attempt has been deleted".to_owned())
}

/// Gives a new attempt its predecessor's context, which is Spring's checkpoint, or else the partition's values.
pub(super) async fn give_context(
    connection: &mut Connection,
    save: &Save<'_>,
    serial: Serial,
    (step, partition): (&str, u32),
    predecessor: Option<Serial>,
) -> Result<()> {
    let mut arguments: Vec<Value> = match predecessor {
        Some(predecessor) => {
            let id = attempts::ids(connection, save, predecessor).await?.own;
            let sql = "SELECT SHORT_CONTEXT, SERIALIZED_CONTEXT FROM BATCH_STEP_EXECUTION_CONTEXT WHERE STEP_EXECUTION_ID = ?";
            connection.fetch(sql, &[id.into()]).await?.pop().ok_or_else(missing)?
        }
        None => {
            let sql =
                "SELECT plan FROM tranche_partition WHERE job_instance_id = ? AND step = ? AND partition_index = ?";
            let plan = connection.fetch(sql, &[save.run.instance_id.into(), step.into(), partition.into()]).await?;
            context_columns(&Row::from(plan.concat()).json::<Partition>()?.values).into()
        }
    };
    arguments.push(attempts::ids(connection, save, serial).await?.own.into());
    let sql =
        "UPDATE BATCH_STEP_EXECUTION_CONTEXT SET SHORT_CONTEXT = ?, SERIALIZED_CONTEXT = ? WHERE STEP_EXECUTION_ID = ?";
    connection.execute(sql, &arguments).await?;
    Ok(())
}
