//! Finding, loading and saving runs.

use jiff::Timestamp;

use super::{
    Repository, RepositoryError, Result, Row, attempts, dead_letters, executions, job_key, journal, loans, partitions,
    row::{insert, json, time},
    spring::java_text,
};
use crate::{
    db::Connection,
    expr::Variables,
    plan::{Change, Definition, Run},
    record::Value,
};

/// The version of the run's document and of the frozen definition. Raise it when an older release would misread them.
const FORMAT: i64 = 1;

pub struct Stored {
    pub run: Run,
    pub revision: i64,
    /// Retention has taken its steps and counts.
    pub is_purged: bool,
}

/// One decision of the planner.
pub struct Save<'a> {
    pub definition: &'a Definition,
    pub run: &'a Run,
    /// The revision that it was made on; None for a new instance.
    pub revision: Option<i64>,
    pub changes: &'a [Change],
    pub now: Timestamp,
}

/// A run that a BatchJob has under way.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ActiveRun {
    pub instance_id: i64,
    pub revision: i64,
    pub namespace: String,
    pub owner_name: String,
    pub owner_uid: String,
}

/// The latest instance of a job that has nothing but `run.id` to identify it.
pub struct Counted {
    pub counter: i64,
    pub is_over: bool,
}

/// An instance that is neither completed nor abandoned.
pub struct Unfinished {
    pub id: i64,
    pub is_active: bool,
}

impl Repository {
    pub async fn instance_find(&self, definition: &Definition) -> Result<Option<i64>> {
        let sql = "SELECT JOB_INSTANCE_ID FROM BATCH_JOB_INSTANCE WHERE JOB_NAME = ? AND JOB_KEY = ?";
        let row = self.fetch_one(sql, &[definition.job_name().into(), job_key(&definition.parameters).into()]).await?;
        row.map(|mut row| row.long()).transpose()
    }

    pub async fn instance_find_owned(&self, owner_uid: &str) -> Result<Option<i64>> {
        let row =
            self.fetch_one("SELECT job_instance_id FROM tranche_run WHERE owner_uid = ?", &[owner_uid.into()]).await?;
        row.map(|mut row| row.long()).transpose()
    }

    pub async fn instance_find_counted(&self, job_name: &str) -> Result<Option<Counted>> {
        let sql = "SELECT counter, phase FROM tranche_run WHERE job_name = ? AND counter IS NOT NULL \
                   ORDER BY counter DESC LIMIT 1";
        let Some(mut row) = self.fetch_one(sql, &[job_name.into()]).await? else { return Ok(None) };
        Ok(Some(Counted { counter: row.long()?, is_over: matches!(row.text()?.as_str(), "Completed" | "Abandoned") }))
    }

    /// The job's latest unfinished instance, unless one that began after it has completed.
    pub async fn instance_find_unfinished(&self, job_name: &str) -> Result<Option<Unfinished>> {
        let sql = "SELECT job_instance_id, phase FROM tranche_run WHERE job_name = ? \
                   AND phase IN ('Running', 'Stopping', 'Stopped', 'Failed') AND job_instance_id > \
                   (SELECT COALESCE(MAX(job_instance_id), 0) FROM tranche_run WHERE job_name = ? AND phase = 'Completed') \
                   ORDER BY job_instance_id DESC LIMIT 1";
        let Some(mut row) = self.fetch_one(sql, &[job_name.into(), job_name.into()]).await? else { return Ok(None) };
        Ok(Some(Unfinished { id: row.long()?, is_active: matches!(row.text()?.as_str(), "Running" | "Stopping") }))
    }

    /// Whether an instance of the job has completed whose parameters include `parameters`. A rerun of only some steps
    /// says nothing of the others, so it does not count.
    pub async fn instance_has_completed(&self, job_name: &str, parameters: &Variables) -> Result<bool> {
        let mut sql =
            "SELECT job_execution_id FROM tranche_run r WHERE job_name = ? AND phase = 'Completed'".to_owned();
        let mut arguments = vec![job_name.into()];
        for (name, value) in parameters {
            sql += " AND EXISTS (SELECT 1 FROM BATCH_JOB_EXECUTION_PARAMS p WHERE p.JOB_EXECUTION_ID = r.job_execution_id \
                    AND p.PARAMETER_NAME = ? AND p.PARAMETER_VALUE = ?)";
            arguments.extend([name.into(), java_text(value).into()]);
        }
        for passed in 0.. {
            let next = format!("{sql} ORDER BY ended_at DESC LIMIT 1 OFFSET {passed}");
            let Some(mut row) = self.fetch_one(&next, &arguments).await? else { break };
            if !self.definition_load(row.long()?).await?.is_partial_rerun() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The context of the job's instance that completed last, over what that one was given. Otherwise an instance that
    /// skipped the step which exports a high-water mark would make the next one start from nothing.
    pub async fn context_load_previous(&self, job_name: &str) -> Result<Variables> {
        let sql = "SELECT revision, format, purged, state FROM tranche_run WHERE job_name = ? AND phase = 'Completed' \
                   ORDER BY ended_at DESC LIMIT 1";
        let stored = self.fetch_one(sql, &[job_name.into()]).await?.map(stored).transpose()?;
        Ok(stored
            .into_iter()
            .flat_map(|Stored { run, .. }| run.previous_context.into_iter().chain(run.context))
            .collect())
    }

    pub async fn run_load(&self, instance_id: i64) -> Result<Option<Stored>> {
        let sql = "SELECT revision, format, purged, state FROM tranche_run WHERE job_instance_id = ?";
        self.fetch_one(sql, &[instance_id.into()]).await?.map(stored).transpose()
    }

    pub async fn run_list_active(&self) -> Result<Vec<ActiveRun>> {
        let sql = "SELECT job_instance_id, revision, namespace, owner_name, owner_uid FROM tranche_run \
                   WHERE phase IN ('Running', 'Stopping') AND owner_name IS NOT NULL";
        let active = |mut row: Row| {
            let (instance_id, revision) = (row.long()?, row.long()?);
            Ok(ActiveRun {
                instance_id,
                revision,
                namespace: row.text()?,
                owner_name: row.text()?,
                owner_uid: row.text()?,
            })
        };
        self.fetch(sql, &[]).await?.into_iter().map(active).collect()
    }

    /// Stores the run and its changes in one transaction. False if someone else got there first.
    pub async fn run_save(&self, save: Save<'_>) -> Result<bool> {
        let mut session = self.pool.session().await?;
        let result = async {
            session.begin().await?;
            if !write_run(&mut session, &save).await? {
                session.rollback().await?;
                return Ok(false);
            }
            for change in save.changes {
                write_change(&mut session, &save, change).await?;
            }
            self.write_events(&mut session, &save).await?;
            session.commit().await?;
            Ok(true)
        };
        let result = result.await;
        session.finish(result)
    }
}

fn stored(mut row: Row) -> Result<Stored> {
    let (revision, format) = (row.long()?, row.long()?);
    if format > FORMAT {
        return Err(RepositoryError::Unusable(format!("this run is in format {format}, which needs a newer Tranche")));
    }
    Ok(Stored { revision, is_purged: row.long()? == 1, run: row.json()? })
}

async fn write_run(connection: &mut Connection, save: &Save<'_>) -> Result<bool> {
    let Save { definition, run, .. } = save;
    if save.revision.is_none() && !create_instance(connection, definition, run.instance_id).await? {
        return Ok(false);
    }
    let sql = "UPDATE tranche_run SET revision = revision + 1, job_execution_id = ?, phase = ?, owner_name = ?, \
               owner_uid = ?, ended_at = ?, format = ?, state = ? WHERE job_instance_id = ? AND revision = ?";
    let arguments = [
        run.execution.id.into(),
        run.execution.phase.to_string().into(),
        (!run.owner.is_local).then_some(&run.owner.name).into(),
        (&run.owner.uid).into(),
        run.execution.ended.map(time).into(),
        FORMAT.into(),
        json(run),
        run.instance_id.into(),
        save.revision.unwrap_or(0).into(),
    ];
    Ok(connection.execute(sql, &arguments).await? == 1)
}

/// False if the instance exists. Spring's unique key on name and job key is what decides.
async fn create_instance(connection: &mut Connection, definition: &Definition, id: i64) -> Result<bool> {
    let instance = [id.into(), 0.into(), definition.job_name().into(), job_key(&definition.parameters).into()];
    match insert(connection, "BATCH_JOB_INSTANCE (JOB_INSTANCE_ID, VERSION, JOB_NAME, JOB_KEY)", &[instance]).await {
        Err(error) if error.is_unique_violation() => return Ok(false),
        result => result?,
    }
    let sql = "INSERT INTO tranche_run (job_instance_id, namespace, job_name, counter, job_execution_id, revision, \
               phase, owner_uid, format, state) VALUES (?, ?, ?, ?, 0, 0, '', '', 0, '')";
    let arguments: [Value; 4] =
        [id.into(), (&definition.namespace).into(), definition.job_name().into(), definition.counter.into()];
    connection.execute(sql, &arguments).await?;
    Ok(true)
}

async fn write_change(connection: &mut Connection, save: &Save<'_>, change: &Change) -> Result<()> {
    let instance_id = save.run.instance_id;
    match change {
        Change::Began => executions::begin(connection, save).await,
        Change::Execution { message } => executions::update(connection, save, message).await,
        Change::Plan { step, partitions } => {
            dead_letters::supersede(connection, save, step).await?;
            partitions::replace(connection, instance_id, step, partitions).await
        }
        Change::Checkpoint { step, partition, checkpoint } => {
            partitions::save_checkpoint(connection, instance_id, step, *partition, checkpoint).await
        }
        Change::Opened(opened) => attempts::open(connection, save, opened).await,
        Change::SpringContext { serial, step, partition, predecessor } => {
            super::spring_steps::give_context(connection, save, *serial, (step, *partition), *predecessor).await
        }
        Change::Claimed { serial, pod } => attempts::claim(connection, save, *serial, pod).await,
        Change::Credited { serial, counts } => attempts::credit(connection, save, *serial, counts).await,
        Change::Closed { serial, ending, exit_code, message } => {
            attempts::close(connection, save, *serial, *ending, exit_code, message).await
        }
        Change::Letters { place, change } => dead_letters::change(connection, save, place, change).await,
        Change::Lent(loan) => loans::lend(connection, instance_id, loan).await,
        Change::Replayed { replay, letters } => loans::resolve(connection, instance_id, replay, letters).await,
        Change::Returned { replay, read } => loans::take_back(connection, instance_id, replay, *read).await,
        Change::Journal(entry) => journal::add(connection, save, entry).await,
        Change::Event(_) => Ok(()),
    }
}
