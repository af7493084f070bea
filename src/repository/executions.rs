//! Job executions, with their parameters, contexts and frozen definitions.

use super::{
    Repository, Result, Row, Save, history,
    row::{insert, json, prose, time},
    spring::{TEXT_LIMIT, context_columns, java_class, java_text, status},
};
use crate::{db::Connection, plan::Definition};

impl Repository {
    pub async fn definition_load(&self, execution_id: i64) -> Result<Definition> {
        let sql = "SELECT definition FROM tranche_definition WHERE job_execution_id = ?";
        self.fetch_one(sql, &[execution_id.into()]).await?.unwrap_or_else(|| Row::from(Vec::new())).json()
    }
}

pub(super) async fn begin(connection: &mut Connection, save: &Save<'_>) -> Result<()> {
    let (id, now) = (save.run.execution.id, time(save.now));
    let sql = "INSERT INTO BATCH_JOB_EXECUTION (JOB_EXECUTION_ID, VERSION, JOB_INSTANCE_ID, CREATE_TIME, START_TIME, \
               STATUS, EXIT_CODE, EXIT_MESSAGE, LAST_UPDATED) VALUES (?, 0, ?, ?, ?, 'STARTED', 'UNKNOWN', '', ?)";
    connection.execute(sql, &[id.into(), save.run.instance_id.into(), now.clone(), now.clone(), now]).await?;
    history::index(connection, save).await?;

    let parameters = save.definition.parameters.iter().map(|parameter| {
        let (value, identifying) = (&parameter.value, if parameter.identifying { "Y" } else { "N" });
        [
            id.into(),
            (&parameter.name).into(),
            java_class(value).into(),
            prose(&java_text(value), TEXT_LIMIT),
            identifying.into(),
        ]
    });
    let target =
        "BATCH_JOB_EXECUTION_PARAMS (JOB_EXECUTION_ID, PARAMETER_NAME, PARAMETER_TYPE, PARAMETER_VALUE, IDENTIFYING)";
    insert(connection, target, &parameters.collect::<Vec<_>>()).await?;

    let [short, whole] = context_columns(&save.run.context);
    let target = "BATCH_JOB_EXECUTION_CONTEXT (JOB_EXECUTION_ID, SHORT_CONTEXT, SERIALIZED_CONTEXT)";
    insert(connection, target, &[[id.into(), short, whole]]).await?;
    Ok(insert(connection, "tranche_definition (job_execution_id, definition)", &[[id.into(), json(save.definition)]])
        .await?)
}

pub(super) async fn update(connection: &mut Connection, save: &Save<'_>, message: &str) -> Result<()> {
    let execution = &save.run.execution;
    // A JVM that sees a new VERSION here, and that the job is stopping, ignores the fence on its own row.
    let has_jvms = save.definition.spec.steps.iter().any(|step| step.is_spring_batch());
    let sql = "UPDATE BATCH_JOB_EXECUTION SET VERSION = VERSION + ?, STATUS = ?, EXIT_CODE = ?, EXIT_MESSAGE = ?, \
               END_TIME = ?, LAST_UPDATED = ? WHERE JOB_EXECUTION_ID = ?";
    let arguments = [
        i64::from(!has_jvms).into(),
        status(execution.phase).into(),
        execution.exit_code.as_deref().unwrap_or("UNKNOWN").into(),
        prose(message, TEXT_LIMIT),
        execution.ended.map(time).into(),
        time(save.now),
        execution.id.into(),
    ];
    connection.execute(sql, &arguments).await?;
    let [short, whole] = context_columns(&save.run.context);
    let sql =
        "UPDATE BATCH_JOB_EXECUTION_CONTEXT SET SHORT_CONTEXT = ?, SERIALIZED_CONTEXT = ? WHERE JOB_EXECUTION_ID = ?";
    connection.execute(sql, &[short, whole, execution.id.into()]).await?;
    Ok(())
}
