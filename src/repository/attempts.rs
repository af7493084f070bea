//! Attempts, and the step executions that show them to Spring Batch's tools.
//!
//! An attempt's row counts what that attempt committed. A partitioned step's own row, the manager, sums the rows
//! of its partitions in the same job execution.

use super::{
    Result, Row, Save, Sequence,
    row::{count, insert, prose, time},
    sequences::next_id,
    spring::{TEXT_LIMIT, context_columns},
};
use crate::{
    api::{Step, shorten},
    db::Connection,
    expr::Variables,
    plan::{Ending, NAME_LIMIT, Opened, Serial, partition_name},
    protocol::{Counts, Task},
    record::Value,
};

const THIS_ATTEMPT: &str = "WHERE job_instance_id = ? AND serial_number = ?";

pub(super) struct StepExecutionIds {
    pub own: Option<i64>,
    manager: Option<i64>,
    /// `own`, unless Spring Batch writes that row.
    ours: Option<i64>,
}

pub(super) async fn ids(connection: &mut Connection, save: &Save<'_>, serial: Serial) -> Result<StepExecutionIds> {
    let sql = format!("SELECT step_execution_id, manager_id, step FROM tranche_attempt {THIS_ATTEMPT}");
    let mut row = Row::from(connection.fetch(&sql, &[save.run.instance_id.into(), count(serial)]).await?.concat());
    let (own, manager) = (row.optional_long(), row.optional_long());
    let step = row.optional_text().and_then(|name| save.definition.spec.step(&name));
    Ok(StepExecutionIds { own, manager, ours: own.filter(|_| !step.is_some_and(Step::is_spring_batch)) })
}

pub(super) async fn open(connection: &mut Connection, save: &Save<'_>, opened: &Opened) -> Result<()> {
    let (task, own) = match opened.task {
        None => ("step", Some(open_step_execution(connection, save, opened).await?)),
        Some(Task::Work) => ("work", Some(open_step_execution(connection, save, opened).await?)),
        Some(Task::Partition) => ("partition", None),
        Some(Task::Settle) => ("settle", None),
        Some(Task::Publish) => ("publish", None),
    };
    let manager = match opened.manager {
        Some(serial) => ids(connection, save, serial).await?.own,
        None => None,
    };
    let target = "tranche_attempt (job_instance_id, serial_number, job_execution_id, step_execution_id, manager_id, \
                  step, partition_index, task, opened_at)";
    let row = [
        save.run.instance_id.into(),
        count(opened.serial),
        save.run.execution.id.into(),
        own.into(),
        manager.into(),
        (&opened.step).into(),
        opened.partition.into(),
        task.into(),
        time(save.now),
    ];
    Ok(insert(connection, target, &[row]).await?)
}

async fn open_step_execution(connection: &mut Connection, save: &Save<'_>, opened: &Opened) -> Result<i64> {
    let id = next_id(connection, Sequence::StepExecution).await?;
    let suffix = opened.partition.map(|index| format!(":{}", partition_name(index))).unwrap_or_default();
    let name = shorten(&opened.step, NAME_LIMIT - suffix.len()) + &suffix;
    let (status, started) = if opened.task.is_some() { ("STARTING", Value::Null) } else { ("STARTED", time(save.now)) };
    let sql = "INSERT INTO BATCH_STEP_EXECUTION (STEP_EXECUTION_ID, STEP_NAME, JOB_EXECUTION_ID, CREATE_TIME, START_TIME, \
               STATUS, LAST_UPDATED, VERSION, EXIT_CODE, EXIT_MESSAGE, COMMIT_COUNT, READ_COUNT, FILTER_COUNT, WRITE_COUNT, \
               READ_SKIP_COUNT, WRITE_SKIP_COUNT, PROCESS_SKIP_COUNT, ROLLBACK_COUNT) \
               VALUES (?, ?, ?, ?, ?, ?, ?, 0, 'EXECUTING', '', 0, 0, 0, 0, 0, 0, 0, 0)";
    let (execution, now) = (save.run.execution.id.into(), time(save.now));
    connection.execute(sql, &[id.into(), name.into(), execution, now.clone(), started, status.into(), now]).await?;
    let [short, whole] = context_columns(&Variables::new());
    let target = "BATCH_STEP_EXECUTION_CONTEXT (STEP_EXECUTION_ID, SHORT_CONTEXT, SERIALIZED_CONTEXT)";
    insert(connection, target, &[[id.into(), short, whole]]).await?;
    Ok(id)
}

pub(super) async fn claim(connection: &mut Connection, save: &Save<'_>, serial: Serial, pod: &str) -> Result<()> {
    let sql = format!("UPDATE tranche_attempt SET pod = ?, claimed_at = ? {THIS_ATTEMPT}");
    let pod = Some(pod).filter(|name| !name.is_empty()).into();
    connection.execute(&sql, &[pod, time(save.now), save.run.instance_id.into(), count(serial)]).await?;
    let Some(id) = ids(connection, save, serial).await?.ours else { return Ok(()) };
    let sql = "UPDATE BATCH_STEP_EXECUTION SET VERSION = VERSION + 1, STATUS = 'STARTED', START_TIME = ?, LAST_UPDATED = ? \
               WHERE STEP_EXECUTION_ID = ?";
    connection.execute(sql, &[time(save.now), time(save.now), id.into()]).await?;
    Ok(())
}

pub(super) async fn credit(
    connection: &mut Connection,
    save: &Save<'_>,
    serial: Serial,
    counts: &Counts,
) -> Result<()> {
    let StepExecutionIds { ours, manager, .. } = ids(connection, save, serial).await?;
    let Some(first) = ours.or(manager) else { return Ok(()) };
    let sql = "UPDATE BATCH_STEP_EXECUTION SET VERSION = VERSION + 1, COMMIT_COUNT = COMMIT_COUNT + ?, \
               READ_COUNT = READ_COUNT + ?, FILTER_COUNT = FILTER_COUNT + ?, WRITE_COUNT = WRITE_COUNT + ?, \
               READ_SKIP_COUNT = READ_SKIP_COUNT + ?, WRITE_SKIP_COUNT = WRITE_SKIP_COUNT + ?, \
               PROCESS_SKIP_COUNT = PROCESS_SKIP_COUNT + ?, ROLLBACK_COUNT = ROLLBACK_COUNT + ?, LAST_UPDATED = ? \
               WHERE STEP_EXECUTION_ID IN (?, ?)";
    let Counts { commits, read, filtered, written, read_skips, write_skips, process_skips, rollbacks } = *counts;
    let mut arguments =
        [commits, read, filtered, written, read_skips, write_skips, process_skips, rollbacks].map(count).to_vec();
    arguments.extend([time(save.now), first.into(), manager.unwrap_or(first).into()]);
    connection.execute(sql, &arguments).await?;
    Ok(())
}

pub(super) async fn close(
    connection: &mut Connection,
    save: &Save<'_>,
    serial: Serial,
    ending: Ending,
    exit_code: &str,
    message: &str,
) -> Result<()> {
    let (now, status, message) = (time(save.now), Value::from(ending.code()), prose(message, TEXT_LIMIT));
    let sql = format!("UPDATE tranche_attempt SET closed_at = ?, ending = ?, message = ? {THIS_ATTEMPT}");
    connection
        .execute(&sql, &[now.clone(), status.clone(), message.clone(), save.run.instance_id.into(), count(serial)])
        .await?;
    let Some(id) = ids(connection, save, serial).await?.own else { return Ok(()) };
    let sql = "UPDATE BATCH_STEP_EXECUTION SET VERSION = VERSION + 1, STATUS = ?, EXIT_CODE = ?, EXIT_MESSAGE = ?, \
               END_TIME = ?, LAST_UPDATED = ? WHERE STEP_EXECUTION_ID = ? AND STATUS <> ?";
    // A row that Spring Batch has closed keeps its own exit message.
    connection.execute(sql, &[status.clone(), exit_code.into(), message, now.clone(), now, id.into(), status]).await?;
    Ok(())
}
