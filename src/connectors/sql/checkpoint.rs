//! A partition's checkpoint, as a row beside the data.
//!
//! The row says whose it is (generation, plan, repository, rank) and how far it is (epoch, sequence, progress).
//! Only a claim inserts it. A commit updates it on the condition that its epoch and sequence are as the worker
//! left them, so of two workers, or of a commit and its repeat, only one can succeed.

use serde::{Deserialize, Serialize};

use super::lock;
use super::table::Table;
use crate::connectors::{Checkpoint, Error, Result, State};
use crate::db::{Connection, Dialect, Query};
use crate::protocol::{CheckpointId, Counts, Done};
use crate::record::Value;

const DEFAULT_TABLE: &str = "tranche_checkpoint";

/// Raised when an older worker would misread [`Progress`].
const FORMAT: u32 = 1;

const OF_STEP: &str = "job_name = ? AND job_key = ? AND step = ?";

#[derive(Serialize, Deserialize)]
struct Progress {
    format: u32,
    counts: Counts,
    state: State,
}

/// A row as it was found.
struct Stored {
    generation: i64,
    plan_hash: String,
    repository: String,
    rank: i64,
    checkpoint: Checkpoint,
}

pub struct CheckpointRow {
    table: Table,
    id: CheckpointId,
}

impl CheckpointRow {
    /// Finds the table, or creates it.
    pub async fn open(connection: &mut Connection, table: Option<&str>, id: CheckpointId) -> Result<CheckpointRow> {
        let name = table.unwrap_or(DEFAULT_TABLE);
        // Even IF NOT EXISTS fails without the right to create, and on PostgreSQL when another worker is faster.
        let table = match Table::find(connection, name).await? {
            Some(table) => table,
            None => {
                let ddl = definition(connection.dialect(), name);
                let created = connection.script(&ddl).await;
                match (Table::find(connection, name).await?, created) {
                    (Some(table), _) => table,
                    (None, Err(error)) if error.class().is_some_and(|class| class.is_transient()) => {
                        return Err(error.into());
                    }
                    (None, created) => {
                        let reason =
                            created.err().map_or("this user cannot see it".to_owned(), |error| error.to_string());
                        return Err(Error::fatal(format!(
                            "cannot create the checkpoint table {name} ({reason}). Have it created, and grant this \
                             user SELECT, INSERT and UPDATE on it: {ddl}"
                        )));
                    }
                }
            }
        };
        if let Some(flaw) = &table.flaw {
            return Err(Error::fatal(format!("the checkpoint table {name} {flaw}")));
        }
        Ok(CheckpointRow { table, id })
    }

    /// Stops a restart whose target no longer has work that the repository holds to be done.
    pub async fn refuse_if_behind(&self, connection: &mut Connection, done: &[Done]) -> Result<()> {
        let sql = format!("SELECT count(*) FROM {} WHERE {OF_STEP} AND generation >= ? AND done", self.table.quoted);
        for Done { step, generation, partitions } in done {
            let [job_name, job_key, ..] = self.key();
            let rows = connection.fetch(&sql, &[job_name, job_key, step.as_str().into(), long(*generation)]).await?;
            let found = rows[0][0].as_long().unwrap_or(0);
            if found < i64::from(*partitions) {
                return Err(Error::fatal(format!(
                    "the target is behind what was reported: it has {found} of the {partitions} finished checkpoints of \
                     step {step:?}. Was it restored from a backup? Remove what this run wrote, and start over with \
                     `tranche rerun`"
                )));
            }
        }
        Ok(())
    }

    /// `target` is the table, if there is just one, that has every record that the checkpoint counts as written.
    pub async fn claim(&self, connection: &mut Connection, target: Option<&str>) -> Result<Checkpoint> {
        // A worker that is itself the stale one must find that out before it ends anybody's session.
        self.judge(connection, "", target).await?;
        let CheckpointId { job_name, job_key, step, partition, .. } = &self.id;
        lock::seize(connection, &format!("{} {job_name} {job_key} {step} {partition}", self.table.identity)).await?;

        connection.begin().await?;
        let claimed = self.take_over(connection, target).await;
        match claimed {
            Ok(_) => connection.commit().await?,
            // The error says more than a failure to roll back could.
            Err(_) => drop(connection.rollback().await),
        }
        claimed
    }

    async fn take_over(&self, connection: &mut Connection, target: Option<&str>) -> Result<Checkpoint> {
        // The lock waits for a commit that is still in flight.
        let found = self.judge(connection, connection.dialect().for_update(), target).await?;
        let mut checkpoint = found.clone().unwrap_or_default();
        checkpoint.epoch += 1;
        let (id, table) = (&self.id, &self.table.quoted);
        let mut values =
            vec![long(id.generation), id.plan_hash.as_str().into(), id.repository.as_str().into(), id.rank.into()];
        values.extend(progress_values(&checkpoint)?);
        values.extend(self.key());
        let sql = match found {
            Some(_) => format!(
                "UPDATE {table} SET generation = ?, plan_hash = ?, repository = ?, attempt_rank = ?, epoch = ?, \
                 sequence_number = ?, done = ?, progress = ?, updated_at = CURRENT_TIMESTAMP \
                 WHERE {OF_STEP} AND partition_index = ?"
            ),
            None => format!(
                "INSERT INTO {table} (generation, plan_hash, repository, attempt_rank, epoch, sequence_number, done, \
                 progress, job_name, job_key, step, partition_index, updated_at) \
                 VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, CURRENT_TIMESTAMP)"
            ),
        };
        connection.execute(&sql, &values).await?;
        Ok(checkpoint)
    }

    /// What this worker would go on from, if the partition has a row; or why it must not go on.
    async fn judge(
        &self,
        connection: &mut Connection,
        locking: &str,
        target: Option<&str>,
    ) -> Result<Option<Checkpoint>> {
        let id = &self.id;
        let own = self.read(connection, &format!("partition_index = ?{locking}"), long(id.partition)).await?;
        if own.as_ref().is_some_and(|own| own.repository == id.repository && own.rank > id.rank) {
            return Err(Error::replaced());
        }
        let own_commits =
            own.as_ref().filter(|own| own.checkpoint.sequence > 0 && own.generation >= id.generation.into());
        // Rows with commits were all checked against each other, so any one of them speaks for the step.
        let other = match own_commits {
            Some(_) => None,
            None => {
                let condition = "generation >= ? AND sequence_number > 0 LIMIT 1";
                self.read(connection, condition, long(id.generation)).await?
            }
        };
        if let Some(stored) = own_commits.or(other.as_ref()) {
            self.refuse_foreign(connection, stored, target).await?;
        }
        let goes_on = own_commits.is_some();
        Ok(own.map(|own| match goes_on {
            true => own.checkpoint,
            false => Checkpoint { epoch: own.checkpoint.epoch, ..Checkpoint::default() },
        }))
    }

    async fn refuse_foreign(&self, connection: &mut Connection, stored: &Stored, target: Option<&str>) -> Result<()> {
        let id = &self.id;
        let foreign = stored.repository != id.repository;
        let finding = if stored.generation > id.generation.into() {
            "from a later run of this step than the repository knows of".to_owned()
        } else if stored.plan_hash != id.plan_hash {
            "from a run that was partitioned differently".to_owned()
        } else if foreign && !id.adoptable {
            "from a run that another repository recorded".to_owned()
        } else if let Some(target) = target.filter(|_| foreign && stored.checkpoint.counts.written > 0)
            && is_empty(connection, target).await?
        {
            format!("from a run that another repository recorded, though {target} is now empty")
        } else {
            return Ok(());
        };
        let [job_name, job_key, step] = [&id.job_name, &id.job_key, &id.step].map(|text| text.replace('\'', "''"));
        Err(Error::fatal(format!(
            "the target has checkpoints {finding}. Was the repository lost or restored? Going on could lose or repeat \
             rows. To start this step over, remove the rows that it wrote, run the following, and restart: \
             DELETE FROM {} WHERE job_name = '{job_name}' AND job_key = '{job_key}' AND step = '{step}'",
            self.table.quoted
        )))
    }

    pub async fn save(&self, connection: &mut Connection, next: &Checkpoint) -> Result<()> {
        let sql = format!(
            "UPDATE {} SET sequence_number = ?, done = ?, progress = ?, updated_at = CURRENT_TIMESTAMP \
             WHERE {OF_STEP} AND partition_index = ? AND epoch = ? AND sequence_number = ? \
             AND attempt_rank = ? AND repository = ?",
            self.table.quoted
        );
        let [epoch, sequence, done, progress] = progress_values(next)?;
        let mut values = vec![sequence, done, progress];
        values.extend(self.key());
        // Epochs start again if the row is deleted, so they alone do not tell this worker from a later one.
        values.extend([
            epoch,
            long(next.sequence.saturating_sub(1)),
            self.id.rank.into(),
            self.id.repository.as_str().into(),
        ]);
        if connection.execute(&sql, &values).await? == 1 {
            return Ok(());
        }
        match self.read(connection, "partition_index = ?", long(self.id.partition)).await? {
            Some(_) => Err(Error::replaced()),
            None => Err(Error::fatal(format!("this partition's row in {} has been deleted", self.table.quoted))),
        }
    }

    fn key(&self) -> [Value; 4] {
        let id = &self.id;
        [id.job_name.as_str().into(), id.job_key.as_str().into(), id.step.as_str().into(), long(id.partition)]
    }

    async fn read(&self, connection: &mut Connection, condition: &str, argument: Value) -> Result<Option<Stored>> {
        let sql = format!(
            "SELECT generation, plan_hash, repository, attempt_rank, epoch, sequence_number, done, progress \
             FROM {} WHERE {OF_STEP} AND {condition}",
            self.table.quoted
        );
        let mut arguments = self.key();
        arguments[3] = argument;
        let rows = connection.fetch(&sql, &arguments).await?;
        let unreadable = || {
            Error::fatal(format!("a row of {} was changed by hand, or written by a newer Tranche", self.table.quoted))
        };
        rows.first().map(|row| parse(row).ok_or_else(unreadable)).transpose()
    }
}

fn long(number: impl Into<u64>) -> Value {
    Value::Long(number.into().cast_signed())
}

fn progress_values(checkpoint: &Checkpoint) -> Result<[Value; 4]> {
    let progress = Progress { format: FORMAT, counts: checkpoint.counts, state: checkpoint.state.clone() };
    let progress = serde_json::to_string(&progress).map_err(Error::fatal)?;
    Ok([long(checkpoint.epoch), long(checkpoint.sequence), checkpoint.done.into(), progress.into()])
}

fn parse(row: &[Value]) -> Option<Stored> {
    let [generation, plan_hash, repository, rank, epoch, sequence, done, progress] = row else { return None };
    let progress = serde_json::from_str(progress.as_str()?).ok().filter(|it: &Progress| it.format <= FORMAT)?;
    Some(Stored {
        generation: generation.as_long()?,
        plan_hash: plan_hash.as_str()?.to_owned(),
        repository: repository.as_str()?.to_owned(),
        rank: rank.as_long()?,
        checkpoint: Checkpoint {
            epoch: epoch.as_long()?.try_into().ok()?,
            sequence: sequence.as_long()?.try_into().ok()?,
            counts: progress.counts,
            done: matches!(done, Value::Boolean(true) | Value::Long(1)),
            state: progress.state,
        },
    })
}

async fn is_empty(connection: &mut Connection, name: &str) -> Result<bool> {
    let Some(table) = Table::find(connection, name).await? else { return Ok(false) };
    Ok(connection.fetch_query(&Query::new(format!("SELECT 1 FROM {} LIMIT 1", table.quoted))).await?.is_empty())
}

fn definition(dialect: Dialect, name: &str) -> String {
    let (text, time, options) = match dialect {
        Dialect::Postgres => ("text", "timestamptz", ""),
        Dialect::MySql | Dialect::MariaDb => {
            ("longtext", "datetime", " ENGINE=InnoDB CHARSET=utf8mb4 COLLATE=utf8mb4_bin")
        }
        Dialect::Sqlite => ("text", "timestamp", ""),
    };
    format!(
        "CREATE TABLE IF NOT EXISTS {} (job_name varchar(100) NOT NULL, job_key varchar(100) NOT NULL, \
         step varchar(100) NOT NULL, partition_index integer NOT NULL, generation integer NOT NULL, \
         plan_hash varchar(100) NOT NULL, repository varchar(100) NOT NULL, attempt_rank bigint NOT NULL, \
         epoch bigint NOT NULL, sequence_number bigint NOT NULL, done boolean NOT NULL, progress {text} NOT NULL, \
         updated_at {time} NOT NULL, PRIMARY KEY (job_name, job_key, step, partition_index)){options}",
        Table::quote(dialect, name)
    )
}
